"""The `rules` stage: heuristic filters and line removal."""
