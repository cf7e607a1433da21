"""Storage, compute and models. This package imports no other part of `corpus_assets`."""
