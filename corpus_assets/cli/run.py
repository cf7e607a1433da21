"""`corpus run`, and the `Session` that prints to the terminal."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager

from corpus_assets.assets.session import open_dagster_launcher, open_session
from corpus_assets.cli import output
from corpus_assets.cli.progress import show_progress
from corpus_assets.cli.status import print_release, print_snapshot
from corpus_assets.config.project import Project
from corpus_assets.config.scaffold import prepare_dagster_home
from corpus_assets.operations.session import Launcher, Reporter, RunOptions, Session
from corpus_assets.pipeline.context import RunContext


class TerminalReporter(Reporter):
    show_progress = staticmethod(show_progress)
    report_snapshot = staticmethod(print_snapshot)
    report_release = staticmethod(print_release)

    def report_activity(self, message: str) -> None:
        output.print_line(message)

    def report_warning(self, message: str) -> None:
        output.print_diagnostic("warning", message)


@contextmanager
def open_patched_launcher(project: Project, context: RunContext) -> Iterator[Launcher]:
    """Open the Dagster launcher with process-wide patches and GC settings, which suit only a process that we own."""
    with ExitStack() as stack:
        gc.disable()  # Dagster's objects live until exit, so searching them for cycles is wasted time
        try:
            from corpus_assets.assets.disk_errors import report_storage_errors
            from corpus_assets.assets.history import buffer_history

            stack.enter_context(report_storage_errors(prepare_dagster_home(project.file.parent)))
            stack.enter_context(buffer_history())
            launcher = stack.enter_context(open_dagster_launcher(project, context))
        finally:
            gc.freeze()
            gc.enable()
        yield launcher


def open_terminal_session(project: Project, workers: int | None) -> AbstractContextManager[Session]:
    return open_session(project, workers, TerminalReporter(), open_patched_launcher)


def print_up_to_date_notice(session: Session) -> None:
    if not session.has_worked:
        output.print_line("Nothing to do: everything is up to date.")


def run_command(project: Project, names: Sequence[str], options: RunOptions, workers: int | None = None) -> None:
    with open_terminal_session(project, workers) as session:
        session.run_targets(names, options)
        print_up_to_date_notice(session)
