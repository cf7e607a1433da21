"""S3 as a file system. boto3 is imported with the first request, so local projects never pay for it."""
