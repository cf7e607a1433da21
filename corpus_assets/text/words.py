"""The word tokenizer that rules, MinHash and the other text stages share.

A word is a run of letters and digits, or a single character of a script without spaces, such as Han.
"""

from typing import NamedTuple

import numpy as np

from corpus_assets.text.jit import inline, kernel
from corpus_assets.text.utf8 import (
    DIGIT,
    IDEOGRAPH,
    LETTER,
    Texts,
    classify_character,
    decode_character,
    fold_character,
)

_SEED = np.uint64(0xCBF29CE484222325)
_PRIME = np.uint64(0x9E3779B97F4A7C15)
_MIXER = np.uint64(0xD6E8FEB86659FD93)
_HALF = np.uint64(32)


class Words(NamedTuple):
    """The words of a batch, end to end. Those of text `i` are `offsets[i]` to `offsets[i + 1]`."""

    hashes: np.ndarray
    """Each word's hash, with case and full width folded. Stored signatures depend on these values."""
    starts: np.ndarray
    """The word's first byte, counted from the start of its text."""
    lengths: np.ndarray
    """Each word's length in characters."""
    kinds: np.ndarray
    """`IDEOGRAPH`, `LETTER` if the word has any, or else `DIGIT`."""
    offsets: np.ndarray


@inline
def mix_hash(value: np.uint64) -> np.uint64:
    """Apply an avalanche finalizer to the 64-bit `value`."""
    value = (value ^ (value >> _HALF)) * _MIXER
    return value ^ (value >> _HALF)


@inline
def extend_hash(state: np.uint64, value: np.uint64) -> np.uint64:
    """Return the hash of a sequence, from the hash `state` of its prefix and its last `value`."""
    return mix_hash(state * _PRIME + value)


@kernel
def split_words(texts: Texts) -> Words:
    """Find and hash the words of every text."""
    data, bounds = texts
    # No word takes under two bytes with its separator, except at the end of a text. Unused pages are never touched.
    capacity = (bounds[-1] - bounds[0]) // 2 + len(bounds)
    hashes = np.empty(capacity, np.uint64)
    starts = np.empty(capacity, np.int32)
    lengths = np.empty(capacity, np.int32)
    kinds = np.empty(capacity, np.uint8)
    offsets = np.zeros(len(bounds), np.int64)
    count = 0
    for row in range(len(bounds) - 1):
        position, end = bounds[row], bounds[row + 1]
        while position < end:
            start = position
            code, position = decode_character(data, position)
            word_kind = classify_character(code)
            if word_kind < DIGIT:
                continue
            state, length = (_SEED ^ np.uint64(fold_character(code))) * _PRIME, 1
            while word_kind != IDEOGRAPH and position < end:
                code, after = decode_character(data, position)
                kind = classify_character(code)
                if kind != LETTER and kind != DIGIT:
                    break
                state = (state ^ np.uint64(fold_character(code))) * _PRIME
                word_kind, length, position = max(word_kind, kind), length + 1, after
            hashes[count], starts[count] = mix_hash(state), start - bounds[row]
            lengths[count], kinds[count] = length, word_kind
            count += 1
        offsets[row + 1] = count
    return Words(hashes[:count], starts[:count], lengths[:count], kinds[:count], offsets)
