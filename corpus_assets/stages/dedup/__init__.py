"""The `dedup` stage: exact and near-duplicate detection from stored signatures."""
