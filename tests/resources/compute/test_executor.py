import psutil
import pytest

from corpus_assets.resources.compute.local_executor import LocalExecutor
from corpus_assets.resources.errors import CorpusError
from corpus_assets.resources.storage.path import StoragePath
from tests import faults


def test_map_isolates_crashing_and_hanging_records(executor):
    tasks = [["a", "crash", "b", "hang", "c"], ["d"]]
    assert executor.map(faults.uppercase_guarded, tasks) == [["A", "crashed", "B", "timed_out", "C"], ["D"]]


def test_map_retries_task_after_external_kill(executor, tmp_path):
    assert executor.map(faults.kill_worker_once, [tmp_path / "marker"]) == ["done"]


def test_repeated_crash_raises_and_executor_stays_usable(executor):
    with pytest.raises(CorpusError, match="died 3 times"):
        executor.map(faults.uppercase_or_fail, ["crash"])
    assert executor.map(faults.uppercase_or_fail, ["a"]) == ["A"]


def test_failed_write_keeps_only_old_file(tmp_path):
    file = StoragePath.from_local(tmp_path / "file")
    file.write(b"old")
    with pytest.raises(ZeroDivisionError), file.create() as sink:
        sink.write(b"new")
        sink.write(1 / 0)
    assert (file.read(), file.parent.list_names()) == (b"old", ["file"])


def test_pause_timeout_excludes_paused_time(executor):
    assert executor.map(faults.simulate_slow_compile, [0.5]) == ["done"]


def test_exit_kills_background_tasks():
    before = set(psutil.Process().children())
    with LocalExecutor(2) as local_executor:
        local_executor.submit_background(faults.uppercase_or_fail, "hang")
        assert local_executor.map(faults.uppercase_or_fail, ["a"]) == ["A"]
    remaining = set(psutil.Process().children()) - before
    assert [child for child in remaining if "resource_tracker" not in " ".join(child.cmdline())] == []
