"""MinHash signatures of word 5-grams, equal to datasketch's for the same shingles."""

import numpy as np

from corpus_assets.text.jit import inline, kernel
from corpus_assets.text.utf8 import DIGIT, Texts
from corpus_assets.text.words import Words, extend_hash

SHINGLE_WORDS = 5
PERMUTATION_COUNT = 256
SHORT_TEXT_WORDS = 256
"""Texts of up to this many words are not duplicates if they differ only in their numbers."""

_ROLLING_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HALF_BITS = np.uint64(32)
_UINT32_MAX = np.uint32(0xFFFFFFFF)
_MURMUR_MULTIPLIER_1, _MURMUR_MULTIPLIER_2 = np.uint32(0x85EBCA6B), np.uint32(0xC2B2AE35)
_MURMUR_OUTER_SHIFT, _MURMUR_INNER_SHIFT = np.uint32(16), np.uint32(13)
_GOLDEN_RATIO_32, _TOP_BYTE_SHIFT = np.uint32(0x9E3779B1), 24
_SHINGLES_PER_PASS = 4
_ZERO, _NINE = b"09"


def _generate_permutations() -> tuple[np.ndarray, np.ndarray]:
    """Return the permutations of `datasketch.MinHash(256, seed=1)`, independent of datasketch's version."""
    random = np.random.RandomState(1)
    slopes = random.randint(0, 1 << 31, PERMUTATION_COUNT, dtype=np.uint32) * np.uint32(2) + np.uint32(1)
    return slopes, random.randint(0, 1 << 32, PERMUTATION_COUNT, dtype=np.uint32)


_SLOPES, _OFFSETS = _generate_permutations()


@inline
def _premix_hash(value: np.uint32) -> np.uint32:
    """Apply MurmurHash3's finalizer to `value`, as datasketch does before it permutes."""
    value = np.uint32((value ^ (value >> _MURMUR_OUTER_SHIFT)) * _MURMUR_MULTIPLIER_1)
    value = np.uint32((value ^ (value >> _MURMUR_INNER_SHIFT)) * _MURMUR_MULTIPLIER_2)
    return np.uint32(value ^ (value >> _MURMUR_OUTER_SHIFT))


@inline
def hash_shingle(hashes: np.ndarray, first: int) -> np.uint32:
    state = np.uint64(0)
    for word in range(first, first + SHINGLE_WORDS):
        state = (state + hashes[np.uint64(word)]) * _ROLLING_MULTIPLIER
    return np.uint32(state >> _HALF_BITS)


@kernel
def _compute_minima(hashes: np.ndarray, offsets: np.ndarray, slopes: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Return, per text and permutation, the minimum of `slope * hash + shift` over the text's shingles."""
    minima = np.full((len(offsets) - 1, len(slopes)), _UINT32_MAX, np.uint32)
    for text in range(len(minima)):
        text_minima = minima[text]
        last = offsets[text + 1] - SHINGLE_WORDS
        # The loop is unrolled. Past the end of the text, the last shingle is repeated.
        for first in range(offsets[text], last + 1, _SHINGLES_PER_PASS):
            a, b = _premix_hash(hash_shingle(hashes, first)), _premix_hash(hash_shingle(hashes, min(first + 1, last)))
            c = _premix_hash(hash_shingle(hashes, min(first + 2, last)))
            d = _premix_hash(hash_shingle(hashes, min(first + 3, last)))
            for i in range(len(text_minima)):
                slope, shift = slopes[i], shifts[i]
                left = min(np.uint32(slope * a + shift), np.uint32(slope * b + shift))
                right = min(np.uint32(slope * c + shift), np.uint32(slope * d + shift))
                text_minima[i] = min(text_minima[i], min(left, right))
    return minima


def compute_minhashes(words: Words) -> np.ndarray:
    """Return each text's minimum 32-bit hash per permutation; undefined for a text shorter than a shingle."""
    return _compute_minima(words.hashes, words.offsets, _SLOPES, _OFFSETS)


def compute_signatures(words: Words) -> np.ndarray:
    """Return one byte of each MinHash value. Comparisons correct for the 1 in 256 false matches."""
    scrambled = compute_minhashes(words)
    scrambled *= _GOLDEN_RATIO_32  # the low byte alone would collide for the same shingles in every permutation
    scrambled >>= _TOP_BYTE_SHIFT
    return scrambled.astype(np.uint8)


@kernel
def compute_number_patterns(texts: Texts, words: Words) -> np.ndarray:
    """Return a short text's wording hash in the high half and number hash in the low half; 0 for others."""
    patterns = np.zeros(len(words.offsets) - 1, np.uint64)
    for text in range(len(patterns)):
        if words.offsets[text + 1] - words.offsets[text] > SHORT_TEXT_WORDS:
            continue
        wording = numbers = np.uint64(0)
        for word in range(words.offsets[text], words.offsets[text + 1]):
            is_number = words.kinds[word] == DIGIT
            start = texts.offsets[text] + words.starts[word]
            for position in range(start, start + words.lengths[word]):
                is_number |= _ZERO <= texts.data[position] <= _NINE
            if is_number:
                numbers = extend_hash(numbers, words.hashes[word])
            else:
                wording = extend_hash(wording, words.hashes[word])
        patterns[text] = wording >> _HALF_BITS << _HALF_BITS | numbers >> _HALF_BITS
    return patterns
