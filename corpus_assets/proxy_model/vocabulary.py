"""A class-based vocabulary that is small enough for a tiny model.

The model predicts the next token's class, and a fixed table gives the token's probability within that class. Their
product is a distribution over the real tokens, so losses are exact. Compared models share one table.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

_BLOCK_TOKENS = 1 << 22
_PRIOR = 0.05
"""The probability mass spread over all tokens, so that an unseen token has a finite loss."""


class Vocabulary(NamedTuple):
    classes: np.ndarray
    """Each token's class."""
    surprisal: np.ndarray
    """Each token's negative log probability within its class."""

    @property
    def size(self) -> int:
        return int(self.classes.max()) + 1


def build_vocabulary(streams: Iterable[np.ndarray], vocab_size: int, classes: int | None) -> Vocabulary:
    """Map tokens to `classes` classes: three quarters hold one frequent token each, the rest are round-robin.

    All `streams` have equal weight, so a small Chinese domain keeps its characters beside a large English one.
    """
    if classes is None or vocab_size <= classes:
        return Vocabulary(np.arange(vocab_size), np.zeros(vocab_size, np.float32))
    probabilities = np.full(vocab_size, _PRIOR / vocab_size)
    frequencies = [_compute_frequencies(stream, vocab_size) for stream in streams if len(stream)]
    if frequencies:
        probabilities += (1 - _PRIOR) * np.mean(frequencies, axis=0)
    rank = np.argsort(np.argsort(-probabilities, kind="stable"))
    singleton_count = classes * 3 // 4
    token_classes = np.where(
        rank < singleton_count, rank, singleton_count + (rank - singleton_count) % (classes - singleton_count)
    )
    return Vocabulary(
        token_classes,
        np.log(np.bincount(token_classes, probabilities)[token_classes] / probabilities).astype(np.float32),
    )


def _compute_frequencies(stream: np.ndarray, vocab_size: int) -> np.ndarray:
    counts = np.zeros(vocab_size, np.int64)
    for start in range(0, len(stream), _BLOCK_TOKENS):
        counts += np.bincount(stream[start : start + _BLOCK_TOKENS], minlength=vocab_size)
    return counts / len(stream)
