"""Finds what a takedown would remove, before the user confirms it."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.config.project import Project
from corpus_assets.operations.takedown import release_discovery, releases, search
from corpus_assets.resources.compute.executor import Executor
from corpus_assets.store.layers import Shard
from corpus_assets.store.tombstones import Tombstone, Tombstones
from corpus_assets.text.urls import canonicalize_urls


@dataclass(frozen=True)
class TakedownPlan:
    matches: pa.Table
    """The stored documents that the patterns match."""
    copies: pa.Table
    """Their copies at other addresses."""
    removed: pa.Table
    """`matches`, with the copies if those were requested."""
    release_counts: list[tuple[str, int]]
    """The name of each affected release, and the number of documents that it loses."""


def plan_takedown(project: Project, tombstone: Tombstone, with_copies: bool, executor: Executor) -> TakedownPlan:
    """Find the documents that `tombstone` removes, and extend it in place so that it survives id changes."""
    shards = search.list_stored_shards(project.store)
    removed = matches = _extend_tombstone(tombstone, shards, executor)
    copies = search.find_copies(matches, shards, executor)
    if with_copies:
        tombstone.ids += copies["id"].to_pylist()
        tombstone.texts = sorted({*matches["hash"].drop_null().to_pylist(), *copies["hash"].drop_null().to_pylist()})
        removed = _extend_tombstone(tombstone, shards, executor)
    release_tombstone = search.build_release_tombstone(shards, Tombstones([], [tombstone]), executor)
    release_counts = [
        (directory.name, count)
        for directory in release_discovery.list_release_directories(project)
        if (count := releases.count_matches(directory, Tombstones([], [tombstone, release_tombstone]), executor))
    ]
    return TakedownPlan(matches, copies, removed, release_counts)


def _extend_tombstone(tombstone: Tombstone, shards: list[Shard], executor: Executor) -> pa.Table:
    """Extend `tombstone` from its ids to all fetches of the same pages, and return the matching documents."""
    if tombstone.ids:
        id_matches = search.find_matches(shards, Tombstones([], [Tombstone(ids=tombstone.ids)]), executor)
        pages = canonicalize_urls(id_matches["url"].combine_chunks()).to_pylist()
        tombstone.pages = sorted({*tombstone.pages, *filter(None, pages)})
        tombstone.page_hashes = sorted(set(id_matches["page_hash"].drop_null().to_pylist()))
        unaddressed = id_matches.filter(pc.coalesce(id_matches["url"], id_matches["page_hash"]).is_null())
        tombstone.unaddressed_texts = sorted(set(unaddressed["hash"].drop_null().to_pylist()))
    return search.find_matches(shards, Tombstones([], [tombstone]), executor)
