"""The name tagger's lexicon and its file format."""

import gzip
import re
import unicodedata
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from corpus_assets.resources.errors import UsageError

HAN_RUN = re.compile("[一-鿿]+")
MAX_HAN_WORD = 4
_ACCENT = re.compile("[\u0300-\u036f]")


class Lexicon(NamedTuple):
    """Word lists. Latin words are folded by `fold_word`; Chinese is Simplified, with negative log probabilities."""

    given: frozenset[str]
    family: frozenset[str]
    common: frozenset[str]
    """Words that are often written in lower case."""
    other: frozenset[str]
    """Names of places, organisations and the like."""
    simplified: dict[str, str]
    han_surnames: dict[str, int]
    han_given: dict[str, int]
    han_words: dict[str, int]

    def to_bytes(self) -> bytes:
        return gzip.compress(orjson.dumps({name: _pack_words(part) for name, part in self._asdict().items()}), mtime=0)


def _pack_words(part: frozenset[str] | dict[str, Any]) -> str | list[Any]:
    """Serialize the words of `part` as one string, which loads several times faster than a JSON array or object."""
    words = sorted(part)
    return ["\n".join(words), [part[word] for word in words]] if isinstance(part, dict) else "\n".join(words)


def _unpack_words(part: str | list[Any]) -> Any:
    if isinstance(part, str):
        return frozenset(part.splitlines())
    return dict(zip(part[0].splitlines(), part[1], strict=True))


def load_lexicon(path: Path, chinese: bool) -> Lexicon:
    """Load the lexicon at `path`. The Chinese words double the load time, so they load only with `chinese`."""
    try:
        stored = orjson.loads(gzip.decompress(path.read_bytes()))
        if not chinese:
            stored["han_words"] = ["", []]
        return Lexicon(**{name: _unpack_words(part) for name, part in stored.items()})
    except (OSError, EOFError, zlib.error, ValueError, TypeError, LookupError, AttributeError) as error:
        raise UsageError(f"{path} is not a model from `corpus train names`: {error}") from error


def fold_word(word: str) -> str:
    """Return `word` in lower case and without accents."""
    return (word if word.isascii() else _ACCENT.sub("", unicodedata.normalize("NFD", word))).lower()
