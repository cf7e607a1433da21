"""Apply tombstones to a snapshot. Only the shards that hold a taken-down document are rewritten."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.resources.compute.executor import Executor
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.store.checksums import compute_file_checksum
from corpus_assets.store.integrity import get_task_name
from corpus_assets.store.layers import (
    Shard,
    count_reasons,
    iter_row_groups,
    list_shards,
    write_content_addressed_shard,
    write_layer,
)
from corpus_assets.store.manifest import Manifest, ShardEntry, StageStats, TaskCheckpoint
from corpus_assets.store.ownership import is_generated_name, list_stage_names
from corpus_assets.store.snapshot import SnapshotDirectory
from corpus_assets.store.tombstones import REASON, Tombstones, blank_rows

_KEPT = ""


class RewrittenShard(NamedTuple):
    shard: ShardEntry
    checksum: str
    former_reasons: Counter[str]
    """The reasons that the erased rows had."""


def apply_tombstones(
    manifest: Manifest, directory: SnapshotDirectory, tombstones: Tombstones, executor: Executor
) -> Manifest:
    """Erase the rows that match `tombstones` and return the new `extract` manifest, uncommitted.

    The later stages lose their layers of the shards that changed.
    """
    if manifest.pruned or directory.is_pruned:
        return _apply_in_place(manifest, directory, tombstones, executor)
    (layer,) = manifest.layers
    shards, checksums, stats = list(manifest.shards), list(manifest.get_checksums(layer)), manifest.stats
    results = executor.map(partial(_erase_shard, tombstones), list_shards([(directory.path, manifest)]))
    for index, change in enumerate(results):
        if change:
            _update_checkpoint(directory.get_layer_directory(layer.stage, layer.fingerprint), shards[index], change)
            shards[index], checksums[index] = change.shard, change.checksum
            stats = _subtract_erased(stats, change.former_reasons)
    _discard_later_layers(directory, {shard.name for shard in shards})
    changes = {
        "stats": stats,
        "shards": shards,
        "checksums": {layer.fingerprint: checksums},
        "takedowns": tombstones.names,
    }
    return manifest.model_copy(update=changes)


def _subtract_erased(stats: StageStats, former_reasons: Counter[str]) -> StageStats:
    dropped = Counter(stats.dropped) - former_reasons + Counter({REASON: former_reasons.total()})
    return stats.model_copy(
        update={"kept_count": stats.kept_count - former_reasons[_KEPT], "dropped": dict(sorted(dropped.items()))}
    )


def _update_checkpoint(directory: StoragePath, old_shard: ShardEntry, change: RewrittenShard) -> None:
    """Replace `old_shard` in its task's checkpoint, so that a later run does not read the input files again."""
    file = directory / f"{get_task_name(old_shard)}.json"
    if (checkpoint := TaskCheckpoint.load_if_valid(file)) and old_shard in checkpoint.shards:
        index = checkpoint.shards.index(old_shard)
        checkpoint.checksums = checkpoint.checksums or [""] * len(checkpoint.shards)
        checkpoint.shards[index], checkpoint.checksums[index] = change.shard, change.checksum
        checkpoint.stats = _subtract_erased(checkpoint.stats, change.former_reasons)
        checkpoint.save(file)


def _match_rows(tombstones: Tombstones, shard: Shard) -> tuple[list[np.ndarray], Counter[str]]:
    """Return a mask of the rows to erase for each row group, and the counts of their reasons."""
    former_reasons: Counter[str] = Counter()
    masks = []
    for batch in shard.iter_batches([*tombstones.required_columns, "reason"]):
        reasons = batch["reason"].fill_null(_KEPT)
        masks.append(tombstones.match_rows(batch) & pc.not_equal(reasons, REASON).to_numpy())
        former_reasons.update(count_reasons(reasons.filter(masks[-1])))
    return masks, former_reasons


def _erase_shard(tombstones: Tombstones, shard: Shard) -> RewrittenShard | None:
    masks, former_reasons = _match_rows(tombstones, shard)
    if not former_reasons:
        return None
    file, entry = shard.get_file(shard.layers[0]), ShardEntry(name=shard.name, rows=shard.row_count)
    return RewrittenShard(
        *write_content_addressed_shard(file.parent, get_task_name(entry), _blank_row_groups(file, masks, REASON)),
        former_reasons,
    )


def _blank_row_groups(file: StoragePath, masks: list[np.ndarray], reason: str | None) -> Iterator[pa.Table]:
    for batch, mask in zip(iter_row_groups(file), masks, strict=True):
        yield blank_rows(batch, mask, {"reason": reason})


def _apply_in_place(
    manifest: Manifest, directory: SnapshotDirectory, tombstones: Tombstones, executor: Executor
) -> Manifest:
    """Blank the matching rows in every layer of a pruned snapshot, whose later stages cannot run again."""
    layer_directories = [
        directory.path / stage / layer_fingerprint
        for stage in set(directory.path.list_names()) - {"collect", "extract", directory.prune_marker.name}
        for layer_fingerprint in (directory.path / stage).list_names()
        if "." not in layer_fingerprint
    ]
    executor.map(partial(_blank_shard, tombstones, layer_directories), list_shards([(directory.path, manifest)]))
    result = recount_manifest(manifest, directory, manifest.stats.input_count, executor)
    result.erased_count += result.stats.dropped.get(REASON, 0) - manifest.stats.dropped.get(REASON, 0)
    result.takedowns = tombstones.names
    return result


def _blank_shard(tombstones: Tombstones, layer_directories: list[StoragePath], shard: Shard) -> None:
    """Blank the matching rows of `shard`. `extract` is rewritten last, so that a retry matches the same rows."""
    masks, former_reasons = _match_rows(tombstones, shard)
    if former_reasons:
        for directory in layer_directories:
            if (file := directory / f"{shard.name}.parquet").exists():
                write_layer(file, _blank_row_groups(file, masks, None))
        write_layer(shard.get_file(shard.layers[0]), _blank_row_groups(shard.get_file(shard.layers[0]), masks, REASON))


def _discard_later_layers(directory: SnapshotDirectory, shards: set[str]) -> None:
    """Delete the later stages' files of shards not in `shards`, including those that no manifest lists."""
    for stage in list_stage_names(directory.path) - {"collect", "extract"}:
        stage_directory = directory.path / stage
        obsolete = [
            entry
            for entry in stage_directory.list_entries(recursive=True)
            if entry.is_file
            and is_generated_name(entry.path.removeprefix(f"{stage_directory.path}/").partition("/")[0])
            and entry.base_name.split(".")[0] not in shards
        ]
        if obsolete:
            directory.get_manifest_path(stage).delete()
        for entry in obsolete:
            directory.path.filesystem.delete_file(entry.path)


def recount_manifest(
    manifest: Manifest, directory: SnapshotDirectory, input_count: int, executor: Executor
) -> Manifest:
    """Return `manifest` with the counts and checksums of its files after a takedown."""
    results = executor.map(partial(_recount_shard, manifest.stage), list_shards([(directory.path, manifest)]))
    dropped = sum((reasons for reasons, _ in results), Counter[str]())
    kept_count = input_count - dropped.total()
    counts = {
        "input_count": input_count,
        "kept_count": kept_count,
        "edited_count": min(manifest.stats.edited_count, kept_count),
    }
    new_checksums = {
        layer_fingerprint: [
            changed.get(layer_fingerprint, checksum)
            for checksum, (_, changed) in zip(old_checksums, results, strict=True)
        ]
        for layer_fingerprint, old_checksums in manifest.checksums.items()
    }
    stats = manifest.stats.model_copy(update={**counts, "dropped": dict(sorted(dropped.items()))})
    return manifest.model_copy(update={"stats": stats, "checksums": new_checksums})


def _recount_shard(stage: str, shard: Shard) -> tuple[Counter[str], dict[str, str]]:
    """Return the reason counts of `stage`, and the checksums by layer of the files that a takedown may have changed."""
    rows = shard.read(["reason", "dropped_by"])
    stage_rows = rows.filter(rows["dropped_by"].cast("string").fill_null("").to_numpy() == stage)
    layers = shard.layers if REASON in count_reasons(rows["reason"]) else ()
    new_checksums = {
        layer.fingerprint: compute_file_checksum(shard.get_file(layer)) for layer in layers if layer.stage == stage
    }
    return Counter(count_reasons(stage_rows["reason"])), new_checksums
