"""The `extract` stage: read input files into shards of documents."""
