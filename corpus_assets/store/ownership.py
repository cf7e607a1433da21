"""Identification of the files that the store generated, so that cleanup never deletes a user's files."""

import re

import orjson
from pyarrow import fs

from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.store.manifest import MANIFEST

_HASH, _UUID = "[0-9a-f]{16}", "[0-9a-f]{32}"
_GENERATED_NAME = re.compile(
    rf"""
      {_HASH}                           # a layer's directory
    | {_HASH}(-[0-9a-f]+)?\.(parquet|json) # a shard, or a task's checkpoint
    | (pool|weights|shards)-{_HASH}     # a release step's directory
    | [\w-]+-{_HASH}\.arpa              # a model trained from a source
    | scratch-{_UUID}
    | \.{_UUID}\.partial
    """,
    re.VERBOSE,
)


def is_generated_name(name: str) -> bool:
    """Whether `name` has one of the hash-based forms that the store gives to its files and directories."""
    return _GENERATED_NAME.fullmatch(name) is not None


def list_stage_names(snapshot_directory: StoragePath) -> set[str]:
    """Return the subdirectories of `snapshot_directory` that any stage, configured or not, has written to."""
    names = (entry.base_name for entry in snapshot_directory.list_entries() if entry.type == fs.FileType.Directory)
    return {name for name in names if _is_stage_directory(snapshot_directory / name)}


def _is_stage_directory(directory: StoragePath) -> bool:
    if any(map(is_generated_name, directory.list_names())):
        return True
    try:
        manifest = orjson.loads((directory / MANIFEST).read())
    except FileNotFoundError, orjson.JSONDecodeError:
        return False
    return isinstance(manifest, dict) and manifest.get("stage") == directory.name


def delete_stage(directory: StoragePath) -> None:
    """Delete a stage's manifest and layers from `directory`, and `directory` itself unless it holds other files."""
    (directory / MANIFEST).delete()
    names = directory.list_names()
    for name in filter(is_generated_name, names):
        (directory / name).delete()
    if all(map(is_generated_name, names)):
        directory.delete()
