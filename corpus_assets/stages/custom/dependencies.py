"""The files on which a custom stage's verdicts depend, recorded in `<store>/dependencies/`.

Some are known only once `judge` has opened them, which must not change the version of the stage that is running. So
the store keeps each file's digest as first seen, and the version covers only the files that differ from that.
"""

import ast
import glob
import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corpus_assets.resources.models import files
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.settings import fingerprint_values
from corpus_assets.stages.custom.file_tracing import get_accesses, walk_syntax_tree
from corpus_assets.store.layout import Store
from corpus_assets.store.manifest import Versioned


class DependencyRecord(Versioned):
    path: str
    """A file, directory or glob pattern, relative to the project's directory."""
    absolute_path: str | None = None
    """Only for a path outside the project's directory, which need not move with it."""
    digest: str | None = None
    """As first seen; empty if the file did not exist. None for a file that the stage writes, which is no input."""


@dataclass(frozen=True)
class Dependencies:
    config_file: Path
    key: str
    """A fingerprint of the source, the stage's code and its settings."""
    module_files: tuple[Path, ...]
    static_paths: tuple[str, ...]
    """The dependencies that are known without running `judge`."""

    def get_directory(self, store: Store) -> StoragePath:
        return store.dependencies_directory / self.key

    def list_changes(self, store: Store) -> list[tuple[str, str]]:
        """Return the path and current digest of each recorded file that differs from its record."""
        changes, directory = [], self.get_directory(store)
        for name in directory.list_names():
            record = DependencyRecord.load(directory / name) if name.endswith(".json") else None
            if record and record.digest is not None:
                digest = self._compute_digest(os.path.normpath(self.config_file.parent / record.path))
                if record.absolute_path and digest != record.digest:
                    digest = digest or self._compute_digest(record.absolute_path)
                if digest != record.digest:
                    changes.append((record.path, digest))
        return sorted(changes)

    def record_accesses(self, store: Store, handled: set[tuple[str, bool]]) -> None:
        """Record the files that have no record yet. `handled` holds the accesses that earlier calls processed."""
        accesses = (dict.fromkeys(self.static_paths, False) | get_accesses(self.module_files)).items() - handled
        for path, is_written in accesses:
            real_root = self.config_file.parent.resolve()  # what `Path(__file__).resolve()` gives behind a symlink
            root = real_root if Path(path).is_relative_to(real_root) else self.config_file.parent
            relative = Path(os.path.relpath(path, root)).as_posix()
            file = self.get_directory(store) / f"{fingerprint_values(relative)}.json"
            if is_written:
                if file.exists():
                    DependencyRecord(path=relative).save(file)
            elif not self._is_excluded(path, store) and not file.exists():
                absolute = path if relative.startswith("../") else None
                DependencyRecord(path=relative, absolute_path=absolute, digest=self._compute_digest(path)).save(file)
        handled |= accesses

    def _is_excluded(self, path: str, store: Store) -> bool:
        """Return whether `path` is in the store, is the config or lists its directory. Those change on every run."""
        target = Path(path).parent if Path(path).name == "*" else Path(path)
        return self.config_file.is_relative_to(target) or target.is_relative_to(store.root.path)

    @staticmethod
    def _compute_digest(path: str) -> str:
        if Path(path).is_file() or Path(path).is_dir():
            return files.hash_path(Path(path))
        root = next(parent for parent in Path(path).parents if parent.is_dir())
        matches = root.glob(os.path.relpath(path, root)) if glob.has_magic(path) else ()
        names = sorted(match.relative_to(root).as_posix() for match in matches if "__pycache__" not in match.parts)
        return fingerprint_values(names) if names else ""


def find_static_paths(project_directory: Path, modules: Mapping[str, Path], settings: Mapping[str, Any]) -> list[str]:
    """Return the files of `modules`, those read at import, and those that a constant or one of `settings` names.

    Names matter because native code, such as fastText's or Arrow's, opens files without an audit event.
    """
    accesses = get_accesses(modules.values())
    paths = {*map(str, modules.values()), *accesses}
    for name, file in modules.items():
        constants = [node.value for node in walk_syntax_tree(file) if isinstance(node, ast.Constant)]
        namespace = getattr(sys.modules.get(name), "__dict__", {})
        variables = [value for key, value in namespace.items() if key[:2] != "__" and isinstance(value, str | Path)]
        for value in _flatten_paths([constants, variables]):
            candidates = (root / value for root in (project_directory, file.parent))
            paths.update(os.path.normpath(candidate) for candidate in candidates if candidate.is_file())
    for value in _flatten_paths(settings):
        path = project_directory / os.path.expanduser(value)  # noqa: PTH111 (Path.expanduser raises on `~text`)
        if path.is_file() or (path.is_dir() and (isinstance(value, Path) or "/" in value.strip("/"))):
            paths.add(os.path.normpath(path))
    return sorted(path for path in paths if not accesses.get(path))


def _flatten_paths(value: Any) -> Iterator[str | Path]:
    if isinstance(value, str | Path):
        yield value
    elif isinstance(value, Mapping | list | tuple | set | frozenset):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _flatten_paths(item)
