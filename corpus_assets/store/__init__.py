"""The storage format: manifests, column layers, checksums, shuffles and tombstones."""
