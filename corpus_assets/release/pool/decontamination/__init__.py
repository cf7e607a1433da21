"""Detection of documents that overlap a benchmark."""
