"""The record of takedowns: one file for each in `<store>/takedowns/`, never changed or removed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from pydantic import Field

from corpus_assets.settings import fingerprint_values
from corpus_assets.store.layers import PAGE_HASH, TEXT_HASH
from corpus_assets.store.layout import Store
from corpus_assets.store.manifest import Versioned
from corpus_assets.text.placeholders import PLACEHOLDER

REASON = "takedown"
_RETAINED_COLUMNS = ("id", "source_id", "file", "position", "url", PAGE_HASH)
"""The columns that a takedown retains, so that the document can still be accounted for."""


class Tombstone(Versioned):
    time: str = ""
    note: str = ""
    patterns: list[str] = Field(default_factory=list)
    """The patterns as the user entered them."""
    sites: list[str] = Field(default_factory=list)
    """Domains, including their subdomains, and URL path prefixes."""
    pages: list[str] = Field(default_factory=list)
    page_hashes: list[str] = Field(default_factory=list)
    """Hashes of pages whose URL is unknown, because a pruned snapshot stores it redacted."""
    ids: list[str] = Field(default_factory=list)
    texts: list[str] = Field(default_factory=list)
    """Hashes of extracted texts that are removed wherever they occur."""
    unaddressed_texts: list[str] = Field(default_factory=list)
    """Hashes of texts that are removed from documents without a URL, which have no other stable identifier."""

    def save_to_store(self, store: Store) -> None:
        self.save(
            store.takedowns_directory / f"{self.time.replace(':', '')}-{fingerprint_values(self.model_dump())}.json"
        )


def hash_texts(texts: pa.ChunkedArray) -> pa.Array:
    values = texts.cast(pa.binary()).to_pylist()
    return pa.array([xxhash.xxh3_128_hexdigest(value) if value else None for value in values], pa.string())


def get_text_hashes(rows: pa.Table) -> pa.Array:
    """Return the hash of each row's extracted text, or the stored hash where pruning removed the text."""
    hashes = hash_texts(rows["text"])
    return pc.coalesce(rows[TEXT_HASH].cast(pa.string()), hashes) if TEXT_HASH in rows.column_names else hashes


def blank_rows(batch: pa.Table, mask: np.ndarray, values: Mapping[str, str | None]) -> pa.Table:
    """Set the rows in `mask` to null, or to a column's entry in `values`. Identifying columns are retained."""
    columns = [
        batch[field.name]
        if field.name in _RETAINED_COLUMNS
        else pc.if_else(mask, pa.scalar(values.get(field.name), field.type), batch[field.name])
        for field in batch.schema
    ]
    return pa.table(columns, schema=batch.schema)


def get_page_hashes(rows: pa.Table) -> pa.Array:
    """Hash each row's canonical URL as it was before pruning redacted it. Null for a row without a URL."""
    from corpus_assets.text.urls import canonicalize_urls

    hashes = hash_texts(canonicalize_urls(rows["url"]))
    return pc.coalesce(rows[PAGE_HASH].cast(pa.string()), hashes) if PAGE_HASH in rows.column_names else hashes


def is_unaddressed(urls: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return whether each of the redacted `urls` is null or has a placeholder, and so identifies no page."""
    return pc.match_substring_regex(urls, PLACEHOLDER.pattern).fill_null(True)


@dataclass(frozen=True)
class Tombstones:
    names: list[str]
    entries: list[Tombstone]

    def _collect_values(self, field: str) -> pa.Array:
        return pa.array([value for entry in self.entries for value in getattr(entry, field)], pa.string())

    @property
    def required_columns(self) -> list[str]:
        """The columns of the `extract` layer that `match_rows` needs."""
        by_text = any(entry.texts or entry.unaddressed_texts for entry in self.entries)
        return ["id", "url", PAGE_HASH, *(["text", TEXT_HASH] if by_text else [])]

    def match_rows(self, rows: pa.Table) -> np.ndarray:
        """Return a mask of the `rows` that are taken down, matched by id, URL and, if present, text."""
        from corpus_assets.text.urls import build_entry_index, canonicalize_urls, match_urls

        urls = rows["url"].combine_chunks()
        masks: list[Any] = [
            pc.is_in(rows["id"], self._collect_values("ids")),
            pc.is_in(canonicalize_urls(urls), self._collect_values("pages")),
        ]
        if PAGE_HASH in rows.column_names:
            masks.append(pc.is_in(rows[PAGE_HASH].cast(pa.string()), hash_texts(self._collect_values("pages"))))
            if len(page_hashes := self._collect_values("page_hashes")):
                masks.append(pc.is_in(get_page_hashes(rows), page_hashes))
        if len(sites := self._collect_values("sites")):
            masks.append(match_urls(urls, build_entry_index(sites)))
        if "text" in rows.column_names and "text" in self.required_columns:
            hashes = get_text_hashes(rows)
            masks.append(pc.is_in(hashes, self._collect_values("texts")))
            # Only a release's rows lack PAGE_HASH.
            unaddressed = urls.is_null() if PAGE_HASH in rows.column_names else is_unaddressed(urls)
            masks.append(pc.and_(pc.is_in(hashes, self._collect_values("unaddressed_texts")), unaddressed))
        return np.any([np.asarray(mask) for mask in masks], axis=0)

    def with_entries(self, entries: Iterable[Tombstone]) -> Tombstones:
        return Tombstones(self.names, [*self.entries, *entries])


def list_tombstone_names(store: Store) -> list[str]:
    return [name for name in store.takedowns_directory.list_names() if name.endswith(".json")]


def load_tombstones(store: Store) -> Tombstones:
    file_names = list_tombstone_names(store)
    return Tombstones(
        file_names, [entry for name in file_names if (entry := Tombstone.load(store.takedowns_directory / name))]
    )
