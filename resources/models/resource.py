"""The `ModelStore` as a Dagster resource. Workers never import this module."""

from pathlib import Path

import dagster as dg

from corpus_assets.resources.models.store import ModelStore


class ModelsResource(dg.ConfigurableResource):
    """Resolves, fingerprints, caches and loads the stages' models."""

    cache_directory: str | None = None
    verify_first: bool = True

    def create_resource(self, context: dg.InitResourceContext) -> ModelStore:
        return ModelStore(Path(self.cache_directory) if self.cache_directory else None, self.verify_first)
