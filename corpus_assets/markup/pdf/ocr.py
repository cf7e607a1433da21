"""OCR of a rendered page with the `tesseract` command."""

import math
import os
import shutil
import statistics
import subprocess
from collections import defaultdict
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from corpus_assets.markup.pdf.commands import require_success
from corpus_assets.markup.pdf.lines import Line
from corpus_assets.markup.pdf.settings import PdfSettings
from corpus_assets.resources.errors import UsageError

if TYPE_CHECKING:
    from pymupdf import Page

_DEFAULT_LANGUAGES = ("eng", "chi_sim", "chi_tra")
_DPI, _POINTS_PER_INCH = 300, 72
_MAX_PIXELS = 20_000_000
_MAX_SIDE_PIXELS = 32_000
"""Tesseract rejects an image with a side of 32,768 pixels or more."""
_MIN_CONFIDENCE = 70
"""The minimum mean confidence per character, of 100. Below it, the page is an image or in another script."""


class _Word(NamedTuple):
    left: float
    top: float
    width: float
    height: float
    confidence: float
    text: str


def list_installed_languages() -> tuple[str, ...]:
    """Return tesseract's installed languages, or an empty tuple if it is not installed."""
    command = shutil.which("tesseract")
    return _query_languages(command) if command else ()


@cache
def _query_languages(command: str) -> tuple[str, ...]:
    listing = subprocess.run([command, "--list-langs"], capture_output=True, text=True, check=False).stdout
    return tuple(sorted(set(listing.splitlines()[1:]) - {"osd"}))


def resolve_languages(settings: PdfSettings) -> list[str]:
    """Return the OCR languages for `settings`, or an empty list if OCR is off or unavailable."""
    if not settings.ocr:
        return []
    installed = list_installed_languages()
    if missing := [name for name in settings.ocr_languages if name not in installed]:
        raise UsageError(
            f"`pdf.ocr_languages` needs tesseract with the data for {', '.join(missing)}. "
            f"Installed: {', '.join(installed) or 'nothing'}."
        )
    return [name for name in settings.ocr_languages or _DEFAULT_LANGUAGES if name in installed]


def recognize_page(page: Page, languages: list[str], timeout: float) -> list[Line]:
    """Return the lines of `page` by OCR, or an empty list if the confidence is below `_MIN_CONFIDENCE`."""
    import pymupdf

    longest_side = max(page.rect.width, page.rect.height)
    max_scale = min(math.sqrt(_MAX_PIXELS / page.rect.get_area()), _MAX_SIDE_PIXELS / longest_side)
    dpi = max(1, min(_DPI, int(_POINTS_PER_INCH * max_scale)))
    image = page.get_pixmap(dpi=dpi, colorspace=pymupdf.csGRAY, annots=False).tobytes("pgm")
    command = ["tesseract", "stdin", "stdout", "--dpi", str(dpi), "-l", "+".join(languages)]
    process = subprocess.run(
        [*command, "-c", "tessedit_create_tsv=1"],
        input=image,
        capture_output=True,
        timeout=timeout,
        env=os.environ | {"OMP_THREAD_LIMIT": "1"},
        check=False,
    )
    require_success("tesseract", process)
    rows = _parse_tsv(process.stdout.decode(errors="replace"), _POINTS_PER_INCH / dpi)
    words = [word for row in rows for word in row]
    if not words or sum((word.confidence - _MIN_CONFIDENCE) * len(word.text) for word in words) < 0:
        return []
    # The height of a line depends on its letters, so one size stands for the page.
    size = round(statistics.median(max(word.height for word in row) for row in rows)) or 1
    return [_build_line(row, size) for row in rows]


def _parse_tsv(table: str, scale: float) -> list[list[_Word]]:
    lines = defaultdict(list)
    for row in table.split("\n")[1:]:
        if text := row.rpartition("\t")[2].strip():
            _level, _page, block, paragraph, line, _word, *box, confidence, _text = row.split("\t")
            left, top, width, height = (int(value) * scale for value in box)
            lines[block, paragraph, line].append(_Word(left, top, width, height, float(confidence), text))
    return list(lines.values())


def _build_line(words: list[_Word], size: float) -> Line:
    baseline = statistics.median(word.top + word.height for word in words)
    right = max(word.left + word.width for word in words)
    return Line(words[0].left, baseline - size, right, baseline, baseline, size, " ".join(word.text for word in words))
