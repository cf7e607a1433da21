"""Update a pruned snapshot. No stage can run on it, so its results are reused, or replaced by a new extraction."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from corpus_assets.pipeline.erasure.prune_layers import prune_layers
from corpus_assets.pipeline.materializers.confirmation import (
    ConfirmationRequiredError,
    format_pruned_message,
    get_stale_reason,
)
from corpus_assets.pipeline.materializers.run import SnapshotRun
from corpus_assets.resources.errors import CorpusError
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.stages.extract import stage as extract
from corpus_assets.store.manifest import Manifest
from corpus_assets.store.ownership import delete_stage, list_stage_names


def resume_pruning(run: SnapshotRun) -> None:
    """Finish an interrupted prune, if the snapshot is complete and matches the settings."""
    if run.directory.is_prune_interrupted():
        manifests = run.directory.load_manifests(run.source.stage_names, ignore_corrupt=True)
        if len(manifests) == len(run.source.stage_names) and not get_stale_reason(run.source, run.directory):
            prune_layers(run.directory, manifests, run.source.pii_settings, run.context.executor)


def require_reusable(run: SnapshotRun, previous: Manifest | None) -> Manifest:
    """Return `previous`. Raises `ConfirmationRequiredError` if a stage would have to run on the erased text."""
    reason = "`force` redoes its stages" if run.force else get_stale_reason(run.source, run.directory)
    if reason or not previous:
        raise ConfirmationRequiredError(format_pruned_message(run.source, run.snapshot, reason or "it has changed"))
    return previous


def verify_result(run: SnapshotRun, manifest: Manifest) -> Manifest:
    """Return `manifest`. Raises `CorpusError` if it is pruned and has a corrupt file, which cannot be rebuilt."""
    if manifest.pruned:
        if (report := run.verify_files(manifest)).corrupt_files:
            raise CorpusError(
                f"{report.corrupt_files[0]} is corrupt, and {run.name} is pruned, so one shard cannot be rebuilt. "
                f"Restore it from a backup, or extract the input files again with `corpus run --force {run.name}`."
            )
        run.directory.clean_up(manifest, report)
    return manifest


@contextmanager
def stage_replacement(run: SnapshotRun, collected: Manifest) -> Iterator[StoragePath]:
    """Yield a staging directory for a new extraction, which replaces the pruned results only if the block succeeds.

    The prune marker is deleted after those results, so that pruned data never appears unpruned.
    """
    staging_directory = run.directory.path / collected.stage / f"scratch-{uuid.uuid4().hex}"
    try:
        yield staging_directory
        run.directory.get_manifest_path("extract").delete()
        for stage in list_stage_names(run.directory.path) - {collected.stage}:
            delete_stage(run.directory.path / stage)
        run.directory.prune_marker.delete()
        target = extract.get_layer_directory(run.source, run.snapshot)
        if not target.s3:
            target.filesystem.create_dir(target.path)
        for name in sorted(staging_directory.list_names(), key=lambda name: name.endswith(".json")):  # checkpoints last
            (staging_directory / name).move(target / name)
    finally:
        staging_directory.delete()
