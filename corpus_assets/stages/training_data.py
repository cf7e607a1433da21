"""Reads training examples from JSON Lines files."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from corpus_assets.resources.errors import CorpusError, UsageError
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.sources.contract import InputFile, UnreadableFileError
from corpus_assets.sources.io.compression import iter_chunks
from corpus_assets.sources.io.decoding import iter_lines, transcode_to_utf8

_MAX_LINE_BYTES = 1 << 30
_STRING_FIELDS = ("text", "html", "url", "lang")
"""Fields that must be strings if they are requested."""


def read_examples(files: Sequence[Path], fields: Sequence[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each row of `files` with its location, such as `a.jsonl, line 3`. Rows must have all `fields`."""
    for file in files:
        if not file.is_file():
            raise UsageError(f"{file} is not a file.")
        for line_number, line in enumerate(_read_lines(file), 1):
            if line.strip():
                location = f"{file}, line {line_number}"
                yield location, _parse_row(location, line, fields)


def _read_lines(file: Path) -> Iterator[str]:
    content = transcode_to_utf8(
        iter_chunks(InputFile(StoragePath.from_local(file), file.name, _MAX_LINE_BYTES)), "utf-8"
    )
    try:
        for line in iter_lines(content, _MAX_LINE_BYTES):
            if not isinstance(line, bytes):
                raise UnreadableFileError(f"a line has over {_MAX_LINE_BYTES:,} bytes")
            yield line.decode()
    except (UnreadableFileError, UnicodeDecodeError) as error:
        raise CorpusError(f"{file} cannot be read as JSON Lines in UTF-8: {error}") from error


def _parse_row(location: str, line: str, fields: Sequence[str]) -> dict[str, Any]:
    try:
        row = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        raise CorpusError(f"{location} is not JSON: {error.msg}") from error
    if not isinstance(row, dict):
        raise CorpusError(f"{location} is not a JSON object.")
    for field in fields:
        if field not in row:
            raise CorpusError(f"{location} has no `{field}`. Its keys are: {', '.join(row) or 'none'}.")
        if field in _STRING_FIELDS and not isinstance(row[field], str):
            raise CorpusError(f"{location}: `{field}` must be a string.")
    return row
