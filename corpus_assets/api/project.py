"""`load_project`: a config's sources and releases, run and read from Python."""

from collections.abc import Sequence
from dataclasses import fields
from os import PathLike
from pathlib import Path

import pyarrow as pa

from corpus_assets.assets.session import open_session
from corpus_assets.config import project as config
from corpus_assets.operations.export import open_document_reader
from corpus_assets.operations.session import RunOptions
from corpus_assets.resources.errors import UsageError


class Project(config.Project):
    """A loaded `corpus.yaml`. Its methods log through `logging`, and raise `CorpusError` on failure."""

    def run(
        self,
        sources: str | Sequence[str] = (),
        *,
        until: str | None = None,
        force: bool = False,
        workers: int | None = None,
    ) -> bool:
        """Run the missing and stale stages, as `corpus run` does, and return whether there was any work.

        `sources` holds `SOURCE[/SNAPSHOT]` names. Without it and `until`, unbuilt releases are built too.
        """
        with open_session(self, _validate_workers(workers)) as session:
            session.run_targets([sources] if isinstance(sources, str) else sources, RunOptions(until, force))
            return session.has_worked

    def build_release(self, name: str, *, rebuild: bool = False, workers: int | None = None) -> Path | str:
        """Build the release `name`, as `corpus release` does, and return its directory, or its URL if it is remote."""
        with open_session(self, _validate_workers(workers)) as session:
            session.run_release(name, rebuild)
        directory = self.get_release_spec(name).path
        return str(directory) if directory.s3 else Path(directory.path)

    def read_documents(
        self, source: str, include_dropped: bool = False, columns: Sequence[str] | None = None
    ) -> pa.RecordBatchReader:
        """Stream the redacted documents of `source`, a `SOURCE[/SNAPSHOT]`, with the exported columns or `columns`."""
        return open_document_reader(self, source, include_dropped, [columns] if isinstance(columns, str) else columns)

    def __repr__(self) -> str:
        return f"Project({str(self.file)!r}, sources={list(self.sources)}, releases={list(self.releases)})"


def load_project(path: str | PathLike[str] | None = None) -> Project:
    """Load the config file at `path`, or the `corpus.yaml` in that directory. The default is the CLI's."""
    file = config.find_config_path(None if path is None else Path(path))
    project = config.load_project(file / "corpus.yaml" if file.is_dir() else file)
    return Project(**{field.name: getattr(project, field.name) for field in fields(project)})


def _validate_workers(workers: int | None) -> int | None:
    if workers is not None and not (isinstance(workers, int) and workers > 0):
        raise UsageError(f"`workers` must be a positive integer, not {workers!r}.")
    return workers
