"""The text near a contact detail: its sentence, and the surrounding signature or address block."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from corpus_assets.stages.pii.spans import CARD, EMAIL, IBAN, ID_NUMBER, PHONE, SSN

Range = tuple[int, int]

_DETAIL = re.compile(rf"\[(?:{'|'.join((EMAIL, PHONE, ID_NUMBER, CARD, IBAN, SSN)).upper()})\]")
_SENTENCE_REACH, _BLOCK_REACH = 160, 400
_LINES_ABOVE, _LINES_BELOW = 7, 3
_MAX_LINE, _MAX_HAN, _MAX_PLAIN_WORDS = 110, 30, 3
_MAX_GREETING = 6

_BREAK = re.compile(
    r"[\n。！？.!?](?:(?<=[\n。！？])\s*"
    r"|(?<!\b[A-Z].)(?<!\b(?:Mr|Ms|Dr|St|Jr|Sr|Mx|No|Co|Ph).)(?<!\b(?:Mrs|Tel|Inc|Ltd|Rev|Ext|Mob|Ave).)(?<!\bProf.)"
    r"[\"”]?\s+(?=[A-Z“\"一-鿿]))"
)
_PLAIN_WORD = re.compile(r"(?<!\S)(?!(?:of|and|for|the|van|von|der?)\b)[a-z]+(?![^\s,.])")
_HAN = re.compile("[一-鿿]")
_LABEL = re.compile("[:：]")
_PIECE = re.compile(r"(?s).{1,400}\Z|.{1,400}[\n。！？]|.{1,400}\. |.{1,400}[\s，]|.{1,400}")


def find_contact_ranges(text: str, same_line: bool = False) -> list[Range]:
    """Return the sorted, non-overlapping ranges of `text` around the placeholders of contact details."""
    ranges: list[Range] = []
    details = _DETAIL.finditer(text)
    for start, end in sorted(_find_surrounding_range(text, *detail.span(), same_line) for detail in details):
        if ranges and start <= ranges[-1][1]:
            start, earlier_end = ranges.pop()
            end = max(end, earlier_end)
        ranges.append((start, end))
    return ranges


def split_range(text: str, start: int, end: int) -> Iterator[Range]:
    """Split `text[start:end]` into chunks that fit a hub model, at sentence or word boundaries where possible."""
    return (piece.span() for piece in _PIECE.finditer(text, start, end))


def _find_surrounding_range(text: str, start: int, end: int, same_line: bool) -> Range:
    low, high = max(start - _BLOCK_REACH, 0), min(end + _BLOCK_REACH, len(text))
    above = [low, *(cut.end() for cut in _BREAK.finditer(text, low, start))]
    below = [*(cut.end() for cut in _BREAK.finditer(text, end, high)), high]
    first, last = above[-1], below[0]
    if same_line or not _is_block_line(text[first:last]):
        return max(first, start - _SENTENCE_REACH), min(last, end + _SENTENCE_REACH)
    first -= _measure_block(text, reversed(list(pairwise(above))[-_LINES_ABOVE:]))
    last += _measure_block(text, pairwise(below[: _LINES_BELOW + 1]))
    return first, last


def _measure_block(text: str, lines: Iterable[Range]) -> int:
    length = 0
    for start, end in lines:
        line = text[start:end].strip()
        if not _is_block_line(line) or (_is_sentence(line) and not _LABEL.search(line)):
            break
        length += end - start
    return length


def _is_block_line(line: str) -> bool:
    """Return whether `line` is short and has few common words, like a line of a signature or an address."""
    if len(line) > _MAX_LINE:
        return False
    return len(_PLAIN_WORD.findall(line)) <= _MAX_PLAIN_WORDS and len(_HAN.findall(line)) <= _MAX_HAN


def _is_sentence(line: str) -> bool:
    if line.endswith(("。", "！", "？")):
        return len(line) > _MAX_GREETING
    return line.endswith((".", "!", "?")) and _PLAIN_WORD.search(line) is not None
