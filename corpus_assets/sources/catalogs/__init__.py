"""Catalogs of the dumps that a publisher lists."""
