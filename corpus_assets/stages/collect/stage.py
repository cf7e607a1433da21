"""`collect`: pin a snapshot's files by name and content."""

from functools import partial
from typing import Any

from corpus_assets.resources.compute.executor import Executor
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.resources.storage.retry import call_with_retries
from corpus_assets.settings import fingerprint_values
from corpus_assets.sources import discovery
from corpus_assets.sources.catalogs.contract import get_outage_policy
from corpus_assets.sources.contract import Catalog
from corpus_assets.sources.source_input import SourceInput
from corpus_assets.stages.collect import input_loss
from corpus_assets.store.manifest import InputEntry, Manifest, StageStats
from corpus_assets.store.read_cache import cache_read

FILES_PER_TASK = 64


def get_pinned_digests(manifest: Manifest) -> dict[discovery.ListedFile, str]:
    """Return the digest of each file in `manifest`."""
    return {
        discovery.ListedFile(entry.name, entry.size, entry.modified, entry.unfollowed): entry.digest
        for entry in manifest.inputs
    }


@cache_read
def is_unchanged(source: SourceInput, snapshot: str, manifest: Manifest) -> bool:
    """Return whether `manifest` is still in force: its files are unchanged, or lost without a confirmation."""
    if source.catalog:
        return discovery.is_pinned(source.catalog, manifest)
    if input_loss.has_path_changed(source, input_loss.load_record(source, snapshot)):
        return False
    files = discovery.list_input_files(source, snapshot)
    if matches_listing(files, manifest) and all(entry.digest for entry in manifest.inputs):
        return True
    if not files and _was_cleared(source, snapshot):
        return True
    return bool(input_loss.find_listed_losses(source, snapshot, manifest, files))


def matches_listing(files: list[discovery.ListedFile], manifest: Manifest) -> bool:
    return files == [(entry.name, entry.size, entry.modified, entry.unfollowed) for entry in manifest.inputs]


def _was_cleared(source: SourceInput, snapshot: str) -> bool:
    # Without `{snapshot}`, a path that matches nothing is a mistake more often than a clean-up.
    return discovery.PLACEHOLDER in source.pattern.path and snapshot in discovery.list_stored_snapshots(source)


def collect_snapshot(
    source: SourceInput, snapshot: str, previous: Manifest | None, executor: Executor, force: bool
) -> Manifest:
    """List and hash the files of `snapshot`, reusing the digests in `previous` unless `force` is set."""
    if source.catalog:
        is_reusable = previous and not force and discovery.is_pinned(source.catalog, previous)
        if previous and is_reusable:
            return previous
        return call_with_retries(
            partial(collect_catalog_dump, source.catalog, snapshot), get_outage_policy(source.options)
        )
    files = discovery.list_input_files(source, snapshot)
    if not files and previous and _was_cleared(source, snapshot):
        return previous
    if not files and not discovery.is_empty_directory(source, snapshot):
        raise discovery.make_no_match_error(source, snapshot)
    known_digests = get_pinned_digests(previous) if previous else {}
    unhashed = [file for file in files if force or not known_digests.get(file)]
    tasks = [unhashed[start : start + FILES_PER_TASK] for start in range(0, len(unhashed), FILES_PER_TASK)]
    for task, digests in zip(
        tasks, executor.map(partial(_hash_files, discovery.get_input_root(source)), tasks), strict=True
    ):
        known_digests.update(zip(task, digests, strict=True))
    inputs = [InputEntry(**file._asdict(), digest=known_digests[file]) for file in files]
    return _build_manifest(inputs, sum(entry.size for entry in inputs), {})


def collect_catalog_dump(catalog: Catalog, snapshot: str) -> Manifest:
    """Pin a dump's files as their publisher lists them, without reading any."""
    files, size = catalog.list_files(snapshot)
    inputs = [InputEntry(name=file.name, size=file.size, modified=0, digest=file.digest) for file in files]
    return _build_manifest(inputs, size, catalog.get_selection())


def fingerprint_inputs(inputs: list[InputEntry]) -> str:
    return fingerprint_values([(entry.name, entry.digest) for entry in inputs])


def _build_manifest(inputs: list[InputEntry], size: int, settings: dict[str, Any]) -> Manifest:
    return Manifest(
        stage="collect",
        settings=settings,
        fingerprint=fingerprint_inputs(inputs),
        inputs=inputs,
        stats=StageStats(counts={"files": len(inputs), "bytes": size}),
    )


def _hash_files(root: StoragePath, files: list[discovery.ListedFile]) -> list[str]:
    return [fingerprint_values(file.unfollowed) if file.unfollowed else _hash_file(root / file.name) for file in files]


def _hash_file(file: StoragePath) -> str:
    """Return the digest of `file`, or an empty string if it is unreadable, which `extract` then reports."""
    try:
        return file.compute_hash()
    except OSError:
        return ""
