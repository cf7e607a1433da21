"""Short samples of a document's prose, normalized for a language model.

A text is split into segments of about a sentence, weighted by letter count. Code, formulas and links get a low weight,
so that they do not dominate the surrounding prose.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.text.jit import inline, kernel
from corpus_assets.text.utf8 import (
    IDEOGRAPH,
    LETTER,
    Texts,
    classify_character,
    decode_character,
    fold_character,
    view_texts,
)

_MIN_LETTERS, _SOFT_MAX_LETTERS, _MAX_LETTERS = 40, 110, 160
"""At these letter counts, a segment ends at a sentence or line end, at a word boundary, and anywhere."""
_SYLLABLE = 3
"""A Han, kana or Hangul character counts as this many letters."""
_LETTERS_PER_CUE, _CODE_WEIGHT = 20, 0.02
_GOLDEN = 0.6180339887498949
_FENCE = 3

_ASCII_END, _CJK_START, _PLANE = 0x80, 0x3000, 0x10000
_BLANK, _NEWLINE, _APOSTROPHE, _CURLY_APOSTROPHE, _BACKTICK, _BRACKET = map(ord, " \n'’`(")
_PLAIN, _STOP, _WIDE_STOP, _CUE, _COMMA = range(5)
_ROLES = np.zeros(_PLANE, np.uint8)
for _role, _characters in ((_STOP, ".!?"), (_WIDE_STOP, "\n。！？।؟"), (_CUE, "{}=<>_\\/;"), (_COMMA, "，、")):
    _ROLES[list(map(ord, _characters))] = _role


class Samples(NamedTuple):
    """The samples of text `i` are `offsets[i]` to `offsets[i + 1]`. A text without letters has none."""

    texts: list[str]
    weights: np.ndarray
    """The fraction of its text that each sample represents."""
    offsets: np.ndarray


class _Segment(NamedTuple):
    start: int
    end: int
    letters: int
    unspaced: bool
    """Whether it is in a script without spaces, so that its ASCII words are borrowed terms."""
    code: bool
    """Whether it is fenced, or full of the symbols of code, formulas and links."""
    sentence: bool
    """Whether a sentence ends in it."""


def take_samples(strings: pa.Array | pa.ChunkedArray | list[str], max_samples: int) -> Samples:
    """Sample up to `max_samples` segments across each text, in lower case, without digits, symbols or newlines."""
    lines, weights, offsets = _sample_texts(view_texts(strings), max_samples)
    return Samples(lines.tobytes().decode("utf-32").split("\n")[:-1], weights, offsets)


@inline
def _get_role(code: int) -> int:
    return _ROLES[np.uint64(code)] if code < _PLANE else _PLAIN


@inline
def _split_segments(data: np.ndarray, position: int, end: int) -> list[_Segment]:
    """Split `data[position:end]` into segments. Each but the last has at least `_MIN_LETTERS` letters."""
    segments = []
    start, letters, ideographs, words, cues = position, 0, 0, 0, 0
    before, after_letter, backticks, fenced, sentence = _BLANK, False, 0, False, False
    while position < end:
        code, position = decode_character(data, position)
        kind = classify_character(code)
        if kind >= LETTER:
            letters += _SYLLABLE if code >= _CJK_START else 1
            ideographs += kind == IDEOGRAPH
            words += kind == LETTER and not after_letter
            cues += fenced
            backticks, ends = 0, letters >= _MAX_LETTERS
        else:
            role = _get_role(code)
            cues += role == _CUE or (code == _BRACKET and after_letter)
            backticks = backticks + 1 if code == _BACKTICK else 0
            fenced ^= backticks == _FENCE
            stops = (code <= _BLANK and _get_role(before) == _STOP) or (position == end and role == _STOP)
            sentence |= stops
            ends = letters >= (_MIN_LETTERS if stops or role == _WIDE_STOP else _SOFT_MAX_LETTERS)
        before, after_letter = code, kind == LETTER
        if ends or (position == end and letters):
            unspaced = ideographs >= words
            is_code = cues * _LETTERS_PER_CUE > letters and not unspaced
            segments.append(_Segment(start, position, letters, unspaced, is_code, sentence))
            start, letters, ideographs, words, cues, sentence = position, 0, 0, 0, 0, False
    return segments


@inline
def _compute_weight(segments: list[_Segment], index: int) -> float:
    """Return the weight of `segments[index]`. A non-sentence next to code, such as an import list, is code too."""
    segment = segments[index]
    beside_code = segments[max(index - 1, 0)].code or segments[min(index + 1, len(segments) - 1)].code
    is_code = segment.code or (beside_code and not segment.sentence and not segment.unspaced)
    return segment.letters * (_CODE_WEIGHT if is_code else 1.0)


@inline
def _append_segment(data: np.ndarray, segment: _Segment, lines: np.ndarray, size: int) -> int:
    """Append `segment` to `lines` as one line of code points, and return the new size."""
    position, after_letter = segment.start, False
    while position < segment.end:
        code, position = decode_character(data, position)
        letter = classify_character(code) >= LETTER and not (segment.unspaced and fold_character(code) < _ASCII_END)
        if letter:
            lines[size] = fold_character(code)
        elif not after_letter:
            continue
        elif code in (_APOSTROPHE, _CURLY_APOSTROPHE):
            lines[size] = _APOSTROPHE
        else:
            lines[size] = code if _get_role(code) == _COMMA else _BLANK  # Chinese and Japanese differ in their commas
        size, after_letter = size + 1, letter
    lines[size] = _NEWLINE
    return size + 1


@inline
def _get_sample_point(index: int, max_samples: int) -> float:
    """Return a point in stratum `index` of `max_samples` in [0, 1), jittered to avoid aliasing with regular text."""
    return (index + (0.5 + index * _GOLDEN) % 1) / max_samples


@kernel
def _sample_texts(texts: Texts, max_samples: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    data, bounds = texts
    max_segments = (bounds[-1] - bounds[0]) // _MIN_LETTERS + len(bounds)
    lines = np.empty(1 + bounds[-1] - bounds[0] + max_segments, np.uint32)  # unused pages are never touched
    weights = np.empty(max_segments, np.float64)
    offsets = np.empty(len(bounds), np.int64)
    lines[0], size, count, offsets[0] = 0xFEFF, 1, 0, 0  # a byte order mark
    for row in range(len(bounds) - 1):
        segments = _split_segments(data, bounds[row], bounds[row + 1])
        total, cumulative_share, point_count = 0.0, 0.0, 0
        for index in range(len(segments)):
            total += _compute_weight(segments, index)
        for index, segment in enumerate(segments):
            share, previous_count = _compute_weight(segments, index) / total, point_count
            if len(segments) > max_samples:
                cumulative_share += share
                while point_count < max_samples and _get_sample_point(point_count, max_samples) <= cumulative_share:
                    point_count += 1
                share = (point_count - previous_count) / max_samples
            if share:
                size, weights[count] = _append_segment(data, segment, lines, size), share
                count += 1
        offsets[row + 1] = count
    return lines[:size], weights[:count], offsets
