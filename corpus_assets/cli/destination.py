"""The check before a command writes to `--to`: it replaces only its own earlier output."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from corpus_assets.resources.errors import CorpusError, UsageError

if TYPE_CHECKING:
    from corpus_assets.config.project import Project

Force = Annotated[bool, typer.Option("--force", help="Replace the `--to` file, whatever it holds.")]


def check_destination(
    to: Path, output_type: str, is_earlier_output: Callable[[Path], bool], force: bool, project: Project | None = None
) -> None:
    """Raise `UsageError` if writing `to` would replace anything but an earlier output of this `output_type`.

    The snapshots, releases and inputs of `project` are protected too. `force` permits everything but a directory.
    """
    if to.is_dir():
        raise UsageError(f"{to} is a directory. Name a file with --to.")
    if force:
        return
    if conflict := (project and _find_project_conflict(project, to)) or _find_conflict(
        to, output_type, is_earlier_output
    ):
        raise UsageError(f"{to} {conflict}. Name another file with --to, or pass --force to write it anyway.")


def _find_conflict(to: Path, output_type: str, is_earlier_output: Callable[[Path], bool]) -> str | None:
    if not to.exists() or (to.is_file() and (to.stat().st_size == 0 or is_earlier_output(to))):
        return None
    return f"exists and is not an earlier {output_type}"


def _find_project_conflict(project: Project, to: Path) -> str | None:
    managed = {"the store's snapshots": project.store.sources_directory}
    managed |= {f"release `{name}`": project.get_release_spec(name).path for name in project.releases}
    for description, directory in managed.items():
        if not directory.s3 and to.resolve().is_relative_to(Path(directory.path).resolve()):
            return f"is in the directory of {description}"
    source_name = _find_reading_source(project, to) if to.is_file() else None
    return source_name and f"is an input of source `{source_name}`"


def _find_reading_source(project: Project, file: Path) -> str | None:
    """Return the name of a source whose `path` matches `file`, directly or through a link, collected or not."""
    from corpus_assets.sources import discovery

    size = file.stat().st_size
    for source in project.sources.values():
        if source.catalog or source.pattern.s3:
            continue
        with suppress(CorpusError):  # the source's `path` matches no file
            root = Path(discovery.get_input_root(source).path)
            inputs = (
                entry for name in discovery.list_snapshots(source) for entry in discovery.list_input_files(source, name)
            )
            if any(
                entry.size == size and not entry.unfollowed and file.samefile(root / entry.name) for entry in inputs
            ):
                return source.name
    return None
