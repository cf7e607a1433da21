"""HTML files: one page each."""

from collections.abc import Iterator

from corpus_assets.sources.contract import Format, FormatOptions, InputFile, Record
from corpus_assets.sources.io.compression import iter_chunks, join_chunks
from corpus_assets.sources.io.decoding import is_binary


def read_records(file: InputFile, options: FormatOptions) -> Iterator[Record]:
    html = join_chunks(iter_chunks(file), file.max_bytes)
    yield Record("", reason="too_large", detail=f"over {file.max_bytes} bytes") if html is None else build_record(html)


def build_record(html: bytes, content_type: str | None = None) -> Record:
    """Return the record of the page `html`, dropped if it is empty or binary."""
    if not html or html.isspace():
        return Record("", reason="empty_body")
    return Record("", reason="binary") if is_binary(html) else Record("", html=html, content_type=content_type)


HTML = Format("html", FormatOptions, read_records, has_pages=True)
