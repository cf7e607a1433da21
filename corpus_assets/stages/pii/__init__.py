"""Detectors of personal data. Each yields spans of a text; `redaction` replaces them in Arrow batches."""
