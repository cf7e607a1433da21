"""The `collect` stage: record the input files of a snapshot."""
