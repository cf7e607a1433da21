"""Rewrite stored shards to erase text, for takedowns and pruning."""
