"""Paths of files and directories on a local disk or on S3, with atomic writes."""

import posixpath
import re
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import xxhash
from pyarrow import fs

from corpus_assets.resources.errors import UsageError
from corpus_assets.resources.storage.s3.client import SCHEME, S3Config
from corpus_assets.resources.storage.s3.filesystem import S3Handler
from corpus_assets.resources.storage.s3.lease import hold_lease

_BUCKET_PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]+")


@dataclass(frozen=True, eq=False)
class StoragePath:
    """The path of a file or directory, with its file system. It is picklable, so tasks can carry it."""

    path: str
    """On S3, `bucket/key`."""
    filesystem: fs.FileSystem = field(default_factory=fs.LocalFileSystem, repr=False)

    @classmethod
    def from_local(cls, path: str | Path) -> StoragePath:
        return cls(Path(path).absolute().as_posix())

    @classmethod
    def parse(cls, value: str | Path, s3_config: S3Config | None = None, directory: Path = Path()) -> StoragePath:
        """Parse `value`: `s3://bucket/key`, or a path relative to `directory`. Errors omit it, as it may hold a key."""
        scheme, is_url, path = str(value).partition("://")
        if not is_url:
            return cls.from_local(posixpath.normpath(directory.absolute() / Path(value).expanduser()))
        if f"{scheme.lower()}://" != SCHEME:
            raise UsageError(f"only local paths and {SCHEME} are supported")
        if not _BUCKET_PATTERN.fullmatch(path.partition("/")[0]) or re.search(
            r"(?i)\?.*(key|secret|token|sig)[\w-]*=", path
        ):
            raise UsageError(
                f"should be {SCHEME}bucket/prefix, with a plain bucket name and no credentials. Those come from the "
                "AWS_* variables, a profile or a role."
            )
        if ".." in (parts := [part for part in path.split("/") if part not in ("", ".")]):
            raise UsageError("a path on S3 cannot hold `..`")
        return cls("/".join(parts), fs.PyFileSystem(S3Handler((s3_config or S3Config()).resolve_endpoint())))

    @property
    def s3(self) -> S3Handler | None:
        """The S3 handler, or None for another file system."""
        handler = getattr(self.filesystem, "handler", None)
        return handler if isinstance(handler, S3Handler) else None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StoragePath) and (self.path, self.s3) == (other.path, other.s3)

    def __hash__(self) -> int:
        return hash((self.path, self.s3))

    def __truediv__(self, name: str) -> StoragePath:
        return StoragePath(f"{self.path.rstrip('/')}/{name}", self.filesystem)

    def __str__(self) -> str:
        return SCHEME + self.path if self.s3 else self.path

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> StoragePath:
        return StoragePath(self.path.rpartition("/")[0] or "/", self.filesystem)

    def get_info(self) -> fs.FileInfo:
        return self.filesystem.get_file_info(self.path)

    def exists(self) -> bool:
        return self.get_info().type != fs.FileType.NotFound

    def list_entries(self, recursive: bool = False) -> list[fs.FileInfo]:
        """List the directory's entries, sorted by path. A missing directory has none."""
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        return sorted(self.filesystem.get_file_info(selector), key=lambda entry: entry.path)

    def list_names(self) -> list[str]:
        return [entry.base_name for entry in self.list_entries()]

    def open(self) -> pa.NativeFile:
        """Open the file for seekable binary reading, without decompression."""
        return self.filesystem.open_input_file(self.path)

    def read(self) -> bytes:
        if self.s3:
            return self.s3.read(self.path)
        with self.open() as file:
            return file.read()

    def read_range(self, offset: int, size: int) -> bytes:
        if self.s3:
            return self.s3.read_range(self.path, offset, size)
        with self.open() as file:
            return file.read_at(size, offset)

    def compute_hash(self) -> str:
        """Return the XXH3-128 hash of the file's content, in hexadecimal."""
        hasher = xxhash.xxh3_128()
        with self.open() as file:
            while block := file.read(1 << 20):
                hasher.update(block)
        return hasher.hexdigest()

    def create(self) -> AbstractContextManager[pa.NativeFile]:
        """Open the file for an atomic write: it appears only if the block exits without an error."""
        return self.s3.create(self.path) if self.s3 else self._create_and_rename()

    @contextmanager
    def _create_and_rename(self) -> Iterator[pa.NativeFile]:
        self.filesystem.create_dir(self.parent.path)
        temporary_file = self.parent / f".{uuid.uuid4().hex}.partial"
        try:
            with self.filesystem.open_output_stream(temporary_file.path, compression=None) as file:
                yield file
            temporary_file.move(self)
        finally:
            temporary_file.delete()

    def write(self, data: bytes) -> None:
        with self.create() as file:
            file.write(data)

    def move(self, target: StoragePath) -> None:
        """Rename to `target` on the same file system. S3 moves only files, by copy and delete."""
        self.filesystem.move(self.path, target.path)

    def delete(self) -> None:
        """Delete the file, or the directory recursively. A missing path is ignored."""
        with suppress(FileNotFoundError):
            file_type = self.get_info().type
            if file_type == fs.FileType.Directory:
                self.filesystem.delete_dir(self.path)
            elif file_type != fs.FileType.NotFound or not self.s3:  # on a disk, it may be a dangling symbolic link
                self.filesystem.delete_file(self.path)

    def lock(self, timeout: float = -1) -> AbstractContextManager[object]:
        """
        Return an exclusive lock that is released if its holder dies. Raise `TimeoutError` after `timeout` seconds.
        """
        if self.s3:
            return hold_lease(self.s3.config, self.path, timeout)
        from filelock import FileLock

        return FileLock(self.path, timeout=timeout)
