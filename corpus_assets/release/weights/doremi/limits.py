"""Upper limits on domain weights."""

import numpy as np


def cap_weights(weights: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Cap `weights` at `limits`, and redistribute the excess proportionally among the others."""
    is_capped = np.zeros(len(weights), bool)
    while not is_capped.all():
        scaled = np.where(is_capped, limits, weights * (1 - limits[is_capped].sum()) / weights[~is_capped].sum())
        if not (scaled > limits).any():
            return scaled
        is_capped |= scaled > limits
    return limits / limits.sum()
