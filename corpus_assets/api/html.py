"""`extract_html`: the `extract` stage for one page, in process."""

from dataclasses import dataclass
from functools import cache

from corpus_assets.resources.errors import UsageError
from corpus_assets.sources.contract import FormatOptions
from corpus_assets.sources.extract_settings import ExtractSettings
from corpus_assets.sources.io.decoding import replace_surrogates
from corpus_assets.sources.readers.html import build_record
from corpus_assets.stages.extract import documents

_SCHEMA = documents.build_schema(FormatOptions())
_get_default_settings = cache(ExtractSettings)


@dataclass(frozen=True, slots=True)
class ExtractedPage:
    """The result of `extract_html`."""

    text: str | None
    """The main content, or None if there is none."""
    title: str | None
    reason: str | None
    """The drop reason, such as `no_content`, or None if the page is kept."""


def extract_html(html: str | bytes | None, url: str | None = None) -> ExtractedPage:
    """Extract the main text and title of the page `html`, as the `extract` stage does. Nothing is redacted.

    The encoding of bytes is detected as in a browser, with `url` as a hint. A string's `<meta charset>` is ignored.
    """
    if isinstance(html, str):
        record = build_record(replace_surrogates(html).encode(), "text/html; charset=utf-8")
    elif isinstance(html, bytes | bytearray | memoryview | None):
        record = build_record(bytes(html or b""))
    else:
        raise UsageError(f"`html` must be the content of a page as `str` or `bytes`, not `{type(html).__name__}`.")
    if not isinstance(url, str | None):
        raise UsageError(f"`url` must be a `str` or None, not `{type(url).__name__}`.")
    record.url = url and replace_surrogates(url)
    settings = _get_default_settings()
    document = documents.build_document(record, "", "", 0, settings, 0)
    table = documents.build_table([document], _SCHEMA, settings.verbatim)
    return ExtractedPage(table["text"][0].as_py(), document.title, table["reason"][0].as_py())
