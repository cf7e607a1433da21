"""Redaction of JSON text, token by token. Strings are decoded first, and unchanged tokens keep their spelling."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import orjson

from corpus_assets.stages.pii import fields
from corpus_assets.stages.pii.names.tagger import NameTagger
from corpus_assets.stages.pii.secrets import SecretFinder
from corpus_assets.stages.pii.spans import merge_spans, replace_spans
from corpus_assets.text.placeholders import PLACEHOLDER

_TOKEN = re.compile(
    r'(?P<string>"(?:[^"\\]++|\\.)*+")(?P<colon>\s*:)?|(?<![\w.-])(?P<integer>[0-9]{7,19})(?:\.0)?(?![\w.])|[][{}]'
)
_CONTAINER_START = re.compile(r"\s*[\[{]")
_MAX_LABELED_LENGTH = 128
"""The key of a longer string is not read as a label."""


class Field(NamedTuple):
    key: str
    value: str


@dataclass(slots=True)
class _Token:
    start: int
    end: int
    key: str
    """The key of the innermost member that contains the token."""
    value: str
    is_key: bool = False
    is_number: bool = False


@dataclass(frozen=True)
class JsonRedactor:
    kinds: frozenset[str]
    redact_texts: Callable[[list[str]], list[str]]
    tagger: NameTagger | None

    def redact(self, documents: Sequence[Field]) -> list[str]:
        """Return each JSON text in `documents` redacted. A number that is personal data becomes a string."""
        token_lists = [list(_tokenize_json(document)) for document in documents]
        strings = iter(self._redact_strings([token for token in chain(*token_lists) if not token.is_number]))
        results = []
        for (_, text), tokens in zip(documents, token_lists, strict=True):
            values = [
                self._redact_field(token.key, token.value) if token.is_number else next(strings) for token in tokens
            ]
            edited = any(value != token.value for value, token in zip(values, tokens, strict=True))
            results.append(_replace_tokens(text, tokens, self._redact_names(values)) if edited else text)
        return results

    def _redact_strings(self, tokens: list[_Token]) -> list[str]:
        """Redact the string `tokens`, recursing into those that contain JSON, such as a carried object or list."""
        is_json = [_is_container(token.value) for token in tokens]
        documents = [Field(token.key, token.value) for token, nested in zip(tokens, is_json, strict=True) if nested]
        texts = [token.value for token, nested in zip(tokens, is_json, strict=True) if not nested]
        redacted_documents = iter(self.redact(documents) if documents else ())
        redacted_texts = iter(self.redact_texts(texts) if texts else ())
        return [
            next(redacted_documents) if nested else self._redact_field(token.key, next(redacted_texts))
            for token, nested in zip(tokens, is_json, strict=True)
        ]

    def _redact_field(self, key: str, value: str) -> str:
        """Replace what only `key` identifies, such as a local number under `phone` or a value under `api_key`."""
        if len(value) > _MAX_LABELED_LENGTH:
            return value
        spans = [span for span in fields.find_numbers(key, value) if span.kind in self.kinds]
        if fields.is_secret_key(key):
            prefix = f'{key}: "'
            secrets = SecretFinder(self.kinds, code=True).find_spans(f'{prefix}{value}"')
            spans += (span.shift(-len(prefix)) for span in secrets if span.start >= len(prefix))
        return replace_spans(value, merge_spans(spans)) if spans else value

    def _redact_names(self, values: list[str]) -> list[str]:
        """Replace the names in `values` that are near a contact detail in another member of the same document."""
        if not self.tagger or len(values) == 1:
            return values
        names, results, start = self.tagger.find_names(", ".join(values)), [], 0
        for value in values:
            end = start + len(value)
            inside = [name.shift(-start) for name in names if start <= name.start and name.end <= end]
            results.append(value if _is_container(value) else replace_spans(value, inside))
            start = end + len(", ")
        return results


def _is_container(text: str) -> bool:
    """Return whether `text` is a JSON object or array. Unquoted placeholders, which 0.2.0 stored, are allowed."""
    if not _CONTAINER_START.match(text):
        return False
    try:
        return isinstance(orjson.loads(PLACEHOLDER.sub("0", text)), list | dict)
    except orjson.JSONDecodeError:
        return False


def _tokenize_json(document: Field) -> Iterator[_Token]:
    """Yield the strings, keys included, and the integers that are long enough to be personal data."""
    key = document.key
    outer_keys: list[str] = []
    for match in _TOKEN.finditer(document.value):
        if match["integer"]:
            yield _Token(*match.span(), key, match["integer"], is_number=True)
        elif match["colon"]:
            key = orjson.loads(match["string"])
            yield _Token(*match.span("string"), "", key, is_key=True)
        elif match["string"]:
            yield _Token(*match.span(), key, orjson.loads(match["string"]))
        elif match[0] in "[{":
            outer_keys.append(key)
        else:
            key = outer_keys.pop()


def _replace_tokens(text: str, tokens: list[_Token], values: list[str]) -> str:
    """Replace `tokens` in `text` with `values`. Colliding keys are numbered, since a parser would keep only one."""
    pieces: list[str] = []
    key_counts: Counter[str] = Counter()
    cursor = 0
    for token, value in zip(tokens, values, strict=True):
        if value != token.value:
            key_counts[value] += token.is_key
            suffix = f" ({key_counts[value]})" if token.is_key and key_counts[value] > 1 else ""
            pieces += text[cursor : token.start], orjson.dumps(value + suffix).decode()
            cursor = token.end
    return "".join([*pieces, text[cursor:]])
