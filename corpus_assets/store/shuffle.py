"""An external shuffle: rows are repartitioned between workers through the store, in bounded memory.

A map task writes files of about `BUFFER_BYTES`, each split by key into at most `FAN_OUT` segments. With more partitions
than that, further rounds split each key range again. An index locates each partition's segments. The number of files
and requests therefore grows with the data, not with tasks times partitions.
"""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.resources.compute.executor import Executor
from corpus_assets.resources.storage.path import StoragePath

BUFFER_BYTES = 64 << 20
"""The size of a task's write buffer, and the target size of a partition."""
FAN_OUT = 128

_INDEX_SCHEMA = pa.schema({"file": pa.string(), "offset": pa.int64(), "bytes": pa.int64()})


class Segment(NamedTuple):
    file: str
    offset: int
    bytes: int


class SpillFile(NamedTuple):
    file: str
    row_count: int
    offsets: np.ndarray
    """The start offset of each segment, and the end offset of the last."""


@dataclass(frozen=True)
class Shuffle:
    directory: StoragePath
    schema: pa.Schema
    key: str
    """An integer column. A row goes to the last partition whose start is not above its key."""
    starts: np.ndarray
    name: str = ""
    """The name prefix of its index files."""
    row_count: int = 0

    @property
    def partitions(self) -> range:
        return range(len(self.starts))

    def get_partition(self, keys: Any) -> Any:
        return np.searchsorted(self.starts, keys, side="right") - 1

    def write_partitions(
        self, produce: Callable[[Any], Iterable[pa.Table]], tasks: Iterable[Any], executor: Executor
    ) -> Shuffle:
        """Run `produce` on each of `tasks`, partition the rows that it yields, and return the readable shuffle."""
        width = 1
        while width * FAN_OUT < len(self.starts):
            width *= FAN_OUT
        ranges = {
            0: [
                file
                for spill_files in executor.map(partial(self._run_map_task, produce, 0, width), tasks)
                for file in spill_files
            ]
        }
        result = replace(self, name=uuid.uuid4().hex, row_count=sum(file.row_count for file in ranges[0]))
        while width > 1 and result.row_count:
            ranges, width = self._split_ranges(ranges, width, executor), width // FAN_OUT
        if result.row_count:
            executor.map(result._write_index, ranges.items())
        return result

    def _write_index(self, task: tuple[int, list[SpillFile]]) -> None:
        first, files = task
        with self._get_index_file(first).create() as sink, pa.ipc.new_file(sink, _INDEX_SCHEMA) as writer:
            for index in range(min(FAN_OUT, len(self.starts) - first)):
                segments = [segment._asdict() for segment in _get_segments(files, index)]
                writer.write_batch(pa.RecordBatch.from_pylist(segments, _INDEX_SCHEMA))

    def read_partition(self, partition: int) -> pa.Table:
        """Read the rows of `partition`, in the order in which they were produced."""
        if not self.row_count:
            return self.schema.empty_table()
        index = pa.ipc.open_file(self._get_index_file(partition).read()).get_batch(partition % FAN_OUT)
        return pa.Table.from_batches([self._read_segment(Segment(**row)) for row in index.to_pylist()], self.schema)

    def _get_index_file(self, partition: int) -> StoragePath:
        return self.directory / f"{self.name}-{partition // FAN_OUT}.index"

    def _split_ranges(
        self, ranges: dict[int, list[SpillFile]], width: int, executor: Executor
    ) -> dict[int, list[SpillFile]]:
        """Split each of `ranges`, keyed by its first partition, into subranges of `width` partitions."""
        subranges: dict[int, list[SpillFile]] = {}
        tasks = []
        for first, files in ranges.items():
            for index, start in enumerate(self.partitions[first : first + width * FAN_OUT : width]):
                subranges[start] = []
                tasks += [(start, segments) for segments in _batch_segments(_get_segments(files, index))]
        for (start, _), spill_files in zip(
            tasks, executor.map(partial(self._repartition_segments, width // FAN_OUT), tasks), strict=True
        ):
            subranges[start] += spill_files
        executor.map(
            StoragePath.delete, [self.directory / spill_file.file for files in ranges.values() for spill_file in files]
        )
        return subranges

    def _repartition_segments(self, width: int, task: tuple[int, list[Segment]]) -> list[SpillFile]:
        first, segments = task
        return [
            self._write_spill_file(pa.Table.from_batches(map(self._read_segment, segments), self.schema), first, width)
        ]

    def _read_segment(self, segment: Segment) -> pa.RecordBatch:
        return pa.ipc.read_record_batch(
            (self.directory / segment.file).read_range(segment.offset, segment.bytes), self.schema
        )

    def _run_map_task(
        self, produce: Callable[[Any], Iterable[pa.Table]], first: int, width: int, task: Any
    ) -> list[SpillFile]:
        return [self._write_spill_file(table, first, width) for table in self._buffer_tables(produce(task))]

    def _buffer_tables(self, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        buffered, size = [], 0
        for table in tables:
            if len(table):
                buffered.append(table.select(self.schema.names).cast(self.schema))
                size += table.nbytes
            if size >= BUFFER_BYTES:
                yield pa.concat_tables(buffered)
                buffered, size = [], 0
        if buffered:
            yield pa.concat_tables(buffered)

    def _write_spill_file(self, table: pa.Table, first: int, width: int) -> SpillFile:
        """Write `table` with one segment for every `width` partitions, starting at partition `first`."""
        segment_indexes = ((self.get_partition(table[self.key].to_numpy()) - first) // width).astype(np.uint8)
        counts = np.bincount(segment_indexes, minlength=FAN_OUT)
        rows, name, offsets = table.combine_chunks().to_batches()[0], f"{uuid.uuid4().hex}.arrow", [0]
        with (self.directory / name).create() as sink:
            for row_indexes in np.split(np.argsort(segment_indexes, kind="stable"), np.cumsum(counts)[:-1]):
                segment = (
                    rows if len(row_indexes) == len(rows) else rows.take(row_indexes) if len(row_indexes) else None
                )
                offsets.append(offsets[-1] + (0 if segment is None else sink.write(segment.serialize())))
        return SpillFile(name, len(table), np.array(offsets, np.min_scalar_type(offsets[-1])))


def _get_segments(files: Sequence[SpillFile], index: int) -> list[Segment]:
    """Return the non-empty segments at position `index` in `files`."""
    bounds = ((file.file, file.offsets[index : index + 2].tolist()) for file in files)
    return [Segment(name, start, end - start) for name, (start, end) in bounds if end > start]


def _batch_segments(segments: Sequence[Segment]) -> Iterator[list[Segment]]:
    """Yield consecutive `segments` in batches of about `BUFFER_BYTES`."""
    batch, size = [], 0
    for segment in segments:
        batch.append(segment)
        if (size := size + segment.bytes) >= BUFFER_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def compute_partition_starts(expected_bytes: int, span: int = 1 << 64, min_count: int = 1) -> np.ndarray:
    """Return the starts of partitions of about `BUFFER_BYTES`, for uint64 keys distributed uniformly below `span`."""
    count = max(expected_bytes // BUFFER_BYTES + 1, min_count)
    return np.array([span * index // count for index in range(count)], np.uint64)
