"""S3 as a pyarrow file system. A path is `bucket/key`, and a directory exists while it contains an object."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import pyarrow as pa
from pyarrow import fs

from corpus_assets.resources.storage.s3.client import SCHEME, S3Config, StorageError, split_path
from corpus_assets.resources.storage.s3.lease import call_fenced
from corpus_assets.resources.storage.s3.streams import Reader, Writer, fetch_block

_MAX_SINGLE_COPY_BYTES = 5_000_000_000


@dataclass(frozen=True)
class S3Handler(fs.FileSystemHandler):
    """Unlike pyarrow's `S3FileSystem`, it writes no directory markers or partial files, and pickles no keys."""

    config: S3Config

    def get_type_name(self) -> str:
        return "s3"

    def normalize_path(self, path: str) -> str:
        return path

    def get_file_info(self, paths: list[str]) -> list[fs.FileInfo]:
        return [self._get_info(path.rstrip("/")) for path in paths]

    def _get_info(self, path: str) -> fs.FileInfo:
        """Return the type of `path` from one listing, which also distinguishes a missing key from a missing bucket."""
        bucket, _, key = path.partition("/")
        page = self._list_page(bucket, Prefix=key, Delimiter="/", MaxKeys=20)
        if matches := [item for item in page.get("Contents", ()) if item["Key"] == key]:
            return _build_file_info(bucket, matches[0])
        is_directory = not key or {"Prefix": f"{key}/"} in page.get("CommonPrefixes", ())
        if not is_directory and page["IsTruncated"]:
            is_directory = "Contents" in self._list_page(bucket, Prefix=f"{key}/", MaxKeys=1)
        return fs.FileInfo(path, fs.FileType.Directory if is_directory else fs.FileType.NotFound)

    def get_file_info_selector(self, selector: fs.FileSelector) -> list[fs.FileInfo]:
        base = selector.base_dir.rstrip("/")
        bucket = base.partition("/")[0]
        files, directories = [], set()
        for page in self._iter_pages(base, **({} if selector.recursive else {"Delimiter": "/"})):
            files += [
                _build_file_info(bucket, item) for item in page.get("Contents", ()) if not item["Key"].endswith("/")
            ]
            keys = [item["Key"] for item in page.get("Contents", ())]
            for key in keys + [item["Prefix"] for item in page.get("CommonPrefixes", ())]:
                path = f"{bucket}/{key}"
                while len(path := path.rpartition("/")[0]) > len(base) and path not in directories:
                    directories.add(path)
        return files + [fs.FileInfo(path, fs.FileType.Directory) for path in directories if not path.endswith("/")]

    def _iter_pages(self, directory: str, **options: str) -> Iterator[Any]:
        bucket, _, prefix = f"{directory.rstrip('/')}/".partition("/")
        while True:
            yield (page := self._list_page(bucket, Prefix=prefix, **options))
            if not page["IsTruncated"]:
                return
            options["ContinuationToken"] = page["NextContinuationToken"]

    def _list_page(self, bucket: str, **options: Any) -> Any:
        path = f"{bucket}/{options['Prefix']}"
        return self.config.call_with_retries(path, lambda client: client.list_objects_v2(Bucket=bucket, **options))

    def open_input_file(self, path: str) -> pa.NativeFile:
        return pa.PythonFile(Reader(self.config, path), mode="r")

    open_input_stream = open_input_file

    def read(self, path: str) -> bytes:
        return fetch_block(self.config, path).data

    def read_range(self, path: str, offset: int, size: int) -> bytes:
        block = fetch_block(self.config, path, f"{offset}-{offset + max(size, 1) - 1}")
        return block.data[offset - block.start :][:size]

    @contextmanager
    def create(self, path: str) -> Iterator[pa.NativeFile]:
        writer = Writer(self.config, path)
        try:
            with pa.PythonFile(writer, mode="w") as file:
                yield file
            writer.commit()
        finally:
            writer.abort()

    def create_dir(self, path: str, recursive: bool) -> None:
        """Do nothing: S3 has no directories."""

    def delete_file(self, path: str) -> None:
        call_fenced(self.config, path, lambda client: client.delete_object(**split_path(path)))

    def delete_dir(self, path: str) -> None:
        for page in self._iter_pages(path):
            if keys := [{"Key": item["Key"]} for item in page.get("Contents", ())]:
                call_fenced(self.config, path, partial(_delete_objects, path.partition("/")[0], keys))

    def delete_dir_contents(self, path: str, missing_dir_ok: bool = False) -> None:
        self.delete_dir(path)

    def copy_file(self, src: str, dest: str) -> None:
        from boto3.s3.transfer import TransferConfig

        config = TransferConfig(_MAX_SINGLE_COPY_BYTES, multipart_chunksize=1 << 30, use_threads=False)
        call_fenced(self.config, src, lambda client: client.copy(split_path(src), **split_path(dest), Config=config))

    def move(self, src: str, dest: str) -> None:
        """Copy the object `src` to `dest`, then delete `src`."""
        if src != dest:
            self.copy_file(src, dest)
            self.delete_file(src)

    def _raise_unsupported(self, *_: object) -> NoReturn:
        raise NotImplementedError(f"Files in {SCHEME} are written with `StoragePath.create`.")

    open_output_stream = open_append_stream = delete_root_dir_contents = _raise_unsupported


def _build_file_info(bucket: str, item: Any) -> fs.FileInfo:
    """Convert a listing's `item`. The sub-second digits come from the ETag, so new content changes the mtime."""
    modified = int(item["LastModified"].timestamp()) * 10**9 + zlib.crc32(item.get("ETag", "").encode()) % 10**7
    return fs.FileInfo(f"{bucket}/{item['Key']}", fs.FileType.File, mtime_ns=modified, size=item["Size"])


def _delete_objects(bucket: str, keys: list[dict[str, str]], client: Any) -> None:
    """Delete `keys` in one request, and raise on per-key errors, which S3 reports with status 200."""
    from botocore.exceptions import ClientError

    for failed in client.delete_objects(Bucket=bucket, Delete={"Objects": keys, "Quiet": True}).get("Errors", ()):
        if failed["Code"] in ("InternalError", "SlowDown", "ServiceUnavailable"):
            raise ClientError({"Error": failed, "ResponseMetadata": {"HTTPStatusCode": 503}}, "DeleteObjects")
        raise StorageError(f"{SCHEME}{bucket}/{failed['Key']} cannot be deleted ({failed['Code']}).")
