"""Unpartitioned checks that summarize all stored partitions of an asset, and the sensor that keeps them current.

Dagster computes "Unsynced" only for unpartitioned assets, and shows only the latest evaluation of a partitioned check.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial

import dagster as dg

from corpus_assets.assets.automation import retry_policy
from corpus_assets.assets.automation.backlog import fingerprint_settings
from corpus_assets.assets.automation.tick import open_tick
from corpus_assets.assets.diagnostics import format_check_description
from corpus_assets.assets.namespace import REBUILD_JOB, REFRESH_JOB, RELEASE_GROUP, Namespace
from corpus_assets.assets.results import convert_to_evaluation
from corpus_assets.assets.step import open_step
from corpus_assets.config.project import Project
from corpus_assets.operations.snapshot_status import evaluate_stored_checks, list_stale_stages
from corpus_assets.pipeline.source import Source
from corpus_assets.release import runner
from corpus_assets.resources.errors import CorpusError
from corpus_assets.resources.storage.retry import UnavailableError
from corpus_assets.settings import fingerprint_values
from corpus_assets.sources import discovery
from corpus_assets.stages.collect import input_loss
from corpus_assets.stages.pii.messages import redact_message
from corpus_assets.store.manifest import CheckResult

FRESHNESS_CHECK, SUMMARY_CHECK = "up_to_date", "all_partitions_pass"
CACHE_SECONDS = 3600
"""Maximum age of a cached `PartitionStatus`. It bounds how late a change to the input files is noticed."""
MAX_LISTED_PARTITIONS = 10
_DESCRIPTIONS = {
    FRESHNESS_CHECK: "No stored partition is stale under the current settings and input files.",
    SUMMARY_CHECK: "Every stored partition passes its checks. The other checks show only their latest partition.",
}


@dataclass
class PartitionStatus:
    """The state of one snapshot or release in the store."""

    stale_steps: list[str] = field(default_factory=list)
    failed_checks: list[tuple[str, str, bool]] = field(default_factory=list)
    """(step, check name, whether it blocks)."""
    error: str | None = None
    """Why the state could not be read, or which input files are lost."""
    cache_key: str = ""
    timestamp: float = 0


@dataclass(frozen=True)
class AssetGroup:
    """The assets `<key>/<step>` of one source, or of the releases."""

    key: dg.AssetKey
    steps: Sequence[str]
    partitions: list[str]
    settings_fingerprint: str
    read_status: Callable[[str], PartitionStatus]
    remedy: str


def _list_failed_checks(checks_by_step: dict[str, list[CheckResult]]) -> list[tuple[str, str, bool]]:
    return [
        (step, check.name, check.blocking)
        for step, checks in checks_by_step.items()
        for check in checks
        if not check.passed
    ]


def _read_snapshot_status(source: Source, snapshot: str) -> PartitionStatus:
    checks = evaluate_stored_checks(source, snapshot, source.stage_names)
    loss_message = input_loss.get_loss_message(source, snapshot)
    error = loss_message and redact_message(loss_message)
    return PartitionStatus(list_stale_stages(source, snapshot), _list_failed_checks(checks), error)


def _read_release_status(project: Project, name: str) -> PartitionStatus:
    stale_steps = list(runner.STEPS) if runner.is_release_stale(project.get_release_spec(name)) else []
    return PartitionStatus(
        stale_steps, _list_failed_checks(runner.evaluate_stored_checks(project.get_release_spec(name)))
    )


def _get_materialization_ids(instance: dg.DagsterInstance, group: AssetGroup) -> list[dict[str, int]]:
    """Return, for each asset of `group`, the id of each partition's latest materialization event."""
    event_type = dg.DagsterEventType.ASSET_MATERIALIZATION
    keys = (dg.AssetKey([*group.key.path, step]) for step in group.steps)
    return [dict(instance.get_latest_storage_id_by_partition(key, event_type)) for key in keys]


def _build_source_group(source: Source, namespace: Namespace) -> AssetGroup:
    snapshots = discovery.list_stored_snapshots(source)
    return AssetGroup(
        namespace.get_asset_key(source.name),
        source.stage_names,
        snapshots,
        fingerprint_values(fingerprint_settings(source), repr(source.drift), snapshots),
        partial(_read_snapshot_status, source),
        f"Launch the job `{namespace.qualify_name(REFRESH_JOB)}`, or run `corpus run {source.name}`.",
    )


def _build_group(project: Project, namespace: Namespace, instance: dg.DagsterInstance, name: str) -> AssetGroup:
    """Return the group of the source `name`, or that of the releases for `RELEASE_GROUP`."""
    if name != RELEASE_GROUP:
        return _build_source_group(project.sources[name], namespace)
    upstream = []
    for source in project.sources.values():
        group = _build_source_group(source, namespace)
        partitions = sorted(instance.get_dynamic_partitions(namespace.get_partitions_name(source.name)))
        event_ids = _get_materialization_ids(instance, group)
        upstream.append((group.settings_fingerprint, (source.domain, source.license), event_ids, partitions))
    rebuild_job = namespace.qualify_name(REBUILD_JOB)
    return AssetGroup(
        namespace.get_asset_key(RELEASE_GROUP),
        runner.STEPS,
        list(project.releases),
        fingerprint_values(upstream, {name: release.get_identity() for name, release in project.releases.items()}),
        partial(_read_release_status, project),
        f"A built release changes only on request: launch the job `{rebuild_job}` once its snapshots are up to date.",
    )


def _load_statuses(
    instance: dg.DagsterInstance, group: AssetGroup, max_age: float, deadline: float = float("inf")
) -> dict[str, PartitionStatus]:
    """Return each partition's status, read from the store unless the cached one is valid and under `max_age` seconds.

    Raises `TimeoutError` at `deadline` (by `time.monotonic`). The cache keeps the progress for the next call.
    """
    storage_key = f"corpus/health/{group.key.to_user_string()}"
    cached = retry_policy.load_cursor(instance, storage_key) or {}
    statuses = {name: PartitionStatus(**cached.get(name, {})) for name in group.partitions}
    materialization_ids = _get_materialization_ids(instance, group)
    try:
        for name, status in sorted(statuses.items(), key=lambda item: item[1].timestamp):
            cache_key = fingerprint_values(group.settings_fingerprint, [ids.get(name) for ids in materialization_ids])
            if status.cache_key == cache_key and time.time() - status.timestamp < max_age and not status.error:
                continue
            if time.monotonic() > deadline:
                raise TimeoutError("the remaining partitions are read in the next tick")
            try:
                statuses[name] = group.read_status(name)
            except UnavailableError:  # transient, and says nothing about the partition
                raise
            except (CorpusError, OSError) as error:
                statuses[name] = PartitionStatus(error=redact_message(str(error)))
            statuses[name].cache_key, statuses[name].timestamp = cache_key, time.time()
    finally:
        retry_policy.save_cursor(instance, storage_key, {name: asdict(status) for name, status in statuses.items()})
    return statuses


def _build_result(
    key: dg.AssetCheckKey, problems: dict[str, str], partition_count: int, remedy: str, blocking: bool
) -> dg.AssetCheckResult:
    """Build the result of the check `key`. `problems` maps each failing partition to its cause."""
    listed = [f"{name} ({cause})" for name, cause in problems.items()][:MAX_LISTED_PARTITIONS]
    listed += ["..."] * (len(problems) > len(listed))
    summary = f"{len(problems)} of {partition_count} partitions fail"
    message = f"{summary}: {', '.join(listed)}. {remedy}" if problems else f"{summary}."
    rows = [dg.TableRecord({"partition": name, "cause": cause}) for name, cause in problems.items()]
    return dg.AssetCheckResult(
        asset_key=key.asset_key,
        check_name=key.name,
        passed=not problems,
        severity=dg.AssetCheckSeverity.ERROR if blocking else dg.AssetCheckSeverity.WARN,
        description=format_check_description(message),
        metadata={"failing_partitions": len(rows)} | ({"partitions": dg.MetadataValue.table(rows)} if rows else {}),
    )


def _summarize_statuses(group: AssetGroup, statuses: dict[str, PartitionStatus]) -> Iterator[dg.AssetCheckResult]:
    errors = {name: status.error for name, status in statuses.items() if status.error}
    for step in group.steps:
        asset_key = dg.AssetKey([*group.key.path, step])
        stale = {name: "stale" for name, status in statuses.items() if step in status.stale_steps}
        freshness_key = dg.AssetCheckKey(asset_key, FRESHNESS_CHECK)
        yield _build_result(freshness_key, stale | errors, len(statuses), group.remedy, blocking=False)
        failures, blocking = {}, False
        for name, status in statuses.items():
            if checks := {check: blocks for check_step, check, blocks in status.failed_checks if check_step == step}:
                failures[name] = ", ".join(checks)
                blocking |= any(checks.values())
        remedy = "Each named check has the details."
        yield _build_result(
            dg.AssetCheckKey(asset_key, SUMMARY_CHECK), failures | errors, len(statuses), remedy, blocking
        )


def _list_group_names(project: Project) -> list[str]:
    return [*project.sources, *([RELEASE_GROUP] if project.releases else [])]


def _build_group_checks(project: Project, namespace: Namespace, group_name: str) -> dg.AssetChecksDefinition:
    steps = runner.STEPS if group_name == RELEASE_GROUP else project.sources[group_name].stage_names

    @dg.multi_asset_check(
        name=namespace.qualify_name(f"{group_name}_health"),
        specs=[
            dg.AssetCheckSpec(name, asset=namespace.get_asset_key(group_name, step), description=description)
            for step in steps
            for name, description in _DESCRIPTIONS.items()
        ],
        can_subset=True,
        required_resource_keys=namespace.resource_keys,
    )
    def check_group(context: dg.AssetCheckExecutionContext) -> Iterable[dg.AssetCheckResult]:
        # A backfill has one run for each partition, so those runs use the cache.
        max_age = CACHE_SECONDS if "dagster/partition" in context.run.tags else 0
        with open_step(context, project, namespace) as (run_project, _):
            group = _build_group(run_project, namespace, context.instance, group_name)
            statuses = _load_statuses(context.instance, group, max_age)
        for result in _summarize_statuses(group, statuses):
            if dg.AssetCheckKey(result.asset_key, result.check_name) in context.selected_asset_check_keys:  # type: ignore[arg-type]
                yield result

    return check_group


def build_health_checks(project: Project, namespace: Namespace) -> list[dg.AssetChecksDefinition]:
    return [_build_group_checks(project, namespace, name) for name in _list_group_names(project)]


def _is_displayed(instance: dg.DagsterInstance, evaluation: dg.AssetCheckEvaluation) -> bool:
    """Return whether the UI already shows `evaluation`. It hides one that predates the latest materialization."""
    record = instance.get_latest_asset_check_evaluation_record(evaluation.asset_check_key)
    if not record or not isinstance(latest := record.evaluation, dg.AssetCheckEvaluation):
        return False
    materialization = instance.get_latest_materialization_event(evaluation.asset_key)
    if (
        materialization
        and materialization.run_id != record.run_id
        and (latest.target_materialization_data or materialization.timestamp >= record.create_timestamp)
    ):
        return False
    return all(getattr(latest, name) == getattr(evaluation, name) for name in ("description", "severity", "metadata"))


def build_health_sensor(project: Project, namespace: Namespace) -> dg.SensorDefinition:
    @dg.sensor(
        name=namespace.qualify_name("report_health"),
        description=f"Updates the checks `{FRESHNESS_CHECK}` and `{SUMMARY_CHECK}` from the store. Launches no run.",
        default_status=dg.DefaultSensorStatus.RUNNING,
        required_resource_keys=namespace.resource_keys,
    )
    def report_health(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
        instance = context.instance
        evaluations: list[dg.AssetCheckEvaluation] = []
        with open_tick(context, project, namespace) as tick, tick.collect_skip_message(str(project.file)):
            current_project = tick.reload_project()
            for name in _list_group_names(project):
                with tick.collect_skip_message(name):
                    group = _build_group(current_project, namespace, instance, name)
                    statuses = _load_statuses(instance, group, CACHE_SECONDS, tick.deadline)
                    candidates = map(convert_to_evaluation, _summarize_statuses(group, statuses))
                    evaluations += [candidate for candidate in candidates if not _is_displayed(instance, candidate)]
        if evaluations:
            return dg.SensorResult(asset_events=[*evaluations])
        return tick.build_skip_reason("No check has changed.")

    return report_health
