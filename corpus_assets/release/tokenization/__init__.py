"""Training, loading and applying the tokenizer of a release."""
