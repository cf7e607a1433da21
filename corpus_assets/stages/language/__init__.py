"""The `language` stage: language identification."""
