"""Removing running headers, footers and page numbers."""

import re
from collections import Counter
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from corpus_assets.markup.pdf.lines import Line, Page

_MARGIN, _USUAL_MARGIN, _RIM = 0.2, 0.12, 0.08
"""Maximum offsets of a one-row header, any header and a small-print header, as fractions of the page height."""
_GAP = 0.5
"""The minimum gap between a header and the text, in font sizes."""
_ONE_ROW, _MAX_ROWS = 2, 4
_HEADING = 1.15
_NUMBER = r"(?:\d{1,4}|(?=[ivx])x{0,3}(?:ix|iv|v?i{0,3}))"
_PAGE_NUMBER = re.compile(
    rf"[-–—·\[ ]*(?:page|p\.|seite|第)? ?{_NUMBER} ?[页頁]?(?:[ ,，]*(?:/|of|von|共) ?\d+ ?[页頁]?)?[-–—·\] ]*", re.I
)
_DIGITS = re.compile(r"\d+")


class _Band(NamedTuple):
    """Lines at the top or the bottom of a page, with space between them and the rest."""

    lines: list[Line]
    depth: float
    """The distance from the page edge to its inner side, as a fraction of the page height."""
    pattern: tuple[int, str]
    """The key that identifies it across pages: the edge, and the text without digits."""


def estimate_body_size(pages: list[Page]) -> float:
    """Return the font size of most of the text."""
    sizes: Counter[float] = Counter()
    for page in pages:
        for line in page.lines[::3]:
            sizes[round(line.size * 2) / 2] += len(line.text)
    return max(sizes, key=sizes.__getitem__, default=1)


def remove_margins(pages: list[Page], body_size: float) -> list[list[Line]]:
    """Return the lines of each page without running headers, footers and page numbers."""
    edges = [[list(_iter_bands(page, at_top, body_size)) for at_top in (True, False)] for page in pages]
    pattern_counts = Counter(pattern for page in edges for pattern in {band.pattern for edge in page for band in edge})
    kept = []
    for page, page_edges in zip(pages, edges, strict=True):
        removed: set[int] = set()
        for edge in page_edges:
            for index, band in enumerate(edge):
                if not _is_running_header(band, index == 0, pattern_counts[band.pattern], len(pages), body_size):
                    break
                removed.update(map(id, band.lines))
        kept.append([line for line in page.lines if id(line) not in removed])
    return kept


def _iter_bands(page: Page, at_top: bool, body_size: float) -> Iterator[_Band]:
    """Yield the bands from the top or bottom edge inward, until one is too tall or too far from the edge."""
    if at_top:
        spans = [(line.top, line.bottom, line) for line in page.lines if line.top < page.height / 4]
    else:
        low = [line for line in page.lines if line.bottom > page.height * 3 / 4]
        spans = [(page.height - line.bottom, page.height - line.top, line) for line in low]
    spans.sort(key=lambda span: span[0])
    lines: list[Line] = []
    start = end = 0.0
    for index, (near, far, line) in enumerate(spans):
        start, end = (start, max(end, far)) if lines else (near, far)
        lines.append(line)
        rows = (end - start) / line.size
        if rows > _MAX_ROWS or end > page.height * (_MARGIN if rows < _ONE_ROW else _USUAL_MARGIN):
            return
        if index + 1 == len(spans) or spans[index + 1][0] - end > _GAP * line.size:
            text = "".join(line.text for line in sorted(lines, key=attrgetter("left")))
            text = text if line.size > body_size * _HEADING else _DIGITS.sub("", text)  # `Chapter 3` is not `Chapter 4`
            yield _Band(lines, end / page.height, (at_top, text.replace(" ", "")))
            lines = []


def _is_running_header(band: _Band, outermost: bool, repeat_count: int, page_count: int, body_size: float) -> bool:
    size = max(line.size for line in band.lines)
    on_most_pages = repeat_count >= max(2, page_count / 2)
    number_count = sum(bool(_PAGE_NUMBER.fullmatch(line.text)) for line in band.lines)
    if number_count == len(band.lines) == 1:
        return True
    if size > body_size * _HEADING:
        return on_most_pages
    if (
        number_count == 1 and outermost and len(band.lines) <= 3 and band.depth < _USUAL_MARGIN
    ):  # a title beside the number
        return band.depth < _RIM or not all(line.bold for line in band.lines)
    if band.depth < _RIM and size < body_size * 0.95:
        return True
    has_words = any(map(str.isalpha, band.pattern[1]))
    return has_words and (on_most_pages or repeat_count >= (2 if band.depth < _RIM else 3))
