"""Locates the bundled weights, and hashes files for fingerprints."""

from functools import cache
from pathlib import Path

import xxhash

from corpus_assets.resources.storage.path import StoragePath

WEIGHTS_DIRECTORY = Path(__file__).parents[1] / "weights"


def get_bundled_path(name: str) -> Path:
    return WEIGHTS_DIRECTORY / name


def hash_path(path: Path) -> str:
    """Return the content hash of the file or directory `path`, for use in fingerprints."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if file.is_file())
        return xxhash.xxh3_128_hexdigest(
            "".join(f"{file.relative_to(path)}:{hash_path(file)}" for file in files).encode()
        )
    return _hash_file(path, path.stat().st_mtime_ns)


@cache
def _hash_file(path: Path, _modified_ns: int) -> str:
    return StoragePath.from_local(path).compute_hash()
