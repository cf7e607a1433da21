"""Storage on a local disk, on S3 and over HTTP."""
