"""Selection of the executor from the `workers` and `dask` settings."""

from corpus_assets.resources.compute.executor import Executor
from corpus_assets.resources.compute.local_executor import LocalExecutor


def create_executor(workers: int | None, dask: str | None) -> Executor:
    """Return an executor for the Dask scheduler at `dask`, or else for `workers` local processes."""
    if not dask:
        return LocalExecutor(workers)
    from corpus_assets.resources.compute.dask_executor import DaskExecutor

    return DaskExecutor(dask)
