"""Parsing and validation of `corpus.yaml`, and its templates."""
