"""Find stored documents by id or URL."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.config.project import Project
from corpus_assets.pipeline import reading
from corpus_assets.pipeline.source import Source
from corpus_assets.sources import discovery
from corpus_assets.store.layers import PAGE_HASH, Shard
from corpus_assets.store.manifest import Manifest
from corpus_assets.store.tombstones import hash_texts
from corpus_assets.text.placeholders import PLACEHOLDER

ColumnFilter = Mapping[str, list[str]]
"""Values by column. A row matches if it has any of them."""
_THREAD_COUNT = 4


class _Snapshot(NamedTuple):
    source: Source
    snapshot: str


class DocumentMatch(NamedTuple):
    source: Source
    snapshot: str
    manifests: list[Manifest]
    shard: Shard
    row_index: int


def list_url_variants(url: str) -> list[str]:
    """Return `url` with either scheme, and with or without `www.`, a trailing slash and its fragment."""
    bare = re.sub(r"(?i)^(https?://)?(www\.)?|/?(#.*)?$", "", url)
    return [url, *(f"http{s}://{www}{bare}{slash}" for s in ("", "s") for www in ("", "www.") for slash in ("", "/"))]


def find_documents(project: Project, query: str) -> list[DocumentMatch]:
    """Return the documents whose id, source id or URL is `query`, or else those at a variant of that URL."""
    query, snapshots = query.strip(), _list_stored_snapshots(project)
    if re.fullmatch("[0-9a-f]{32}", query) and (matches := _scan_snapshots(snapshots, {"id": [query]})[0]):
        return matches
    if is_redacted(query) and (matches := _scan_redacted(snapshots, query)):
        return matches
    exact, variants = _scan_snapshots(
        snapshots, {"url": [query], "source_id": [query]}, {"url": list_url_variants(query)}
    )
    pruned = [item for item in snapshots if item.source.get_snapshot(item.snapshot).is_pruned]
    return exact or variants or (_scan_snapshots(pruned, {PAGE_HASH: _hash_page_url(query)})[0] if pruned else [])


def find_survivor(duplicate: DocumentMatch, survivor_id: str) -> DocumentMatch | None:
    """Return the document `survivor_id` from the snapshot of `duplicate`."""
    for shard in reading.load_stored_snapshot(duplicate.source, duplicate.snapshot)[1]:
        if (row_index := pc.index(shard.read(["id"])["id"], survivor_id).as_py()) >= 0:
            return duplicate._replace(shard=shard, row_index=row_index)
    return None


def _hash_page_url(url: str) -> list[str]:
    """Return the hash that a pruned snapshot stores in place of a redacted `url`."""
    from corpus_assets.text.urls import canonicalize_urls

    return hash_texts(canonicalize_urls(pa.array([url]))).fill_null("").to_pylist()


def is_redacted(url: str) -> bool:
    """Whether `url` has a placeholder such as `[EMAIL]`."""
    return bool(PLACEHOLDER.search(url))


def _scan_redacted(snapshots: Sequence[_Snapshot], url: str) -> list[DocumentMatch]:
    """Return the documents whose redacted URL is a variant of `url`."""
    matches: list[DocumentMatch] = []
    for source, snapshot in snapshots:
        manifests, shards = reading.load_stored_snapshot(source, snapshot)
        for shard in shards:
            urls = pa.concat_tables(reading.read_redacted_batches(source, snapshot, shard, ["url"]))["url"]
            rows = np.flatnonzero(pc.is_in(urls, pa.array(list_url_variants(url)))).tolist()
            matches += (DocumentMatch(source, snapshot, manifests, shard, row_index) for row_index in rows)
    return matches


def _list_stored_snapshots(project: Project) -> list[_Snapshot]:
    return [
        _Snapshot(source, snapshot)
        for source in project.sources.values()
        for snapshot in discovery.list_stored_snapshots(source)
    ]


def _scan_snapshots(snapshots: Sequence[_Snapshot], *filters: ColumnFilter) -> list[list[DocumentMatch]]:
    """Return the matches of each of `filters` from one pass. Threads suffice, since Arrow releases the GIL."""
    results: list[list[DocumentMatch]] = [[] for _ in filters]
    with ThreadPoolExecutor(_THREAD_COUNT) as threads:
        for source, snapshot in snapshots:
            manifests, shards = reading.load_stored_snapshot(source, snapshot)
            for shard, hits in zip(shards, threads.map(partial(_match_rows, filters), shards), strict=True):
                for matches, rows in zip(results, hits, strict=True):
                    matches += (DocumentMatch(source, snapshot, manifests, shard, row_index) for row_index in rows)
    return results


def _match_rows(filters: Sequence[ColumnFilter], shard: Shard) -> list[list[int]]:
    table = shard.read(sorted({name for column_filter in filters for name in column_filter}))
    hits = (
        [pc.is_in(table[name].cast(pa.string()), pa.array(values)).to_numpy() for name, values in column_filter.items()]
        for column_filter in filters
    )
    return [np.flatnonzero(np.any(item, 0)).tolist() for item in hits]
