"""Reads the names and texts of protected works."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from corpus_assets.markup.html.page import PageSettings, decode_html, read_page
from corpus_assets.resources.errors import UsageError
from corpus_assets.sources.contract import InputFile, Record, UnreadableFileError
from corpus_assets.sources.registry import FORMATS
from corpus_assets.stages.rights.files import get_uncompressed_name, list_input_files

_TABLE_FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".parquet": "parquet", ".csv": "csv"}
_HTML_SUFFIXES = (".html", ".htm", ".xhtml")
_BINARY_SUFFIXES = (".pdf", ".epub", ".mobi", ".doc", ".docx", ".odt", ".rtf", ".zip", ".tar", ".warc")
_GUTENBERG_START = re.compile(r"\*\*\* ?START OF TH\w+ PROJECT GUTENBERG.*")
_GUTENBERG_END = re.compile(r"\*\*\* ?END OF TH\w+ PROJECT GUTENBERG")
_ERROR_HINT = "Works are text, HTML, or JSON Lines, CSV or Parquet with a `text` column. Convert it, or move it away."


class Work(NamedTuple):
    name: str
    text: str


def read_works(path: Path) -> Iterator[Work]:
    """Yield the works at `path`. Raise `UsageError` for an unreadable one, which would go unprotected."""
    for file in list_input_files(path):
        try:
            for record in _read_records(file):
                name = ", ".join(filter(None, (file.name, record.position)))
                if record.reason and record.reason != "empty_body":
                    raise UnreadableFileError(": ".join(filter(None, (record.position, record.reason, record.detail))))
                if record.text:
                    yield Work(name, _strip_license(record.text))
        except UnreadableFileError as error:
            raise UsageError(f"The protected work {file.location} cannot be read ({error}). {_ERROR_HINT}") from error


def _read_records(file: InputFile) -> Iterator[Record]:
    suffix = get_uncompressed_name(file).suffix
    if suffix in _BINARY_SUFFIXES:
        raise UnreadableFileError(f"it is a {suffix} file")
    reader = FORMATS[
        _TABLE_FORMATS.get(suffix, "html")
    ]  # the `html` reader yields any file's bytes, unless it is binary
    for record in reader.read(file, reader.options()):
        if record.html and suffix in _HTML_SUFFIXES:
            page = read_page(record.html, None, None, PageSettings(max_page_bytes=file.max_bytes))
            record.text, record.reason = page.text, page.reason
        elif record.html:
            record.text = decode_html(record.html, "text/plain", None)
        yield record


def _strip_license(text: str) -> str:
    """Remove Project Gutenberg's license from `text`, since it would make all its books match each other."""
    return _GUTENBERG_END.split(_GUTENBERG_START.split(text, 1)[-1], 1)[0]
