"""Perplexity per word or per SentencePiece token, for third-party models."""

import re
import unicodedata
from functools import cache
from typing import Any

_WINDOW_COUNT, _WINDOW_CHARACTERS = 4, 500
_WORD = r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+(?:'[a-z]+)?|\S"


def take_excerpt(text: str) -> str:
    """Return `text` if it is short, or else evenly spaced windows of it."""
    if len(text) <= _WINDOW_COUNT * _WINDOW_CHARACTERS:
        return text
    step = (len(text) - _WINDOW_CHARACTERS) // (_WINDOW_COUNT - 1)
    return " ".join(text[index * step : index * step + _WINDOW_CHARACTERS] for index in range(_WINDOW_COUNT))


@cache
def _build_ccnet_table() -> dict[int, str | None]:
    replacements = zip(
        "，、。„”“«»」「《》´’∶：？！（）；–━►～〈〉【】％", ",,." + '"' * 9 + "''::?!();---~<>[]%", strict=True
    )
    controls = dict.fromkeys(map(chr, [*range(0x20), *range(0x7F, 0xA0)]))
    return str.maketrans({**dict(replacements), "—": " - ", "．": ". ", "…": "...", **controls})


def normalize_for_ccnet(text: str) -> str:
    """Normalize `text` as CCNet does: lower case, no accents, zeros for digits, ASCII punctuation, one line."""
    text = text.strip().lower()
    if not text.isascii():
        text = "".join(
            character for character in unicodedata.normalize("NFD", text) if unicodedata.category(character) != "Mn"
        )
    return re.sub(r"\d", "0", text).translate(_build_ccnet_table())


def compute_perplexity(model: Any, tokenizer: Any | None, text: str) -> float | None:
    """Return the perplexity of `text`. Without `tokenizer`, each line is a sentence, cased to suit `model`."""
    if tokenizer is None:
        lines = [re.findall(_WORD, line) for line in take_excerpt(text).splitlines()]
        sentences = [[word if word in model else word.lower() for word in words] for words in lines]
    else:
        sentences = [tokenizer.encode_as_pieces(normalize_for_ccnet(take_excerpt(text)))]
    token_count = sum(len(words) + 1 for words in sentences if words)
    return (
        10 ** (-sum(model.score(" ".join(words)) for words in sentences if words) / token_count)
        if token_count
        else None
    )
