"""Support for custom stages: the columns that they read and the files on which they depend."""
