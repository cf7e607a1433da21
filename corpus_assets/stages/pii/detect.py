"""The combined detector. A new one needs a kind in `spans`, a call here, and its anchors in `windows`."""

import re
from dataclasses import dataclass

from corpus_assets.stages.pii import emails, ibans, networks, numbers
from corpus_assets.stages.pii.spans import EMAIL_REACH, Span, fold_to_ascii, merge_spans

_ANCHOR_CHARACTERS = re.compile(f"[0-9]+|{emails.AT_SIGN.pattern}")
_LONG_DIGIT_RUN = re.compile(f"[0-9](?<![0-9]{{2}})[0-9]{{{2 * EMAIL_REACH},}}+")


@dataclass(frozen=True)
class Detector:
    kinds: frozenset[str]
    code: bool = False
    """Whether the text is source code, whose literals and expressions must stay."""

    def find_spans(self, text: str) -> list[Span]:
        """Return the sorted, non-overlapping spans of personal data in `text`."""
        text = fold_to_ascii(text)
        spans: list[Span] = []
        start = 0
        for digits in _LONG_DIGIT_RUN.finditer(text):  # no detector reaches their middle
            spans += (span.shift(start) for span in self._run_detectors(text[start : digits.start() + EMAIL_REACH]))
            start = digits.end() - EMAIL_REACH
        spans += (span.shift(start) for span in self._run_detectors(text[start:]))
        return merge_spans([span for span in spans if span.kind in self.kinds]) if spans else spans

    def _run_detectors(self, text: str) -> list[Span]:
        return [
            *emails.find_emails(text, self.code),
            *ibans.find_ibans(text),
            *networks.find_ipv6_addresses(text),
            *numbers.find_numbers(text, self.code),
        ]


def find_anchors(text: str) -> list[Span]:
    """Return a span for every digit run and at sign in `text`. No detector matches a text without them."""
    return [Span(*match.span(), "redacted") for match in _ANCHOR_CHARACTERS.finditer(fold_to_ascii(text))]
