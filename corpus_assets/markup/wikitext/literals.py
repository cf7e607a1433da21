"""Comments and extension tags, which MediaWiki reads before any other markup."""

import html
import re
from collections.abc import Callable

_NOT_TEXT = (
    "ref|references|gallery|imagemap|timeline|score|graph|hiero|mapframe|maplink|templatestyles|templatedata|inputbox|"
    "categorytree|indicator|includeonly|charinsert|dynamicpagelist|style|script|rp|rt"
)
_OPENING = re.compile(
    rf"<(?:!--|({_NOT_TEXT}|nowiki|pre|source|syntaxhighlight|math|chem|ce|poem)(?=[\s/>])([^<>]*+)>)", re.IGNORECASE
)
_PLACEHOLDER = re.compile("\x01([0-9]+)\x02")
_ENTITY = re.compile(r"&#?\w{1,32};")
_PERCENT = re.compile(r"\\?%")
"""Matches percent signs, which are literal because MediaWiki's TeX has no comments."""
_MAX_FENCE = 16


class Literals:
    """Text that later steps must not parse as markup, replaced by numbered placeholders."""

    def __init__(self) -> None:
        self._texts: list[str] = []

    def add_placeholder(self, text: str) -> str:
        self._texts.append(self.restore_placeholders(text))
        return f"\x01{len(self._texts) - 1}\x02"

    def restore_placeholders(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda match: self._texts[int(match[1])], text)


def unescape_entities(text: str) -> str:
    """Decode the complete entities in `text`, so that `&copy=1` in a URL is unchanged."""
    return _ENTITY.sub(lambda match: html.unescape(match[0]), text)


def strip_extensions(text: str, literals: Literals) -> str:
    """Remove comments, footnotes and images, and move code and formulas to `literals`."""
    kept, position = [], 0
    unclosed: set[str] = set()
    while opening := _OPENING.search(text, position):
        kept.append(text[position : opening.start()])
        position, name, attributes = opening.end(), (opening[1] or "").lower(), opening[2]
        if not name:
            position = _skip_comment(text, opening)
        elif attributes.endswith("/"):
            kept.append(literals.add_placeholder("") if name == "nowiki" else "")
        elif name not in unclosed:
            closing = _CLOSINGS[name].search(text, position)
            if not closing:
                unclosed.add(name)
                continue
            if write := _WRITERS.get(name):
                kept.append(write(text[position : closing.start()], attributes, literals))
            position = closing.end()
    return "".join(kept) + text[position:]


def _skip_comment(text: str, opening: re.Match[str]) -> int:
    """Return the offset after the comment, including the newline if the comment fills its line."""
    end = text.find("-->", opening.end())
    if end < 0:
        return len(text)
    return end + len("-->") + (text.startswith("-->\n", end) and text.endswith("\n", 0, opening.start()))


def _render_formula(tex: str, attributes: str, literals: Literals) -> str:
    tex = " ".join(_PERCENT.sub(r"\\%", unescape_entities(tex)).split())
    if (len(tex) - len(tex.rstrip("\\"))) % 2:  # What is left of a closing `\ ` would escape the dollar sign.
        tex = tex[:-1].rstrip()
    if not tex:
        return ""
    return (
        f"\n\n{literals.add_placeholder(f'$${tex}$$')}\n\n"
        if "block" in attributes
        else literals.add_placeholder(f"${tex}$")
    )


def _render_chemistry(formula: str, attributes: str, literals: Literals) -> str:
    return _render_formula(rf"\ce{{{formula}}}", attributes, literals)


def _render_code(code: str, attributes: str, literals: Literals) -> str:
    if "inline" in attributes or not code.strip():
        return literals.add_placeholder(code.strip())
    fence = "`" * next((size for size in range(3, _MAX_FENCE) if "`" * size not in code), _MAX_FENCE)
    return "\n\n" + literals.add_placeholder("\n".join((fence, code.lstrip("\n").rstrip(), fence))) + "\n\n"


def _render_preformatted(text: str, attributes: str, literals: Literals) -> str:
    return _render_code(unescape_entities(text.replace("<nowiki>", "").replace("</nowiki>", "")), "", literals)


def _render_poem(text: str, attributes: str, literals: Literals) -> str:
    return "\n\n" + strip_extensions(text, literals).strip().replace("\n", "<br>") + "\n\n"


_WRITERS: dict[str, Callable[[str, str, Literals], str]] = {
    "nowiki": lambda text, _, literals: literals.add_placeholder(unescape_entities(text)),
    "pre": _render_preformatted,
    "source": _render_code,
    "syntaxhighlight": _render_code,
    "math": _render_formula,
    "chem": _render_chemistry,
    "ce": _render_chemistry,
    "poem": _render_poem,
}
_CLOSINGS = {name: re.compile(rf"</{name}\s*>", re.IGNORECASE) for name in (*_NOT_TEXT.split("|"), *_WRITERS)}
