"""Reading order over columns.

Most programs draw text in the order in which it is read, and that order also keeps tables and captions whole. So a
page is sorted only if it has columns of prose and draws them in another order.
"""

from bisect import bisect
from collections import defaultdict
from itertools import pairwise

from corpus_assets.markup.pdf.lines import Line

MIN_PROSE_WIDTH = 8
"""The minimum width of a line of prose, in font sizes."""
_SPANNING = -1
_MIN_LINES = 4
_MAX_CANDIDATES = 12


def sort_reading_order(lines: list[Line]) -> list[Line]:
    prose = [line for line in lines if line.right - line.left > MIN_PROSE_WIDTH * line.size]
    gutters = _find_gutters(prose) if 2 * len(prose) > len(lines) else []
    if not gutters:
        return lines
    dividers = sorted(line.baseline for line in lines if _find_column(line, gutters) == _SPANNING)

    def get_region(line: Line) -> tuple[int, int]:
        """Return the line's band and column. A line that crosses a gutter starts a new band."""
        return bisect(dividers, line.baseline), _find_column(line, gutters)

    regions = [key for key in map(get_region, prose) if key[1] != _SPANNING]
    if regions == sorted(regions):
        return lines
    return sorted(lines, key=lambda line: (get_region(line), round(line.baseline), line.left))


def _find_column(line: Line, gutters: list[float]) -> int:
    """Return the column of `line`, with a tolerance for hanging indents and overfull lines."""
    tolerance = min(1.5 * line.size, (line.right - line.left) / 3)
    column = bisect(gutters, line.left + tolerance)
    return column if column == bisect(gutters, line.right - tolerance) else _SPANNING


def _find_gutters(prose: list[Line]) -> list[float]:
    """Return the x coordinates between columns. A column is many lines with the same start and a similar end."""
    ends = defaultdict(list)
    for line in prose:
        ends[round(line.left)].append(line.right)
    columns: list[tuple[float, float]] = []
    covered = 0
    for left, rights in sorted(ends.items(), key=lambda item: -len(item[1]))[:_MAX_CANDIDATES]:
        rights.sort()
        right = rights[len(rights) * 2 // 3]
        is_even = rights[len(rights) // 3] - left > 0.8 * (right - left)
        if len(rights) >= _MIN_LINES and is_even and all(right < start or end < left for start, end in columns):
            columns.append((left, right))
            covered += len(rights)
    if 2 * covered < len(prose):
        return []
    return [(start + end) / 2 for (_, end), (start, _) in pairwise(sorted(columns))]
