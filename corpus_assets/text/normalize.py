"""Text normalization: NFC, LF line endings and no invisible characters.

NFKC is not applied, because it turns Chinese punctuation into ASCII. Indentation and inner spacing are kept for code.
"""

import re
import unicodedata
from functools import cache

import numpy as np
import pyarrow as pa

from corpus_assets.text.jit import inline, kernel
from corpus_assets.text.utf8 import Texts, decode_character, view_texts

KEEP, COMPOSE, REMOVE, BLANK, TO_SPACE, NEWLINE, RETURN = range(7)
"""Actions by character. `COMPOSE` is kept, but NFC may change it; `BLANK` is kept unless it ends a line."""

_SPACE, _LINE_FEED, _DELETE = ord(" "), ord("\n"), 0x7F
_ESCAPE, _BRACKET, _ZERO, _SEMICOLON, _COLOR_END = b"\x1b[0;m"
_MAX_NEWLINES = 2
_PLANES_IN_TABLE = 3 * 0x10000
_CONTROLS = "".join(map(chr, (*range(0x20), *range(0x7F, 0xA0))))
_INVISIBLE = "\ufeff\u00ad\u200b\u2060"
_NO_BREAK_SPACES = "\u00a0\u2007\u202f"
_LINE_BREAKS = "\n\v\f\x85\u2028\u2029"
_BLANKS = " \t\u3000\u2002\u2003\u2004\u2005\u2006\u2008\u2009\u200a\u205f"
_HANGUL_VOWELS_AND_FINALS = slice(0x1161, 0x11C3)
_RARE_HAN, _RARE_COMPATIBILITY_HAN = 0x20000, slice(0x2F800, 0x2FA20)
_MAX_MARKS = 30
"""Unicode's limit for stream-safe text. Ordering a longer run of combining marks takes quadratic time."""


def normalize_texts(texts: pa.Array, verbatim: bool = False) -> pa.Array:
    """Normalize `texts`, keeping nulls. `verbatim` preserves all whitespace, for source code."""
    source = view_texts(texts)
    data = np.empty(source.offsets[-1] - source.offsets[0], np.uint8)
    offsets = np.zeros(len(texts) + 1, np.int64)
    uncomposed = np.zeros(len(texts), np.bool_)
    _apply_actions(source, _build_action_table(verbatim), not verbatim, data, offsets, uncomposed)
    result = pa.LargeStringArray.from_buffers(len(texts), pa.py_buffer(offsets), pa.py_buffer(data))
    if uncomposed.any() or texts.null_count:
        import pyarrow.compute as pc

        composed = [_compose_text(text) for text in result.filter(uncomposed).to_pylist()]
        result = pc.replace_with_mask(result, uncomposed, pa.array(composed, result.type))
        result = pc.if_else(texts.is_valid(), result, None)
    return result.cast(texts.type if pa.types.is_string(texts.type) else pa.large_string())


def _compose_text(text: str) -> str:
    """Apply NFC to `text`, splitting runs of combining marks after `_MAX_MARKS`."""
    if unicodedata.is_normalized("NFC", text):
        return text
    return "".join(unicodedata.normalize("NFC", part) for part in _compile_mark_run_pattern().split(text))


@cache
def _compile_mark_run_pattern() -> re.Pattern[str]:
    bounds = np.flatnonzero(np.diff(_build_composable_table(), prepend=False, append=False)).reshape(-1, 2).tolist()
    ranges = [f"{chr(first)}-{chr(end - 1)}" for first, end in bounds]
    marks = "".join(ranges)
    # `re` tries marks beyond the first plane one by one, so a quick superset comes first.
    likely = "".join(mark for mark in ranges if mark[0] <= "\uffff") + "\U00010000-\U0010ffff"
    return re.compile(f"([{likely}](?<=[{marks}])[{marks}]{{{_MAX_MARKS - 1}}})")


@cache
def _build_composable_table() -> np.ndarray:
    """Return, for each code point, whether NFC can change a text that contains it."""
    table = np.zeros(_PLANES_IN_TABLE, np.bool_)
    table[_HANGUL_VOWELS_AND_FINALS] = table[_RARE_COMPATIBILITY_HAN] = True
    for character in map(chr, range(_RARE_HAN)):
        if unicodedata.combining(character):
            table[ord(character)] = True
        elif (parts := unicodedata.decomposition(character)) and not parts.startswith("<"):
            composes = unicodedata.is_normalized("NFC", character)
            table[int(parts.split()[-1], 16) if composes else ord(character)] = True
    return table


@cache
def _build_action_table(verbatim: bool) -> np.ndarray:
    actions = np.where(_build_composable_table(), COMPOSE, KEEP).astype(np.uint8)
    whitespace = {_BLANKS: BLANK, _NO_BREAK_SPACES: TO_SPACE, _LINE_BREAKS: NEWLINE, "\r": RETURN}
    actions[list(map(ord, _CONTROLS + _INVISIBLE))] = REMOVE
    for characters, action in whitespace.items():
        actions[list(map(ord, characters))] = KEEP if verbatim else action
    return actions


@inline
def _copy_bytes(source: np.ndarray, start: int, end: int, target: np.ndarray, target_start: int) -> int:
    for position in range(start, end):
        target[np.uint64(target_start + position - start)] = source[np.uint64(position)]
    return target_start + end - start


@inline
def _is_line_feed(data: np.ndarray, position: int, end: int) -> bool:
    return position < end and data[position] == _LINE_FEED


@inline
def _skip_color_code(data: np.ndarray, start: int, end: int) -> int:
    """Return the end of an ANSI color code such as `[1;32m`, or `start` if none begins there."""
    if start == end or data[start] != _BRACKET:
        return start
    position = start + 1
    while position < end and _ZERO <= data[position] <= _SEMICOLON:
        position += 1
    return position + 1 if position < end and data[position] == _COLOR_END else start


@kernel
def _apply_actions(
    texts: Texts, actions: np.ndarray, trim: bool, output: np.ndarray, offsets: np.ndarray, uncomposed: np.ndarray
) -> None:
    """Apply each character's action, write to `output` and `offsets`, and flag the texts that need NFC.

    `trim` removes trailing whitespace and leading and trailing blank lines, and collapses consecutive blank lines.
    """
    data, size = texts.data, 0
    for row in range(len(uncomposed)):
        position, end = texts.offsets[row], texts.offsets[row + 1]
        first = line_start = visible_end = size
        while position < end:
            byte = data[np.uint64(position)]
            if _SPACE <= byte < _DELETE:
                output[np.uint64(size)] = byte
                position, size = position + 1, size + 1
                visible_end = size if byte != _SPACE else visible_end
                continue
            code, after = decode_character(data, position)
            action = actions[np.uint64(code)] if code < _PLANES_IN_TABLE else KEEP
            if action <= COMPOSE:
                size = visible_end = _copy_bytes(data, position, after, output, size)
                if action == COMPOSE:
                    uncomposed[row] = True
            elif action == BLANK:
                size = _copy_bytes(data, position, after, output, size)
            elif action == TO_SPACE:
                output[size] = _SPACE
                size += 1
            elif action == NEWLINE or (action == RETURN and not _is_line_feed(data, after, end)):
                size = max(visible_end, line_start)
                if visible_end > first and size - visible_end < _MAX_NEWLINES:
                    output[size] = _LINE_FEED
                    size += 1
                line_start = size
            elif code == _ESCAPE:
                after = _skip_color_code(data, after, end)
            position = after
        size = offsets[row + 1] = visible_end if trim else size
