"""Precision, recall and F1 of extracted text against the true main text, over 4-token shingles."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean

SHINGLE_SIZE = 4
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_TOKEN = re.compile(f"[{_UNSPACED}]|[^\\W{_UNSPACED}]+")


def split_tokens(text: str) -> list[str]:
    """Split `text` into runs of word characters and single Han or kana characters."""
    return _TOKEN.findall(text)


def make_shingles(words: Sequence[str]) -> list[tuple[str, ...]]:
    """Return the shingles of `words` in order. A shorter text is one shingle."""
    return [
        tuple(words[start : start + SHINGLE_SIZE]) for start in range(max(len(words) - SHINGLE_SIZE + 1, bool(words)))
    ]


def measure_overlap(extracted: str, truth: str) -> tuple[float | None, float | None]:
    """Return one page's precision and recall. Each is None if its denominator is zero."""
    predicted, expected = (Counter(make_shingles(split_tokens(text))) for text in (extracted, truth))
    shared = (predicted & expected).total()
    return shared / predicted.total() if predicted else None, shared / expected.total() if expected else None


def compute_f1(pages: Iterable[tuple[float | None, float | None]]) -> tuple[float, float, float]:
    """Return the macro-averaged precision and recall of `pages`, and their harmonic mean."""
    precision, recall = (
        fmean([value for value in column if value is not None] or [0]) for column in zip(*pages, strict=True)
    )
    return precision, recall, 2 * precision * recall / (precision + recall or 1)
