"""Clauses with their hashed features, and the scores of passages. Training and the stage share these.

A passage is any run of clauses within a line, up to `PASSAGE_WORDS`. A line that scores lower than the passage, as
expository prose does, lowers its score. Other lines have no effect on it.
"""

import math
from typing import NamedTuple

import numpy as np

from corpus_assets.stages.toxicity.model import BMP_SIZE, BUCKET_COUNT, LINE_WEIGHT, MAX_LINE_DISCOUNT, PADDING
from corpus_assets.text.jit import inline, kernel
from corpus_assets.text.utf8 import IDEOGRAPH, SPACE, Texts, classify_character, decode_character, fold_character
from corpus_assets.text.words import Words, extend_hash

CLAUSE_WORDS, PASSAGE_WORDS = 16, 96
STEM_LETTERS = 4
_FEATURES_PER_WORD = 4
_STEM, _HAN, _MARK, _NO_FEATURE = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(0)
_BUCKET_MASK = np.uint64(BUCKET_COUNT - 1)
_NO_BREAK, _CLAUSE_BREAK, _LINE_BREAK = range(3)
_SPACED_BIAS, _HAN_BIAS = range(2)
NOT_FLAGGED = -1

_BREAKS = np.zeros(BMP_SIZE, np.uint8)
_BREAKS[[ord(mark) for mark in ",.;:!?，。；：！？…"]] = _CLAUSE_BREAK
_BREAKS[[ord(mark) for mark in "\n\r"]] = _LINE_BREAK


class Clauses(NamedTuple):
    """The concatenated clauses of a batch. Those of text `i` are `offsets[i]` to `offsets[i + 1]`."""

    buckets: np.ndarray
    """The features. Those of clause `i` are `feature_offsets[i]` to `feature_offsets[i + 1]`."""
    feature_offsets: np.ndarray
    starts: np.ndarray
    """Like `ends`, in bytes from the start of the text."""
    ends: np.ndarray
    ideograph_excess: np.ndarray
    """The clause's ideograph count minus its count of other words."""
    earliest_starts: np.ndarray
    """The earliest clause at which a passage that ends with this one can start: itself only if it opens a line."""
    offsets: np.ndarray


@inline
def _read_word(data: np.ndarray, position: int, length: int, simplified: np.ndarray) -> tuple[np.uint64, int]:
    """Return the hash of the stem of the word at `position`, in Simplified characters, and the word's end."""
    letters = _NO_FEATURE
    for index in range(length):
        code, position = decode_character(data, position)
        if index < STEM_LETTERS:
            code = simplified[fold_character(code)] if code < len(simplified) else code
            letters = letters * np.uint64(len(simplified)) + np.uint64(code)
    return extend_hash(_STEM, letters), position


@inline
def _read_gap(data: np.ndarray, start: int, end: int, after_ideograph: bool) -> tuple[int, int]:
    """Return the break type between two words, and the first punctuation mark or 0. `3.5` has no break."""
    break_type, mark, position = _NO_BREAK, 0, start
    while position < end:
        code, position = decode_character(data, position)
        if code < len(_BREAKS):
            break_type = max(break_type, _BREAKS[code])
        if not mark and break_type != _LINE_BREAK and classify_character(code) != SPACE:
            mark = fold_character(code)
    if break_type == _CLAUSE_BREAK and end - start == 1 and not after_ideograph:
        break_type = _NO_BREAK
    return break_type, mark


@inline
def _append_feature(buckets: np.ndarray, count: int, feature: np.uint64) -> int:
    buckets[np.uint64(count)] = feature & _BUCKET_MASK
    return count + 1


@kernel
def split_clauses(texts: Texts, words: Words, simplified: np.ndarray) -> Clauses:
    """Split at punctuation, line ends and `CLAUSE_WORDS`. Features are words, stems, n-grams and punctuation."""
    data, bounds = texts
    capacity = len(words.hashes) + 1  # unused pages are never touched
    buckets, feature_offsets = np.empty(_FEATURES_PER_WORD * capacity, np.int32), np.empty(capacity, np.int64)
    starts, ends, ideographs = np.empty(capacity, np.int32), np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    earliest_starts, first_words = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    offsets = np.empty(len(bounds), np.int64)
    feature_count = clause = earliest = feature_offsets[0] = offsets[0] = 0
    for text in range(len(bounds) - 1):
        base, last = bounds[text], words.offsets[text + 1] - 1
        word_count, previous, previous_pair = 0, _NO_FEATURE, _NO_FEATURE
        for word in range(words.offsets[text], last + 1):
            if not word_count:
                starts[clause], first_words[clause], ideographs[clause] = words.starts[word], word, 0
            is_ideograph = words.kinds[word] == IDEOGRAPH
            stem, end = _read_word(data, base + words.starts[word], words.lengths[word], simplified)
            current = extend_hash(_HAN, stem) if is_ideograph else words.hashes[word]
            pair = extend_hash(previous, current) if previous else _NO_FEATURE
            feature_count = _append_feature(buckets, feature_count, current)
            if pair:
                feature_count = _append_feature(buckets, feature_count, pair)
            if is_ideograph and previous_pair:
                feature_count = _append_feature(buckets, feature_count, extend_hash(previous_pair, current))
            elif not is_ideograph and words.lengths[word] >= STEM_LETTERS:
                feature_count = _append_feature(buckets, feature_count, stem)
            gap_end = bounds[text + 1] if word == last else base + words.starts[word + 1]
            break_type, mark = _read_gap(data, end, gap_end, is_ideograph)
            if mark:
                feature_count = _append_feature(buckets, feature_count, extend_hash(_MARK, np.uint64(mark)))
            previous, previous_pair = (_NO_FEATURE, _NO_FEATURE) if break_type else (current, pair)
            ideographs[clause] += 1 if is_ideograph else -1
            word_count += 1
            if break_type or word == last or word_count == CLAUSE_WORDS:
                while word - first_words[earliest] >= PASSAGE_WORDS:
                    earliest += 1
                ends[clause], earliest_starts[clause], feature_offsets[clause + 1] = end - base, earliest, feature_count
                clause, word_count = clause + 1, 0
                if break_type == _LINE_BREAK or word == last:
                    earliest = clause
        offsets[text + 1] = clause
    return Clauses(
        buckets[:feature_count],
        feature_offsets[: clause + 1],
        starts[:clause],
        ends[:clause],
        ideographs[:clause],
        earliest_starts[:clause],
        offsets,
    )


class Scores(NamedTuple):
    highest: np.ndarray
    """For each text, the log-odds of its most toxic passage; minus infinity if it has no word."""
    flagged_from: np.ndarray
    """For each clause, the first clause of the flagged passage that ends with it, or `NOT_FLAGGED`."""
    unflagged: np.ndarray
    """For each text, the highest log-odds that are not above the threshold."""


@inline
def _compute_log_odds(total: float, square: float, ideographs: int, biases: np.ndarray) -> float:
    return total / math.sqrt(square) + biases[_HAN_BIAS if ideographs > 0 else _SPACED_BIAS]


@inline
def _blend_with_line(passage_odds: float, line_odds: float) -> float:
    return passage_odds - min(LINE_WEIGHT * max(passage_odds - line_odds, 0.0), MAX_LINE_DISCOUNT)


@kernel
def score_passages(clauses: Clauses, table: np.ndarray, biases: np.ndarray, threshold: float) -> Scores:
    """Score every passage, and flag the shortest ones with log-odds above `threshold`. These never overlap."""
    clause_count, text_count = len(clauses.starts), len(clauses.offsets) - 1
    sums, squares = np.empty(clause_count, np.float64), np.empty(clause_count, np.float64)
    highest, unflagged = np.empty(text_count, np.float64), np.empty(text_count, np.float64)
    flagged_from, max_bias = np.empty(clause_count, np.int64), biases.max()
    for clause in range(clause_count):
        total = square = 0.0
        for feature in range(clauses.feature_offsets[clause], clauses.feature_offsets[clause + 1]):
            entry = table[np.uint64(clauses.buckets[np.uint64(feature)])]
            total, square = total + entry.weight, square + entry.square
        sums[clause], squares[clause], flagged_from[clause] = total, square, NOT_FLAGGED
    for text in range(text_count):
        max_odds, max_unflagged, last_flagged = -math.inf, -math.inf, NOT_FLAGGED
        line_start, text_end = clauses.offsets[text], clauses.offsets[text + 1]
        while line_start < text_end:
            line_end, total, square, ideographs = line_start, 0.0, PADDING, 0
            while line_end == line_start or (line_end < text_end and clauses.earliest_starts[line_end] < line_end):
                total, square = total + sums[line_end], square + squares[line_end]
                ideographs += clauses.ideograph_excess[line_end]
                line_end += 1
            line_odds = _compute_log_odds(total, square, ideographs, biases)
            for last in range(line_start, line_end):
                total, square, ideographs = 0.0, PADDING, 0
                for first in range(last, clauses.earliest_starts[last] - 1, -1):
                    total, square = total + sums[first], square + squares[first]
                    ideographs += clauses.ideograph_excess[first]
                    if total < 0 and max_unflagged >= _blend_with_line(max_bias, line_odds):
                        continue  # below both maxima, which saves the square root for most passages
                    log_odds = _blend_with_line(_compute_log_odds(total, square, ideographs, biases), line_odds)
                    max_odds = max(max_odds, log_odds)
                    if log_odds <= threshold:
                        max_unflagged = max(max_unflagged, log_odds)
                    elif first > last_flagged:
                        flagged_from[last], last_flagged = first, last
            line_start = line_end
        highest[text], unflagged[text] = max_odds, max_unflagged
    return Scores(highest, flagged_from, unflagged)
