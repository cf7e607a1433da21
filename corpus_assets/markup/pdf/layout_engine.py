"""The `layout` engine: PyMuPDF's layout model selects and orders a page's text regions."""

from typing import TYPE_CHECKING

import orjson

from corpus_assets.markup.pdf.lines import Line
from corpus_assets.resources.errors import UsageError

if TYPE_CHECKING:
    import pymupdf

_NOT_TEXT = ("page-header", "page-footer", "picture")


def sort_reading_order(page: pymupdf.Page, lines: list[Line]) -> list[Line]:
    """Return the `lines` inside the layout model's text regions, in its order."""
    try:
        import pymupdf.layout  # noqa: F401
        import pymupdf4llm
    except ImportError as error:
        raise UsageError(
            "The PDF engine `layout` needs PyMuPDF's layout model: pip install pymupdf-layout pymupdf4llm"
        ) from error

    (layout,) = orjson.loads(pymupdf4llm.to_json(page.parent, pages=[page.number], use_ocr=False))["pages"]
    ordered: list[Line] = []
    for box in layout["boxes"]:
        inside: list[Line] = []
        outside: list[Line] = []
        for line in lines:
            x, y = (line.left + line.right) / 2, (line.top + line.bottom) / 2
            (inside if box["x0"] <= x <= box["x1"] and box["y0"] <= y <= box["y1"] else outside).append(line)
        ordered += [] if box["boxclass"] in _NOT_TEXT else inside
        lines = outside
    return ordered
