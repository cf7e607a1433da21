"""The Python API. Users import its names from `corpus_assets`."""
