"""Numbering of cross-references and citations, with placeholders that are resolved once all labels are known."""

import re
from collections import Counter

_OPEN, _CLOSE = "\x05", "\x06"
_PLACEHOLDER = re.compile(f"{_OPEN}([0-9]+){_CLOSE}")


class Numbering:
    def __init__(self) -> None:
        self.current = ("Section", "1")
        """The type and number that a label at this point refers to."""
        self._counts: Counter[str] = Counter()
        self._sections: dict[int, int] = {}
        self._labels: dict[str, tuple[str, str]] = {}
        self._cited: dict[str, int] = {}
        self._placeholders: list[str | tuple[str, bool]] = []

    def increment_counter(self, kind: str) -> str:
        self._counts[kind] += 1
        self.current = (kind, str(self._counts[kind]))
        return self.current[1]

    def increment_section(self, level: int) -> None:
        count = self._sections.get(level, 0) + 1
        self._sections = {above: n for above, n in self._sections.items() if above < level} | {level: count}
        self.current = ("Section", ".".join(map(str, self._sections.values())))

    def add_label(self, key: str) -> None:
        self._labels[key] = self.current

    def get_citation_number(self, key: str) -> str:
        return str(self._cited.setdefault(key, len(self._cited) + 1))

    def add_reference(self, key: str, named: bool) -> str:
        return self._add_placeholder((key, named))

    def add_verbatim(self, text: str) -> str:
        """Return a placeholder that protects `text` from white space normalization."""
        return self._add_placeholder(text)

    def resolve_placeholders(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda match: self._format_placeholder(self._placeholders[int(match[1])]), text)

    def _add_placeholder(self, content: str | tuple[str, bool]) -> str:
        self._placeholders.append(content)
        return f"{_OPEN}{len(self._placeholders) - 1}{_CLOSE}"

    def _format_placeholder(self, content: str | tuple[str, bool]) -> str:
        if isinstance(content, str):
            return content
        key, named = content
        kind, number = self._labels.get(key, ("", "?"))
        return f"{kind} {number}" if named and kind else number
