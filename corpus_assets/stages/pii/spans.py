"""Spans, text folding and scan limits that all detectors share.

A detector starts from an anchor (an at sign, a run of digits, the head of an IBAN or of an IPv6 address) and reads no
further from it than the limits below. That lets `windows` skip the rest of the text without changing a result.
"""

import re
import string
from typing import NamedTuple

EMAIL, PHONE, ID_NUMBER, CARD, IBAN, SSN, IP_ADDRESS = KINDS = (
    "email",
    "phone",
    "id_number",
    "card",
    "iban",
    "ssn",
    "ip_address",
)
PRIVATE_KEY, TOKEN = SECRETS = "private_key", "token"
NAME = "name"
ALL_KINDS = (*KINDS, *SECRETS, NAME)

EMAIL_REACH = 300
NUMBER_REACH = 96
"""Characters on each side of an anchor that can decide a match."""

SEPARATORS = "-. ()/"
MAX_SEPARATORS = 3
MIN_DIGITS, IPV4_DOTS = 7, 3
"""A run of digits, with up to `MAX_SEPARATORS` between neighbors, is an anchor if it has this many digits or dots."""

_FULL_WIDTH_SHIFT = 0xFEE0
ASCII_FORMS = {
    **{chr(ord(plain) + _FULL_WIDTH_SHIFT): plain for plain in string.ascii_letters + string.digits + "@.-+()/_[]{}"},
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"),
    **dict.fromkeys("\u00a0\u2002\u2007\u2009\u202f\u3000", " "),
}
EM_DASH = "\u2014"
_VARIANT = re.compile(f"[{''.join(ASCII_FORMS)}]")
_EM_DASH_IN_NUMBER = re.compile(f"{EM_DASH}(?<=[0-9].)(?=[0-9])")

Window = tuple[int, int, int]
"""A row index, and the start and end of a byte range in that row."""


class Span(NamedTuple):
    """The characters `text[start:end]` are personal data of this kind."""

    start: int
    end: int
    kind: str

    @property
    def placeholder(self) -> str:
        return f"[{self.kind.upper()}]"

    def shift(self, offset: int) -> Span:
        return Span(self.start + offset, self.end + offset, self.kind)


def fold_to_ascii(text: str) -> str:
    """Map full-width forms, dashes and fixed spaces in `text` to ASCII, preserving character offsets."""
    if text.isascii():
        return text
    for variant in set(_VARIANT.findall(text)):
        text = text.replace(variant, ASCII_FORMS[variant])
    return _EM_DASH_IN_NUMBER.sub("-", text)


def merge_spans(spans: list[Span]) -> list[Span]:
    """Sort `spans` and merge overlaps. A merged span takes the kind of the earliest, longest one."""
    result: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if result and span.start < result[-1].end:
            result[-1] = result[-1]._replace(end=max(span.end, result[-1].end))
        else:
            result.append(span)
    return result


def replace_spans(text: str, spans: list[Span]) -> str:
    """Replace the sorted, non-overlapping `spans` of `text` with their placeholders."""
    pieces: list[str] = []
    cursor = 0
    for span in spans:
        pieces += text[cursor : span.start], span.placeholder
        cursor = span.end
    return "".join([*pieces, text[cursor:]])
