"""Executes Dagster runs in this process, recorded in the instance that `corpus ui` shows."""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from corpus_assets.assets.graph import build_asset_definitions
from corpus_assets.assets.namespace import RELEASE_JOB, RELEASE_OP, STANDALONE, Namespace
from corpus_assets.config.project import Project
from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.source import Source
from corpus_assets.resources.errors import CorpusError


class DagsterLauncher:
    """The `Launcher` of a `Session`. All of its runs share the store, executor and models of `context`."""

    def __init__(
        self, project: Project, context: RunContext, instance: dg.DagsterInstance, namespace: Namespace = STANDALONE
    ) -> None:
        resources = {"storage": context.store.root, "compute": context.executor, "models": context.models}
        self._definitions = build_asset_definitions(project, namespace, resources)
        self._instance, self._namespace = instance, namespace

    def materialize_snapshot(
        self, source: Source, snapshot: str, stages: Sequence[str], force: bool = False, confirmed: bool = False
    ) -> None:
        namespace, name = self._namespace, source.name
        self._instance.add_dynamic_partitions(namespace.get_partitions_name(name), [snapshot])
        keys = None if stages == source.stage_names else [namespace.get_asset_key(name, stage) for stage in stages]
        ops = {namespace.get_source_op_name(name): {"config": {"force": force, "redo_extraction": confirmed}}}
        self._execute_job(namespace.get_source_job_name(name), snapshot, ops, keys)

    def train_model(self, name: str) -> None:
        self._execute_job(self._namespace.get_model_job_name(name), None, {})

    def build_release(self, name: str, rebuild: bool) -> None:
        ops = {self._namespace.qualify_name(RELEASE_OP): {"config": {"rebuild": rebuild}}}
        self._execute_job(self._namespace.qualify_name(RELEASE_JOB), name, ops)

    def _execute_job(
        self, job_name: str, partition: str | None, ops: dict[str, Any], keys: list[dg.AssetKey] | None = None
    ) -> None:
        """Execute the job, and raise its failure. A failed blocking check does not raise: the manifest records it."""
        result = self._definitions.resolve_job_def(job_name).execute_in_process(
            run_config={"ops": ops, "loggers": {"console": {"config": {"log_level": "CRITICAL"}}}},
            instance=self._instance,
            partition_key=partition,
            asset_selection=keys,
            raise_on_error=False,
        )
        for event in result.get_step_failure_events():
            failure = event.step_failure_data
            if failure.user_failure_data:
                raise CorpusError(failure.user_failure_data.description)
            error = failure.error and (failure.error.cause or failure.error)
            if error and error.cls_name in ("DagsterExecutionInterruptedError", "KeyboardInterrupt"):
                raise KeyboardInterrupt
            if error and error.cls_name != "DagsterAssetCheckFailedError":
                message = error.message.strip().rpartition("UnexpectedError: ")[2]
                raise CorpusError(f"{partition or job_name}: {message} (`corpus ui` shows run {result.run_id[:8]})")
