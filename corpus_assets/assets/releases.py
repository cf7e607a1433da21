"""The release assets, one for each step, partitioned by the release's name."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
from pydantic import Field

from corpus_assets.assets.namespace import REBUILD_JOB, RELEASE_GROUP, RELEASE_OP, Namespace
from corpus_assets.assets.results import convert_check_results, get_partition_key, round_floats, summarize_checks
from corpus_assets.assets.step import open_step
from corpus_assets.config.project import Project
from corpus_assets.release import runner
from corpus_assets.resources.errors import CorpusError


class ReleaseRunConfig(dg.Config):
    rebuild: bool = Field(
        False, description=f"Replace the release if it is already built. The job `{REBUILD_JOB}` sets this."
    )


def build_rebuild_job(namespace: Namespace) -> Any:
    return dg.define_asset_job(
        namespace.qualify_name(REBUILD_JOB),
        [namespace.get_asset_key(RELEASE_GROUP, step) for step in runner.STEPS],
        config={"ops": {namespace.qualify_name(RELEASE_OP): {"config": {"rebuild": True}}}},
        description="Replaces a built release with one from the current snapshots and settings.",
        executor_def=dg.in_process_executor,
    )


def _build_specs(project: Project, namespace: Namespace) -> tuple[list[dg.AssetSpec], list[dg.AssetCheckSpec]]:
    partitions = dg.StaticPartitionsDefinition(list(project.releases))
    source_deps = [
        dg.AssetDep(namespace.get_asset_key(name, source.stage_names[-1]), partition_mapping=dg.AllPartitionMapping())
        for name, source in project.sources.items()
    ]
    asset_specs, check_specs = [], []
    for step in runner.build_release_steps(map(project.get_release_spec, project.releases)).values():
        key = namespace.get_asset_key(RELEASE_GROUP, step.name)
        asset_specs.append(
            dg.AssetSpec(
                key,
                deps=[namespace.get_asset_key(RELEASE_GROUP, step.upstream.name)] if step.upstream else source_deps,
                description=step.description,
                code_version=step.code_version,
                group_name=namespace.qualify_name("releases"),
                partitions_def=partitions,
                skippable=True,
            )
        )
        check_specs += [
            dg.AssetCheckSpec(
                check.name, asset=key, description=check.description, blocking=True, partitions_def=partitions
            )
            for check in step.checks
        ]
    return asset_specs, check_specs


def build_release_assets(project: Project, namespace: Namespace) -> dg.AssetsDefinition:
    asset_specs, check_specs = _build_specs(project, namespace)

    @dg.multi_asset(
        name=namespace.qualify_name(RELEASE_OP),
        specs=asset_specs,
        check_specs=check_specs,
        can_subset=True,
        required_resource_keys=namespace.resource_keys,
    )
    def materialize_steps(
        context: dg.AssetExecutionContext, config: ReleaseRunConfig
    ) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult | dg.AssetCheckEvaluation]:
        checked_keys = {key.asset_key for key in context.selected_asset_check_keys}
        with open_step(context, project, namespace) as (run_project, run_context):
            specs = {name: run_project.get_release_spec(name) for name in run_project.releases}
            if (name := get_partition_key(context)) is None:
                checks = {spec.name: runner.evaluate_stored_checks(spec) for spec in specs.values()}
                yield from summarize_checks(context, RELEASE_GROUP, checks)
                return
            # Without `rebuild` a built release is not written, so a materialization would hide that it is stale.
            if context.selected_asset_keys and not config.rebuild and runner.is_release_stale(specs[name]):
                raise CorpusError(
                    f"Release `{name}` is out of date and was not rebuilt: its files are unchanged. To replace them, "
                    f"launch the job `{namespace.qualify_name(REBUILD_JOB)}`, set `rebuild: true` in the run config, "
                    f"or run `corpus release {name} --rebuild`."
                )
            for step in runner.build_release_steps(specs.values()).values():
                key = namespace.get_asset_key(RELEASE_GROUP, step.name)
                if key in context.selected_asset_keys:
                    run_context.executor.label = f"release {name} {step.name}"
                    result = step.materialize(name, run_context, force=config.rebuild)
                    pages = {
                        label: dg.MetadataValue.md(page) for label, page in step.render_pages(name, result).items()
                    }
                    yield dg.MaterializeResult(
                        asset_key=key,
                        metadata=round_floats(result.metrics) | pages,
                        data_version=dg.DataVersion(result.fingerprint),
                        check_results=convert_check_results(context, key, result.checks, {}),
                    )
                elif key in checked_keys:
                    results = runner.evaluate_stored_checks(specs[name]).get(step.name, [])
                    yield from convert_check_results(context, key, results, {})

    return materialize_steps
