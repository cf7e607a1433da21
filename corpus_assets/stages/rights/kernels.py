"""Kernels that find the longest passage that a text shares with the indexed works.

An anchor is a word 6-gram whose hash is even, so texts and works sample the same half. A passage is a chain of shared
anchors that advances in small steps in both the text and the work.
"""

from typing import NamedTuple

import numpy as np

from corpus_assets.text.jit import inline, kernel, tight_kernel
from corpus_assets.text.utf8 import DIGIT, IDEOGRAPH
from corpus_assets.text.words import Words, extend_hash

SHINGLE_WORDS = 6
MAX_GAP_WORDS = 60
"""The maximum distance between a passage's anchors. It allows for an inserted or omitted sentence."""
MAX_STEP_WORDS = 24
"""The maximum length that one anchor adds, so that a few stock phrases do not form a passage."""
MAX_OCCURRENCES = 8
"""The number of occurrences that are tried for an anchor that recurs in the works."""
IDEOGRAPH_WEIGHT = 0.8
"""A Han character's weight in words: under 1 in modern Chinese, and over 1 in classical."""
_RING_SIZE = 128


class Anchors(NamedTuple):
    hashes: np.ndarray
    positions: np.ndarray
    """The index of each anchor's first word."""


class AnchorRing(NamedTuple):
    """A ring buffer of a text's latest shared anchors, each with the longest passage that ends at it."""

    text_positions: np.ndarray
    work_positions: np.ndarray
    lengths: np.ndarray


class Passages(NamedTuple):
    lengths: np.ndarray
    """The length of each text's longest passage, in words."""
    positions: np.ndarray
    """The position in the works at which the passage ends."""


@kernel
def compute_anchors(words: Words) -> Anchors:
    """Return the anchors of `words`, skipping n-grams that are half numbers, as in tables of contents."""
    hashes = np.empty(len(words.hashes), np.uint64)
    positions = np.empty(len(words.hashes), np.int64)
    count = 0
    for text in range(len(words.offsets) - 1):
        for first in range(words.offsets[text], words.offsets[text + 1] - SHINGLE_WORDS + 1):
            state, number_count = np.uint64(0), 0
            for word in range(first, first + SHINGLE_WORDS):
                state = extend_hash(state, words.hashes[word])
                number_count += words.kinds[word] == DIGIT
            hashes[count], positions[count] = state, first
            count += (state & np.uint64(1) == 0) & (2 * number_count < SHINGLE_WORDS)
    return Anchors(hashes[:count], positions[:count])


def find_longest_passages(words: Words, index: Anchors) -> Passages:
    """Match `words` against the anchors in `index`, which are sorted by hash and then by position."""
    anchors = compute_anchors(words)
    order = np.argsort(anchors.hashes)  # searching in order reads the index in order
    insertion_points = np.empty(len(order), np.int64)
    insertion_points[order] = np.searchsorted(index.hashes, anchors.hashes[order])
    text_count = len(words.offsets) - 1
    passages = Passages(np.zeros(text_count), np.zeros(text_count, np.int64))
    ring = AnchorRing(np.empty(_RING_SIZE, np.int64), np.empty(_RING_SIZE, np.int64), np.empty(_RING_SIZE))
    _chain_anchors(words, anchors, insertion_points, index, ring, passages)
    return passages


@inline
def _extend_passage(ring: AnchorRing, count: int, text_position: int, work_position: int, weight: float) -> float:
    """Return the length of the longest passage that ends at the shared anchor at these positions."""
    longest = SHINGLE_WORDS * weight
    for index in range(count - 1, max(count - _RING_SIZE, 0) - 1, -1):
        slot = index % _RING_SIZE
        text_step, work_step = text_position - ring.text_positions[slot], work_position - ring.work_positions[slot]
        if text_step > MAX_GAP_WORDS:
            break
        if text_step > 0 and 0 < work_step <= MAX_GAP_WORDS:
            longest = max(longest, ring.lengths[slot] + weight * min(text_step, work_step, MAX_STEP_WORDS))
    return longest


@tight_kernel
def _chain_anchors(
    words: Words, anchors: Anchors, insertion_points: np.ndarray, index: Anchors, ring: AnchorRing, passages: Passages
) -> None:
    """Fill in `passages`. `insertion_points` has the position in `index` of each of `anchors`."""
    text = count = 0
    for anchor in range(len(insertion_points)):
        text_position = anchors.positions[anchor]
        while text_position >= words.offsets[text + 1]:
            text, count = text + 1, 0
        weight = IDEOGRAPH_WEIGHT if words.kinds[text_position] == IDEOGRAPH else 1.0
        first_entry = insertion_points[anchor]
        for entry in range(first_entry, min(first_entry + MAX_OCCURRENCES, len(index.hashes))):
            if index.hashes[entry] != anchors.hashes[anchor]:
                break
            work_position = index.positions[entry]
            length = _extend_passage(ring, count, text_position, work_position, weight)
            slot = count % _RING_SIZE
            ring.text_positions[slot], ring.work_positions[slot] = text_position, work_position
            ring.lengths[slot] = length
            count += 1
            if length > passages.lengths[text]:
                passages.lengths[text], passages.positions[text] = length, work_position
