"""Kernels that split text into lines and separate prose from code, formulas and tables."""

import re
from typing import NamedTuple

import numpy as np

from corpus_assets.text.jit import inline, kernel
from corpus_assets.text.utf8 import DIGIT, SPACE, Texts, classify_character, decode_character

PLAIN, INDENTED, HEADING, ITEM, ROW, BLOCK = range(6)
"""Kinds of line. `ROW` is of a table; `BLOCK` is part of fenced code or of a formula between two lines of `$$`."""

_NEWLINE, _RETURN, _BLANK, _TAB, _HASH, _BAR, _TICK, _DOLLAR, _DASH, _STAR, _ZERO, _NINE = b"\n\r \t#|`$-*09"
_BULLET = ord("•")
_CONTINUATION_MASK, _CONTINUATION = 0xC0, 0x80
_MAX_HEADING_DEPTH = 6
_FENCE_TICKS = 3
_BLANK_LINE = rb"[ \t\v\f]*+(?:\r\n?|\n)"
_LINE_AND_BLANKS = re.compile(rb"[^\r\n]*(?:\r\n?|\n)?(?P<blank>%s)?(?:%s)*+" % (_BLANK_LINE, _BLANK_LINE))


class Lines(NamedTuple):
    """The lines of a batch that are not blank, trimmed. Those of text `i` are `offsets[i]` to `offsets[i + 1]`."""

    starts: np.ndarray
    """Like `ends`, a position in the batch's bytes."""
    ends: np.ndarray
    kinds: np.ndarray
    opens_paragraph: np.ndarray
    """Whether it is the text's first line, or follows a blank one."""
    offsets: np.ndarray


@inline
def is_character_start(byte: int) -> bool:
    return byte & _CONTINUATION_MASK != _CONTINUATION


@inline
def _trim_whitespace(data: np.ndarray, start: int, end: int) -> tuple[int, int]:
    while start < end:
        code, after = decode_character(data, start)
        if classify_character(code) != SPACE:
            break
        start = after
    while start < end:
        last = end - 1
        while not is_character_start(data[last]):
            last -= 1
        if classify_character(decode_character(data, last)[0]) != SPACE:
            break
        end = last
    return start, end


@inline
def _count_repeated_bytes(data: np.ndarray, start: int, end: int) -> int:
    """Count the consecutive occurrences of the byte at `start`."""
    position = start + 1
    while position < end and data[position] == data[start]:
        position += 1
    return position - start


@inline
def _classify_line(data: np.ndarray, start: int, end: int, indented: bool) -> int:
    first, second = decode_character(data, start)
    if first == _BAR and second < end and data[end - 1] == _BAR:
        return ROW
    if first == _BULLET or (first in (_DASH, _STAR) and second < end and data[second] == _BLANK):
        return ITEM
    if first == _HASH:
        depth = _count_repeated_bytes(data, start, end)
        if depth <= _MAX_HEADING_DEPTH and start + depth < end and data[start + depth] == _BLANK:
            return HEADING
    return INDENTED if indented else PLAIN


@inline
def _get_fence_width(data: np.ndarray, start: int, end: int) -> int:
    """Return the width of a fence line: 2 for `$$`, the number of backticks, or 0 for any other line."""
    if data[start] != _TICK and data[start] != _DOLLAR:
        return 0
    width = _count_repeated_bytes(data, start, end)
    if data[start] == _DOLLAR:
        return 2 if width == 2 == end - start else 0
    is_inline_code = start + width < end and data[end - 1] == _TICK
    return 0 if width < _FENCE_TICKS or is_inline_code else width


@kernel
def split_lines(texts: Texts) -> Lines:
    """Split at LF, CR or CRLF. A fence that is never closed opens no block."""
    data, bounds = texts
    capacity = (bounds[-1] - bounds[0]) // 2 + len(bounds)
    starts, ends = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    kinds, opens_paragraph = np.empty(capacity, np.uint8), np.empty(capacity, np.uint8)
    offsets = np.zeros(len(bounds), np.int64)
    count = 0
    for row in range(len(bounds) - 1):
        position, stop = bounds[row], bounds[row + 1]
        after_blank, open_fence, fence_line = True, 0, 0
        while position < stop:
            line_start = position
            while position < stop and data[np.uint64(position)] != _NEWLINE and data[np.uint64(position)] != _RETURN:
                position += 1
            start, end = _trim_whitespace(data, line_start, position)
            position += 2 if position + 1 < stop and data[position] == _RETURN and data[position + 1] == _NEWLINE else 1
            if start == end:
                after_blank = True
                continue
            starts[count], ends[count], opens_paragraph[count] = start, end, after_blank
            kinds[count] = _classify_line(data, start, end, data[line_start] == _BLANK or data[line_start] == _TAB)
            fence = _get_fence_width(data, start, end)
            if not open_fence:
                open_fence, fence_line = fence, count
            elif fence == open_fence:
                for line in range(fence_line, count + 1):
                    kinds[line] = BLOCK
                open_fence = 0
            after_blank, count = False, count + 1
        offsets[row + 1] = count
    return Lines(starts[:count], ends[:count], kinds[:count], opens_paragraph[:count], offsets)


@inline
def _mask_range(prose: np.ndarray, start: int, end: int) -> None:
    for position in range(start, end):
        prose[np.uint64(position)] = _BLANK


@inline
def _mask_inline_spans(prose: np.ndarray, start: int, end: int) -> None:
    """Replace inline code and formulas with spaces. A span needs a letter or digit; `$5 or $6` is no formula."""
    opening, width, has_word = -1, 0, False
    position = start
    while position < end:
        code, after = decode_character(prose, position)
        if code != _TICK and code != _DOLLAR:
            has_word, position = has_word or classify_character(code) >= DIGIT, after
            continue
        after = position + _count_repeated_bytes(prose, position, end)
        is_price = code == _DOLLAR and after < end and _ZERO <= prose[after] <= _NINE
        is_loose = code == _DOLLAR and after - position == 1 and position > start and prose[position - 1] == _BLANK
        closes = opening >= 0 and prose[opening] == code and after - position == width
        if closes and has_word and not is_price and not is_loose:
            _mask_range(prose, opening, after)
            opening = -1
        elif opening < 0 or prose[opening] == _DOLLAR or closes:
            opening, width, has_word = (position if after - position <= 2 else -1), after - position, False
        position = after


@kernel
def mask_non_prose(texts: Texts, lines: Lines) -> np.ndarray:
    """Return the bytes of `texts` with code, formulas, table rows and heading and item markers as spaces."""
    prose = texts.data.copy()
    for line in range(len(lines.starts)):
        start, end, kind = lines.starts[line], lines.ends[line], lines.kinds[line]
        if kind >= ROW:
            _mask_range(prose, start, end)
            continue
        if kind == HEADING:
            _mask_range(prose, start, start + _count_repeated_bytes(prose, start, end))
        elif kind == ITEM:
            _mask_range(prose, start, decode_character(prose, start)[1])
        delimiters = 0
        for position in range(np.uint64(start), np.uint64(end)):
            delimiters += (prose[position] == _TICK) | (prose[position] == _DOLLAR)
        if delimiters > 1:
            _mask_inline_spans(prose, start, end)
    return prose


def remove_lines(text: bytes, positions: list[int]) -> bytes:
    """Remove the lines of `text` at the ascending byte `positions`, and collapse the adjacent blank lines."""
    kept: list[bytes] = []
    cursor, follows_text = 0, False
    for position in positions:
        start = max(text.rfind(b"\n", cursor, position), text.rfind(b"\r", cursor, position)) + 1
        if start > cursor:
            kept.append(piece := text[cursor:start])
            text_end = len(piece.rstrip())
            follows_text = text_end > 0 and len(piece[text_end:].splitlines()) == 1
        gap = _LINE_AND_BLANKS.match(text, position)
        assert gap
        if follows_text and gap["blank"]:
            kept.append(gap["blank"])
            follows_text = False
        cursor = gap.end()
    result = b"".join([*kept, text[cursor:]])
    return result if not positions or text[cursor:].strip() else result.rstrip()
