"""`SnapshotRun`: the options and state of one locked update of a snapshot."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Self

from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.source import Source
from corpus_assets.resources.errors import CorpusError
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.store import integrity, read_cache
from corpus_assets.store.manifest import Manifest
from corpus_assets.store.snapshot import SnapshotDirectory


@dataclass
class SnapshotRun:
    source: Source
    snapshot: str
    context: RunContext
    force: bool = False
    confirmed: bool = False
    verify_all: bool = False
    """Whether to hash every stored file, and not only those that a listing shows to have changed."""
    rehash_inputs: bool = False
    """Whether to hash the input files whose size and modification time are unchanged too."""
    suspect_file: StoragePath | None = None
    """A stored file that a reader failed on. It is always hashed."""
    rebuilt_files: list[StoragePath] = field(default_factory=list)

    @property
    def directory(self) -> SnapshotDirectory:
        return self.source.get_snapshot(self.snapshot)

    @property
    def name(self) -> str:
        return f"{self.source.name}/{self.snapshot}"

    @contextmanager
    def lock(self) -> Iterator[Self]:
        """Hold the snapshot's lock and activate the run's models. An `OSError` is raised as a `CorpusError`."""
        read_cache.invalidate_cache()
        try:
            with self.directory.lock(), self.context.models.activate():
                yield self
        except OSError as error:
            raise CorpusError(f"{self.name}: {error}. Finished shards are kept; fix that and run again.") from error

    def verify_files(self, manifest: Manifest) -> integrity.IntegrityReport:
        directory = self.directory.path / manifest.stage
        return integrity.verify_stage(directory, manifest, self.context.executor, self.verify_all, self.suspect_file)
