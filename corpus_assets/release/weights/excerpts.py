"""Extraction of a token range from a text, aligned to sentence boundaries where possible."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial

from corpus_assets.release.tokenization import tokenizer
from corpus_assets.resources.storage.path import StoragePath

_SENTENCE = re.compile(r".{1,200}?(?:\n|[.!?](?= )|[。！？][”」]?|\Z)|.{1,200}(?= )|.{1,100}", re.DOTALL)
_WORD = re.compile(r"\s*(?:[^\s\u2e80-\U0010ffff]{1,16}|\S)")
"""Each Han character counts as a word."""

TokenCounter = Callable[[int, int], int]
"""Counts the tokens between two character offsets of a text."""


def extract_excerpt(text: str, start: int, end: int, slack: int, tokenizer_file: StoragePath) -> str:
    """Return `text` from token `start` to `end`. A boundary moves back up to `slack` tokens to a sentence end."""

    def count_tokens(first: int, last: int) -> int:
        return tokenizer.count_tokens(tokenizer_file, [text[first:last]])[0] - 1

    sentences, length = [0, *(match.end() for match in _SENTENCE.finditer(text))], count_tokens(0, len(text))

    def find_offset(token: int) -> int:
        if token > length:
            return len(text)
        target = max(token - 1, 0)  # one token is the end of the document
        index = _bisect_offsets(sentences, target, count_tokens)
        first, last = sentences[index], sentences[min(index + 2, len(sentences) - 1)]
        if (shortfall := target - count_tokens(0, first)) <= slack:
            return first
        words = [first, *(match.end() for match in _WORD.finditer(text, first, last))]
        return words[bisect_right(words, shortfall, key=partial(count_tokens, first)) - 1]

    return text[find_offset(start) : find_offset(end)]


def _bisect_offsets(offsets: Sequence[int], tokens: int, count_tokens: TokenCounter) -> int:
    """Return the index of the last of `offsets` that is at most `tokens` from the first.

    Each iteration counts only the undecided range, so the text is tokenized about once.
    """
    low, high = 0, len(offsets)
    while high - low > 1:
        middle = (low + high) // 2
        if (size := count_tokens(offsets[low], offsets[middle])) <= tokens:
            low, tokens = middle, tokens - size
        else:
            high = middle
    return low
