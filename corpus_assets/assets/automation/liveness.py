"""Fails runs whose process has died, so that they free their slot in the run queue.

With the default launcher, Dagster detects a dead run only while the server that started it is alive, and its run
monitoring does not check processes. Each run therefore holds a file lock, which the OS releases when it dies.
"""

import time
from collections.abc import Collection, Iterator, Set
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from corpus_assets.assets.namespace import Namespace

GRAPH_JOB = "__ASSET_JOB"
"""Dagster's implicit job, for runs that are launched from the asset graph."""
IDLE_TIMEOUT_SECONDS = 900
_Status = dg.DagsterRunStatus
_DEQUEUED_STATUSES = [_Status.NOT_STARTED, _Status.STARTING, _Status.STARTED, _Status.CANCELING]
UNFINISHED_STATUSES = [_Status.QUEUED, *_DEQUEUED_STATUSES]


def _get_marker_path(instance: dg.DagsterInstance, run_id: str) -> Path:
    """Return the path of a file that exists only while the run should hold the lock file next to it."""
    return Path(instance.storage_directory(), "running", run_id)


def _remove_marker(marker: Path) -> None:
    marker.unlink(missing_ok=True)
    marker.with_suffix(".lock").unlink(missing_ok=True)


@contextmanager
def hold_run_lock(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Hold the lock that shows that the run `run_id` is alive."""
    marker = _get_marker_path(instance, run_id)
    with FileLock(marker.with_suffix(".lock")):
        marker.touch()
        try:
            yield
        finally:
            _remove_marker(marker)


def _has_died(marker: Path) -> bool:
    try:
        with FileLock(marker.with_suffix(".lock"), blocking=False):
            return marker.exists()
    except Timeout:
        return False


def _is_stuck(instance: dg.DagsterInstance, record: dg.RunRecord) -> bool:
    """Return whether the run has had no active step for `IDLE_TIMEOUT_SECONDS`.

    Only the default launcher's runs count: other launchers may be slow, and have their own monitoring.
    """
    if not isinstance(instance.run_launcher, dg.DefaultRunLauncher):
        return False
    if time.time() - record.update_timestamp.timestamp() < IDLE_TIMEOUT_SECONDS:
        return False
    steps = instance.get_run_step_stats(record.dagster_run.run_id)
    return all(
        step.start_time is None or time.time() - (step.end_time or time.time()) > IDLE_TIMEOUT_SECONDS for step in steps
    )


def _is_project_run(run: dg.DagsterRun, job_names: Collection[str], asset_keys: Set[dg.AssetKey]) -> bool:
    """Return whether `run` executes one of `job_names`, or is from the asset graph and selects only `asset_keys`."""
    selected_keys = {*(run.asset_selection or ()), *(key.asset_key for key in run.asset_check_selection or ())}
    return run.job_name in job_names or (
        run.job_name == GRAPH_JOB and bool(selected_keys) and selected_keys <= asset_keys
    )


def end_dead_runs(
    instance: dg.DagsterInstance, job_names: Collection[str], asset_keys: Set[dg.AssetKey] = frozenset()
) -> list[str]:
    """End the project's runs whose process has died, and return their ids. A host project's runs are not touched."""
    run_ids = []
    for record in instance.get_run_records(dg.RunsFilter(statuses=_DEQUEUED_STATUSES)):
        run = record.dagster_run
        if not _is_project_run(run, job_names, asset_keys):
            continue
        marker = _get_marker_path(instance, run.run_id)
        if _has_died(marker) if marker.exists() else _is_stuck(instance, record):
            if run.status == _Status.CANCELING:
                instance.report_run_canceled(run)
            else:
                instance.report_run_failed(run, "The run's process is gone.")
            run_ids.append(run.run_id)
    for marker in _get_marker_path(instance, "any").parent.glob("*.lock"):
        if (locked_run := instance.get_run_by_id(marker.stem)) is None or locked_run.is_finished:
            _remove_marker(marker.with_suffix(""))
    return run_ids


def build_dead_run_sensor(
    namespace: Namespace, job_names: Collection[str], asset_keys: Set[dg.AssetKey]
) -> dg.SensorDefinition:
    @dg.sensor(
        name=namespace.qualify_name("end_killed_runs"),
        description="Fails runs whose process was killed, so that they do not hold up the queue.",
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def end_killed_runs(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        run_ids = end_dead_runs(context.instance, job_names, asset_keys)
        return dg.SkipReason(f"Ended {', '.join(run_ids)}." if run_ids else "No run has died.")

    return end_killed_runs
