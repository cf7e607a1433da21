"""Decides which toxic sentences are cut from a document that is kept.

A false positive damages good text, so removal needs a higher score where false positives are more likely.
"""

import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from corpus_assets.stages.toxicity.exemptions import trim_to_removable
from corpus_assets.stages.toxicity.sentences import Span

_REFERENCE_CHARACTERS = 2500
"""A longer document has more passages that can score highly by chance. The required odds grow with its size squared."""
_MAX_SIZE_FACTOR = 60
_EXPOSITORY_FACTOR = 20
"""Multiplies the required odds of a sentence that addresses nobody and is a minor part of its paragraph."""
_SECOND_PERSON = re.compile(r"(?i)\b(?:you|yours?|yourself|yourselves|u|ur|ya)\b|你|妳|您".encode())


class ToxicLine(NamedTuple):
    size: int
    """In bytes."""
    score: float
    sentences: list[Span]
    """Its toxic sentences, in bytes from the start of the document."""


def select_removals(text: bytes, lines: Iterable[ToxicLine], max_score: float) -> Iterator[Span]:
    """Yield the spans to cut from `text`: the sentences of `lines` whose odds exceed those of `max_score` by enough."""
    size_factor = min(max(len(text.decode()) / _REFERENCE_CHARACTERS, 1) ** 2, _MAX_SIZE_FACTOR)
    for line in lines:
        is_mostly_toxic = 2 * sum(end - start for start, end in line.sentences) > line.size
        for start, end in trim_to_removable(text, line.sentences):
            is_expository = not is_mostly_toxic and not _SECOND_PERSON.search(text, start, end)
            if _to_odds(line.score) > _to_odds(max_score) * size_factor * (_EXPOSITORY_FACTOR if is_expository else 1):
                yield start, end


def _to_odds(probability: float) -> float:
    return probability / (1 - probability) if probability < 1 else math.inf
