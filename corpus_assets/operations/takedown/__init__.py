"""Permanent removal of documents from the store and from built releases."""
