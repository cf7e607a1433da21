"""A project's assets, with one job for each op. This is all that `corpus run` loads."""

import warnings
from collections.abc import Mapping

import dagster as dg

from corpus_assets.assets.models import build_model_asset
from corpus_assets.assets.namespace import RELEASE_JOB, Namespace
from corpus_assets.assets.releases import build_release_assets
from corpus_assets.assets.sources import build_source_assets
from corpus_assets.config.project import Project
from corpus_assets.pipeline.trained_model import list_trained_models


def build_asset_definitions(project: Project, namespace: Namespace, resources: Mapping[str, object]) -> dg.Definitions:
    """Build the assets and their jobs. `resources` maps `storage`, `compute` and `models` to resources or values.

    The jobs run in process, since `compute` does the parallel work.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*partitions_def")  # partitioned checks are marked as a preview
        assets_by_job = {
            namespace.get_source_job_name(name): build_source_assets(project, namespace, name)
            for name in project.sources
        }
        for model in list_trained_models(project.sources):
            assets_by_job[namespace.get_model_job_name(model.name)] = build_model_asset(project, namespace, model)
        if project.releases:
            assets_by_job[namespace.qualify_name(RELEASE_JOB)] = build_release_assets(project, namespace)
    return dg.Definitions(
        assets=list(assets_by_job.values()),
        jobs=[
            dg.define_asset_job(name, [assets], executor_def=dg.in_process_executor)
            for name, assets in assets_by_job.items()
        ],
        resources={namespace.resource_prefix + name: resource for name, resource in resources.items()},
    )
