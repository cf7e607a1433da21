"""Merging of horizontally adjacent lines. MuPDF ends a line at any wide space, in tables and justified text."""

import re
from itertools import pairwise

from corpus_assets.markup.pdf.lines import Line

CELL = "\t"
"""The separator between the cells of a table row."""
_CELL_GAP, _WIDEST_SPACE = 1.8, 4
"""Horizontal gap thresholds, in font sizes."""
_NUMBER = re.compile(r"[-+−±$€£¥]?\d[\d.,]*(?<![.,])%?")
_LABEL = re.compile(r"\W|[(\[]?(?:\d{1,2}(?:\.\d+)*|[a-z])[.)\]]?")


def merge_rows(lines: list[Line]) -> list[Line]:
    """Merge horizontally adjacent `lines` into rows, with `CELL` between table cells."""
    groups: list[list[Line]] = []
    last = None
    for line in lines:
        if last and last.top < (line.top + line.bottom) / 2 < last.bottom and line.left > last.right - 2 * last.size:
            groups[-1].append(line)
        else:
            groups.append([line])
        last = line
    return [group[0] if len(group) == 1 else _build_row(group) for group in groups]


def _build_row(parts: list[Line]) -> Line:
    first, last, widest = parts[0], parts[-1], max(parts, key=lambda part: part.right - part.left)
    text = (CELL if _is_table_row(parts) else " ").join([part.text for part in parts])
    return Line(first.left, widest.top, last.right, widest.bottom, widest.baseline, widest.size, text, widest.bold)


def _is_table_row(parts: list[Line]) -> bool:
    gaps = [(after.left - before.right) / before.size for before, after in pairwise(parts)]
    if max(gaps) > _WIDEST_SPACE:
        return True
    if min(gaps) < 0.5 or any(part.text[0].islower() or part.text[-1] in ".,;:" for part in parts[:-1]):
        return False
    if _NUMBER.fullmatch(parts[-1].text):
        return True
    if len(parts) == 2:
        return gaps[0] > _CELL_GAP and not _LABEL.fullmatch(parts[0].text)
    return not parts[-1].text[0].islower()
