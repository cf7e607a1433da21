"""Decides from Dagster's run history whether a run may be requested now: deduplication, backoff and retry limits."""

import json
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import dagster as dg

from corpus_assets.assets.automation.liveness import UNFINISHED_STATUSES
from corpus_assets.pipeline.source_settings import AutomationSettings

INPUT_TAG = "corpus/work"
DAY_SECONDS = 86_400
BACKOFF_FACTOR = 4
CLAIM_SECONDS = 300
"""Time allowed for a request to become a run. A request that never does, as in a preview, is then repeated."""
_CLAIM_LOCK = threading.Lock()
"""One code server evaluates all schedules and sensors, each in a thread."""


class RunDeferred(Exception):
    """The run is not requested in this tick. The message gives the reason."""


@dataclass(frozen=True)
class RunSpec:
    """A run that a schedule or sensor intends to request."""

    job_name: str
    group: dg.AssetKey
    """The common prefix of its asset keys, which identifies runs that were launched from the asset graph."""
    partition: str | None
    input_fingerprint: str
    """A fingerprint of the files and settings. A change resets the retry count."""
    asset_keys: list[dg.AssetKey] | None = None


def load_cursor(instance: dg.DagsterInstance, key: str) -> Any:
    """Return the JSON value stored under `key` in `instance`, or None.

    A schedule has no cursor of its own, and must share its state with the sensor.
    """
    return json.loads(instance.daemon_cursor_storage.get_cursor_values({key}).get(key, "null"))


def save_cursor(instance: dg.DagsterInstance, key: str, value: Any) -> None:
    instance.daemon_cursor_storage.set_cursor_values({key: json.dumps(value)})


def _is_matching_run(run: Any, job_name: str, group: dg.AssetKey) -> bool:
    """Return whether `run`, a run or a backfill, executes `job_name` or selects an asset of `group`."""
    return run.job_name == job_name or any(key.path[:-1] == group.path for key in run.asset_selection or ())


def get_running_partitions(instance: dg.DagsterInstance, job_name: str, group: dg.AssetKey) -> set[str | None]:
    """Return the partitions that have a queued or running run, regardless of who launched it."""
    runs = instance.get_runs(dg.RunsFilter(statuses=UNFINISHED_STATUSES))
    return {run.tags.get("dagster/partition") for run in runs if _is_matching_run(run, job_name, group)}


def has_active_backfill(instance: dg.DagsterInstance, job_name: str, group: dg.AssetKey) -> bool:
    """Return whether a backfill is requested. It creates its runs only some time later."""
    return any(
        backfill.status.value == "REQUESTED" and _is_matching_run(backfill, job_name, group)
        for backfill in instance.get_backfills(limit=20)
    )


def _list_run_records(instance: dg.DagsterInstance, spec: RunSpec) -> list[dg.RunRecord]:
    """Return the records of the runs that match `spec`, newest first."""
    runs_filter = (
        dg.RunsFilter(tags={"dagster/partition": spec.partition})
        if spec.partition
        else dg.RunsFilter(job_name=spec.job_name)
    )
    return [
        record
        for record in instance.get_run_records(runs_filter)
        if _is_matching_run(record.dagster_run, spec.job_name, spec.group)
    ]


def _get_end_time(record: dg.RunRecord) -> float:
    return record.end_time or record.update_timestamp.timestamp()


def get_last_end_time(instance: dg.DagsterInstance, spec: RunSpec) -> float:
    return max(map(_get_end_time, _list_run_records(instance, spec)), default=0)


def _require_elapsed(record: dg.RunRecord, seconds: float, reason: str) -> None:
    """Raise `RunDeferred` with `reason` unless `seconds` have passed since the end of `record`."""
    retry_time = _get_end_time(record) + seconds
    if time.time() < retry_time:
        raise RunDeferred(
            f"{reason}; the next try is after {datetime.fromtimestamp(retry_time, UTC):%Y-%m-%d %H:%M} UTC"
        )


def check_retry_policy(instance: dg.DagsterInstance, spec: RunSpec, settings: AutomationSettings) -> int:
    """Return the number of earlier runs of `spec`, or raise `RunDeferred` if none may start now.

    A successful run that left stages pending counts as a failure, which prevents a loop.
    """
    records = _list_run_records(instance, spec)
    if any(not record.dagster_run.is_finished for record in records):
        raise RunDeferred("a run is under way")
    if records and records[0].dagster_run.status == dg.DagsterRunStatus.CANCELED:
        _require_elapsed(records[0], DAY_SECONDS, "its run was cancelled")
    same_input_records = [
        record for record in records if record.dagster_run.tags.get(INPUT_TAG) == spec.input_fingerprint
    ]
    attempts = [record for record in same_input_records if record.dagster_run.status != dg.DagsterRunStatus.CANCELED]
    if len(attempts) > settings.retries:
        raise RunDeferred(f"given up after {len(attempts)} runs; fix the cause, then materialize it")
    if attempts:
        _require_elapsed(
            attempts[0],
            min(settings.retry_seconds * BACKOFF_FACTOR ** (len(attempts) - 1), DAY_SECONDS),
            "its run left it unfinished",
        )
    return len(records)


def claim_run_request(instance: dg.DagsterInstance, spec: RunSpec, settings: AutomationSettings) -> dg.RunRequest:
    """Return a run request for `spec`, and claim it so that no other schedule or sensor requests it too."""
    key = f"corpus/claim/{spec.job_name}/{spec.partition}"
    with _CLAIM_LOCK:
        run_count = check_retry_policy(instance, spec, settings)
        claimed_run_count, claim_time = load_cursor(instance, key) or (None, 0)
        if claimed_run_count == run_count and time.time() - claim_time < CLAIM_SECONDS:
            raise RunDeferred("a run has been requested")
        save_cursor(instance, key, (run_count, time.time()))
    return dg.RunRequest(
        run_key=f"{spec.input_fingerprint}-{run_count}-{time.time():.0f}",
        job_name=spec.job_name,
        partition_key=spec.partition,
        asset_selection=spec.asset_keys,
        tags={INPUT_TAG: spec.input_fingerprint},
    )
