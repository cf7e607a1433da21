"""The `toxicity` stage: scores passages and removes the toxic ones."""
