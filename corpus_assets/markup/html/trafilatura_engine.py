"""trafilatura with its default settings, as an HTML engine."""

import warnings
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from turbohtml import Document, Element

MAX_DEPTH = 255
"""lxml, which trafilatura uses, silently stops parsing at a deeper element."""
_MAX_SPANNED_CELLS = 5000
"""Spans are removed from a page whose spans cover more cells, since trafilatura emits every covered cell."""


def extract_main_text(document: Document, url: str | None) -> str | None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "SOCKS support")  # for its downloader, which is never used here
        import trafilatura

    spanning = document.select("[colspan], [rowspan]")
    if sum(_get_span(cell, "colspan") * _get_span(cell, "rowspan") for cell in spanning) > _MAX_SPANNED_CELLS:
        for cell in spanning:
            cell.attrs["colspan"] = cell.attrs["rowspan"] = "1"
    # The serialised tree is well formed, so lxml sees the page as a browser does.
    text = trafilatura.extract(document.serialize(), url=url)
    return text if text and not text.isspace() else None


def _get_span(cell: Element, name: str) -> int:
    value = (cell.attr(name) or "").strip()
    return max(1, int(value.lstrip("0")[:6] or 1)) if value.isdecimal() else 1
