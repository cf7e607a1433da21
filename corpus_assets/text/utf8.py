"""Arrow strings as flat UTF-8 buffers, with character decoding and classification."""

import unicodedata
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.text.jit import inline

SPACE, PUNCTUATION, SYMBOL, DIGIT, LETTER, IDEOGRAPH = range(6)
"""Kinds of character. Marks count as letters. An ideograph is any letter of a script written without spaces."""

_UNSPACED = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3005, 0x3007),  # 々〆〇
    (0x3040, 0x30FF),  # kana
    (0x3400, 0x9FFF),  # Han
    (0xF900, 0xFAFF),  # Han, compatibility
    (0xFF66, 0xFF9F),  # half-width kana
)
_PLANE = 0x10000
_EMOJI_START, _RARE_HAN_START, _RARE_HAN_END = 0x1F000, 0x20000, 0x40000
_FULL_WIDTH_START, _FULL_WIDTH_END, _ASCII_START = 0xFF01, 0xFF5F, 0x21


def _build_category_table() -> np.ndarray:
    by_category = {"L": LETTER, "M": LETTER, "N": DIGIT, "P": PUNCTUATION, "Z": SPACE}
    kinds = np.array([by_category.get(unicodedata.category(chr(code))[0], SYMBOL) for code in range(_PLANE)], np.uint8)
    kinds[list(b"\t\n\v\f\r")] = SPACE
    kinds[0xFE00:0xFE10] = SYMBOL  # variation selectors belong to the emoji before them
    for first, last in _UNSPACED:
        block = kinds[first : last + 1]
        block[block >= DIGIT] = IDEOGRAPH
    return kinds


def _build_fold_table() -> np.ndarray:
    codes = np.arange(_PLANE, dtype=np.uint16)
    codes[_FULL_WIDTH_START:_FULL_WIDTH_END] -= _FULL_WIDTH_START - _ASCII_START
    return np.array([ord(chr(code).lower()[0]) for code in codes.tolist()], np.uint16)


KINDS = _build_category_table()
FOLDED = _build_fold_table()


class Texts(NamedTuple):
    """Text `i` is `data[offsets[i] : offsets[i + 1]]`."""

    data: np.ndarray
    offsets: np.ndarray


def view_texts(strings: pa.Array | pa.ChunkedArray | list[str]) -> Texts:
    """View `strings` as bytes, without copying where Arrow allows it. Null reads as empty."""
    array = strings.combine_chunks() if isinstance(strings, pa.ChunkedArray) else strings
    array = pa.array(array, pa.large_string()) if isinstance(array, list) else array.cast(pa.large_string())
    if array.null_count:
        array = array.fill_null("")
    _, offsets, data = array.buffers()
    texts = Texts(
        np.frombuffer(data or b"", np.uint8), np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
    )
    for view in texts:
        view.flags.writeable = False  # numba compiles anew for each mix of writable and read-only arrays
    return texts


@inline
def decode_character(data: np.ndarray, position: int) -> tuple[int, int]:
    """Return the code point at `position` in valid UTF-8, and the position of the next one."""
    lead = np.int64(data[np.uint64(position)])
    if lead < 0x80:
        return lead, position + 1  # type: ignore[return-value]
    second = np.int64(data[np.uint64(position + 1)]) & 0x3F
    if lead < 0xE0:
        return (lead & 0x1F) << 6 | second, position + 2  # type: ignore[return-value]
    third = np.int64(data[np.uint64(position + 2)]) & 0x3F
    if lead < 0xF0:
        return (lead & 0x0F) << 12 | second << 6 | third, position + 3  # type: ignore[return-value]
    return (lead & 0x07) << 18 | second << 12 | third << 6 | data[np.uint64(position + 3)] & 0x3F, position + 4


@inline
def classify_character(code: int) -> int:
    if code < _PLANE:
        return KINDS[np.uint64(code)]
    if code < _EMOJI_START:
        return LETTER
    return IDEOGRAPH if _RARE_HAN_START <= code < _RARE_HAN_END else SYMBOL


@inline
def fold_character(code: int) -> int:
    """Return `code` in lower case, with full-width forms mapped to ASCII."""
    return FOLDED[np.uint64(code)] if code < _PLANE else code
