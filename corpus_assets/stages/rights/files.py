"""Lists the files that a path setting names, as `InputFile`s."""

from pathlib import Path

from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.sources.contract import InputFile

_IGNORED_NAMES = {"Thumbs.db", "desktop.ini", "__MACOSX"}
_COMPRESSION_SUFFIXES = {".gz", ".bz2", ".xz", ".zst"}
_MAX_BYTES = 256 << 20


def list_input_files(path: Path) -> list[InputFile]:
    """Return the file `path`, or the non-hidden files under the directory `path`, named by relative path."""
    if not path.is_dir():
        return [to_input_file(path, path.name)]
    names = sorted(file.relative_to(path) for file in path.rglob("*") if file.is_file())
    return [
        to_input_file(path / name, name.as_posix())
        for name in names
        if not any(part.startswith(".") or part in _IGNORED_NAMES for part in name.parts)
    ]


def to_input_file(path: Path, name: str) -> InputFile:
    return InputFile(StoragePath.from_local(path), name, _MAX_BYTES)


def get_uncompressed_name(file: InputFile) -> Path:
    """Return the lower-case name of `file` without its compression suffix."""
    name = Path(file.name.lower())
    return name.with_suffix("") if name.suffix in _COMPRESSION_SUFFIXES else name
