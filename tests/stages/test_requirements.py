"""The runner honors a stage's `Requirements`, and gives its workers the run's `ModelStore`."""

from dataclasses import replace

import pyarrow as pa

from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.runner import materialize_stage
from corpus_assets.resources.models.store import ModelStore
from corpus_assets.stages.contract import Requirements, Stage, StageSettings, Step, Verdicts
from tests.support import ONLY_DEDUP, InProcessExecutor, make_test_project, read_snapshot_rows, write_rows


class RecordingExecutor(InProcessExecutor):
    def map(self, function, tasks, max_concurrency=None, **options):
        self.concurrency_limits.append(max_concurrency)
        return super().map(function, tasks, max_concurrency, **options)


def judge_batch_size(batch, _settings):
    reasons = ["odd" if int(text) % 2 else None for text in batch["text"].to_pylist()]
    return Verdicts(reason=reasons, signals={"batch_size": [len(batch)] * len(batch)})


def test_runner_limits_batch_size_and_concurrency(tmp_path):
    write_rows(tmp_path / "in/a.jsonl", map(str, range(7)))
    source = make_test_project(tmp_path, stages=ONLY_DEDUP).sources["notes"]
    step, requirements = Step(judge_batch_size, {"batch_size": pa.int32()}), Requirements(3, max_concurrency=5)
    stage = Stage("probe", "Records batch sizes.", StageSettings, (step,), requirements=requirements)
    source = replace(source, configured_stages=(*source.configured_stages, (stage, StageSettings())))
    executor = RecordingExecutor()
    executor.concurrency_limits = []
    for name in source.stage_names:
        assert 5 not in executor.concurrency_limits
        materialize_stage(source, "default", name, RunContext(source.store, executor))
    assert 5 in executor.concurrency_limits
    rows = read_snapshot_rows(source)
    assert [row["batch_size"] for row in rows] == [3, 3, 3, 3, 3, 3, 1]
    assert [row["text"] for row in rows if row["kept"]] == ["0", "2", "4", "6"]


def test_workers_build_indexes_in_cache_directory_of_run(tmp_path, executor):
    write_rows(tmp_path / "in/a.jsonl", [{"url": "https://a.org", "text": "Blocked."}])
    (tmp_path / "sites.txt").write_text("a.org")
    source = make_test_project(tmp_path, stages=ONLY_DEDUP | {"rights": {"blocklists": "sites.txt"}}).sources["notes"]
    context = RunContext(source.store, executor, ModelStore(tmp_path / "cache"))
    for name in source.stage_names:
        materialize_stage(source, "default", name, context)
    assert [row["reason"] for row in read_snapshot_rows(source)] == ["blocklisted"]
    assert list((tmp_path / "cache/rights").glob("blocklist-*/hashes"))
