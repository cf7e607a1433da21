"""Schedules and sensors, evaluated on a real instance. Their run requests are executed in this process."""

import shutil
import subprocess
import sys
import time

import dagster as dg
import pytest

from corpus_assets.assets.automation import liveness, retry_policy
from corpus_assets.assets.definitions import build_standalone_definitions
from corpus_assets.config.project import load_project
from corpus_assets.pipeline import status as state
from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.materializers import confirmation
from corpus_assets.pipeline.runner import materialize_stage
from corpus_assets.sources import discovery
from tests.support import (
    ONLY_DEDUP,
    InProcessExecutor,
    generate_random_words,
    make_test_project,
    run_all_stages,
    write_rows,
)

DAY_SECONDS = retry_policy.DAY_SECONDS
QUIET_RUN_CONFIG = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class Daemon:
    """Evaluates schedules and sensors as Dagster's daemon does, with a clock that tests can advance."""

    def __init__(self, directory, instance, executor, monkeypatch):
        self.directory, self.instance, self.executor, self.clock_offset = directory, instance, executor, 0
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + self.clock_offset)

    def configure(self, source=(), stages=ONLY_DEDUP, **keys):
        keys = {"automation": {"watch": True, "settle_seconds": 0}} | keys
        self.load_definitions(
            make_test_project(self.directory, {"path": "in/{snapshot}/*", **dict(source)}, stages=stages, **keys)
        )

    def load_definitions(self, project):
        self.source = project.sources["notes"]
        definitions = build_standalone_definitions(project, {"compute": self.executor})
        self.repository = definitions.get_repository_def()
        self.context_arguments = {"repository_def": self.repository, "resources": definitions.resources}

    def add_input_file(self, snapshot, name="a"):
        write_rows(
            self.directory / "in" / snapshot / f"{name}.jsonl", ["".join(generate_random_words(snapshot + name, 60))]
        )

    def evaluate_run_sensor(self, after=0):
        self.clock_offset += after
        return self._record_tick(self.evaluate_sensor("run_notes"))

    def evaluate_sensor(self, sensor):
        with dg.build_sensor_context(instance_ref=self.instance.get_ref(), **self.context_arguments) as context:
            return self.repository.get_sensor_def(sensor).evaluate_tick(context)

    def evaluate_schedule(self, after=0):
        self.clock_offset += after
        with dg.build_schedule_context(instance=self.instance, **self.context_arguments) as context:
            return self._record_tick(self.repository.get_schedule_def("backfill_notes").evaluate_tick(context))

    def _record_tick(self, tick):
        self.skip_message, self.requests = tick.skip_message, tick.run_requests or []
        return [request.partition_key for request in self.requests]

    def execute_requests(self):
        for request in self.requests:
            self.repository.get_job(request.job_name).execute_in_process(
                QUIET_RUN_CONFIG,
                self.instance,
                partition_key=request.partition_key,
                asset_selection=request.asset_selection,
                tags={retry_policy.INPUT_TAG: request.tags[retry_policy.INPUT_TAG]},
                raise_on_error=False,
            )

    def add_run(self, tags=None, job="clean_notes", status=dg.DagsterRunStatus.STARTED, **fields):
        """Record a run without executing it."""
        run = dg.DagsterRun(job, tags=tags or self.requests[0].tags, status=status, **fields)
        return self.instance.add_run(run)

    def end_run(self, report):
        report(self.add_run())


@pytest.fixture
def executor():
    return InProcessExecutor()


@pytest.fixture
def daemon(tmp_path, instance, executor, monkeypatch):
    return Daemon(tmp_path, instance, executor, monkeypatch)


def test_automation_is_disabled_by_default(daemon):
    daemon.configure(automation={})
    assert {sensor.name for sensor in daemon.repository.sensor_defs} == {
        "discover_notes",
        "end_killed_runs",
        "report_health",
    }
    assert not daemon.repository.schedule_defs


def test_sensor_runs_settled_snapshot_and_reruns_for_late_files(daemon):
    daemon.configure(automation={"watch": True})
    (daemon.directory / "in/2026-02").mkdir(parents=True)
    daemon.add_input_file("2026-01")
    assert daemon.evaluate_run_sensor() == []
    daemon.add_input_file("2026-01", "b")
    assert daemon.evaluate_run_sensor(after=301) == daemon.evaluate_run_sensor(after=200) == []
    assert "2026-01: its files must stay the same" in daemon.skip_message
    assert "2026-02: it has no files yet" in daemon.skip_message
    assert daemon.evaluate_run_sensor(after=101) == ["2026-01"]
    daemon.execute_requests()
    assert daemon.evaluate_run_sensor() == daemon.evaluate_run_sensor(after=DAY_SECONDS) == []
    assert "2026-01" not in daemon.skip_message
    daemon.add_input_file("2026-01", "late")
    assert daemon.evaluate_run_sensor(after=DAY_SECONDS) == []
    assert daemon.evaluate_run_sensor(after=301) == ["2026-01"]
    daemon.execute_requests()
    assert state.load_finished_manifests(daemon.source, "2026-01")[-1].stats.kept_count == 3


def test_sensor_reads_cursor_of_version_0_2_0(daemon):
    daemon.configure(automation={"schedule": "0 3 * * *", "settle_seconds": 0})
    daemon.add_input_file("1")
    cursor = {"files": "", "recipe": "", "changed": 0, "looked": 0, "stages": [], "obstacle": None, "wanted": True}
    retry_policy.save_cursor(daemon.instance, "corpus/backlog/notes", {"1": cursor})
    assert daemon.evaluate_run_sensor() == ["1"]
    assert retry_policy.load_cursor(daemon.instance, "corpus/backlog/notes")["1"].keys() == cursor.keys()


def test_sensor_rarely_lists_finished_snapshot(daemon, executor, monkeypatch):
    daemon.configure()
    daemon.add_input_file("1")
    run_all_stages(daemon.source, executor, "1")
    assert daemon.evaluate_run_sensor() == daemon.evaluate_run_sensor(after=30 * DAY_SECONDS) == []
    monkeypatch.setattr(discovery, "list_input_files", lambda *_: pytest.fail("listed"))
    assert [daemon.evaluate_run_sensor(after=3600) for _ in range(5)] == [[]] * 5


def test_schedule_backfills_missing_snapshots_without_duplicate_requests(daemon, executor):
    daemon.configure(automation={"schedule": "@daily", "watch": True})
    for snapshot in ("2026-9", "2026-10", "2026-11", "2026-12"):
        daemon.add_input_file(snapshot)
    run_all_stages(daemon.source, executor, "2026-11")
    manual_run = {"asset_selection": {dg.AssetKey(["notes", "extract"])}, "job": "__ASSET_JOB"}
    daemon.add_run({"dagster/partition": "2026-12"}, **manual_run)
    assert daemon.evaluate_schedule(after=301) == ["2026-9", "2026-10"]
    assert len(daemon.instance.get_dynamic_partitions("notes_snapshots")) == 4
    requests = daemon.requests
    assert daemon.evaluate_run_sensor() == daemon.evaluate_schedule() == []
    daemon.add_run(requests[0].tags)
    assert daemon.evaluate_run_sensor(after=retry_policy.CLAIM_SECONDS) == ["2026-10"], (
        "a request that never became a run is repeated"
    )


def test_sensor_without_watch_runs_only_scheduled_snapshots(daemon):
    daemon.configure(automation={"schedule": "0 3 * * *"})
    daemon.add_input_file("1")
    assert daemon.evaluate_run_sensor() == daemon.evaluate_schedule() == []
    daemon.add_input_file("2")
    assert daemon.evaluate_run_sensor(after=301) == ["1"]


def test_sensors_do_not_restore_discarded_partition(daemon):
    daemon.configure(automation={"schedule": "0 3 * * *"})
    daemon.add_input_file("1")
    daemon.add_input_file("2")
    assert daemon.evaluate_schedule() == []
    shutil.rmtree(daemon.directory / "in/2")
    daemon.instance.delete_dynamic_partition("notes_snapshots", "2")
    assert daemon.evaluate_run_sensor(after=301) == ["1"]
    assert not daemon.evaluate_sensor("discover_notes").dynamic_partitions_requests
    assert daemon.instance.get_dynamic_partitions("notes_snapshots") == ["1"]


def test_retries_back_off_to_limit_and_reset_when_files_change(daemon):
    daemon.configure(automation={"watch": True, "settle_seconds": 0, "retries": 2, "retry_seconds": 100})
    daemon.add_input_file("1")
    assert daemon.evaluate_run_sensor() == ["1"]
    for wait in (100, 400):
        daemon.end_run(daemon.instance.report_run_failed)
        assert daemon.evaluate_run_sensor(after=wait - 30) == []
        assert daemon.evaluate_run_sensor(after=31) == ["1"]
    daemon.end_run(daemon.instance.report_run_failed)
    assert daemon.evaluate_run_sensor(after=9 * DAY_SECONDS) == []
    assert "given up after 3 runs" in daemon.skip_message
    daemon.add_input_file("1", "mended")
    assert daemon.evaluate_run_sensor(after=DAY_SECONDS) == ["1"]


def test_canceled_run_is_retried_after_one_day(daemon):
    daemon.configure()
    daemon.add_input_file("1")
    assert daemon.evaluate_run_sensor() == ["1"]
    daemon.end_run(daemon.instance.report_run_canceled)
    assert daemon.evaluate_run_sensor(after=DAY_SECONDS - 60) == []
    assert daemon.evaluate_run_sensor(after=61) == ["1"]


def test_blocked_snapshot_is_not_retried(daemon):
    daemon.configure(checks={"extract": {"filter_rate": {"max": 0.1, "block": True}}})
    write_rows(daemon.directory / "in/1/a.jsonl", ["Some words.", {"text": None}])
    assert daemon.evaluate_run_sensor() == ["1"]
    daemon.execute_requests()
    assert daemon.instance.get_runs()[0].is_failure
    assert daemon.evaluate_run_sensor(after=DAY_SECONDS) == []


def test_sensor_follows_config_edit_but_defers_large_extraction(daemon, executor, monkeypatch):
    daemon.configure()
    daemon.add_input_file("1")
    run_all_stages(daemon.source, executor, "1")
    assert daemon.evaluate_run_sensor() == []
    source = {"path": "in/{snapshot}/*"}
    automation = {"watch": True, "settle_seconds": 0}
    make_test_project(daemon.directory, source, stages=ONLY_DEDUP | {"pii": {"enabled": True}}, automation=automation)
    assert daemon.evaluate_run_sensor() == ["1"]
    assert daemon.requests[0].asset_selection[0].path == ["notes", "pii"]
    monkeypatch.setattr(confirmation, "LARGE_DOCUMENTS", 1)
    make_test_project(daemon.directory, source | {"encoding": "latin-1"}, stages=ONLY_DEDUP, automation=automation)
    assert daemon.evaluate_run_sensor(after=DAY_SECONDS) == []
    assert "--redo-extraction" in daemon.skip_message


def test_sensor_keeps_documents_of_deleted_input_files(daemon, executor):
    daemon.configure()
    daemon.add_input_file("1", "a")
    daemon.add_input_file("1", "b")
    run_all_stages(daemon.source, executor, "1")
    (daemon.directory / "in/1/a.jsonl").unlink()
    assert daemon.evaluate_run_sensor(after=DAY_SECONDS) == []
    assert "1/a.jsonl (gone)" in daemon.skip_message
    assert "--redo-extraction notes/1" in daemon.skip_message
    assert state.load_finished_manifests(daemon.source, "1")[-1].stats.kept_count == 2


def test_sensor_trains_model_before_scored_source(daemon, executor):
    stages = ONLY_DEDUP | {"language": {"enabled": True}}
    notes = {"format": "jsonl", "path": "in/{snapshot}/*", "automation": {"watch": True, "settle_seconds": 0}}
    notes["stages"] = {"perplexity": {"enabled": True, "train_on": "clean"}}
    daemon.configure(
        sources={"notes": notes, "clean": {"format": "jsonl", "path": "clean/*"}},
        stages=stages,
        automation={"settle_seconds": 0},
    )
    daemon.add_input_file("1")
    sentence = "The ferry leaves the harbour at {} in the morning, and it is back before the market has closed. "
    write_rows(daemon.directory / "clean/a.jsonl", [sentence.format(hour) * 20 for hour in range(30)])
    assert daemon.evaluate_run_sensor() == ["default"]
    assert [key.path[1] for key in daemon.requests[0].asset_selection] == ["collect", "extract", "language", "rules"]
    project = load_project(daemon.directory / "corpus.yaml")
    for key in daemon.requests[0].asset_selection:
        materialize_stage(project.sources["clean"], "default", key.path[1], RunContext(project.store, executor))
    assert daemon.evaluate_run_sensor(after=60) == [None]
    daemon.execute_requests()
    assert daemon.evaluate_run_sensor(after=60) == ["1"]


def test_sensor_waits_for_s3_prefix_to_settle(daemon, s3):
    daemon.configure({"path": f"{s3}/in/{{snapshot}}/*"}, automation={"watch": True})
    (s3 / "in/1/a.jsonl").write(b'{"text": "One."}\n')
    assert daemon.evaluate_run_sensor() == []
    (s3 / "in/1/b.jsonl").write(b'{"text": "Two."}\n')
    assert daemon.evaluate_run_sensor(after=301) == []
    assert daemon.evaluate_run_sensor(after=301) == ["1"]


def test_sensor_runs_catalog_snapshots_without_listing_files(daemon):
    (daemon.directory / "mirror").mkdir()
    (daemon.directory / "mirror/collinfo.json").write_text('[{"id": "CC-MAIN-2026-09"}, {"id": "CC-MAIN-2026-05"}]')
    daemon.configure({"format": "commoncrawl", "path": "mirror", "crawls": "all"}, automation={"watch": True})
    assert daemon.evaluate_run_sensor() == ["CC-MAIN-2026-05", "CC-MAIN-2026-09"]
    for name in ("discover_notes", "run_notes"):
        assert daemon.repository.get_sensor_def(name).minimum_interval_seconds == 3600


def test_sensor_reports_listing_error(daemon):
    daemon.configure()
    daemon.add_input_file("1")
    shutil.rmtree(daemon.directory / "in")
    assert daemon.evaluate_run_sensor() == []
    assert "no file matches" in daemon.skip_message


LOCK_HOLDER_SCRIPT = """
import pathlib, sys, filelock
with filelock.FileLock(sys.argv[1] + ".lock"):
    pathlib.Path(sys.argv[1]).touch()
    print(flush=True)
    sys.stdin.read()
"""


def test_end_dead_runs_fails_only_killed_run(daemon):
    daemon.configure()
    daemon.add_input_file("1")
    assert daemon.evaluate_run_sensor() == ["1"]
    run = daemon.add_run()
    command = [sys.executable, "-c", LOCK_HOLDER_SCRIPT, liveness._get_marker_path(daemon.instance, run.run_id)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert (
            daemon.evaluate_run_sensor(after=DAY_SECONDS)
            == liveness.end_dead_runs(daemon.instance, ["clean_notes"])
            == []
        )
        holder.kill()
    assert liveness.end_dead_runs(daemon.instance, ["clean_notes"]) == [run.run_id]
    assert daemon.evaluate_run_sensor(after=301) == ["1"]
    assert not list(command[-1].parent.iterdir())


def test_end_dead_runs_fails_unstarted_run_after_timeout(instance, monkeypatch):
    project_run, _ = (instance.add_run(dg.DagsterRun(job, status=dg.DagsterRunStatus.STARTING)) for job in "ab")
    assert liveness.end_dead_runs(instance, ["a"]) == []
    monkeypatch.setattr(liveness, "IDLE_TIMEOUT_SECONDS", -1)
    assert liveness.end_dead_runs(instance, ["a"]) == [project_run.run_id]
