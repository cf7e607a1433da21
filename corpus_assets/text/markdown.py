"""Markdown output that escapes names, file names and messages."""

import re
from collections.abc import Iterable, Sequence

_BREAKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")
"""Whitespace, control characters and bidirectional overrides."""

_MARKUP = re.compile(
    r"""[\\`*\[\]<>|&~$#!@{}]
    | (?<![^\W_])_ | _(?![^\W_])        # an underscore within a word starts no emphasis
    | :(?=\S) | (?<=www)\.              # bare links and emoji
    | ^[-+=]                            # bullets and underlined headings
    """,
    re.VERBOSE | re.IGNORECASE,
)
_LIST_NUMBER = re.compile(r"^\d+(?=[.)]( |$))")


def escape_markdown(text: str) -> str:
    """Escape `text` as one line that renders literally in a paragraph, heading, list or table."""
    line = _BREAKS.sub(" ", text).strip()
    return _LIST_NUMBER.sub(r"\g<0>\\", _MARKUP.sub(r"\\\g<0>", line))


def format_table(header: Sequence[str], rows: Iterable[Sequence[str | int]]) -> str:
    """Format a table with escaped cells and thousands separators. Return an empty string if `rows` is empty."""
    body = [_format_row(row) for row in rows]
    return "\n".join([_format_row(header), "|---" * len(header) + "|", *body]) if body else ""


def _format_row(cells: Sequence[str | int]) -> str:
    return "| " + " | ".join(escape_markdown(cell) if isinstance(cell, str) else f"{cell:,}" for cell in cells) + " |"
