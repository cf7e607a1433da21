"""Synthetic token streams, and a progress callback that interrupts training."""

import numpy as np

VOCAB = 200


def generate_noise(size=20_000, seed=0):
    return np.random.default_rng(seed).integers(VOCAB, size=size).astype(np.uint16)


def generate_phrases(size=20_000, seed=1):
    """Generate learnable text: fixed phrases in random order."""
    rng = np.random.default_rng(seed)
    return rng.integers(VOCAB, size=(60, 8))[rng.integers(60, size=size // 8)].ravel().astype(np.uint16)


class SimulatedKillError(Exception):
    pass


def kill_at(*position):
    def progress(label, done, total):
        if (label, done) == position:
            raise SimulatedKillError

    return progress
