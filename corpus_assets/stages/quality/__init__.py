"""The `quality` stage: model-based quality scores."""
