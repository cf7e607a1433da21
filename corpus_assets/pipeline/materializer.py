"""`Materializer`: the interface that collect, extract, every stage, a trained model and every release step share."""

from abc import ABC, abstractmethod

from corpus_assets.pipeline.context import RunContext
from corpus_assets.store.manifest import CheckResult


class Materializer[I, R](ABC):
    """One node of the asset graph, which computes a stored result `R` from inputs `I`.

    `partition` is the name of a snapshot or a release, and empty for a node without partitions.
    """

    @property
    @abstractmethod
    def name(self) -> str:
        """The last part of the asset key."""

    @property
    @abstractmethod
    def description(self) -> str: ...

    @property
    @abstractmethod
    def code_version(self) -> str | None:
        """The asset's code version, which does not depend on its inputs."""

    @abstractmethod
    def compute_fingerprint(self, inputs: I) -> str:
        """Return the fingerprint that an up-to-date result has for `inputs`."""

    @abstractmethod
    def load_result(self, partition: str) -> R | None:
        """Return the stored result of `partition`, even if it is stale, or None if there is none."""

    @abstractmethod
    def evaluate_checks(self, result: R) -> list[CheckResult]:
        """Evaluate the node's checks on `result`."""

    @abstractmethod
    def materialize(self, partition: str, context: RunContext, *, force: bool = False, confirmed: bool = False) -> R:
        """Compute and commit what is missing or stale in `partition`, or with `force` everything.

        `confirmed` allows work that is expensive or discards stored documents.
        """
