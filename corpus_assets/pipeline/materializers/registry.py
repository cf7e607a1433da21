"""Build the chain of a source's materializers."""

from corpus_assets.pipeline.materializers.base import SnapshotMaterializer
from corpus_assets.pipeline.materializers.collect import CollectMaterializer
from corpus_assets.pipeline.materializers.extract import ExtractMaterializer
from corpus_assets.pipeline.materializers.stage import StageMaterializer
from corpus_assets.pipeline.source import Source


def build_materializers(source: Source) -> dict[str, SnapshotMaterializer]:
    """Return the materializers of `source` by stage name, in execution order."""
    collect = CollectMaterializer(source)
    materializers: list[SnapshotMaterializer] = [collect, ExtractMaterializer(source, collect)]
    for stage, _ in source.configured_stages:
        materializers.append(StageMaterializer(source, materializers[-1], stage_name=stage.name))
    return {materializer.name: materializer for materializer in materializers}
