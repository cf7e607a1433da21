"""The `perplexity` stage: n-gram language models, scored with KenLM."""
