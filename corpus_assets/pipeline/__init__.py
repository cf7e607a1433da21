"""The snapshot runner.

Entry points: `runner`, `repair`, `prune`, `trained_model`, and for reads `status`, `reading`, `examples` and `drift`.
They work on a `Source` through its `materializers`. `erasure` rewrites shards for takedowns and pruning.
"""
