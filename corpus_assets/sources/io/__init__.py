"""Byte-level input shared by the readers: archives, compression, decoding and file splitting."""
