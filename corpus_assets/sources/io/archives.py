"""The members of tar and zip archives, streamed. Nothing is written to disk, and no link is followed."""

import io
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, Literal

from corpus_assets.sources.contract import InputFile, UnreadableFileError
from corpus_assets.sources.io.compression import decompress_stream, is_compressed, join_chunks

MAX_MEMBERS = 2_000_000
MAX_EXPANSION_RATIO = 200
BASE_EXPANSION_BYTES = 256 << 20
"""An archive may expand to this many bytes plus `MAX_RATIO` times its stored size."""

_MAX_HEADER_BYTES = 1 << 20
_CHUNK_BYTES = 1 << 18
_ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_ZIP_ENCRYPTED = 1
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OSError)
_TAR_MAGIC_OFFSET = 257
_TAR_OPTIONS: dict[str, Any] = {"encoding": "utf-8", "errors": "replace", "stream": True}  # keeps no header
_TAR_SUFFIXES = (".tar", ".tgz", ".tbz2", ".txz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst")


@dataclass(frozen=True)
class Member:
    """An archive entry other than a directory. Its content can be read once, before the iterator advances."""

    name: str
    """Its path as the archive gives it, without a leading `./`. It may hold `..`, so it is no path to open."""
    size: int
    kind: Literal["file", "link"]
    """Devices and pipes count as links: they have no content."""
    max_bytes: int
    iter_chunks: Callable[[], Iterator[bytes]]
    """Streams the content, whatever its size."""

    def read(self) -> bytes | None:
        """Return the content, or None if it exceeds `max_bytes`."""
        return None if self.size > self.max_bytes else join_chunks(self.iter_chunks(), self.max_bytes)


class ExpansionBudget:
    """Limits the decompressed size and member count of an archive, to stop decompression bombs."""

    def __init__(self, stored_bytes: int) -> None:
        self._limit = BASE_EXPANSION_BYTES + MAX_EXPANSION_RATIO * stored_bytes
        self._byte_count = self._member_count = 0

    def consume(self, size: int, member_count: int = 0) -> None:
        self._byte_count += size
        self._member_count += member_count
        if self._byte_count > self._limit:
            limit = f"{BASE_EXPANSION_BYTES >> 20} MiB plus {MAX_EXPANSION_RATIO} times its size"
            raise UnreadableFileError(f"the archive expands past the limit of {limit}")
        if self._member_count > MAX_MEMBERS:
            raise UnreadableFileError(f"the archive has more than the limit of {MAX_MEMBERS} members")

    def count_chunks(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self.consume(len(chunk))
            yield chunk


def is_zip(head: bytes) -> bool:
    return head.startswith(_ZIP_MAGIC)


def is_tar(head: bytes) -> bool:
    """Return whether the uncompressed `head` starts with a tar header."""
    return head.startswith((b"ustar\x00", b"ustar  \x00"), _TAR_MAGIC_OFFSET)


def is_archive(head: bytes, name: str) -> bool:
    """Return whether a file is a zip or tar archive, by its `head` (a few kB as stored) or else by its `name`."""
    if is_zip(head):
        return True
    if is_compressed(head):
        with suppress(UnreadableFileError):  # bzip2 gives nothing before the end of a block
            head = next(decompress_stream(io.BytesIO(head).read), b"")
    return is_tar(head) or name.lower().endswith(_TAR_SUFFIXES)


def iter_members(file: InputFile) -> Iterator[Member]:
    """Yield the members of a zip or tar `file` in order. Corruption raises `UnreadableFileError`, also on read."""
    try:
        with file.location.open() as stream:
            budget, head = ExpansionBudget(stream.size()), stream.read(len(_ZIP_MAGIC[0]))
            stream.seek(0)
            if is_zip(head):
                yield from iter_zip_members(stream, file.max_bytes, budget)
            else:
                yield from iter_tar_members(decompress_stream(stream.read), file.max_bytes, budget)
    except OSError as error:
        raise UnreadableFileError(str(error)) from error


def iter_zip_members(stream: IO[bytes], max_bytes: int, budget: ExpansionBudget) -> Iterator[Member]:
    """Yield the members of a zip file. They can be read in any order while `stream` is open."""
    try:
        archive = zipfile.ZipFile(stream)
    except _ZIP_ERRORS as error:
        raise UnreadableFileError(f"the zip archive is cut short or corrupt ({error})") from error
    for entry in archive.infolist():
        budget.consume(0, member_count=1)
        if not entry.filename.endswith("/"):
            kind: Literal["file", "link"] = "link" if stat.S_ISLNK(entry.external_attr >> 16) else "file"
            chunks = partial(_iter_zip_chunks, archive, entry, budget)
            yield Member(_normalize_name(entry.filename), entry.file_size, kind, max_bytes, chunks)


def _iter_zip_chunks(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, budget: ExpansionBudget) -> Iterator[bytes]:
    if entry.flag_bits & _ZIP_ENCRYPTED:
        raise UnreadableFileError(f"the member {entry.filename} needs a password")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # zipfile bounds no other's output
        raise UnreadableFileError(f"the member {entry.filename} is compressed by a method other than deflate")
    try:
        with archive.open(entry) as content:
            while chunk := content.read(_CHUNK_BYTES):
                budget.consume(len(chunk))
                yield chunk
    except _ZIP_ERRORS as error:
        raise UnreadableFileError(f"the member {entry.filename} is corrupt ({error})") from error


def iter_tar_members(chunks: Iterator[bytes], max_bytes: int, budget: ExpansionBudget) -> Iterator[Member]:
    """Yield the members of a decompressed tar stream."""
    stream: Any = ChunkStream(budget.count_chunks(chunks))
    try:
        with tarfile.open(fileobj=stream, mode="r|", tarinfo=_StrictTarInfo, **_TAR_OPTIONS) as archive:
            while entry := archive.next():
                budget.consume(entry.size if entry.issparse() else 0, member_count=1)
                if entry.isfile():
                    yield Member(
                        _normalize_name(entry.name),
                        entry.size,
                        "file",
                        max_bytes,
                        partial(_iter_tar_chunks, archive, entry),
                    )
                elif not entry.isdir():
                    yield Member(_normalize_name(entry.name), 0, "link", max_bytes, lambda: iter(()))
    except (tarfile.TarError, ValueError, RecursionError) as error:
        raise UnreadableFileError(f"the tar archive is cut short or corrupt ({error})") from error
    while stream.read(_CHUNK_BYTES):  # the checksum of a compressed stream comes last
        pass


def _iter_tar_chunks(archive: tarfile.TarFile, entry: tarfile.TarInfo) -> Iterator[bytes]:
    try:
        content = archive.extractfile(entry)
        while content and (chunk := content.read(min(_CHUNK_BYTES, entry.size))):
            yield chunk
    except tarfile.TarError as error:
        raise UnreadableFileError(f"the tar archive is cut short inside {entry.name}") from error


class _StrictTarInfo(tarfile.TarInfo):
    """Rejects oversized headers, and corrupt ones that tarfile would treat as the end of the archive."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(f"{error} at offset {archive.offset}") from error

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        if self.size < 0 or (self.size > _MAX_HEADER_BYTES and not self.isfile()):
            raise tarfile.ReadError(f"a header of {self.size} bytes at offset {archive.offset}")
        return super()._proc_member(archive)  # type: ignore[misc]  # tarfile's hook for subclasses


class ChunkStream:
    """A readable file object over an iterator of chunks."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._chunk = chunks, io.BytesIO()

    def read(self, size: int) -> bytes:
        """Read up to `size` bytes of the current chunk. The result is empty only at the end of the stream."""
        if data := self._chunk.read(size):
            return data
        self._chunk = io.BytesIO(next(self._chunks, b""))
        return self._chunk.read(size)


def _normalize_name(name: str) -> str:
    return name.replace("\\", "/").removeprefix("./")
