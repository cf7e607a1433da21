"""Exact counts from the manifests, and the choice of shards to sample."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise

import pandas as pd

from corpus_assets.pipeline import drift, reading
from corpus_assets.pipeline.checks import evaluate_checks
from corpus_assets.pipeline.materializers.registry import build_materializers
from corpus_assets.pipeline.source import Source
from corpus_assets.resources.errors import CorpusError
from corpus_assets.settings import fingerprint_values
from corpus_assets.store import tombstones
from corpus_assets.store.layers import Shard
from corpus_assets.store.manifest import CheckResult, Manifest
from corpus_assets.store.read_cache import enable_cache

MAX_SHARDS = 128
MAX_ROWS = 500_000
"""Of each source, shards are read until they hold this many documents, or until there are `MAX_SHARDS`."""
_READER_THREAD_COUNT = 4
_EMPTY_FILE_LISTS: dict[str, object] = {"inputs": [], "shards": [], "checksums": {}, "empty_tasks": []}


@dataclass(frozen=True)
class SnapshotSummary:
    source: Source
    name: str
    stages: dict[str, Manifest] = field(default_factory=dict)
    """From `collect` on, as far as they have run, without their lists of files."""
    shards: list[Shard] = field(default_factory=list)
    """The shards to sample."""
    stale_reason: str | None = None
    """Why the counts are not those of a finished run with the current settings."""

    @property
    def qualified_name(self) -> str:
        return f"{self.source.name}/{self.name}"

    @property
    def raw_count(self) -> int:
        return self.stages["extract"].stats.input_count if "extract" in self.stages else 0

    @property
    def is_finished(self) -> bool:
        return len(self.stages) == len(self.source.stage_names)

    @property
    def kept_count(self) -> int:
        """Number of documents that passed every stage."""
        return self.stages[self.source.stage_names[-1]].stats.kept_count if self.is_finished else 0


def load_snapshot_summaries(source: Source, names: Sequence[str]) -> list[SnapshotSummary]:
    """Load the snapshots `names` with their sampled shards. Every shard of `source` has the same probability."""
    with ThreadPoolExecutor(_READER_THREAD_COUNT) as threads:
        snapshots = list(
            threads.map(partial(_load_snapshot_summary, source, tombstones.list_tombstone_names(source.store)), names)
        )
    sampled_keys = set(
        map(_get_sampling_key, _sample_shards(shard for snapshot in snapshots for shard in snapshot.shards))
    )
    return [
        replace(summary, shards=[shard for shard in summary.shards if _get_sampling_key(shard) in sampled_keys])
        for summary in snapshots
    ]


def _get_sampling_key(shard: Shard) -> str:
    return fingerprint_values(shard.directory.name, shard.name)


def _sample_shards(shards: Iterable[Shard]) -> list[Shard]:
    sample, rows = [], 0
    for shard in sorted(shards, key=_get_sampling_key)[:MAX_SHARDS]:
        if rows < MAX_ROWS:
            sample.append(shard)
            rows += shard.row_count
    return sample


def _load_snapshot_summary(source: Source, takedowns: list[str], name: str) -> SnapshotSummary:
    try:
        manifests, shards = reading.load_stored_snapshot(source, name)
    except CorpusError as error:
        return SnapshotSummary(source, name, stale_reason=str(error))
    stale_reason = _describe_stale_stage(source, name, manifests)
    if not stale_reason and len(manifests) < len(source.stage_names):
        stale_reason = f"{source.stage_names[len(manifests)]} and the stages after it have not run."
    if len(manifests) > 1 and manifests[1].takedowns != takedowns:
        shards, stale_reason = [], "A takedown has not reached it yet, so none of its documents were read."
    stages = {m.stage: evaluate_checks(source, m).model_copy(update=_EMPTY_FILE_LISTS) for m in manifests}
    return SnapshotSummary(source, name, stages, _sample_shards(shards), stale_reason)


def _describe_stale_stage(source: Source, snapshot: str, manifests: list[Manifest]) -> str | None:
    """Describe the first of `manifests` whose input files, settings, models or version have changed."""
    materializers = build_materializers(source)
    for upstream, manifest in zip([None, *manifests], manifests, strict=False):
        with suppress(CorpusError):  # a model that the config names has yet to be trained
            if materializers[manifest.stage].is_fresh(snapshot, manifest, upstream):
                continue
        return f"Stale from {manifest.stage} on: the figures are those of the last run."
    return None


def evaluate_drift(snapshots: Sequence[SnapshotSummary]) -> dict[str, CheckResult]:
    """Return the drift check of each up-to-date snapshot of one source, as `corpus status` evaluates it."""
    fresh = [summary for summary in snapshots if drift.is_applicable(summary.source) and not summary.stale_reason]
    with enable_cache():
        return {summary.qualified_name: drift.check_drift(summary.source, summary.name) for summary in fresh}


def get_stage_order(snapshots: Iterable[SnapshotSummary]) -> list[str]:
    """Return the stage names from `extract` on, merged over the sources of `snapshots`."""
    order = ["collect"]
    for names in dict.fromkeys(tuple(snapshot.source.stage_names) for snapshot in snapshots):
        for before, name in pairwise(names):
            if name not in order:
                order.insert(order.index(before) + 1, name)
    return order[1:]


def count_funnel(snapshots: Sequence[SnapshotSummary]) -> pd.DataFrame:
    """Count, by stage, the documents that were passed, dropped and edited, and those that are pending."""
    rows = []
    for stage in get_stage_order(snapshots):
        names = next(summary.source.stage_names for summary in snapshots if stage in summary.source.stage_names)
        earlier = names[: names.index(stage)]
        passed = dropped = edited = waiting = running = 0
        for snapshot in snapshots:
            if manifest := snapshot.stages.get(stage):
                stats = manifest.stats
                passed, dropped, edited = (
                    passed + stats.kept_count,
                    dropped + stats.input_count - stats.kept_count,
                    edited + stats.edited_count,
                )
                running += bool(manifest.settings.get("enabled", True))
            elif snapshot.raw_count and stage in snapshot.source.stage_names:
                waiting += list(snapshot.stages.values())[-1].stats.kept_count
            elif snapshot.raw_count:  # its source has no such stage
                passed += [snapshot.stages[name] for name in earlier if name in snapshot.stages][-1].stats.kept_count
        rows.append((stage, passed, dropped, edited, waiting, not running and not waiting))
    return pd.DataFrame(rows, columns=["stage", "passed", "dropped", "edited", "waiting", "off"])


def count_reasons(snapshots: Iterable[SnapshotSummary]) -> pd.DataFrame:
    """Count the dropped documents by stage and reason, in descending order."""
    rows = [
        (stage, reason, documents)
        for snapshot in snapshots
        for stage, manifest in snapshot.stages.items()
        for reason, documents in manifest.stats.dropped.items()
    ]
    frame = pd.DataFrame(rows, columns=["stage", "reason", "documents"]).astype({"documents": int})
    frame = frame.groupby(["stage", "reason"], as_index=False).sum()
    return frame.sort_values("documents", ascending=False, kind="stable")
