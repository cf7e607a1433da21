"""The materializers of a source: `collect`, `extract`, and one for each later stage."""
