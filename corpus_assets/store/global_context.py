"""The shards, executor and scratch directory of a step that processes a whole snapshot or release."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from corpus_assets.resources.compute.executor import Executor
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.store.layers import Shard
from corpus_assets.store.shuffle import Shuffle

GROUP_ROWS = 1 << 17


@dataclass(frozen=True)
class GlobalContext:
    shards: list[Shard]
    executor: Executor
    scratch: StoragePath

    @property
    def row_count(self) -> int:
        return sum(shard.row_count for shard in self.shards)

    @cached_property
    def groups(self) -> list[list[Shard]]:
        """Consecutive shards, in groups of up to `GROUP_ROWS` rows, for tasks that read no text."""
        groups: list[list[Shard]] = []
        for shard in self.shards:
            if not groups or shard.first_row + shard.row_count - groups[-1][0].first_row > GROUP_ROWS:
                groups.append([])
            groups[-1].append(shard)
        return groups

    @property
    def group_starts(self) -> np.ndarray:
        """The first row index of each group, for use as a shuffle's partition boundaries."""
        return np.array([group[0].first_row for group in self.groups] or [0], np.uint64)

    def shuffle(
        self,
        produce: Callable[[Any], Iterable[pa.Table]],
        tasks: Iterable[Any],
        schema: pa.Schema,
        key: str,
        starts: np.ndarray,
    ) -> Shuffle:
        """Run `produce` on each of `tasks`, and partition the rows that it yields by the column `key`."""
        return Shuffle(self.scratch, schema, key, starts).write_partitions(produce, tasks, self.executor)


@contextmanager
def open_global_context(shards: list[Shard], executor: Executor, directory: StoragePath) -> Iterator[GlobalContext]:
    """Yield a `GlobalContext` with a scratch directory under `directory`, which is deleted on exit."""
    scratch = directory / f"scratch-{uuid.uuid4().hex}"
    try:
        yield GlobalContext(shards, executor, scratch)
    finally:
        scratch.delete()
