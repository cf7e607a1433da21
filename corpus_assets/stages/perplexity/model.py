"""Model files. `corpus train perplexity` writes ARPA with the calibration in a comment on the first line."""

from pathlib import Path
from typing import Any, NamedTuple

import orjson
import xxhash

from corpus_assets.resources.errors import UsageError

BUCKET_PERCENTILES = (30, 60)
"""The percentiles at which head and middle end, as in CCNet."""
_HEADER_PREFIX = b"# corpus-assets letters 1 "


class Calibration(NamedTuple):
    """A model's perplexity thresholds, measured on held-out clean text."""

    low: float
    head: float
    middle: float
    doubtful: float
    """Above this perplexity, a text is tested for shuffled letters."""
    high: float
    words: str = ""
    """The most common words, separated by spaces; empty for a language without spaces."""


def prepend_calibration(arpa: bytes, calibration: Calibration) -> bytes:
    header = {"checksum": xxhash.xxh3_64_hexdigest(arpa), "calibration": calibration._asdict()}
    return _HEADER_PREFIX + orjson.dumps(header) + b"\n" + arpa


def load_calibration(path: Path) -> Calibration | None:
    """Return the calibration of `path` after verifying its checksum, or None for a third-party model."""
    with path.open("rb") as file:
        if file.read(len(_HEADER_PREFIX)) != _HEADER_PREFIX:
            return None
        line, arpa = file.readline(), file.read()
    try:
        header = orjson.loads(line)
        if header["checksum"] == xxhash.xxh3_64_hexdigest(arpa):
            return Calibration(**header["calibration"])
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{path} is corrupt: its first line is not a calibration.") from error
    raise UsageError(f"{path} is corrupt: it does not match its checksum.")


def load_kenlm_model(path: Path) -> Any:
    import kenlm

    config = kenlm.Config()
    config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    try:
        return kenlm.Model(str(path), config)
    except (OSError, UnicodeDecodeError) as error:  # KenLM quotes the file's first bytes
        raise UsageError(f"{path} is not a KenLM model, in ARPA or binary form: {str(error)[:400]}") from error


def load_sentencepiece_model(path: Path) -> Any:
    import sentencepiece

    try:
        return sentencepiece.SentencePieceProcessor(model_file=str(path))
    except (OSError, RuntimeError, ValueError) as error:
        raise UsageError(f"{path} is not a SentencePiece model: {error}") from error
