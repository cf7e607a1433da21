"""The store's location as a Dagster resource. Workers never import this module."""

import dagster as dg

from corpus_assets.resources.storage.path import StoragePath


class StorageResource(dg.ConfigurableResource):
    """The store, which holds every stage's result and the releases."""

    path: str

    @property
    def root(self) -> StoragePath:
        return StoragePath.parse(self.path)

    def create_resource(self, context: dg.InitResourceContext) -> StoragePath:
        return self.root
