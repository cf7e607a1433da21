"""Shows an executor's progress: one bar for each label on a terminal, otherwise one line as each starts."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from corpus_assets.cli import output
from corpus_assets.resources.compute.executor import Executor


@contextmanager
def show_progress(executor: Executor) -> Iterator[None]:
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    bars = Progress(*columns, console=output.errors, transient=True, disable=not output.errors.is_terminal)
    tasks = {}

    def update_bar(label: str, completed_count: int, task_count: int) -> None:
        if label not in tasks:
            tasks[label] = bars.add_task(label or "loading models and kernels", total=task_count)
            if bars.disable and label:
                output.errors.print(output.to_plain_text(label))
        if not completed_count:
            bars.reset(tasks[label])
        bars.update(tasks[label], completed=completed_count, total=task_count)

    executor.label, executor.progress = "", update_bar
    with bars:
        yield
