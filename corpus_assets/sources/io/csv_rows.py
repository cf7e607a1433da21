"""CSV row parsing in bounded memory, with recovery from malformed rows."""

import csv
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from corpus_assets.sources.contract import Record, UnreadableFileError
from corpus_assets.sources.io.decoding import LongLine

_MAX_REREADS = 4
"""How often each line may be read again on average, after unclosed quotes. It keeps the time linear."""
_MAX_CELL_CHARS = (1 << 31) - 1


class Dialect(NamedTuple):
    delimiter: str
    quotes: bool
    skip_initial_space: bool

    def create_reader(self, lines: Iterator[str]) -> Iterator[list[str]]:
        quote = '"' if self.quotes else None
        return csv.reader(
            lines, delimiter=self.delimiter, quotechar=quote, skipinitialspace=self.skip_initial_space, strict=True
        )


class _RowTooLargeError(Exception):
    pass


class RowIterator:
    """Yields each row's first line number with its cells, or with a dropped `Record` if it is malformed.

    Invalid UTF-8 bytes become lone surrogates.
    """

    def __init__(
        self, lines: Iterator[bytes | LongLine], first_line_number: int, dialect: Dialect, max_bytes: int
    ) -> None:
        self._lines, self._dialect, self._max_bytes = lines, dialect, max_bytes
        self._row: list[bytes | LongLine] = []
        self._row_bytes = 0
        self._pending_lines: deque[bytes | LongLine] = deque()
        self._reread_count = 0
        self._line_number = first_line_number

    def __iter__(self) -> Iterator[tuple[int, list[str] | Record]]:
        csv.field_size_limit(_MAX_CELL_CHARS)
        while True:
            try:
                for cells in self._dialect.create_reader(self._iter_lines()):
                    yield self._line_number, cells
                    self._finish_row(len(self._row))
                return
            except csv.Error:
                yield self._line_number, self._skip_line()
            except _RowTooLargeError:
                yield self._line_number, self._skip_row()
            except UnreadableFileError as error:
                raise UnreadableFileError(f"line {self._line_number}: {error}") from error

    def _iter_lines(self) -> Iterator[str]:
        while line := self._read_line():
            self._row.append(line)
            self._row_bytes += len(line)
            if isinstance(line, LongLine) or self._row_bytes > self._max_bytes:
                raise _RowTooLargeError
            yield line.decode("utf-8", "surrogateescape")

    def _read_line(self) -> bytes | LongLine | None:
        return self._pending_lines.popleft() if self._pending_lines else next(self._lines, None)

    def _finish_row(self, line_count: int) -> None:
        self._line_number += line_count
        self._row.clear()
        self._row_bytes = 0

    def _skip_line(self) -> Record:
        """Drop the line with the malformed quote, and requeue the lines that the quote consumed."""
        position = f"line {self._line_number}"
        cause = "a quote is not closed, or not doubled inside a cell; set `quotes: false` if quotes are plain text"
        self._pending_lines.extendleft(reversed(self._row[1:]))
        self._reread_count += len(self._row) - 1
        if self._reread_count > _MAX_REREADS * (self._line_number + len(self._pending_lines)):
            raise UnreadableFileError(f"{position}: {cause}")
        self._finish_row(1)
        return Record(position, reason="bad_row", detail=cause)

    def _skip_row(self) -> Record:
        """Skip the rest of an oversized row, up to the first line ending outside quotes."""
        position, line_count = f"line {self._line_number}", len(self._row)
        quote_count = sum(map(_count_quotes, self._row)) if self._dialect.quotes else 0
        while quote_count % 2:
            if not (line := self._read_line()):
                raise UnreadableFileError(f"{position}: a quote is never closed")
            quote_count += _count_quotes(line)
            line_count += 1
        self._finish_row(line_count)
        return Record(
            position, reason="too_large", detail=f"over {self._max_bytes} bytes, to line {self._line_number - 1}"
        )


def _count_quotes(line: bytes | LongLine) -> int:
    return line.quote_count if isinstance(line, LongLine) else line.count(b'"')
