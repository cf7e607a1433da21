"""`RunContext`: the resources of a run. Dagster's `storage`, `compute` and `models` each provide one."""

from dataclasses import dataclass, field

from corpus_assets.resources.compute.executor import Executor
from corpus_assets.resources.models.store import ModelStore
from corpus_assets.store.layout import Store


@dataclass(frozen=True)
class RunContext:
    store: Store
    executor: Executor
    models: ModelStore = field(default_factory=ModelStore)
