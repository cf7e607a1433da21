"""A release's output directory: ownership checks and atomic replacement."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import orjson

from corpus_assets.release.manifest import CARD, KIND, ReleaseManifest
from corpus_assets.resources.errors import CorpusError
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.store.ownership import is_generated_name
from corpus_assets.store.snapshot import MANIFEST

_FILE_MANAGER_METADATA = {".DS_Store", "Thumbs.db"}
DATA_DIRECTORIES = ("documents", "tokens", "validation")
_MAX_CONCURRENT_COPIES = 16
_BUILD_OUTPUT = re.compile(
    rf"((documents|tokens)/(part|phase-\d+)-\d+|validation(/[^/]+)?)\.(parquet|bin|idx)|{CARD}|tokenizer(_config)?\.json"
)
"""The paths that a build can write, for an interrupted first build on S3, which has no manifest to list them."""
_PREVIOUS_MANIFEST = "previous-manifest.json"


@dataclass(frozen=True)
class ReleaseDirectory:
    """The local directory of release `name`, replaced atomically by renames."""

    name: str
    path: StoragePath

    @staticmethod
    def from_path(name: str, path: StoragePath) -> ReleaseDirectory:
        return (S3ReleaseDirectory if path.s3 else ReleaseDirectory)(name, path)

    def _get_sibling_path(self, purpose: str) -> StoragePath:
        return self.path.parent / f".{self.path.name}.corpus-{purpose}"

    @property
    def staging(self) -> StoragePath:
        """The directory of the next version: a sibling of the release, so that a rename can publish it."""
        return self._get_sibling_path("draft")

    @property
    def backup(self) -> StoragePath:
        return self._get_sibling_path("replaced")

    @property
    def is_mid_swap(self) -> bool:
        return not self.path.exists() and (self.backup / MANIFEST).exists()

    def needs_recovery(self) -> bool:
        """Return whether a build is running, or was interrupted before its cleanup."""
        return self.staging.exists() or self.backup.exists()

    def load_manifest(self) -> ReleaseManifest | None:
        """Return this release's manifest, or None if the directory has none."""
        return self._load_manifest_from(self.backup if self.is_mid_swap else self.path)

    def _load_manifest_from(self, directory: StoragePath) -> ReleaseManifest | None:
        return ReleaseManifest.load(directory / MANIFEST) if read_release_name(directory) == self.name else None

    def require_replaceable(self) -> None:
        """Raise `CorpusError` if publishing would delete a file that no build of this release wrote."""
        manifest = self.load_manifest()
        owned_paths = {MANIFEST, *DATA_DIRECTORIES, *manifest.files} if manifest else set()
        existing_paths = {self.path.name} if self.path.get_info().is_file else self._list_paths()
        if foreign := sorted(path for path in existing_paths - owned_paths if not _is_disposable(path)):
            problem = "holds more than" if manifest else "is in use, and has no readable manifest of"
            raise CorpusError(
                f"{self.path} {problem} release `{self.name}`; building would delete {', '.join(foreign[:3])}. "
                "Move that away, or give the release another `output`."
            )

    def _list_paths(self) -> set[str]:
        """Return the relative path of every file, directory and link in the release's directory, at any depth."""
        root = Path(self.path.path)
        return {path.relative_to(root).as_posix() for path in root.rglob("*")}

    def recover_build(self) -> None:
        """Roll back an interrupted swap and delete temporary directories. The caller holds the release lock."""
        if self.is_mid_swap:
            self.backup.move(self.path)
        (self.backup / MANIFEST).delete()  # first, so that a partly deleted directory is never loaded as a release
        self.backup.delete()
        self.staging.delete()

    def begin_build(self) -> StoragePath:
        """Return the directory in which to write the files for `commit_build`."""
        return self.staging

    def commit_build(self, manifest: ReleaseManifest) -> None:
        manifest.save(self.staging / MANIFEST)
        self.require_replaceable()
        if self.path.exists():
            self.path.move(self.backup)
        self.staging.move(self.path)


class S3ReleaseDirectory(ReleaseDirectory):
    """A release on S3, which cannot rename a directory. If its manifest exists, so do all of its files.

    A first build writes directly to `path`, and its manifest commits it. A rebuild is committed by the manifest in
    `staging`: recovery rolls it back before that point, and forward after it.
    """

    @property
    def ownership_marker(self) -> StoragePath:
        """A marker that files without a manifest belong to an unfinished first build."""
        return self._get_sibling_path("claim")

    def needs_recovery(self) -> bool:
        return self.staging.exists() or self.ownership_marker.exists()

    def load_manifest(self) -> ReleaseManifest | None:
        return self._load_manifest_from(self.path)

    def _list_paths(self) -> set[str]:
        """List only files: some servers still list a prefix after its last object is deleted."""
        return _list_files(self.path)

    def recover_build(self) -> None:
        if committed := self._load_manifest_from(self.staging):
            self._move_staged_files(committed)
        self.staging.delete()
        if self.ownership_marker.exists():
            if not (self.path / MANIFEST).exists():
                for name in filter(_BUILD_OUTPUT.fullmatch, self._list_paths()):
                    (self.path / name).delete()
            self.ownership_marker.delete()

    def begin_build(self) -> StoragePath:
        if self.load_manifest():
            return self.staging
        self.require_replaceable()
        self.ownership_marker.write(b"")
        return self.path

    def commit_build(self, manifest: ReleaseManifest) -> None:
        if self.ownership_marker.exists():
            manifest.save(self.path / MANIFEST)
        else:
            self.require_replaceable()
            manifest.save(self.staging / MANIFEST)
        self.recover_build()

    def _move_staged_files(self, manifest: ReleaseManifest) -> None:
        """Move the files of `manifest` from `staging` to `path`. Idempotent, so recovery can repeat it."""
        if (self.path / MANIFEST).exists():
            (self.path / MANIFEST).move(self.staging / _PREVIOUS_MANIFEST)
        previous = ReleaseManifest.load(self.staging / _PREVIOUS_MANIFEST)
        with ThreadPoolExecutor(_MAX_CONCURRENT_COPIES) as threads:
            staged_names = _list_files(self.staging) & manifest.files.keys()
            list(threads.map(lambda name: (self.staging / name).move(self.path / name), staged_names))
            obsolete_names = previous.files.keys() - manifest.files.keys() if previous else set()
            list(threads.map(lambda name: (self.path / name).delete(), obsolete_names))
        (self.staging / MANIFEST).move(self.path / MANIFEST)


def read_release_name(directory: StoragePath) -> str | None:
    """Return the release name in the manifest of `directory`, or None if it has no valid manifest."""
    try:
        content = orjson.loads((directory / MANIFEST).read())
    except FileNotFoundError, NotADirectoryError, orjson.JSONDecodeError:
        return None
    return content.get("name") if isinstance(content, dict) and content.get("kind") == KIND else None


def _is_disposable(path: str) -> bool:
    """Whether `path` is a file manager's metadata, or the temporary file of an interrupted write."""
    name = path.rpartition("/")[2]
    return name in _FILE_MANAGER_METADATA or (name.endswith(".partial") and is_generated_name(name))


def _list_files(directory: StoragePath) -> set[str]:
    entries = directory.list_entries(recursive=True)
    return {entry.path.removeprefix(f"{directory.path}/") for entry in entries if entry.is_file}
