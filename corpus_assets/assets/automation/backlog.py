"""Tracks which snapshots of a source have stopped changing and have pending stages.

The store's manifests are authoritative. The cursors only schedule the next scan, so losing them costs one listing and
one settle time.
"""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import dagster as dg
from pyarrow import fs
from pydantic import BaseModel, Field

from corpus_assets.assets.automation import retry_policy
from corpus_assets.assets.automation.retry_policy import DAY_SECONDS, RunDeferred, RunSpec
from corpus_assets.assets.namespace import Namespace
from corpus_assets.pipeline import status
from corpus_assets.pipeline.source import Source
from corpus_assets.settings import fingerprint_values
from corpus_assets.sources import discovery
from corpus_assets.stages.extract import stage as extract
from corpus_assets.stages.pii.messages import redact_message
from corpus_assets.store import tombstones

RESCAN_FRACTION = 0.1
"""A snapshot is listed again after this fraction of the time since it last changed, and at least daily."""
_LOCKS: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


def get_poll_seconds(source: Source) -> int:
    return source.automation.poll_seconds or (3600 if source.catalog else 60)


def fingerprint_settings(source: Source) -> str:
    """Return a fingerprint of everything but the input files that decides which stages of `source` must run."""
    stages = [(stage.name, stage.version, settings.get_identity()) for stage, settings in source.stages]
    limits = repr((source.checks, source.tolerance, source.catalog and source.catalog.get_selection()))
    return fingerprint_values(
        str(source.store),
        source.path,
        extract.compute_layer_fingerprint(source),
        stages,
        limits,
        tombstones.list_tombstone_names(source.store),
    )


class SnapshotCursor(BaseModel):
    """The state of a snapshot at its last scan. The aliases are the keys in Dagster's cursor storage."""

    files_fingerprint: str = Field(default="", alias="files")
    settings_fingerprint: str = Field(default="", alias="recipe")
    """The settings at the last scan. An empty value forces a new scan."""
    changed_at: float = Field(default=0, alias="changed")
    scanned_at: float = Field(default=0, alias="looked")
    pending_stages: list[str] = Field(default=[], alias="stages")
    """The stages that were missing or stale."""
    blocked_reason: str | None = Field(default=None, alias="obstacle")
    is_scheduled: bool = Field(default=False, alias="wanted")
    """Whether the schedule has requested the snapshot and it is still unfinished."""


@dataclass
class Backlog:
    """The cursors of one source's snapshots during one tick."""

    instance: dg.DagsterInstance
    namespace: Namespace
    source: Source
    cursors: dict[str, SnapshotCursor]
    deadline: float
    """A `time.monotonic` value. Dagster fails a tick after 60 s, so later scans wait for the next tick."""

    def __post_init__(self) -> None:
        source, self.started_at = self.source, time.time()
        self.job_name = self.namespace.get_source_job_name(source.name)
        self.group = self.namespace.get_asset_key(source.name)
        # A catalog lists a dump only when it is complete.
        self.settle_seconds = 0 if source.catalog else source.automation.settle_seconds
        self.running_partitions = retry_policy.get_running_partitions(self.instance, self.job_name, self.group)
        self.settings_fingerprint = fingerprint_settings(source)

    def mark_scheduled(self, snapshots: list[str]) -> None:
        """Force a new scan of `snapshots`, and mark them to run as soon as they are ready."""
        for snapshot in snapshots:
            cursor = self.cursors.setdefault(snapshot, SnapshotCursor())
            cursor.is_scheduled, cursor.settings_fingerprint = True, ""

    def get_scan_time(self, snapshot: str) -> float:
        return self.cursors.get(snapshot, SnapshotCursor()).scanned_at

    def get_run_spec(self, snapshot: str, until: str | None = None) -> RunSpec | None:
        """Return the run that `snapshot` needs, or None. Raises `RunDeferred` if it cannot start yet."""
        cursor = self.cursors.setdefault(snapshot, SnapshotCursor())
        if snapshot in self.running_partitions:
            cursor.settings_fingerprint = ""
            raise RunDeferred("a run is under way")
        if self._needs_scan(snapshot, cursor):
            self._scan_snapshot(snapshot, cursor)
        if (spec := self._get_ready_spec(snapshot, cursor, until)) and cursor.scanned_at < self.started_at:
            # This check comes first to avoid a listing during the backoff.
            retry_policy.check_retry_policy(self.instance, spec, self.source.automation)
            self._scan_snapshot(snapshot, cursor)
            spec = self._get_ready_spec(snapshot, cursor, until)
        return spec

    def _needs_scan(self, snapshot: str, cursor: SnapshotCursor) -> bool:
        unchanged_seconds = cursor.scanned_at - cursor.changed_at
        rescan_time = cursor.scanned_at + min(unchanged_seconds * RESCAN_FRACTION, DAY_SECONDS)
        if cursor.settings_fingerprint != self.settings_fingerprint or self.started_at >= rescan_time:
            return True
        return bool(cursor.pending_stages) and (
            unchanged_seconds < self.settle_seconds
            or retry_policy.get_last_end_time(self.instance, self._build_run_spec(snapshot, cursor, None))
            >= cursor.scanned_at
        )

    def _get_ready_spec(self, snapshot: str, cursor: SnapshotCursor, until: str | None) -> RunSpec | None:
        if cursor.blocked_reason:
            raise RunDeferred(cursor.blocked_reason)
        cursor.is_scheduled &= bool(cursor.pending_stages)
        if set(cursor.pending_stages).isdisjoint(status.list_stages_until(self.source, until)):
            return None
        if cursor.scanned_at - cursor.changed_at < self.settle_seconds:
            raise RunDeferred(f"its files must stay the same for {self.settle_seconds:g} seconds")
        return self._build_run_spec(snapshot, cursor, until)

    def _build_run_spec(self, snapshot: str, cursor: SnapshotCursor, until: str | None) -> RunSpec:
        name = self.source.name
        stages = [stage for stage in status.list_stages_until(self.source, until) if stage in cursor.pending_stages]
        keys = [self.namespace.get_asset_key(name, stage) for stage in stages]
        fingerprint = fingerprint_values(name, snapshot, cursor.files_fingerprint, cursor.settings_fingerprint, until)
        selection = None if stages == self.source.stage_names else keys
        return RunSpec(self.job_name, self.group, snapshot, fingerprint, selection)

    def _scan_snapshot(self, snapshot: str, cursor: SnapshotCursor) -> None:
        if time.monotonic() > self.deadline:
            raise RunDeferred("it will be scanned in a later tick")
        catalog = self.source.catalog  # its dumps never change, so their host gets no request
        input_files = [] if catalog else discovery.list_input_files(self.source, snapshot)
        files_fingerprint = fingerprint_values([(file.name, file.size, file.modified) for file in input_files])
        now = time.time()
        stages = status.get_pending_stages(self.source, snapshot, None, False)
        blocked_reason = status.get_blocker(self.source, snapshot, stages)
        if not (blocked_reason or input_files or catalog) and self.source.stage_names[0] in stages:
            blocked_reason = "it has no files yet"
        if files_fingerprint != cursor.files_fingerprint:
            # A schedule may tick too rarely to scan a snapshot twice, so it uses the files' timestamps.
            is_first_scan = cursor.is_scheduled and not cursor.files_fingerprint and stages
            cursor.changed_at = min(self._get_last_change_time(input_files), now) if is_first_scan else now
        cursor.files_fingerprint, cursor.settings_fingerprint = files_fingerprint, self.settings_fingerprint
        cursor.scanned_at, cursor.pending_stages = now, stages
        cursor.blocked_reason = blocked_reason and redact_message(blocked_reason)

    def _get_last_change_time(self, input_files: list[discovery.ListedFile]) -> float:
        """Return the latest mtime or ctime of `input_files`. A copy can preserve the mtime, but not the ctime."""
        times = [file.modified / 1e9 for file in input_files]
        if isinstance(self.source.pattern.filesystem, fs.LocalFileSystem):
            root = discovery.get_input_root(self.source)
            times += [os.lstat((root / file.name).path).st_ctime for file in input_files]
        return max(times, default=0)


@contextmanager
def open_backlog(
    instance: dg.DagsterInstance, namespace: Namespace, source: Source, deadline: float
) -> Iterator[Backlog]:
    """Yield the backlog of `source` under a lock, and save its cursors afterwards."""
    key = f"corpus/backlog/{namespace.get_asset_key(source.name).to_user_string()}"
    with _LOCKS[key]:
        stored = retry_policy.load_cursor(instance, key) or {}
        cursors = {name: SnapshotCursor.model_validate(values) for name, values in stored.items()}
        try:
            yield Backlog(instance, namespace, source, cursors, deadline)
        finally:
            dumped = {name: cursor.model_dump(by_alias=True) for name, cursor in cursors.items()}
            retry_policy.save_cursor(instance, key, dumped)
