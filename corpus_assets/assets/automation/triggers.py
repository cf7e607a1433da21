"""The sensors and the schedule that discover a source's snapshots and request runs for the pending ones."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from corpus_assets.assets.automation import retry_policy
from corpus_assets.assets.automation.backlog import Backlog, get_poll_seconds, open_backlog
from corpus_assets.assets.automation.retry_policy import RunDeferred, RunSpec
from corpus_assets.assets.automation.tick import Tick, open_tick
from corpus_assets.assets.namespace import MODEL_GROUP, Namespace
from corpus_assets.config.project import Project
from corpus_assets.pipeline.source import Source
from corpus_assets.pipeline.trained_model import TrainedModel, find_trained_models
from corpus_assets.settings import fingerprint_values
from corpus_assets.sources import discovery
from corpus_assets.store.layout import get_snapshot_sort_key


@dataclass
class RunPlanner:
    """Requests the runs that one source needs, in one tick of its schedule or its sensor."""

    tick: Tick
    is_schedule: bool
    requests: list[dg.RunRequest] = field(default_factory=list)

    def plan_runs(self, source_name: str) -> list[dg.RunRequest] | dg.SkipReason:
        with self.tick.collect_skip_message(source_name):
            project = self.tick.reload_project()
            source = project.get_source(source_name)
            if source.automation.enabled and (specs := self._list_ready_runs(source)):
                for model in find_trained_models(source, project.sources).values():
                    self._require_fresh_model(model)
                self._request_runs(source, specs)
        return self.requests or self.tick.build_skip_reason("Nothing is waiting.")

    def _open_backlog(self, source: Source) -> AbstractContextManager[Backlog]:
        return open_backlog(self.tick.instance, self.tick.namespace, source, self.tick.deadline)

    def _list_ready_runs(self, source: Source) -> list[RunSpec]:
        with self._open_backlog(source) as backlog:
            includes_all = self.is_schedule or source.automation.watch
            if not includes_all and not any(cursor.is_scheduled for cursor in backlog.cursors.values()):
                return []
            snapshots = discovery.list_snapshots(source)
            for discarded in backlog.cursors.keys() - set(snapshots):
                del backlog.cursors[discarded]
            if self.is_schedule:
                backlog.mark_scheduled(snapshots)
            if not includes_all:
                snapshots = [name for name, cursor in backlog.cursors.items() if cursor.is_scheduled]
            return self._list_run_specs(backlog, snapshots, None)

    def _list_run_specs(self, backlog: Backlog, snapshots: list[str], until: str | None) -> list[RunSpec]:
        source, specs = backlog.source, []
        if snapshots:
            self.tick.instance.add_dynamic_partitions(self.tick.namespace.get_partitions_name(source.name), snapshots)
        if retry_policy.has_active_backfill(self.tick.instance, backlog.job_name, backlog.group):
            raise RunDeferred(f"a backfill of `{source.name}` is under way")
        # The least recently scanned snapshot comes first, so that a slow listing starves no other.
        for snapshot in sorted(snapshots, key=backlog.get_scan_time):
            with self.tick.collect_skip_message(f"{source.name}/{snapshot}"):
                if spec := backlog.get_run_spec(snapshot, until):
                    specs.append(spec)
        return sorted(specs, key=lambda spec: get_snapshot_sort_key(str(spec.partition)))

    def _require_fresh_model(self, model: TrainedModel) -> None:
        """Raise `RunDeferred` unless `model` is up to date, after requesting the runs that train it.

        A schedule has a single job, so it leaves those requests to the sensor.
        """
        namespace, message_count = self.tick.namespace, len(self.tick.skip_messages)
        with self._open_backlog(model.source) as backlog:
            snapshots = discovery.list_snapshots(model.source)
            specs = self._list_run_specs(backlog, snapshots, model.upstream_stage)
            input_fingerprint = fingerprint_values(
                [(name, backlog.cursors[name].files_fingerprint) for name in snapshots], backlog.settings_fingerprint
            )
        if not specs and model.is_fresh():
            return
        if not specs and len(self.tick.skip_messages) == message_count:  # no training snapshot is deferred
            job_name, group = namespace.get_model_job_name(model.name), namespace.get_asset_key(MODEL_GROUP)
            specs = [RunSpec(job_name, group, None, input_fingerprint)]
        if not self.is_schedule:
            self._request_runs(model.source, specs)
        raise RunDeferred(f"waiting for {namespace.get_asset_key(MODEL_GROUP, model.name).to_user_string()}")

    def _request_runs(self, source: Source, specs: list[RunSpec]) -> None:
        for spec in specs:
            with self.tick.collect_skip_message(f"{spec.group.path[-1]}/{spec.partition or source.name}"):
                self.requests.append(retry_policy.claim_run_request(self.tick.instance, spec, source.automation))


def build_discovery_sensor(project: Project, namespace: Namespace, source: Source) -> dg.SensorDefinition:
    partitions_name = namespace.get_partitions_name(source.name)

    @dg.sensor(
        name=namespace.qualify_name(f"discover_{source.name}"),
        description=f"Adds a partition for each new snapshot of `{source.name}`.",
        minimum_interval_seconds=get_poll_seconds(source) if source.catalog else None,
        default_status=dg.DefaultSensorStatus.RUNNING,
        required_resource_keys=namespace.resource_keys,
    )
    def discover_snapshots(context: dg.SensorEvaluationContext) -> dg.SensorResult | dg.SkipReason:
        known_snapshots = set(context.instance.get_dynamic_partitions(partitions_name))
        with open_tick(context, project, namespace) as tick, tick.collect_skip_message(source.name):
            snapshots = discovery.list_snapshots(project.with_store(tick.store).sources[source.name])
            if new_snapshots := [snapshot for snapshot in snapshots if snapshot not in known_snapshots]:
                request = dg.AddDynamicPartitionsRequest(partitions_name, new_snapshots)
                return dg.SensorResult(dynamic_partitions_requests=[request])
        return tick.build_skip_reason("There is no new snapshot.")

    return discover_snapshots


def build_backfill_schedule(
    project: Project, namespace: Namespace, source: Source, jobs: Mapping[str, Any]
) -> dg.ScheduleDefinition:
    @dg.schedule(
        name=namespace.qualify_name(f"backfill_{source.name}"),
        description=f"Runs every snapshot of `{source.name}` that is missing or stale.",
        cron_schedule=str(source.automation.schedule),
        execution_timezone=source.automation.timezone,
        job=jobs[namespace.get_source_job_name(source.name)],
        default_status=dg.DefaultScheduleStatus.RUNNING,
        required_resource_keys=namespace.resource_keys,
    )
    def request_backfill(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        with open_tick(context, project, namespace) as tick:
            return RunPlanner(tick, is_schedule=True).plan_runs(source.name)

    return request_backfill


def build_run_sensor(
    project: Project, namespace: Namespace, source: Source, jobs: Mapping[str, Any]
) -> dg.SensorDefinition:
    job_names = [namespace.get_source_job_name(source.name)]
    for model in find_trained_models(source, project.sources).values():
        job_names += [namespace.get_source_job_name(model.source.name), namespace.get_model_job_name(model.name)]
    scope = "each snapshot" if source.automation.watch else "what the schedule has left"

    @dg.sensor(
        name=namespace.qualify_name(f"run_{source.name}"),
        description=f"Runs {scope} of `{source.name}` once its files have stopped changing, and retries failed runs.",
        jobs=[jobs[name] for name in dict.fromkeys(job_names)],
        minimum_interval_seconds=get_poll_seconds(source),
        default_status=dg.DefaultSensorStatus.RUNNING,
        required_resource_keys=namespace.resource_keys,
    )
    def request_runs(context: dg.SensorEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        with open_tick(context, project, namespace) as tick:
            return RunPlanner(tick, is_schedule=False).plan_runs(source.name)

    return request_runs
