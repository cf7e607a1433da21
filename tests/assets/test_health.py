"""What the UI shows for stale and blocked partitions, read through the GraphQL API that the UI queries."""

import time
from contextlib import contextmanager

import dagster as dg
import pytest
from dagster._core.remote_origin import InProcessCodeLocationOrigin
from dagster._core.test_utils import InProcessTestWorkspaceLoadTarget
from dagster._core.types.loadable_target_origin import LoadableTargetOrigin
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster_graphql.test.utils import execute_dagster_graphql

from corpus_assets.assets import health
from corpus_assets.assets.automation.liveness import GRAPH_JOB
from corpus_assets.assets.definitions import build_standalone_definitions
from corpus_assets.pipeline import status as state
from tests.support import (
    ONLY_DEDUP,
    InProcessExecutor,
    generate_random_words,
    make_test_project,
    run_all_stages,
    write_rows,
)

QUIET_RUN_CONFIG = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
CHECKS_QUERY = """
query ($path: [String!]!) { assetNodeOrError(assetKey: {path: $path}) { ... on AssetNode {
  assetChecksOrError { ... on AssetChecks { checks {
    name executionForLatestMaterialization { status evaluation { severity description } }
  } } }
} } }
"""


def wait_for_next_second():
    """Sleep until the next second: the UI compares a check's time, in whole seconds, with the materialization's."""
    time.sleep(1 - time.time() % 1)


class Deployment:
    """A project with the source `notes` and the release `v1`, whose jobs and sensors run in this process."""

    def __init__(self, directory, instance):
        self.directory, self.instance, self.executor = directory, instance, InProcessExecutor(1)

    def configure(self, stages=(), seed=0, **keys):
        releases = {"v1": {"vocab_size": 300, "validation": 0, "seed": seed}}
        stages = ONLY_DEDUP | dict(stages)
        self.project = make_test_project(
            self.directory, {"path": "in/{snapshot}/*"}, stages=stages, releases=releases, **keys
        )
        self.source = self.project.sources["notes"]
        self.definitions = build_standalone_definitions(self.project, {"compute": self.executor})
        self.repository = self.definitions.get_repository_def()

    def add_snapshot(self, snapshot, extra_rows=(), file_name="a.jsonl"):
        rows = ["".join(generate_random_words(f"{snapshot}/{index}", 60)) for index in range(13)]
        write_rows(self.directory / "in" / snapshot / file_name, [*rows, *extra_rows])
        self.instance.add_dynamic_partitions("notes_snapshots", [snapshot])

    def run_job(self, name, partition=None, run_config=QUIET_RUN_CONFIG):
        job = self.repository.get_job(name)
        return job.execute_in_process(run_config, self.instance, partition_key=partition, raise_on_error=False)

    def execute_checks(self, *path):
        """Launch what "Execute all" launches: the asset's checks, with no asset and no partition."""
        wait_for_next_second()
        job = self.repository.get_job(GRAPH_JOB)
        keys = {key for key in job.asset_layer.asset_graph.asset_check_keys if key.asset_key == dg.AssetKey(path)}
        subset = job.get_subset(asset_selection=set(), asset_check_selection=keys)
        return subset.execute_in_process(QUIET_RUN_CONFIG, self.instance, raise_on_error=False)

    def evaluate_sensor(self):
        """Record the sensor's events as the daemon does, and return their count."""
        wait_for_next_second()
        with dg.build_sensor_context(
            instance=self.instance, repository_def=self.repository, resources=self.definitions.resources
        ) as context:
            events = self.repository.get_sensor_def("report_health").evaluate_tick(context).asset_events
        for event in events:
            self.instance.report_runless_asset_event(event)
        return len(events)

    @contextmanager
    def open_workspace(self):
        origin = LoadableTargetOrigin(module_name="corpus_assets.definitions", attribute="defs")
        target = InProcessTestWorkspaceLoadTarget(
            InProcessCodeLocationOrigin(origin, location_name=self.directory.name)
        )
        with WorkspaceProcessContext(self.instance, target) as workspace:
            yield workspace.create_request_context()

    def query_checks(self, *path):
        """Return the status and description of each check that the asset's overview shows."""
        with self.open_workspace() as context:
            node = execute_dagster_graphql(context, CHECKS_QUERY, {"path": list(path)}).data["assetNodeOrError"]
        return {
            check["name"]: (execution["status"], (execution["evaluation"] or {}).get("description"))
            for check in node["assetChecksOrError"]["checks"]
            if (execution := check["executionForLatestMaterialization"])
        }


@pytest.fixture
def deployment(tmp_path, instance, monkeypatch):
    monkeypatch.setenv("CORPUS_CONFIG", str(tmp_path / "corpus.yaml"))
    deployment = Deployment(tmp_path, instance)
    deployment.configure()
    return deployment


def get_failure_message(result):
    (event,) = result.get_step_failure_events()
    return event.step_failure_data.user_failure_data.description


def test_stale_release_fails_to_materialize_until_rebuild_job_runs(deployment):
    deployment.add_snapshot("1")
    run_all_stages(deployment.source, deployment.executor, "1")
    assert deployment.execute_checks("release", "shards").success
    assert not deployment.project.get_release_spec("v1").load_manifest(), "executing checks must not build the release"
    assert deployment.run_job("build_release", "v1").success
    original = deployment.project.get_release_spec("v1").load_manifest()

    assert deployment.execute_checks("release", "pool").success
    assert {status for status, _ in deployment.query_checks("release", "pool").values()} == {"SUCCEEDED"}

    deployment.configure(seed=1)
    result = deployment.run_job("build_release", "v1")
    assert "was not rebuilt" in get_failure_message(result)
    assert not result.get_asset_materialization_events()
    assert deployment.project.get_release_spec("v1").load_manifest() == original
    deployment.evaluate_sensor()
    status, description = deployment.query_checks("release", "shards")["up_to_date"]
    assert status == "FAILED"
    assert "rebuild_release" in description

    assert deployment.run_job("rebuild_release", "v1", run_config=None).success
    assert deployment.project.get_release_spec("v1").load_manifest().fingerprint != original.fingerprint
    assert {status for status, _ in deployment.query_checks("release", "shards").values()} == {"SUCCEEDED"}


def test_stale_partitions_fail_check_and_refresh_job_runs_only_stale_stages(deployment):
    for snapshot in "1234":
        deployment.add_snapshot(snapshot)
    for snapshot in "12":
        run_all_stages(deployment.source, deployment.executor, snapshot)
    assert deployment.evaluate_sensor() > 0
    assert deployment.evaluate_sensor() == 0
    assert deployment.query_checks("notes", "dedup")["up_to_date"][0] == "SUCCEEDED"

    deployment.configure({"pii": {"enabled": True}})
    run_all_stages(deployment.source, deployment.executor, "3")
    deployment.evaluate_sensor()
    assert deployment.query_checks("notes", "extract")["up_to_date"][0] == "SUCCEEDED"
    status, description = deployment.query_checks("notes", "dedup")["up_to_date"]
    assert status == "FAILED"
    assert description.startswith("2 of 3 partitions fail: 1 (stale), 2 (stale). Launch the job `refresh_stale`")

    assert deployment.run_job("refresh_stale").success
    runs = deployment.instance.get_runs(dg.RunsFilter(job_name="clean_notes"))
    assert sorted(run.tags["dagster/partition"] for run in runs) == ["1", "2"]
    stage_names = deployment.source.stage_names
    for run in runs:
        assert {key.path[1] for key in run.asset_selection} == set(stage_names[stage_names.index("pii") :])
    assert not state.load_fresh_manifests(deployment.source, "4")
    deployment.evaluate_sensor()
    assert deployment.query_checks("notes", "dedup")["up_to_date"][0] == "SUCCEEDED"


def test_health_sensor_detects_changed_inputs_after_cache_expiry(deployment, monkeypatch):
    deployment.add_snapshot("1")
    run_all_stages(deployment.source, deployment.executor, "1")
    deployment.evaluate_sensor()
    deployment.add_snapshot("1", file_name="late.jsonl")
    monkeypatch.setattr(health, "CACHE_SECONDS", 0)
    deployment.evaluate_sensor()
    assert deployment.query_checks("notes", "collect")["up_to_date"][0] == "FAILED"
    (deployment.directory / "in/1/a.jsonl").unlink()
    write_rows(deployment.directory / "in/1/late.jsonl", ["Another document."])
    deployment.evaluate_sensor()
    assert "a.jsonl" in deployment.query_checks("notes", "collect")["up_to_date"][1]


def test_blocked_partition_fails_overview_and_execute_all(deployment):
    deployment.configure(checks={"extract": {"filter_rate": {"max": 0.1, "block": True}}})
    deployment.add_snapshot("1", [{"text": None}] * 2)
    deployment.add_snapshot("2")
    result = deployment.run_job("clean_notes", "1")
    assert not result.success
    metadata = result.asset_materializations_for_node("notes_stages")[1].metadata
    assert metadata["filter_rate"] == dg.FloatMetadataValue(0.1333)
    assert deployment.run_job("clean_notes", "2").success
    status, description = deployment.query_checks("notes", "extract")["all_partitions_pass"]
    assert status == "FAILED"
    assert description.startswith("1 of 2 partitions fail: 1 (filter_rate)")

    assert deployment.execute_checks("notes", "extract").success
    checks = deployment.query_checks("notes", "extract")
    failed = {name: status for name, (status, _) in checks.items() if status != "SUCCEEDED"}
    assert failed == {"filter_rate": "FAILED", "all_partitions_pass": "FAILED"}
    assert checks["filter_rate"][1].startswith("1 of 2 partitions fail. The worst is 1: ")


def test_history_holds_no_personal_data_from_file_names(deployment):
    deployment.add_snapshot("1")
    (deployment.directory / "in/1/ana.lind@fastmail.com.jsonl.gz").write_bytes(b"\x1f\x8b not gzip")
    assert not deployment.run_job("clean_notes", "1").success
    assert "[EMAIL]" in deployment.query_checks("notes", "extract")["files_read"][1]
    assert "[EMAIL]" in get_failure_message(deployment.run_job("build_release", "v1"))
    deployment.evaluate_sensor()
    history_files = (deployment.directory / ".dagster").rglob("*.db*")
    assert not [file for file in history_files if b"ana.lind" in file.read_bytes()]
