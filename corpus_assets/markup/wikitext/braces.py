"""Expansion of nested templates."""

import re

from corpus_assets.markup.wikitext.templates import Arguments, Writer, find_writer

MAX_DEPTH = 20
"""Templates nested deeper expand to nothing, which bounds how often text is copied."""

_BRACES = re.compile(r"\{\{(?!\{)([^{}|:]*+)(?:([^{}]*+)\}\})?|\}\}")
"""Matches a template's opening and name, with its arguments if they have no braces, or a closing."""
_PARAMETER = re.compile(r"\{\{\{(?<!-\{\{\{)[^{}|]*+\|?([^{}]*+)\}\}\}")
_ARGUMENT = re.compile(r"[|:](?:\s*+([\w -]++)=)?((?:[^|\[-]++|\[\[[^\[\]]*+\]\]|-\{[^{}]*+\}-|[\[-])*+)")
_UNCLOSED = re.compile(r"[^\n]*+(?:\n *+\|[^\n]*+)*+")


def expand_templates(text: str) -> str:
    """Replace each template in `text` with its inline text, or with nothing."""
    if "{{{" in text:
        text = "".join(_PARAMETER.split(text))
    pieces: list[str] = []
    opened: list[tuple[Writer | None, int]] = []
    """For each open template, its writer and its first piece."""
    position = 0
    for braces in _BRACES.finditer(text):
        pieces.append(text[position : braces.start()])
        position = braces.end()
        name, rest = braces.groups()
        if name is None:
            if opened:
                write, first = opened.pop()
                pieces[first:] = [_render_template(write, "".join(pieces[first:]))] if write else []
        elif rest is None:
            opened.append((find_writer(name) if len(opened) < MAX_DEPTH else None, len(pieces)))
        elif write := find_writer(name):
            pieces.append(_render_template(write, rest))
    pieces.append(text[position:])
    for _, first in opened:  # never closed: only what looks like its arguments goes
        pieces[first] = _UNCLOSED.sub("", pieces[first], count=1)
    return "".join(pieces)


def _render_template(write: Writer, arguments: str) -> str:
    matches = _ARGUMENT.findall(arguments)
    named = {name.strip(): value.strip() for name, value in matches if name}
    positional = [value for name, value in matches if not name]
    while str(len(positional) + 1) in named:
        positional.append(named[str(len(positional) + 1)])
    return write(Arguments(positional, named))
