"""Resolve source ids and redacted URLs, which are not stable identifiers, to stored documents."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.config.project import Project
from corpus_assets.operations.takedown import release_discovery, search
from corpus_assets.resources.errors import UsageError
from corpus_assets.stages.pii import stage as pii
from corpus_assets.store.layers import PAGE_HASH, TEXT_HASH, Shard, open_parquet
from corpus_assets.store.tombstones import Tombstone, Tombstones, get_page_hashes, get_text_hashes, hash_texts
from corpus_assets.text.urls import canonicalize_urls

_THREAD_COUNT = 4
_MAX_LISTED = 20
_QUALIFIED_ID = re.compile(r"(?P<source>[\w-]+)(?:/(?P<snapshot>[^:]+))?:(?P<source_id>.+)", re.DOTALL)


class Candidate(NamedTuple):
    id: str
    source: str
    snapshot: str
    origin: str
    """The file and position in the input, or the release that holds the document."""
    page: str | None
    """The canonical URL, unless it is absent or stored redacted."""
    identity: str | None
    """Equal for all visits to one page, and for equal texts without a URL."""
    text_hash: str | None
    """Hash of the cleaned text."""


def resolve_source_id(project: Project, pattern: str) -> list[str]:
    """Return the ids of the document that `pattern` names as `ID`, `SOURCE:ID` or `SOURCE/SNAPSHOT:ID`."""
    candidates = _scan_store(project, partial(_match_source_id, pattern))
    if len({(item.source, item.identity) for item in candidates}) > 1:
        source, snapshot = candidates[0].source, candidates[0].snapshot
        qualified = _QUALIFIED_ID.fullmatch(pattern)
        bare = qualified["source_id"] if qualified and qualified["source"] == source else pattern
        advice = f"Name one as `{source}:{bare}` or `{source}/{snapshot}:{bare}`, or by its `id`"
        raise _build_ambiguity_error(pattern, candidates, advice)
    return [item.id for item in candidates]


def _match_source_id(pattern: str, shard: Shard) -> np.ndarray:
    source_ids, qualified = [pattern], _QUALIFIED_ID.fullmatch(pattern)
    source, snapshot = shard.directory.parent.name, shard.directory.name
    if qualified and qualified["source"] == source and qualified["snapshot"] in (None, snapshot):
        source_ids.append(qualified["source_id"])
    return pc.is_in(shard.read(["source_id"])["source_id"].cast(pa.string()), pa.array(source_ids)).to_numpy()


def list_matching_ids(project: Project, tombstone: Tombstone) -> list[str]:
    """Return the ids of the stored documents that `tombstone` matches."""
    return [item.id for item in _scan_store(project, partial(search.match_shard, Tombstones([], [tombstone])))]


def resolve_redacted_url(project: Project, pattern: str, address: str, is_page: bool) -> Tombstone:
    """Return the tombstone of the one page, or path, that the store or a release shows as the canonical `address`."""
    stored, released = _scan_shown(project, Tombstone(pages=[address]) if is_page else Tombstone(sites=[address]))
    candidates = stored + _list_orphans(stored, released)
    if not candidates:
        raise UsageError(
            f"`{pattern}` is refused: it is a redacted URL that no stored or released document has, so it cannot "
            "match later snapshots. Give the original URL, or a path above the placeholder."
        )
    prefixes = [None if is_page or not item.page else _cut_to_depth(item.page, address) for item in candidates]
    if len({prefix or item.identity for prefix, item in zip(prefixes, candidates, strict=True)}) > 1:
        advice = "Redaction makes their URLs look alike. Give the original URL, or the `id` of each one to remove"
        raise _build_ambiguity_error(pattern, candidates, advice)
    return Tombstone(ids=sorted({item.id for item in stored + released}), sites=sorted(set(filter(None, prefixes))))


def require_traceable(project: Project, urls: Sequence[str], ids: Sequence[str]) -> None:
    """Refuse one of `urls` that a release may hold in redacted form, in a document that the store no longer has.

    It passes if `ids` has such a document, or if the store has the page.
    """
    for url, redacted in zip(urls, pii.redact_urls(pa.array(urls, pa.string()), pii.PiiSettings()), strict=True):
        page, shown_page = canonicalize_urls(pa.array([url, redacted.as_py()])).to_pylist()
        if page == shown_page or list_matching_ids(project, Tombstone(pages=[page])):
            continue
        stored, released = _scan_shown(project, Tombstone(pages=[shown_page]))
        if (orphans := _list_orphans(stored, released)) and {item.id for item in orphans}.isdisjoint(ids):
            advice = (
                "Only a release has them, with redacted URLs. Add the `id` of each one to remove; "
                "if it is none of them, give the URL without its scheme"
            )
            raise _build_ambiguity_error(redacted.as_py(), orphans, advice)


def _scan_shown(project: Project, tombstone: Tombstone) -> tuple[list[Candidate], list[Candidate]]:
    """Return the stored and the released documents whose redacted URL `tombstone` matches."""
    shown = Tombstones([], [tombstone])
    released = _scan_releases(project, shown)
    return _scan_store(project, partial(_match_redacted_url, project, shown, [item.id for item in released])), released


def _list_orphans(stored: Sequence[Candidate], released: Sequence[Candidate]) -> list[Candidate]:
    """Return those of `released` that are not in `stored`, by id or by text."""
    known = {item.id for item in stored} | {item.text_hash for item in stored}
    return [item for item in released if item.id not in known and item.text_hash not in known]


def _cut_to_depth(page: str, address: str) -> str:
    """Return the start of `page` that corresponds to the redacted path `address`."""
    return page if "?" in address else "/".join(page.partition("?")[0].split("/")[: address.count("/") + 1])


def _match_redacted_url(project: Project, shown: Tombstones, released_ids: list[str], shard: Shard) -> np.ndarray:
    source, rows = project.sources.get(shard.directory.parent.name), shard.read(["id", "url"])
    urls = pii.redact_urls(rows["url"], source.pii_settings if source else pii.PiiSettings())
    return shown.with_entries([Tombstone(ids=released_ids)]).match_rows(pa.table({"id": rows["id"], "url": urls}))


def _scan_store(project: Project, match: Callable[[Shard], np.ndarray]) -> list[Candidate]:
    with ThreadPoolExecutor(_THREAD_COUNT) as threads:
        results = threads.map(partial(_scan_shard, match), search.list_stored_shards(project.store))
        return [candidate for result in results for candidate in result]


def _scan_shard(match: Callable[[Shard], np.ndarray], shard: Shard) -> list[Candidate]:
    if not (mask := match(shard)).any():
        return []
    columns = ["id", "file", "position", "url", "text", PAGE_HASH, TEXT_HASH]
    rows = replace(shard, layers=shard.layers[:1]).read(columns).filter(mask)
    values = zip(
        rows.select(["id", "file", "position"]).to_pylist(),
        canonicalize_urls(pc.if_else(rows[PAGE_HASH].is_null(), rows["url"], None)).to_pylist(),
        pc.coalesce(get_page_hashes(rows), get_text_hashes(rows)).to_pylist(),
        hash_texts(shard.read(["text"])["text"].filter(mask)).to_pylist(),
        strict=True,
    )
    return [
        Candidate(
            row["id"], shard.directory.parent.name, shard.directory.name, f"{row['file']}, {row['position']}", *rest
        )
        for row, *rest in values
    ]


def _scan_releases(project: Project, shown: Tombstones) -> list[Candidate]:
    """Return the released documents that match `shown`, including any that the store no longer has."""
    candidates: dict[str, Candidate] = {}
    for directory in release_discovery.list_release_directories(project):
        with suppress(*release_discovery.READ_ERRORS):  # revising the release reports it
            manifest, origin = directory.load_manifest(), f"release {directory.name}"
            for name in (name for name in manifest.files if name.endswith(".parquet")) if manifest else ():
                with open_parquet(directory.path / name) as parquet:
                    if not (mask := shown.match_rows(parquet.read(["id", "url"]))).any():
                        continue
                    rows = parquet.read(["id", "source", "snapshot", "text"]).filter(mask)
                for row, digest in zip(rows.to_pylist(), hash_texts(rows["text"]).to_pylist(), strict=True):
                    candidate = Candidate(row["id"], row["source"], row["snapshot"], origin, None, digest, digest)
                    candidates[candidate.id] = candidate
    return list(candidates.values())


def _build_ambiguity_error(pattern: str, candidates: Sequence[Candidate], advice: str) -> UsageError:
    listed = candidates[:_MAX_LISTED]
    origins = pii.redact_urls(pa.array([item.origin for item in listed]), pii.PiiSettings()).to_pylist()
    lines = [
        f"  {item.id}  {item.source}/{item.snapshot}  {origin}" for item, origin in zip(listed, origins, strict=True)
    ]
    if len(candidates) > _MAX_LISTED:
        lines.append(f"  and {len(candidates) - _MAX_LISTED:,} more")
    heading = f"`{pattern}` is ambiguous: it may mean these documents. Nothing was removed."
    return UsageError("\n".join([heading, *lines, f"{advice}."]))
