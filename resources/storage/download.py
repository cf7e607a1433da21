"""HTTP requests with backoff, and resumable downloads.

Each request has its own connection, closed with its response, so that an idle worker holds none open. An error in one
file is an `OSError`, and an overloaded host raises `UnavailableError`. A host that denies access or is unreachable
raises another `CorpusError`, which ends the run.
"""

import io
import logging
import math
import random
import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus
from itertools import count
from typing import Any
from urllib.parse import urlsplit

import requests
import xxhash
from urllib3 import Retry, exceptions

from corpus_assets.resources.errors import CorpusError, RemoteFileNotFoundError, TransferError
from corpus_assets.resources.storage.http_config import HttpConfig
from corpus_assets.resources.storage.retry import UnavailableError, get_remaining_seconds, retry_after_by_host

RETRYABLE_STATUSES = (408, 429, 500, 502, 503, 504)
MAX_BACKOFF_SECONDS = 60
FORBIDDEN_COOLDOWN_SECONDS = 300
"""How long a process sends no request to a host after a 403."""
_FAIL_FAST_TIMEOUT, _FAIL_FAST_RETRIES = 10, 4
_BLOCK_BYTES = 1 << 18
_CONTENT_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+|\*)")

_logger = logging.getLogger(__name__)
_cooldowns: dict[tuple[str, str], tuple[float, str]] = {}


class ForbiddenError(CorpusError):
    """HTTP 403. The constructor starts the host's cooldown, so it also starts in a driver that unpickles the error."""

    def __init__(self, url: str, user_agent: str) -> None:
        super().__init__(url, user_agent)
        if not _get_forbidden_url(url, user_agent):
            _cooldowns[urlsplit(url).netloc, user_agent] = (time.monotonic() + FORBIDDEN_COOLDOWN_SECONDS, url)

    def __str__(self) -> str:
        return (
            f"{self.args[0]} answered 403 Forbidden, so nothing more is asked of that host. It may have blocked this "
            "address for asking too often: wait, lower `max_connections` and set `contact`. Finished files are kept."
        )


def _get_forbidden_url(url: str, user_agent: str) -> str | None:
    """Return the URL that started the current cooldown of `url`'s host, or None."""
    until, forbidden_url = _cooldowns.get((urlsplit(url).netloc, user_agent), (0, ""))
    return forbidden_url if time.monotonic() < until else None


def _get_backoff(backoff: float, failure_count: int) -> float:
    """Return an exponential delay with jitter, so that workers do not retry at the same time."""
    return float(random.uniform(0.5, 1) * min(backoff * 2 ** (failure_count - 1), MAX_BACKOFF_SECONDS))


def _get_retry_at(url: str) -> float:
    return retry_after_by_host.get(urlsplit(url).netloc, 0)


def _build_unavailable_error(url: str, cause: str) -> UnavailableError:
    if (retry_at := _get_retry_at(url)) > time.time():
        cause += f", and its Retry-After allows no request before {datetime.fromtimestamp(retry_at, UTC):%F %T} UTC"
    error = UnavailableError(f"{url} is unavailable: {cause}.")
    error.retry_at = retry_at
    return error


def _wait_before_request(url: str, backoff_delay: float, cause: str) -> None:
    """Sleep for the host's `Retry-After` and `backoff_delay`. If that is too long, raise an error with `cause`."""
    required_delay = max(_get_retry_at(url) - time.time(), 0)
    if required_delay > MAX_BACKOFF_SECONDS or required_delay + backoff_delay >= get_remaining_seconds():
        raise _build_unavailable_error(url, cause)
    time.sleep(required_delay + backoff_delay)


def _send_request(client: HttpConfig, method: str, url: str, headers: dict[str, str] | None) -> requests.Response:
    """Send one request, and record the `Retry-After` of a retryable response."""
    is_urgent = client.fail_fast or math.isfinite(get_remaining_seconds())
    timeout = min(client.timeout, _FAIL_FAST_TIMEOUT) if is_urgent else client.timeout
    with requests.Session() as session:
        session.headers.update({"User-Agent": client.user_agent, "Accept-Encoding": "identity", "Connection": "close"})
        response = session.request(method, url, headers=headers, timeout=timeout, stream=True)
    if response.status_code in RETRYABLE_STATUSES and (retry_after := response.headers.get("Retry-After")):
        with suppress(exceptions.InvalidHeader):
            retry_after_by_host[urlsplit(url).netloc] = time.time() + Retry().parse_retry_after(retry_after)
    return response


def request_with_retries(
    client: HttpConfig, method: str, url: str, headers: dict[str, str] | None = None
) -> requests.Response:
    """Send a request with retries, and return the successful response with its body unread."""
    if forbidden_url := _get_forbidden_url(url, client.user_agent):
        raise ForbiddenError(forbidden_url, client.user_agent)
    cause = "the server is overloaded" if _get_retry_at(url) > time.time() else "the time limit for requests is reached"
    for attempt in count():
        _wait_before_request(url, _get_backoff(client.backoff, attempt) if attempt else 0, cause)
        try:
            response = _send_request(client, method, url, headers)
        except requests.RequestException as error:
            reason = getattr(error.args[0] if error.args else None, "reason", error)
            is_fatal = isinstance(reason, exceptions.SSLError | exceptions.ProxyError)
            if is_fatal or (
                isinstance(reason, exceptions.ConnectTimeoutError) and (client.fail_fast or attempt >= client.retries)
            ):
                raise CorpusError(f"{url} cannot be reached: {reason}") from None
            cause, fail_fast_retries = f"the server gave no usable answer ({type(reason).__name__})", 1
            if not isinstance(error, requests.ConnectionError | requests.Timeout):  # such as a redirect loop
                raise TransferError(cause) from None
        else:
            if response.status_code not in RETRYABLE_STATUSES:
                break
            response.close()
            cause, fail_fast_retries = f"the server answered {response.status_code}", _FAIL_FAST_RETRIES
        if attempt >= (min(client.retries, fail_fast_retries) if client.fail_fast else client.retries):
            raise _build_unavailable_error(url, cause)
        if not attempt:
            _logger.info("Retrying %s %s: %s.", method, url, cause)
    if response.status_code in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
        return response
    response.close()
    if response.status_code == HTTPStatus.FORBIDDEN:
        raise ForbiddenError(url, client.user_agent)
    is_missing = response.status_code in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE)
    raise (RemoteFileNotFoundError if is_missing else TransferError)(f"the server answered {response.status_code}")


def get_content_length(response: requests.Response) -> int | None:
    length = response.headers.get("Content-Length", "")
    return int(length) if length.isdecimal() else None


def _get_validator(response: requests.Response) -> str | None:
    """Return the strong ETag or else the Last-Modified date of `response`, for `If-Range`."""
    etag = response.headers.get("ETag")
    return etag if etag and not etag.startswith("W/") else response.headers.get("Last-Modified")


class _Download(io.RawIOBase):
    def __init__(self, client: HttpConfig, url: str, response: requests.Response) -> None:
        self._client, self._url, self._response = client, url, response
        self._size, self._validator = get_content_length(response), _get_validator(response)
        self._position, self._prefix_hash = 0, xxhash.xxh3_64()
        self._is_interrupted = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        for failure_count in range(self._client.retries + 1):
            if get_remaining_seconds() <= 0:
                raise _build_unavailable_error(self._url, "the time limit for requests is reached")
            if failure_count:
                _wait_before_request(self._url, _get_backoff(self._client.backoff, failure_count), "the download broke")
            try:
                if self._is_interrupted:
                    self._resume()
                data = self._read_chunk(len(buffer))
            except exceptions.HTTPError:
                self._is_interrupted = True
                self._response.close()
                continue
            buffer[: len(data)] = data
            self._position += len(data)
            self._prefix_hash.update(data)
            return len(data)
        raise _build_unavailable_error(self._url, f"the download keeps breaking at byte {self._position}")

    def _read_chunk(self, size: int) -> bytes:
        if self._position == self._size:
            return b""
        data: bytes = self._response.raw.read1(size)
        if not data and self._size is not None:
            raise exceptions.ProtocolError("the body ended early")
        return data

    def _resume(self) -> None:
        _logger.info("Resuming the download of %s at byte %d.", self._url, self._position)
        headers = {"Range": f"bytes={self._position}-"} | ({"If-Range": self._validator} if self._validator else {})
        self._response = request_with_retries(self._client, "GET", self._url, headers)
        is_same_file = (
            self._is_valid_continuation()
            if self._response.status_code == HTTPStatus.PARTIAL_CONTENT
            else self._skip_matching_prefix()
        )
        if not is_same_file:
            raise TransferError(f"the download broke at byte {self._position}, and the server then sent something else")
        self._is_interrupted = False

    def _is_valid_continuation(self) -> bool:
        content_range = _CONTENT_RANGE.fullmatch(self._response.headers.get("Content-Range", ""))
        if not content_range or int(content_range[1]) != self._position:
            return False
        same_size = self._size is None or content_range[2] in ("*", str(self._size))
        return same_size and _get_validator(self._response) in (self._validator, None)

    def _skip_matching_prefix(self) -> bool:
        """Skip the bytes already read from a restarted response, and return whether they are identical."""
        prefix_hash, remaining = xxhash.xxh3_64(), self._position
        while remaining and (data := self._response.raw.read1(min(remaining, _BLOCK_BYTES))):
            prefix_hash.update(data)
            remaining -= len(data)
        self._size, self._validator = get_content_length(self._response), _get_validator(self._response)
        return prefix_hash.digest() == self._prefix_hash.digest()

    def close(self) -> None:
        self._response.close()
        super().close()


def open_url(client: HttpConfig, url: str) -> io.BufferedReader:
    return io.BufferedReader(_Download(client, url, request_with_retries(client, "GET", url)), _BLOCK_BYTES)
