"""The asset of a model that is trained on one of the project's sources (`train_on`)."""

import dagster as dg

from corpus_assets.assets.namespace import MODEL_GROUP, Namespace
from corpus_assets.assets.step import open_step
from corpus_assets.config.project import Project
from corpus_assets.pipeline.trained_model import TrainedModel
from corpus_assets.settings import fingerprint_values


def build_model_asset(project: Project, namespace: Namespace, model: TrainedModel) -> dg.AssetsDefinition:
    @dg.asset(
        key=namespace.get_asset_key(MODEL_GROUP, model.name),
        deps=[namespace.get_asset_key(model.source.name, model.upstream_stage)],
        description=model.description,
        code_version=model.code_version,
        group_name=namespace.qualify_name(MODEL_GROUP),
        required_resource_keys=namespace.resource_keys,
    )
    def train_model(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        with open_step(context, project, namespace) as (_, run_context):
            run_context.executor.label = f"{MODEL_GROUP}/{model.name}"
            record = model.materialize("", run_context)
        version = dg.DataVersion(fingerprint_values(record.files))
        return dg.MaterializeResult(metadata={"languages": ", ".join(record.files)}, data_version=version)

    return train_model
