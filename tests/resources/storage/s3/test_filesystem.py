import logging
import os
import pickle
import random
import socket
import time
import traceback

import pyarrow as pa
import pytest

from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.resources.storage.s3 import client, streams
from corpus_assets.resources.storage.s3.client import S3Config, StorageError
from corpus_assets.sources.io.directory_walk import DirectoryWalker

NAMES = ["a", "a.json", "a-1/x", "b/c/d e+%2F.txt", "b/c/中文", "b/f", *(f"b-{number}" for number in range(22))]


def describe_tree(root):
    def describe_entry(entry):
        return entry.path.removeprefix(root.path), entry.type, entry.size if entry.is_file else None

    paths = [root / name for name in ("a", "a-1", "b", "b/c", "b/c/中文", "b/g", "z")]
    return (
        [describe_entry(entry) for entry in root.list_entries(recursive=True)],
        root.list_names(),
        [describe_entry(path.get_info()) for path in paths],
    )


def test_s3_operations_match_local_disk(s3, tmp_path):
    roots = s3 / "store", StoragePath.from_local(tmp_path)
    for root in roots:
        for name in NAMES:
            (root / name).write(name.encode())
    assert describe_tree(roots[0]) == describe_tree(roots[1])
    for root in roots:
        (root / "b/c/d e+%2F.txt").move(root / "b/g")
        for name in ("a", "b/c", "z"):
            (root / name).delete()
        (root / "empty").write(b"")
        assert (root / "empty").read() == (root / "empty").open().read() == b""
        assert [(root / "b/g").read_range(*span) for span in ((2, 3), (14, 9), (3, 0))] == [b"c/d", b"t", b""]
        with pytest.raises(FileNotFoundError):
            (root / "a").open()
    assert describe_tree(roots[0]) == describe_tree(roots[1])


@pytest.mark.parametrize("parts", [["**"], ["**", "*.TXT"], ["b*", "**"]])
def test_glob_matches_local_disk_with_few_listings(proxy, tmp_path, parts):
    results = []
    for root in (StoragePath.from_local(tmp_path), proxy.bucket / "in"):
        for name in (*NAMES[:6], ".git/x.txt"):
            (root / name).write(b"")
        results.append(
            [match.entry.path.removeprefix(root.path) for match in DirectoryWalker(root, "store").find_matches(parts)]
        )
    assert results[0] == results[1] != []
    assert proxy.requests.count("LIST") <= 3


def test_directory_markers_are_not_listed_as_files(s3):
    s3.s3.config.call_with_retries(s3.path, lambda client: client.put_object(Bucket=s3.path, Key="in/new/", Body=b""))
    assert [(entry.base_name, entry.is_file) for entry in (s3 / "in").list_entries(recursive=True)] == [("new", False)]
    assert (s3 / "in/new").exists()
    assert (s3 / "in/new").list_names() == []


def test_path_shows_scheme_and_pickles_without_credentials(s3):
    file = s3 / "a"
    file.write(b"1")
    first = file.get_info().mtime_ns
    file.write(b"2")
    assert file.get_info().mtime_ns != first
    assert str(file) == f"s3://{s3.path}/a"
    assert len({file, pickle.loads(pickle.dumps(file)), StoragePath.parse(f"{s3}//a/")}) == 1
    assert len({file, StoragePath(file.path), StoragePath.parse(str(file), S3Config("http://127.0.0.1:1"))}) == 3
    assert os.environ["AWS_SECRET_ACCESS_KEY"].encode() not in pickle.dumps(file)


def test_small_file_operations_take_one_request(proxy):
    file = proxy.bucket / "deep/down/file"
    file.write(b"0123456789")
    assert (file.read(), file.read_range(1, 2), file.exists(), file.parent.list_names()) == (
        b"0123456789",
        b"12",
        True,
        ["file"],
    )
    with file.open() as opened:
        assert (opened.size(), opened.read_at(2, 8), opened.read_at(2, 0)) == (10, b"89", b"01")
    assert proxy.requests == ["PUT", "GET", "GET", "LIST", "LIST", "GET"]


def test_large_file_uses_multipart_upload_and_read_ahead(proxy, monkeypatch):
    monkeypatch.setattr(streams, "PART_BYTES", 5 << 20)
    rng, file = random.Random(1), proxy.bucket / "large"
    data = rng.randbytes(11 << 20)
    with pytest.raises(ZeroDivisionError), file.create() as sink:
        sink.write(data[: 6 << 20])
        sink.close()
        raise ZeroDivisionError
    assert proxy.requests == ["POST", "PUT", "DELETE"]
    assert not file.exists()
    file.write(data)
    proxy.requests.clear()
    with file.open() as opened:
        assert b"".join(iter(lambda: opened.read(1 << 16), b"")) == data
        assert proxy.requests == ["GET"] * 4
        for _ in range(10):
            start, size = rng.randrange(len(data)), rng.randrange(2 << 20)
            assert opened.read_at(size, start) == data[start : start + size]
    with file.open() as opened:
        file.write(data[: 2 << 20])
        with pytest.raises(StorageError, match="replaced"):
            opened.read(1)


def test_close_does_not_commit_failed_write(s3):
    with pytest.raises(ZeroDivisionError), (s3 / "f").create() as sink, pa.CompressedOutputStream(sink, "gzip"):
        raise ZeroDivisionError
    assert s3.list_names() == []


@pytest.mark.parametrize(
    "fault", [(503, "SlowDown"), (500, "InternalError"), (400, "ExpiredToken"), "cut", "unanswered"]
)
def test_transient_errors_are_retried(proxy, fault, caplog):
    caplog.set_level(logging.INFO, "corpus_assets")
    proxy.bucket.exists()
    proxy.fault = lambda request: fault if len(proxy.requests) % 2 == 0 else None
    file = proxy.bucket / "a/b"
    file.write(b"some text")
    assert file.open().read() == file.read() == b"some text"
    file.parent.delete()
    assert not file.exists()
    assert "Retrying for up to" in caplog.text and os.environ["AWS_ACCESS_KEY_ID"] not in caplog.text


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ((403, "InvalidAccessKeyId"), "refused the credentials"),
        ((403, "AccessDenied"), "access is denied"),
        ((503, "SlowDown"), "answered 503"),
    ],
)
def test_errors_omit_access_key(proxy, monkeypatch, fault, message):
    monkeypatch.setattr(client, "RETRY_TIMEOUT_SECONDS", 0.1)
    proxy.fault = lambda request: fault
    with pytest.raises(StorageError, match=message) as error:
        (proxy.bucket / "a").exists()
    assert error.value.__context__ is None
    assert os.environ["AWS_ACCESS_KEY_ID"] not in "".join(traceback.format_exception(error.value))


def test_invalid_settings_fail_fast(s3, s3_endpoint, monkeypatch):
    monkeypatch.setattr(client, "UNREACHABLE_TIMEOUT_SECONDS", 0.1)
    start_time = time.monotonic()
    with pytest.raises(StorageError, match="there is no bucket `nowhere`"):
        StoragePath.parse("s3://nowhere/store/manifest.json").read()
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        with pytest.raises(StorageError, match=r"cannot reach S3 at http://127\.0\.0\.1"):
            StoragePath.parse(str(s3), S3Config(f"http://127.0.0.1:{closed_port.getsockname()[1]}")).list_names()
    with pytest.raises(StorageError, match=r"profile \(absent\)"):
        StoragePath.parse(str(s3), S3Config(profile="absent")).list_names()
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(StorageError, match="no usable credentials"):
        StoragePath.parse(str(s3), S3Config(region="eu-west-1")).list_names()
    assert time.monotonic() - start_time < client.RETRY_TIMEOUT_SECONDS / 2


def test_expired_credentials_reload_and_anonymous_requests_are_unsigned(proxy, tmp_path, monkeypatch):
    keys = tmp_path / "credentials"
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(keys))
    keys.write_text("[p]\naws_access_key_id = OLD\naws_secret_access_key = x\n")
    secret = os.environ["AWS_SECRET_ACCESS_KEY"]

    def rotate_credentials(request):
        if "OLD" in request.headers["Authorization"]:
            keys.write_text(f"[p]\naws_access_key_id={os.environ['AWS_ACCESS_KEY_ID']}\naws_secret_access_key={secret}")
            return 400, "ExpiredToken"
        return None

    proxy.fault = rotate_credentials
    assert StoragePath.parse(str(proxy.bucket), S3Config(proxy.endpoint, profile="p")).list_names() == []
    assert proxy.requests == ["LIST"] * 2
    proxy.fault = lambda request: (403, "Signed" if "Authorization" in request.headers else "Unsigned")
    with pytest.raises(StorageError, match="Unsigned"):
        StoragePath.parse(str(proxy.bucket), S3Config(proxy.endpoint, anonymous=True)).list_names()
