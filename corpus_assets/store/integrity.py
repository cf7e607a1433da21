"""Verification of a stage's files against its manifest.

One listing finds the files that are missing, differ in size or are newer than the manifest. Only those are hashed,
unless the stage is small or a full verification is requested.
"""

import errno
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

from pyarrow import fs

from corpus_assets.resources.compute.executor import Executor
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.store import checksums
from corpus_assets.store.layers import iter_row_groups
from corpus_assets.store.manifest import MANIFEST, Manifest, ShardEntry, TaskCheckpoint
from corpus_assets.store.ownership import is_generated_name

SMALL_BYTES, SMALL_FILES = 128 << 20, 2048
"""A stage within both limits is always verified in full."""
REMOTE_COST = 32
"""The factor by which both limits are reduced for an object store."""
RESUMED_BYTES = 1 << 20
"""Files up to this size are hashed before an interrupted run's output is reused."""
CONFIRMATION_MARKER = "agreed"
"""An empty file that records the user's confirmation, until the extraction is committed."""
_THREAD_COUNT = 8


class OutputFile(NamedTuple):
    file: StoragePath
    checksum: str


class TaskOutput(NamedTuple):
    """The checkpoint and the shard files of one task."""

    checkpoint: StoragePath
    files: list[OutputFile]


@dataclass
class IntegrityReport:
    corrupt_files: list[StoragePath] = field(default_factory=list)
    """Shard files that are missing or changed."""
    invalid_checkpoints: list[StoragePath] = field(default_factory=list)
    """The checkpoints of the tasks to rerun, because a file or the checkpoint itself is corrupt."""
    orphan_files: list[StoragePath] = field(default_factory=list)
    has_newer_files: bool = False
    """Whether a large stage has files newer than its manifest, which every verification would hash again."""

    def __bool__(self) -> bool:
        return bool(self.invalid_checkpoints or self.orphan_files or self.has_newer_files)


def get_task_name(shard: ShardEntry) -> str:
    """Return the name of the `extract` task that wrote `shard`, which is the prefix of the shard's name."""
    return shard.name.partition("-")[0]


def _iter_task_outputs(directory: StoragePath, manifest: Manifest) -> Iterator[TaskOutput]:
    for layer in (layer for layer in manifest.layers if layer.stage == manifest.stage):
        outputs_by_task: dict[str, list[OutputFile]] = {name: [] for name in manifest.empty_tasks}
        layer_directory = directory / layer.fingerprint
        for shard, checksum in zip(manifest.shards, manifest.get_checksums(layer), strict=True):
            name = get_task_name(shard) if layer.stage == "extract" else shard.name
            outputs_by_task.setdefault(name, []).append(OutputFile(layer_directory / f"{shard.name}.parquet", checksum))
        yield from (TaskOutput(layer_directory / f"{name}.json", files) for name, files in outputs_by_task.items())


def _list_files(directory: StoragePath) -> dict[str, fs.FileInfo]:
    return {entry.path: entry for entry in directory.list_entries(recursive=True)}


def find_orphan_files(directory: StoragePath, manifest: Manifest) -> list[StoragePath]:
    """Return the generated files in the stage's `directory` that `manifest` does not reference."""
    return _filter_orphan_files(
        directory, list(_iter_task_outputs(directory, manifest)), _list_files(directory), manifest.pruned
    )


def _filter_orphan_files(
    directory: StoragePath, tasks: Sequence[TaskOutput], listing: Collection[str], pruned: bool
) -> list[StoragePath]:
    directories = {directory.path, *(task.checkpoint.parent.path for task in tasks)}
    referenced_paths = {
        (directory / MANIFEST).path,
        *directories,
        *(output.file.path for task in tasks for output in task.files),
    }
    referenced_paths |= {task.checkpoint.path for task in tasks if not pruned}
    return [
        directory / path.removeprefix(f"{directory.path}/")
        for path in listing
        for parent, _, name in [path.rpartition("/")]
        if path not in referenced_paths
        and parent in directories
        and (is_generated_name(name) or name == CONFIRMATION_MARKER)
    ]


def verify_stage(
    directory: StoragePath,
    manifest: Manifest,
    executor: Executor,
    full: bool = False,
    suspect: StoragePath | None = None,
) -> IntegrityReport:
    """Verify the files in the stage's `directory` against `manifest`. `suspect` is always hashed."""
    listing, tasks = _list_files(directory), list(_iter_task_outputs(directory, manifest))
    manifest_info = listing.get((directory / MANIFEST).path)
    is_small = _is_small(directory, listing.values())
    suspect_tasks = [
        task for task in tasks if _needs_verification(task, listing, manifest_info, suspect, manifest.pruned)
    ]
    selected_tasks = tasks if is_small or full else suspect_tasks
    if is_small or len(selected_tasks) <= _THREAD_COUNT:  # not worth starting workers
        with ThreadPoolExecutor(_THREAD_COUNT) as threads:
            results = list(threads.map(_verify_task, selected_tasks))
    else:
        results = executor.map(_verify_task, selected_tasks)
    report = IntegrityReport(
        orphan_files=_filter_orphan_files(directory, tasks, listing, manifest.pruned),
        has_newer_files=bool(suspect_tasks) and not is_small,
    )
    for task, (corrupt_files, is_checkpoint_valid) in zip(selected_tasks, results, strict=True):
        report.corrupt_files += corrupt_files
        if corrupt_files or not (is_checkpoint_valid or manifest.pruned):
            report.invalid_checkpoints.append(task.checkpoint)
    return report


def _is_small(directory: StoragePath, entries: Collection[fs.FileInfo]) -> bool:
    cost = REMOTE_COST if directory.s3 else 1
    return len(entries) * cost <= SMALL_FILES and sum(entry.size or 0 for entry in entries) * cost <= SMALL_BYTES


def _needs_verification(
    task: TaskOutput,
    listing: Mapping[str, fs.FileInfo],
    manifest_info: fs.FileInfo | None,
    suspect: StoragePath | None,
    pruned: bool,
) -> bool:
    for file, checksum in task.files if pruned else [*task.files, (task.checkpoint, "")]:
        entry = listing.get(file.path)
        if (
            file == suspect
            or not entry
            or not checksums.matches_size(checksum, entry.size)
            or _is_newer(file, entry, manifest_info)
        ):
            return True
    return False


def _is_newer(file: StoragePath, entry: fs.FileInfo, other: fs.FileInfo | None) -> bool:
    resolution_ns = 10**9 if file.s3 else 1
    return other is None or (entry.mtime_ns or 0) // resolution_ns > (other.mtime_ns or 0) // resolution_ns


def _verify_task(task: TaskOutput) -> tuple[list[StoragePath], bool]:
    """Return the corrupt files of `task`, and whether its checkpoint lists exactly its files."""
    checkpoint = TaskCheckpoint.load_if_valid(task.checkpoint)
    is_checkpoint_valid = checkpoint is not None and _list_output_files(task.checkpoint, checkpoint) == task.files
    return [output.file for output in task.files if not is_intact(output)], is_checkpoint_valid


def _list_output_files(file: StoragePath, checkpoint: TaskCheckpoint) -> list[OutputFile]:
    is_extract_task = file.path.rsplit("/", 3)[1] == "extract"  # STAGE/LAYER/TASK.json
    names = [shard.name for shard in checkpoint.shards] if is_extract_task else [file.name.removesuffix(".json")]
    file_checksums = checkpoint.checksums or [""] * len(names)
    return [
        OutputFile(file.parent / f"{name}.parquet", checksum)
        for name, checksum in zip(names, file_checksums, strict=True)
    ]


def is_intact(output: OutputFile) -> bool:
    """Hash the whole file and compare its checksum. An unreachable store raises instead of returning False."""
    file, checksum = output
    try:
        digest = file.compute_hash()
        return digest.startswith(checksums.get_hash(checksum)) if checksum else sum(map(len, iter_row_groups(file))) > 0
    except FileNotFoundError, checksums.CorruptFileError:
        return False
    except OSError as error:
        if error.errno != errno.EIO:  # a bad block
            raise
        return False


def load_reusable_checkpoints(
    checkpoints: Sequence[StoragePath], executor: Executor
) -> dict[StoragePath, TaskCheckpoint]:
    """Load those of `checkpoints`, all in one directory, whose tasks need not run again."""
    existing_names = set(checkpoints[0].parent.list_names()) if checkpoints else set()
    candidates = [file for file in checkpoints if file.name in existing_names]
    loaded = executor.map(_load_if_reusable, candidates) if candidates else []
    return {file: checkpoint for file, checkpoint in zip(candidates, loaded, strict=True) if checkpoint}


def _load_if_reusable(file: StoragePath) -> TaskCheckpoint | None:
    if not (checkpoint := TaskCheckpoint.load_if_valid(file)):
        return None
    checkpoint_info = file.get_info()
    for output in _list_output_files(file, checkpoint):
        entry = output.file.get_info()
        if not checksums.matches_size(output.checksum, entry.size):
            return None
        if (entry.size <= RESUMED_BYTES or _is_newer(file, entry, checkpoint_info)) and not is_intact(output):
            return None
    return checkpoint
