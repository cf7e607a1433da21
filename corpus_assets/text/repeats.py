"""Kernels that measure repeated lines and n-grams."""

import numpy as np

from corpus_assets.text.jit import inline, kernel
from corpus_assets.text.words import extend_hash

NGRAM_SIZES = range(2, 11)
"""The n-gram sizes that `measure_repeated_ngrams` measures."""
MAX_TOP_NGRAM_SIZE = 4
MIN_TOP_COUNT = 3
WINDOW_WORDS = 8192
"""N-grams are compared within this many words. Over a whole book, ordinary phrases would count as repeats."""

_MIN_SIZE, _MAX_SIZE = NGRAM_SIZES[0], NGRAM_SIZES[-1]
_SLOTS_PER_KEY = 4
_EMPTY = -1


@inline
def _clear_slots(slots: np.ndarray, key_count: int) -> np.uint64:
    """Clear the part of the hash table `slots` that `key_count` keys need, and return its index mask."""
    size = 8
    while size < key_count * _SLOTS_PER_KEY and size * 2 <= len(slots):
        size *= 2
    for slot in range(size):
        slots[slot] = _EMPTY
    return np.uint64(size - 1)


@inline
def _find_or_insert(slots: np.ndarray, mask: np.uint64, keys: np.ndarray, index: int) -> int:
    """Return the first index whose key equals `keys[index]`, inserting `index` if there is none."""
    key = keys[np.uint64(index)]
    slot = key & mask
    while slots[slot] != _EMPTY:
        if keys[np.uint64(slots[slot])] == key:
            return np.int64(slots[slot])  # type: ignore[return-value]
        slot = (slot + np.uint64(1)) & mask
    slots[slot] = index
    return index


@kernel
def flag_duplicates(keys: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return, for each key, whether it occurs earlier in the same text."""
    max_key_count = 0
    for row in range(len(offsets) - 1):
        max_key_count = max(max_key_count, offsets[row + 1] - offsets[row])
    slots = np.empty(max_key_count * _SLOTS_PER_KEY + 8, np.int32)
    seen = np.empty(len(keys), np.bool_)
    for row in range(len(offsets) - 1):
        mask = _clear_slots(slots, offsets[row + 1] - offsets[row])
        for index in range(offsets[row], offsets[row + 1]):
            seen[index] = _find_or_insert(slots, mask, keys, index) != index
    return seen


@kernel
def measure_repeated_ngrams(hashes: np.ndarray, lengths: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Count the characters in repeated n-grams, with a row for each of `NGRAM_SIZES` and a column for each text.

    Up to `MAX_TOP_NGRAM_SIZE`, the value is the largest total of one n-gram that occurs at least `MIN_TOP_COUNT` times.
    For larger sizes, it covers all words in an n-gram that has occurred before. An n-gram can repeat only where both
    its (n-1)-grams do, so each round examines fewer positions.
    """
    result = np.zeros((_MAX_SIZE - _MIN_SIZE + 1, len(offsets) - 1), np.int64)
    slots = np.empty(WINDOW_WORDS * _SLOTS_PER_KEY, np.int32)
    keys = np.empty(WINDOW_WORDS, np.uint64)
    positions, firsts, counts = (
        np.empty(WINDOW_WORDS, np.int32),
        np.empty(WINDOW_WORDS, np.uint32),
        np.empty(WINDOW_WORDS, np.int32),
    )
    chars_before = np.zeros(WINDOW_WORDS + 1, np.int64)
    for row in range(len(offsets) - 1):
        for base in range(offsets[row], offsets[row + 1], WINDOW_WORDS):
            size = min(WINDOW_WORDS, offsets[row + 1] - base)
            chars = 0
            for word in range(size):
                chars += lengths[np.uint64(base + word)]
                positions[word], keys[word], chars_before[word + 1] = word, hashes[np.uint64(base + word)], chars
            candidate_count = size - 1
            for n in range(_MIN_SIZE, _MAX_SIZE + 1):
                if candidate_count < 2:
                    break
                mask = _clear_slots(slots, candidate_count)
                for index in range(candidate_count):
                    keys[index] = extend_hash(keys[index], hashes[np.uint64(base + positions[index] + n - 1)])
                    counts[index] = 0
                for index in range(candidate_count):
                    firsts[index] = _find_or_insert(slots, mask, keys, index)
                    counts[firsts[index]] += 1
                top = covered = covered_to = repeats = 0
                for index in range(candidate_count):
                    position, count = positions[index], counts[firsts[index]]
                    chars_to_end = chars_before[np.uint64(position + n)]
                    if n <= MAX_TOP_NGRAM_SIZE:
                        chars = chars_to_end - chars_before[np.uint64(position)]
                        top = max(top, count * chars * (count >= MIN_TOP_COUNT))
                    elif firsts[index] != index:
                        covered += chars_to_end - chars_before[np.uint64(max(position, covered_to))]
                        covered_to = position + n
                    positions[np.uint64(repeats)], keys[np.uint64(repeats)] = position, keys[index]
                    repeats += count > 1
                result[n - _MIN_SIZE, row] += top + covered
                candidate_count = 0
                for index in range(repeats - 1):
                    has_neighbor = positions[index + 1] == positions[index] + 1
                    positions[np.uint64(candidate_count)], keys[np.uint64(candidate_count)] = (
                        positions[index],
                        keys[index],
                    )
                    candidate_count += has_neighbor
    return result
