"""A `Session` that records its runs in the project's Dagster history. Dagster is imported only if there is work."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from corpus_assets.assets.example_erasure import erase_examples
from corpus_assets.config.project import Project
from corpus_assets.config.scaffold import prepare_dagster_home
from corpus_assets.operations.session import Launcher, Reporter, Session
from corpus_assets.pipeline.context import RunContext


@contextmanager
def open_dagster_launcher(project: Project, context: RunContext) -> Iterator[Launcher]:
    from dagster import DagsterInstance

    from corpus_assets.assets.launcher import DagsterLauncher

    with DagsterInstance.from_config(str(prepare_dagster_home(project.file.parent))) as instance:
        yield DagsterLauncher(project, context, instance)


@contextmanager
def open_session(
    project: Project,
    workers: int | None = None,
    reporter: Reporter | None = None,
    open_launcher: Callable[[Project, RunContext], AbstractContextManager[Launcher]] = open_dagster_launcher,
) -> Iterator[Session]:
    """Yield a session with an executor of its own. The default `reporter` writes to `logging`."""
    with project.open_executor(workers) as executor:
        context = RunContext(project.store, executor)
        with Session(project, context, open_launcher, erase_examples, reporter or Reporter()) as session:
            yield session
