"""Skipping of pages by the language tags that the crawler recorded."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import orjson

from corpus_assets.sources.contract import Record, UnreadableFileError
from corpus_assets.text.language_codes import is_similar_language, normalize_language_code

REASON = "crawl_language"
_FIELD = b"languages-cld2:"
_UNKNOWN = ("", "un", "und", "xx")


class LanguageTags(NamedTuple):
    record_id: str | None
    """The id of the record that they describe."""
    codes: list[str]


def parse_metadata_languages(block: bytes) -> list[str]:
    """Return the language codes in `block`, the metadata record after a response in Common Crawl's WARC files."""
    line = next((line for line in block.splitlines() if line.startswith(_FIELD)), b"")
    try:
        languages = orjson.loads(line.removeprefix(_FIELD))["languages"]
        return [str(language.get("code-iso-639-3") or language["code"]) for language in languages]
    except orjson.JSONDecodeError, KeyError, TypeError, AttributeError:
        return []


def skip_other_languages(entries: Iterator[Record | LanguageTags], languages: Collection[str]) -> Iterator[Record]:
    """Yield the records of `entries`, dropping those tagged with none of `languages`. Tags follow their record."""
    pending: Record | None = None
    try:
        for entry in entries:
            if isinstance(entry, Record):
                yield from [pending] if pending else []
                pending = entry
            elif pending and not pending.reason and entry.record_id == pending.source_id:
                pending = _apply_tags(pending, entry.codes, languages)
    except UnreadableFileError:
        yield from [pending] if pending else []
        raise
    yield from [pending] if pending else []


def _apply_tags(record: Record, codes: list[str], languages: Collection[str]) -> Record:
    known_codes = [code for code in map(normalize_language_code, codes) if code not in _UNKNOWN]
    if known_codes and not any(is_similar_language(code, language) for code in known_codes for language in languages):
        record.text = record.html = record.raw = record.convert = None
        record.reason, record.detail = REASON, f"tagged {', '.join(known_codes)[:40]}"
    return record
