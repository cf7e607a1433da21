"""Unwrapping of hard-wrapped prose. Verse, headings, lists and tables keep their line breaks.

A book's margin is measured on lines that break inside a sentence, separately for Chinese and for scripts with spaces.
A line break is then removed if the next word would not have fit within the margin.
"""

import re
from collections.abc import Callable
from functools import cache
from itertools import groupby, pairwise
from typing import NamedTuple

_MARGINS = range(30, 135)
"""The plausible wrap widths, in columns. A Chinese character is two columns wide."""
_NEAR, _FULL, _OVERLONG = 0.7, 0.85, 1.35
"""Line width thresholds, as fractions of the margin."""
_MIN_NEAR_SHARE = 0.6
_MIN_CHINESE_WIDTH = 1.2
"""The minimum columns per character of a Chinese line. English that quotes a Chinese word has fewer."""
_STANZA_LINES = 4
_MIN_LINE_CHARS = 6
"""The minimum mean line length. Shorter lines are not prose, and millions of them would exhaust memory."""

_HAN = "\u3400-\u9fff\uf900-\ufaff\u3040-\u30ff\U00020000-\U0003ffff"
_WIDE = re.compile(f"[{_HAN}\u3000-\u303f\uff00-\uffef]")
_BROKEN_CHINESE = re.compile(f"[，。．、；：？！,].*[{_HAN}]$")
_SENTENCE_END = re.compile(r"""[.!?:。．！？：…][”’"'」』）)_]*$""")
_CLOSING = tuple("，。．、；：？！”’」』）》")
_ITEM = re.compile(
    r"\s*(?:[-*•·+] |\(?(?:\d{1,2}|[a-z])[.)] |[一二三四五六七八九十\d]{1,3}、|（[一二三四五六七八九十\d]{1,3}）)"
)
_HEADING = re.compile(
    r"\s*(?:第[\d零〇一二三四五六七八九十百千]{1,8}[章回节節卷则則篇部](?:\s|$)"
    r"|#{1,6} |(?:CHAPTER|Chapter) [\dIVXLC]+\.?$)"
)
_TABULAR = re.compile(r"\S {4,}\S|\S\t|\.{5}|(?:\. ){4}|^\s*[|+]|^[-=*_~ ─—]+$")
_FIRST_LETTER = re.compile(r"[\W_]*+(\w?)")
_LETTERS = re.compile(r"[^\W\d_]+")


class _Line(NamedTuple):
    text: str
    """The line without its indentation."""
    raw: str
    indent: int
    width: int
    chinese: bool
    initial: str

    @classmethod
    def from_text(cls, raw: str) -> _Line:
        text = raw.lstrip()
        has_wide = not text.isascii() and bool(_WIDE.search(text))
        width = (len(raw) + len(raw.encode())) // 2 if has_wide else len(raw)
        chinese = has_wide and width > _MIN_CHINESE_WIDTH * len(raw)
        initial = text[:1] if text[:1].isalnum() or chinese else _find_first_letter(text)
        return cls(text, raw, len(raw) - len(text), width, chinese, initial)


class _Margins(NamedTuple):
    """The wrap width of each script, or 0 if it is not wrapped."""

    spaced: int
    chinese: int
    breaks: int
    """The number of lines that the margins were measured on."""


def unwrap_lines(text: str) -> str:
    """Join the hard-wrapped lines of `text`. Lines must end in LF, with no trailing spaces."""
    if len(text) < _MIN_LINE_CHARS * text.count("\n"):
        return text
    lines = [_Line.from_text(line) for line in text.split("\n")]
    margins = _measure_margins(lines)
    if not margins.breaks and "\n\n" in text:  # some files have an empty line after every line
        lines = [_Line.from_text(line) for line in text.replace("\n\n", "\n").split("\n")]
        margins = _measure_margins(lines)
        if margins.breaks < max(len(lines) / 3, _STANZA_LINES):
            return text
    get_words = cache(lambda: frozenset(_LETTERS.findall(text.lower())))
    blocks = (list(block) for _, block in groupby(lines, lambda line: bool(line.text)))
    return "\n".join(_join_block(block, margins, get_words) for block in blocks)


def _find_first_letter(text: str) -> str:
    found = _FIRST_LETTER.match(text)
    return found[1] if found else ""


def _measure_margins(lines: list[_Line]) -> _Margins:
    spaced, chinese = [], []
    for line, next_line in pairwise(lines):
        if not next_line.text or line.width not in _MARGINS or next_line.indent > line.indent:
            continue
        if line.chinese and _BROKEN_CHINESE.search(line.text):
            chinese.append(line.width)
        elif not line.chinese and next_line.initial.islower() and not _ITEM.match(next_line.text):
            spaced.append(line.width)
    # Where many lines pass any margin, each is a paragraph, and the few short ones prove nothing.
    if sum(line.width >= _MARGINS.stop for line in lines) > len(spaced) + len(chinese):
        return _Margins(0, 0, 0)
    found = _estimate_margin(spaced), _estimate_margin(chinese)
    return _Margins(*found, len(spaced) * bool(found[0]) + len(chinese) * bool(found[1]))


def _estimate_margin(widths: list[int]) -> int:
    margin = sorted(widths)[len(widths) * 3 // 4] if widths else 0
    near = sum(_NEAR * margin <= width <= _OVERLONG * margin for width in widths)
    return margin if near >= _MIN_NEAR_SHARE * len(widths) else 0


def _join_block(block: list[_Line], margins: _Margins, get_words: Callable[[], frozenset[str]]) -> str:
    """Join the wrapped lines of `block`, a run of non-empty lines."""
    if not block[0].text or _is_verse(block):
        return "\n".join(line.raw for line in block)
    is_list = sum(bool(_ITEM.match(line.text)) for line in block) > 1
    parts, last_width = [block[0].raw], margins.chinese
    for line, next_line in pairwise(block):
        if line.chinese or (next_line.chinese and line.width >= _FULL * margins.chinese > 0):
            wrapped = _is_wrapped_chinese(line, next_line, margins.chinese, last_width)
        else:
            wrapped = _is_wrapped_spaced(line, next_line, margins.spaced)
        if wrapped and not _is_hard_break(line, next_line, is_list):
            last_width = line.width
            if not _needs_no_space(line, next_line):
                parts[-1] = _fix_line_end(parts[-1], next_line.text, get_words)
            parts.append(next_line.text)
        else:
            parts += "\n", next_line.raw
    return "".join(parts)


def _is_verse(block: list[_Line]) -> bool:
    """Return whether `block` is verse: each line starts with a capital, in more lines than prose would by chance."""
    if len(block) < 2 or not all(line.initial.isupper() for line in block):
        return False
    stopped = all(not line.text[-1].isalnum() for line in block)
    return len(block) >= _STANZA_LINES or (stopped and (len(block) > 2 or block[1].indent > 0))


def _is_wrapped_spaced(line: _Line, next_line: _Line, margin: int) -> bool:
    if not margin or line.width > _OVERLONG * margin:
        return False
    needed = line.width + 1 + len(next_line.text.partition(" ")[0])
    return needed >= (_NEAR if next_line.initial.islower() else _FULL) * margin


def _is_wrapped_chinese(line: _Line, next_line: _Line, margin: int, last_width: int) -> bool:
    """Return whether `line` wraps. `last_width` is the width of the last wrapped line, since margins drift."""
    if not _NEAR * margin <= line.width <= _OVERLONG * margin:
        return False
    if _BROKEN_CHINESE.search(line.text):
        return next_line.indent <= line.indent or line.width >= _FULL * margin
    if next_line.indent > line.indent:
        return False
    if next_line.text.startswith(_CLOSING):
        return True
    if _SENTENCE_END.search(line.text[-4:]):
        return line.width >= min(last_width, margin) and not next_line.indent
    return line.width >= _FULL * margin or not (next_line.indent or line.text[-1].isalpha())


def _is_hard_break(line: _Line, next_line: _Line, is_list: bool) -> bool:
    is_indented = next_line.indent > line.indent and not next_line.initial.islower()
    if _SENTENCE_END.search(line.text[-4:]) and (is_indented or _ITEM.match(next_line.text)):
        return not (_ITEM.match(line.text) and next_line.indent > line.indent and not _ITEM.match(next_line.text))
    if is_list and _ITEM.match(next_line.text):
        return True
    return any(_HEADING.match(text) or _is_tabular(text) for text in (line.text, next_line.text))


def _is_tabular(text: str) -> bool:
    hinted = "    " in text or "\t" in text or ".." in text or ". . " in text or not text[0].isalnum()
    return hinted and "，" not in text and bool(_TABULAR.search(text))


def _needs_no_space(line: _Line, next_line: _Line) -> bool:
    """Return whether the lines join without a space. In Chinese, only two Latin words need one."""
    ends = line.text[-1] + next_line.text[0]
    return (line.chinese or next_line.chinese) and not (ends.isascii() and ends.isalpha())


def _fix_line_end(text: str, next_line: str, get_words: Callable[[], frozenset[str]]) -> str:
    """Return `text` ready for joining. A trailing hyphen is removed if `get_words()` has the unhyphenated word."""
    if text.endswith("-") and text[-2:-1].isalpha():
        word = _LETTERS.findall(text)[-1] + "".join(_LETTERS.findall(next_line)[:1])
        return text[:-1] if word.lower() in get_words() else text
    return text if text.endswith(("--", "—")) and " " not in text[-3:] else text + " "
