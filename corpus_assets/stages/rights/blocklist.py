"""Blocklist indexes: sorted entry hashes, each with its source file."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.resources.errors import UsageError
from corpus_assets.settings import fingerprint_values
from corpus_assets.sources.contract import InputFile
from corpus_assets.stages.rights.blocklist_parser import read_entries
from corpus_assets.stages.rights.cache import get_or_build_index, map_array
from corpus_assets.stages.rights.files import get_uncompressed_name, list_input_files, to_input_file
from corpus_assets.text.urls import find_matching_entries, hash_entries

_VERSION = 1
"""Increment it when the index of the same lists changes."""
_UT1_FILES = ("domains", "urls")


class Blocklist(NamedTuple):
    hashes: np.ndarray
    file_indices: np.ndarray
    """For each hash, its index in `files`."""
    files: list[str]
    skipped_count: int

    def match_urls(self, urls: pa.Array) -> pa.Array:
        """Return the file of the most specific entry that matches each of `urls`, ignoring case, or null."""
        indices = find_matching_entries(pc.ascii_lower(urls), self.hashes)
        return pa.array(self.files, pa.string()).take(pa.array(self.file_indices[indices], mask=indices < 0))


class ListFile(NamedTuple):
    file: InputFile
    is_ut1: bool
    """UT1's files are parsed leniently: they may be empty or have invalid lines that users cannot fix."""


@cache
def load_small_blocklist(file: Path) -> Blocklist:
    """Load `file` in memory, bypassing the on-disk cache."""
    return _read_blocklists([[ListFile(to_input_file(file, file.name), False)]], [file])


@lru_cache(8)
def load_blocklist(paths: tuple[Path, ...], digests: tuple[str, ...], categories: tuple[str, ...]) -> Blocklist:
    """Memory-map the cached index of `paths`, building it if needed. `digests` are their content hashes."""
    key = fingerprint_values(_VERSION, digests, [path.name for path in paths], categories)
    directory = get_or_build_index(f"blocklist-{key}", partial(_build_index, paths, categories))
    hashes, origins = map_array(directory / "hashes", np.uint64), map_array(directory / "origins", np.uint32)
    return Blocklist(hashes, origins, *orjson.loads(map_array(directory / "about.json", np.uint8).tobytes()))


def _build_index(paths: Sequence[Path], categories: Sequence[str], directory: Path) -> None:
    known = sorted({category for path in paths for category in _find_categories(path)})
    for category in categories:
        if category not in known:
            nearest = ", ".join(get_close_matches(category, known, 5, 0)) or "none, as it names no UT1 directory"
            raise UsageError(f"`blocklists` has no category `{category}`. Nearest: {nearest}.")
    blocklist = _read_blocklists([list(_list_files(path, categories)) for path in paths], paths)
    blocklist.hashes.tofile(directory / "hashes")
    blocklist.file_indices.tofile(directory / "origins")
    (directory / "about.json").write_bytes(orjson.dumps([blocklist.files, blocklist.skipped_count]))


def _find_categories(path: Path) -> dict[str, Path]:
    """Return the UT1 category directories under `path`, by name. A symbolic link is an alias."""
    directories = [path, *sorted(path.rglob("*/"))] if path.is_dir() else []
    return {directory.name: directory for directory in directories if directory.is_dir() and _list_ut1_files(directory)}


def _list_ut1_files(directory: Path) -> list[InputFile]:
    files = [
        to_input_file(file, f"{directory.name}/{file.name}") for file in sorted(directory.iterdir()) if file.is_file()
    ]
    return [file for file in files if get_uncompressed_name(file).name in _UT1_FILES]


def _is_allowlist(directory: Path) -> bool:
    usage = (directory / "usage").read_bytes().split() if (directory / "usage").is_file() else []
    return b"white" in usage and b"black" not in usage


def _list_files(path: Path, selected_categories: Sequence[str]) -> Iterator[ListFile]:
    categories = _find_categories(path)
    for file in list_input_files(path):
        if not categories or get_uncompressed_name(file).suffix == ".txt":  # UT1 has other files, which are no lists
            yield ListFile(file, get_uncompressed_name(file).name in _UT1_FILES)
    seen = set()
    for name, directory in sorted(categories.items(), key=lambda item: item[1].is_symlink()):
        is_selected = (
            name in selected_categories if selected_categories else directory == path or not _is_allowlist(directory)
        )
        if is_selected and directory.resolve() not in seen:
            seen.add(directory.resolve())
            yield from (ListFile(file, True) for file in _list_ut1_files(directory))


def _read_blocklists(lists: Sequence[Sequence[ListFile]], paths: Sequence[Path]) -> Blocklist:
    parts: list[np.ndarray] = []
    sizes: list[int] = []
    skipped = 0
    for path, files in zip(paths, lists, strict=True):
        before = sum(sizes)
        for file, is_ut1 in files:
            sizes.append(0)
            for entries in read_entries(file, strict=not is_ut1):
                parts.append(hash_entries(pc.ascii_lower(entries.names).to_numpy(zero_copy_only=False)))
                sizes[-1] += len(entries.names)
                skipped += entries.skipped_count
        if sum(sizes) == before:
            raise UsageError(f"The blocklist {path} has no entry, or none in the chosen `categories`.")
    hashes, first = np.unique(np.concatenate(parts), return_index=True)
    origins = np.repeat(np.arange(len(sizes), dtype=np.uint32), sizes)[first]
    return Blocklist(hashes, origins, [file.name for files in lists for file, _ in files], skipped)
