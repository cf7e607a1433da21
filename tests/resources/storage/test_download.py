import pickle
import random

import pytest

from corpus_assets.resources.errors import CorpusError
from corpus_assets.resources.storage import http
from corpus_assets.resources.storage.http_config import HttpConfig
from corpus_assets.resources.storage.retry import UnavailableError, limit_request_time
from tests.host import serve_host

CONTENT = random.Random(0).randbytes(600_000)


@pytest.fixture
def host():
    with serve_host() as host:
        host.files["/a"] = CONTENT
        yield host


def download_with_faults(host, *faults, name="a", timeout=5):
    host.faults["/a"] = list(faults)
    root = pickle.loads(pickle.dumps(http.parse_url(host.url, HttpConfig("tester", timeout, 3, 0.002))))
    with (root / name).open() as file:
        return b"".join(iter(lambda: file.read(70_000), b""))


def test_download_honors_retry_after(host):
    throttled = {"status": 429, "headers": {"Retry-After": 1}}
    assert download_with_faults(host, 503, {"status": 503, "headers": {"Retry-After": "soon"}}, throttled) == CONTENT
    assert len(host.log) == 4 and host.log[3][3] - host.log[2][3] >= 1


def test_interrupted_download_resumes_with_range(host):
    assert download_with_faults(host, {"cut": 1000}, 503, {"cut": 300_000}) == CONTENT
    assert [headers["Range"] for _, _, headers, _ in host.log] == [None, "bytes=1000-", "bytes=1000-", "bytes=301000-"]


def test_random_interruptions_preserve_content(host):
    rng = random.Random(1)
    for _ in range(15):
        cuts = sorted(rng.sample(range(1, len(CONTENT)), 3))
        assert download_with_faults(host, *({"cut": cut, "whole": rng.random() < 0.5} for cut in cuts)) == CONTENT


def test_stalled_response_times_out_and_retries(host):
    assert download_with_faults(host, {"wait": 1}, {"cut": 5, "stall": 1}, timeout=0.3) == CONTENT
    assert len(host.log) >= 3


@pytest.mark.parametrize("then", [{"body": CONTENT[::-1]}, {"shift": 1}, {"body": CONTENT[:500]}])
def test_resume_rejects_changed_content(host, then):
    with pytest.raises(OSError, match="something else"):
        download_with_faults(host, {"cut": 1000}, then)


def test_exhausted_retries_raise(host):
    with pytest.raises(UnavailableError, match="answered 503"):
        download_with_faults(host, *[503] * 9)
    assert len(host.log) == 4
    with pytest.raises(UnavailableError, match="keeps breaking"):
        download_with_faults(host, *[{"cut": 0}] * 9)
    with pytest.raises(FileNotFoundError):
        download_with_faults(host, name="b")


def test_long_retry_after_raises_and_blocks_host(host):
    for name in ("a", "b"):
        with pytest.raises(UnavailableError, match="Retry-After allows no request before") as error:
            download_with_faults(host, {"status": 503, "headers": {"Retry-After": 600}}, name=name)
    assert len(host.log) == 1
    assert pickle.loads(pickle.dumps(error.value)).retry_at == error.value.retry_at > 0


def test_no_request_or_retry_starts_after_the_deadline(host):
    with limit_request_time(0), pytest.raises(UnavailableError, match="time limit"):
        download_with_faults(host)
    assert not host.log
    with limit_request_time(30), pytest.raises(UnavailableError, match="answered 429"):
        download_with_faults(host, {"status": 429, "headers": {"Retry-After": 40}})
    assert len(host.log) == 1


def test_forbidden_response_blocks_further_requests(host):
    for name in ("a", "b"):
        with pytest.raises(CorpusError, match="/a answered 403"):
            download_with_faults(host, 403, name=name)
    assert len(host.log) == 1


def test_parse_url_rejects_credentials_without_quoting_them():
    with pytest.raises(ValueError, match="password") as error:
        http.parse_url("http://me:hunter2@127.0.0.1/", HttpConfig("tester", 1, 0, 1))
    assert "hunter2" not in str(error.value)
