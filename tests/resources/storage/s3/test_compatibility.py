"""The rules of S3-compatible services, enforced on the wire by a proxy in front of moto."""

import base64
import hashlib
import random
import time
from urllib.parse import urlsplit

import pytest

from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.resources.storage.retry import OutagePolicy, UnavailableError, limit_request_time, map_with_retries
from corpus_assets.resources.storage.s3 import client, streams
from corpus_assets.resources.storage.s3.client import S3Config, StorageError
from tests.support import InProcessExecutor

PART_SIZE = 5 << 20


def is_completion(request):
    return request.command == "POST" and "uploadId" in request.path


def test_batch_delete_sends_signed_content_md5(proxy):
    def require_md5(request):
        if request.command != "POST":
            return None
        expected = base64.b64encode(hashlib.md5(request.body).digest()).decode()
        if request.headers["Content-MD5"] != expected or "content-md5" not in request.headers["Authorization"]:
            return 400, "MissingContentMD5"
        return (400, "InvalidRequest") if any("checksum" in name.lower() for name in request.headers) else None

    proxy.fault = require_md5
    for name in ("a", "中文"):
        (proxy.bucket / "directory" / name).write(b"x")
    (proxy.bucket / "directory").delete()
    assert "POST" in proxy.requests and proxy.bucket.list_names() == []


@pytest.mark.parametrize(
    ("access", "expected"),
    [
        (S3Config("https://oss-cn-hangzhou.aliyuncs.com"), "virtual"),
        (S3Config("https://oss-cn-hangzhou.aliyuncs.com", addressing_style="path"), "path"),
        (S3Config("https://aliyuncs.com.example"), None),
        (S3Config(), None),
    ],
)
def test_default_addressing_style_depends_on_endpoint(access, expected):
    assert access.get_addressing_style() == expected  # sends no request


def test_virtual_addressing_puts_bucket_in_host_name(proxy, monkeypatch):
    """The fixture is the HTTP proxy, so the reserved name `s3.test` is never resolved."""
    for name in ("http_proxy", "HTTP_PROXY"):
        monkeypatch.setenv(name, proxy.endpoint)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "127.0.0.1")
    bucket_name = proxy.bucket.path

    def require_virtual_host(request):
        url = urlsplit(request.path)
        if url.hostname != f"{bucket_name}.s3.test":
            return 403, "SecondLevelDomainForbidden"
        request.path = f"/{bucket_name}{url.path}?{url.query}"
        request.headers.replace_header("Host", proxy.upstream)
        return None

    (proxy.bucket / "a").write(b"text")
    proxy.fault = require_virtual_host
    with pytest.raises(StorageError, match="addressing_style: virtual"):
        StoragePath.parse(f"s3://{bucket_name}/a", S3Config("http://s3.test")).read()
    assert (
        StoragePath.parse(f"s3://{bucket_name}/a", S3Config("http://s3.test", addressing_style="virtual")).read()
        == b"text"
    )


def test_multipart_upload_uses_equal_part_sizes(proxy, monkeypatch):
    monkeypatch.setattr(streams, "PART_BYTES", 8)
    monkeypatch.setattr(streams, "MAX_PART_COUNT", 1002)
    part_sizes = []

    def accept_part(request):
        if "partNumber" not in request.path:
            return None
        part_sizes.append(len(request.body))
        return "accepted"

    proxy.fault = accept_part
    with pytest.raises(StorageError, match="exceeds the limit of 8,016 bytes"):
        (proxy.bucket / "large").write(bytes(9000))
    assert part_sizes == [8] * 1002 and proxy.requests[-1] == "DELETE"


@pytest.mark.parametrize("state", ["completed", "aborted", "aborted_with_older_object"])
def test_no_such_upload_succeeds_only_if_upload_completed(proxy, monkeypatch, state):
    monkeypatch.setattr(streams, "PART_BYTES", PART_SIZE)
    file, content = proxy.bucket / "large", random.Random(0).randbytes(PART_SIZE + 1)
    if state == "aborted_with_older_object":
        file.write(content[::-1])
    faults = ["unanswered"] * (state == "completed") + [(404, "NoSuchUpload")]
    proxy.fault = lambda request: faults.pop(0) if is_completion(request) else None
    if state == "completed":
        file.write(content)
        assert file.read() == content
    else:
        with pytest.raises(StorageError, match="NoSuchUpload"):
            file.write(content)
    assert not faults


def test_requester_pays_applies_only_to_listed_buckets(proxy):
    (proxy.bucket / "src/a").write(b"text")
    bucket_name = proxy.bucket.path

    def require_payer(request):
        is_signed = "x-amz-request-payer" in request.headers["Authorization"]
        return None if is_signed and request.headers["x-amz-request-payer"] == "requester" else (403, "AccessDenied")

    proxy.fault = require_payer
    with pytest.raises(StorageError, match=rf"requester_pays: \[{bucket_name}\]"):
        StoragePath.parse(str(proxy.bucket), S3Config(proxy.endpoint, requester_pays=("other",))).list_names()
    directory = StoragePath.parse(f"{proxy.bucket}/src", S3Config(proxy.endpoint, requester_pays=(bucket_name,)))
    assert directory.list_names() == ["a"] and (directory / "a").open().read() == b"text"


@pytest.mark.parametrize(
    ("bucket_name", "anonymous", "expected"),
    [
        ("arxiv", False, r"is requester-pays: set `requester_pays: \[arxiv\]`"),
        ("commoncrawl", True, "accepts only signed requests"),
    ],
)
def test_access_denied_names_known_bucket_requirement(proxy, bucket_name, anonymous, expected):
    proxy.fault = lambda request: (403, "AccessDenied")
    with pytest.raises(StorageError, match=expected):
        StoragePath.parse(f"s3://{bucket_name}/a", S3Config(proxy.endpoint, anonymous=anonymous)).read()


def test_missing_credentials_for_commoncrawl_do_not_suggest_anonymous_access(proxy, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(StorageError, match=r"only signed requests.*leave `anonymous` off"):
        StoragePath.parse("s3://commoncrawl/a", S3Config(proxy.endpoint, region="us-east-1")).read()


def test_lock_reports_missing_conditional_puts(proxy):
    proxy.fault = lambda request: (501, "NotImplemented") if request.headers["If-None-Match"] else None
    with pytest.raises(StorageError, match="conditional puts"), (proxy.bucket / "lock").lock():
        pass


def test_retries_stop_at_the_deadline(proxy, monkeypatch):
    clock, delays = time.monotonic, []
    monkeypatch.setattr(time, "sleep", delays.append)
    monkeypatch.setattr(time, "monotonic", lambda: clock() + sum(delays))
    proxy.fault = lambda request: (503, "SlowDown")
    with limit_request_time(35), pytest.raises(UnavailableError, match="SlowDown"):
        proxy.bucket.list_names()
    assert 0 < sum(delays) < 35


def test_throttled_read_is_requeued(proxy, monkeypatch):
    monkeypatch.setattr(client, "RETRY_TIMEOUT_SECONDS", 0.001)
    files = [proxy.bucket / name for name in "ab"]
    for file in files:
        file.write(file.name.encode())
    requested_names = []

    def throttle_until_b_is_read(request):
        requested_names.append(request.path[-1])
        return None if "b" in requested_names else (503, "SlowDown")

    proxy.fault = throttle_until_b_is_read
    assert map_with_retries(InProcessExecutor(), StoragePath.read, files, OutagePolicy(60, 0), None) == [b"a", b"b"]
    assert requested_names[-3:] == ["a", "b", "a"]
