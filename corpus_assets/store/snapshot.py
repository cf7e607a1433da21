"""A snapshot's directory in the store, with one manifest for each stage that has run."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.store import integrity
from corpus_assets.store.input_record import INPUT_RECORD
from corpus_assets.store.manifest import MANIFEST, Manifest
from corpus_assets.store.ownership import delete_stage, list_stage_names

MAX_SKIPPED_STAGES = 2
"""How many consecutive stages `load_manifests` looks past. Each costs a request for an unfinished snapshot."""


@dataclass(frozen=True)
class SnapshotDirectory:
    path: StoragePath
    lock_path: StoragePath

    def lock(self) -> AbstractContextManager[object]:
        """Return the snapshot's exclusive lock. A concurrent run waits for it and then finds the work done."""
        return self.lock_path.lock()

    def get_manifest_path(self, stage: str) -> StoragePath:
        return self.path / stage / MANIFEST

    def get_layer_directory(self, stage: str, layer_fingerprint: str) -> StoragePath:
        return self.path / stage / layer_fingerprint

    def load_manifest(self, stage: str) -> Manifest | None:
        return Manifest.load(self.get_manifest_path(stage))

    def load_manifest_if_valid(self, stage: str) -> Manifest | None:
        """Load the manifest of `stage`. Return None if it is missing or corrupt."""
        return Manifest.load_if_valid(self.get_manifest_path(stage))

    @property
    def prune_marker(self) -> StoragePath:
        """An empty file that is written before pruning erases anything."""
        return self.path / "pruned"

    @property
    def input_record(self) -> StoragePath:
        return self.path / "collect" / INPUT_RECORD

    @property
    def is_pruned(self) -> bool:
        return self.prune_marker.exists()

    def is_prune_interrupted(self) -> bool:
        """Return whether pruning has started and has not committed `extract`, which it does last."""
        extracted = self.load_manifest_if_valid("extract") if self.is_pruned else None
        return extracted is not None and not extracted.pruned

    def load_manifests(self, stages: Sequence[str], ignore_corrupt: bool = False) -> list[Manifest]:
        """Load the manifests of `stages` in order, as far as each is built from the one before.

        A stage that was added after the later ones ran has the manifest of `Manifest.skip_stage`.
        """
        manifests: list[Manifest] = []
        for index, stage in enumerate(stages):
            is_optional = ignore_corrupt or index > len(manifests)
            manifest = self.load_manifest_if_valid(stage) if is_optional else self.load_manifest(stage)
            if manifest and (not manifests or manifest.upstream == manifests[-1].result):
                manifests += [manifests[-1].skip_stage(name) for name in stages[len(manifests) : index]]
                manifests.append(manifest)
            elif len(manifests) < 2 or index - len(manifests) == MAX_SKIPPED_STAGES:
                break
        return manifests

    def delete(self) -> None:
        """Delete the files that the store wrote, and the directory if nothing else is in it. Idempotent."""
        with self.lock():
            stages = {"collect", "extract", *list_stage_names(self.path)}
            for stage in ("collect", "extract"):  # first, so that what an interruption leaves is never read
                self.get_manifest_path(stage).delete()
            self.input_record.delete()
            for stage in stages:
                delete_stage(self.path / stage)
            self.prune_marker.delete()
            if not self.path.list_names():
                self.path.delete()

    def commit(self, manifest: Manifest) -> None:
        """Save `manifest`, then delete the stage's files that it does not reference."""
        manifest.save(self.get_manifest_path(manifest.stage))
        self.delete_orphan_files(manifest)

    def delete_orphan_files(self, manifest: Manifest) -> None:
        for file in integrity.find_orphan_files(self.path / manifest.stage, manifest):
            file.delete()

    def clean_up(self, manifest: Manifest, report: integrity.IntegrityReport) -> None:
        """Delete the orphan files in `report`. In a copied store, make `manifest` the stage's newest file again."""
        for file in report.orphan_files:
            file.delete()
        if report.has_newer_files:
            manifest.save(self.get_manifest_path(manifest.stage))
