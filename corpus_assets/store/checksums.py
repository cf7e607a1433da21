"""File checksums of the form `SIZE:HASH`. The checksum is empty for a file that version 0.1.0 wrote."""

import pyarrow as pa
import xxhash

from corpus_assets.resources.errors import CorpusError
from corpus_assets.resources.storage.path import StoragePath

HASH_DIGITS = 16


class CorruptFileError(CorpusError):
    """A file in the store cannot be read. The pipeline verifies the file and rebuilds it if it is corrupt."""

    def __init__(self, file: StoragePath, cause: str) -> None:
        super().__init__(file, cause)
        self.file, self.cause = file, cause

    def __str__(self) -> str:
        return f"{self.file} cannot be read ({self.cause}). `corpus run --verify` rebuilds what is corrupt."


def compute_content_checksum(content: pa.Buffer) -> str:
    return f"{len(content)}:{xxhash.xxh3_128_hexdigest(content)[:HASH_DIGITS]}"


def compute_file_checksum(file: StoragePath) -> str:
    return f"{file.get_info().size}:{file.compute_hash()[:HASH_DIGITS]}"


def get_hash(checksum: str) -> str:
    return checksum.partition(":")[2]


def matches_size(checksum: str, size: int | None) -> bool:
    """Return whether `size` is consistent with `checksum`. `size` is None for a missing file."""
    return checksum.startswith(f"{size}:") if checksum else bool(size)
