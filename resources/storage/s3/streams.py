"""A reader with read-ahead and an atomic multipart writer for S3 objects."""

import io
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from corpus_assets.resources.storage.s3.client import (
    RangeNotSatisfiableError,
    S3Config,
    StorageError,
    UploadNotFoundError,
    split_path,
)
from corpus_assets.resources.storage.s3.lease import call_fenced

TAIL_BYTES = 1 << 20
"""The suffix fetched on open. It gives the size, the ETag, and a Parquet footer or all of a small file."""
MIN_BLOCK_BYTES, MAX_BLOCK_BYTES = 256 << 10, 16 << 20
PART_BYTES = 16 << 20
"""The size of every part of an upload but the last. Cloudflare R2 rejects parts of different sizes."""
MAX_PART_COUNT = 10_000
_TOKEN_KEY = "upload-token"


class Block(NamedTuple):
    start: int
    data: bytes
    total: int
    version: str

    @property
    def end(self) -> int:
        return self.start + len(self.data)


def fetch_block(s3_config: S3Config, path: str, byte_range: str = "", **conditions: str) -> Block:
    """Fetch the object at `path`, or its HTTP `byte_range`, such as `0-99` or `-100`."""

    def send_request(client: Any) -> Block:
        response = client.get_object(
            **split_path(path), **({"Range": f"bytes={byte_range}"} if byte_range else {}), **conditions
        )
        data = response["Body"].read()
        if not (content_range := response.get("ContentRange")) or not data:
            return Block(0, data, len(data), response["ETag"])
        return Block(
            int(content_range.split()[1].partition("-")[0]),
            data,
            int(content_range.rpartition("/")[2]),
            response["ETag"],
        )

    try:
        return s3_config.call_with_retries(path, send_request)
    except RangeNotSatisfiableError:
        return Block(0, b"", 0, "")


class Reader(io.RawIOBase):
    """Reads one version of an object. The read-ahead grows while reads are sequential."""

    def __init__(self, s3_config: S3Config, path: str) -> None:
        self._s3_config, self._path = s3_config, path
        self._tail = fetch_block(s3_config, path, f"-{TAIL_BYTES}")
        self._block = self._tail._replace(start=0, data=b"")
        self._position, self._read_ahead = 0, MIN_BLOCK_BYTES

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._tail.total)[whence]) < 0:
            raise OSError(22, "Invalid argument")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        end = self._tail.total if size < 0 else min(self._position + size, self._tail.total)
        chunks = []
        while self._position < end:
            block = self._get_block(self._position, end)
            chunks.append(block.data[self._position - block.start : end - block.start])
            self._position += len(chunks[-1])
        return b"".join(chunks)

    def _get_block(self, start: int, end: int) -> Block:
        if start >= self._tail.start:
            return self._tail
        if not self._block.start <= start < self._block.end:
            is_sequential = 0 <= start - self._block.end <= MIN_BLOCK_BYTES
            self._read_ahead = min(4 * self._read_ahead, MAX_BLOCK_BYTES) if is_sequential else MIN_BLOCK_BYTES
            last = min(max(end, start + self._read_ahead), self._tail.start) - 1
            self._block = fetch_block(self._s3_config, self._path, f"{start}-{last}", IfMatch=self._tail.version)
            if self._block.version != self._tail.version:
                raise StorageError(f"s3://{self._path} was replaced while it was being read. Run again.")
        return self._block


class Writer(io.RawIOBase):
    """Writes an object that appears on `commit`, not on `close`. Up to `PART_BYTES` take a single request."""

    def __init__(self, s3_config: S3Config, path: str) -> None:
        self._s3_config, self._path = s3_config, path
        self._pending, self._size = bytearray(), 0
        self._upload: dict[str, str] = {}
        self._parts: list[dict[str, object]] = []
        self._has_all_parts = True
        self._token = uuid.uuid4().hex

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._size

    def write(self, data: Any) -> int:
        before = len(self._pending)
        self._pending += memoryview(data)
        size = len(self._pending) - before
        self._size += size
        while len(self._pending) > PART_BYTES:
            self._upload_part(PART_BYTES)
        return size

    def commit(self) -> None:
        if not self._has_all_parts:  # a wrapping writer may have suppressed the error in its `close`
            raise StorageError(f"s3://{self._path}: a part could not be uploaded.")
        if not self._upload:
            self._call_fenced(lambda client: client.put_object(**split_path(self._path), Body=bytes(self._pending)))
            return
        self._upload_part(len(self._pending))
        parts = {"Parts": self._parts}
        try:
            self._call_fenced(lambda client: client.complete_multipart_upload(**self._upload, MultipartUpload=parts))
        except UploadNotFoundError:  # an earlier attempt may have succeeded, with its response lost
            if not self._is_published():
                raise
        self._upload = {}

    def _is_published(self) -> bool:
        """Return whether the object at the key is this upload. An older object may have the same size."""
        try:
            head = self._s3_config.call_with_retries(
                self._path, lambda client: client.head_object(**split_path(self._path))
            )
        except FileNotFoundError:
            return False
        return self._token in head["Metadata"].values() and head["ContentLength"] == self._size

    def abort(self) -> None:
        """Abort the multipart upload, unless it was committed."""
        if self._upload:
            with suppress(StorageError):
                self._s3_config.call_with_retries(
                    self._path, lambda client: client.abort_multipart_upload(**self._upload)
                )

    def _upload_part(self, size: int) -> None:
        had_all_parts, self._has_all_parts = self._has_all_parts, False
        if len(self._parts) == MAX_PART_COUNT:
            raise StorageError(
                f"s3://{self._path} exceeds the limit of {MAX_PART_COUNT * PART_BYTES:,} bytes for one file."
            )
        if not self._upload:
            metadata = {_TOKEN_KEY: self._token}
            upload = self._call_fenced(
                lambda client: client.create_multipart_upload(**split_path(self._path), Metadata=metadata)
            )
            self._upload = split_path(self._path) | {"UploadId": upload["UploadId"]}
        part_number, body = len(self._parts) + 1, bytes(memoryview(self._pending)[:size])
        response = self._call_fenced(
            lambda client: client.upload_part(**self._upload, PartNumber=part_number, Body=body)
        )
        self._parts.append({"PartNumber": part_number, "ETag": response["ETag"]})
        del self._pending[:size]
        self._has_all_parts = had_all_parts

    def _call_fenced(self, request: Callable[[Any], Any]) -> Any:
        return call_fenced(self._s3_config, self._path, request)
