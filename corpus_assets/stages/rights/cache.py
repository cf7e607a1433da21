"""An on-disk cache of indexes, built once per machine and content, and memory-mapped by all workers."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from corpus_assets.resources.compute.sandbox import pause_timeout
from corpus_assets.resources.errors import UsageError
from corpus_assets.resources.models.store import get_model_store
from corpus_assets.resources.storage.path import StoragePath


def get_or_build_index(name: str, build: Callable[[Path], None]) -> Path:
    """Return the cache directory `name`. If it is missing, call `build` under a cross-process lock."""
    root = get_model_store().get_cache_directory() / "rights"
    directory, partial = root / name, root / f"{name}.partial"
    if directory.is_dir():
        return directory
    try:
        root.mkdir(parents=True, exist_ok=True)
        with pause_timeout(), StoragePath.from_local(root / f"{name}.lock").lock():
            if not directory.is_dir():
                _populate_directory(partial, build)
                partial.rename(directory)
    except OSError as error:
        raise UsageError(f"Cannot build an index in {root}: {error}. Set CORPUS_CACHE to another directory.") from error
    return directory


def _populate_directory(directory: Path, build: Callable[[Path], None]) -> None:
    shutil.rmtree(directory, ignore_errors=True)  # left by a process that was killed
    directory.mkdir()
    try:
        build(directory)
    except BaseException:
        shutil.rmtree(directory)
        raise
    for file in directory.iterdir():
        with file.open("rb") as written:
            os.fsync(written.fileno())


def map_array(file: Path, dtype: DTypeLike) -> np.ndarray:
    """Memory-map `file` as a read-only array of `dtype`."""
    try:
        return np.asarray(np.memmap(file, dtype, "r"))
    except (OSError, ValueError) as error:
        raise UsageError(f"{file.parent} is corrupt ({error}). Delete it to rebuild it.") from error
