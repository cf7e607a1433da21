"""Redaction of error messages and of the file names in them, whatever a source's `pii` settings are."""

import re

from corpus_assets.stages.pii.spans import ALL_KINDS, replace_spans

_MAY_HOLD_DATA = re.compile(
    r"[@＠=]|%[0-9A-Fa-f]{2}|(?i:at)[\])}]|\d(?:[\W_]{0,3}\d){6}|\d\.\d+\.\d+\.\d|[0-9A-Fa-f]{4}:[0-9A-Fa-f:]"
    r"|(?<![\w-])(?=[\w-]*[0-9A-Z])[\w-]{16}|PRIVATE KEY"
)
_QUOTED_CONTENT = re.compile(
    r", only ['\"].*(?=; set `text_column` to the right one)|(?<=: the date) '[^']*'(?= may have its day)"
)
"""Where the read errors that version 0.2.0 stored quote a record."""
_POSITION = re.compile(r"\b((?:offset|byte|line|row|page id|part from) \d+)\b")
_WORDS = re.compile(r"(?:[^\s'\"`]|(?<=[\d)]) (?=[\d(]))*[^\s'\"`.,:;)]")
"""A word that may be a file name or a URL. Groups of digits stay together."""
_KINDS = frozenset(ALL_KINDS)


def redact_message(message: str) -> str:
    """Return `message` with placeholders for personal data and secrets. A second call changes nothing."""
    lines = _QUOTED_CONTENT.sub("", message).split("\n")
    return "\n".join(_redact_line(line) if _MAY_HOLD_DATA.search(_POSITION.sub("", line)) else line for line in lines)


def _redact_line(line: str) -> str:
    """Redact one `line`. The detectors are imported here because importing them is slow."""
    from corpus_assets.resources.models import files
    from corpus_assets.stages.pii.detect import Detector
    from corpus_assets.stages.pii.names.tagger import NameTagger
    from corpus_assets.stages.pii.secrets import SecretFinder
    from corpus_assets.stages.pii.urls import find_names, redact_name

    def redact_piece(piece: str) -> str:
        piece = replace_spans(piece, SecretFinder(_KINDS).find_spans(piece))
        piece = _WORDS.sub(lambda words: redact_name(words[0], _KINDS), piece)
        spans = Detector(_KINDS).find_spans(piece)
        outside_hosts = [span for span in spans if not piece.endswith("://", 0, span.start)]
        return replace_spans(piece, outside_hosts)

    pieces = _POSITION.split(line)
    redacted = "".join(piece if index % 2 else redact_piece(piece) for index, piece in enumerate(pieces))
    if redacted == line:
        return line
    return replace_spans(redacted, find_names(redacted, NameTagger(files.get_bundled_path("names.json.gz"))))
