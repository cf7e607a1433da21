import numpy as np
import pyarrow as pa
import pytest

from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.store import shuffle
from corpus_assets.store.shuffle import Shuffle
from tests.support import InProcessExecutor

SCHEMA = pa.schema({"key": pa.uint64(), "text": pa.string()})


def produce_rows(task_index):
    keys = np.random.default_rng(task_index).integers(0, 1000, 300 * (task_index % 3), np.uint64)
    return [pa.table([keys, [f"{task_index}-{row}" for row in range(len(keys))]], schema=SCHEMA)]


@pytest.mark.parametrize("partitions", [1, 4, 5, 16, 70])
def test_shuffle_preserves_row_order_across_rounds(tmp_path, monkeypatch, partitions):
    monkeypatch.setattr(shuffle, "FAN_OUT", 4)
    monkeypatch.setattr(shuffle, "BUFFER_BYTES", 3000)
    starts = np.linspace(0, 1100, partitions, endpoint=False).astype(np.uint64)
    result = Shuffle(StoragePath.from_local(tmp_path), SCHEMA, "key", starts).write_partitions(
        produce_rows, range(12), InProcessExecutor()
    )
    expected = pa.concat_tables(produce_rows(task_index)[0] for task_index in range(12))
    assert result.row_count == len(expected)
    for partition in result.partitions:
        assert result.read_partition(partition) == expected.filter(
            result.get_partition(expected["key"].to_numpy()) == partition
        )


def test_shuffle_io_does_not_scale_with_tasks_times_partitions(tmp_path, monkeypatch):
    monkeypatch.setattr(shuffle, "FAN_OUT", 8)
    reads, read = [], Shuffle._read_segment
    monkeypatch.setattr(Shuffle, "_read_segment", lambda self, segment: reads.append(segment) or read(self, segment))
    starts = np.arange(0, 1000, 2, np.uint64)
    result = Shuffle(StoragePath.from_local(tmp_path), SCHEMA, "key", starts).write_partitions(
        produce_rows, range(150), InProcessExecutor()
    )
    assert sum(len(result.read_partition(partition)) for partition in result.partitions) == result.row_count
    assert len(list(tmp_path.iterdir())) < 150 + len(starts)
    assert len(reads) < 8 * 150 + 2 * len(starts)


def test_empty_shuffle_writes_no_files(tmp_path, executor):
    result = Shuffle(StoragePath.from_local(tmp_path), SCHEMA, "key", np.arange(300, dtype=np.uint64)).write_partitions(
        list, [[]], executor
    )
    assert result.read_partition(299) == SCHEMA.empty_table()
    assert not list(tmp_path.iterdir())
