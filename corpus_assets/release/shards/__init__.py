"""The `shards` step: shuffled Parquet and token files."""
