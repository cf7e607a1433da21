"""Writes to the terminal. Crawled text and file names are shown as text, never as markup or control codes."""

import re
from collections.abc import Iterable, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from corpus_assets.stages.pii.messages import redact_message

_COLUMN_GAP = "   "
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def _build_console(stderr: bool) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200  # logs and pipes do not need narrow lines
    return console


out, errors = _build_console(False), _build_console(True)


def to_plain_text(text: object, style: str = "") -> Text:
    return Text(_CONTROL_CHARACTERS.sub(" ", str(text)), style)


def print_line(text: str, style: str = "") -> None:
    out.print(to_plain_text(text, style), soft_wrap=True)


def print_diagnostic(level: str, message: str) -> None:
    """Print a redacted `message` to stderr. It may name input files, whose names can hold personal data."""
    label = to_plain_text(f"{level}:", "red" if level == "error" else "yellow")
    errors.print(label, to_plain_text(redact_message(message)), soft_wrap=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[str] = ()) -> None:
    """Print `rows` under `headers`, with the columns in `right` right-aligned."""
    cells = [[_CONTROL_CHARACTERS.sub(" ", str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(headers, *cells, strict=True)]
    width = sum(widths) + len(_COLUMN_GAP) * (len(widths) - 1)
    if width > out.width or any("\n" in cell for row in cells for cell in row):
        _print_wrapped_table(headers, cells, right)
        return

    def format_line(row: Sequence[str]) -> str:
        spaces = (" " * (column_width - cell_len(cell)) for cell, column_width in zip(row, widths, strict=True))
        padded = zip(headers, row, spaces, strict=True)
        return _COLUMN_GAP.join(
            space + cell if name in right else cell + space for name, cell, space in padded
        ).rstrip()

    print_line(format_line(headers), "bold")
    out.out("\n".join([("-" if out.options.ascii_only else "─") * width, *map(format_line, cells), ""]))


def _print_wrapped_table(headers: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[str]) -> None:
    """Print a table that needs line wrapping with rich, which is too slow (10 ms) to use for every table."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        grid.add_column(header, justify="right" if header in right else "left", overflow="fold")
    for row in rows:
        grid.add_row(*map(to_plain_text, row))
    out.print(grid)
    out.print()


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
