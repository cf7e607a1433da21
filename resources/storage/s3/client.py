"""S3 connection settings, retries, and errors that name the cause and never contain a credential."""

import base64
import hashlib
import logging
import math
import os
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Literal
from urllib.parse import urlsplit

from corpus_assets.resources.errors import CorpusError, UsageError
from corpus_assets.resources.storage.retry import UnavailableError, get_remaining_seconds

SCHEME = "s3://"
RETRY_TIMEOUT_SECONDS = 120.0
"""How long a request is retried after a transient error."""
UNREACHABLE_TIMEOUT_SECONDS = 2.0
"""The retry timeout for an endpoint that has never responded, or whose last retries were exhausted."""

_SINGLE_RETRY_TIMEOUT = 0.001
_TRANSIENT_CODES = {"RequestTimeout", "SlowDown", "Throttling", "ConditionalRequestConflict", "OperationAborted", "429"}
_EXPIRED_CODES = {"ExpiredToken", "TokenRefreshRequired", "InvalidToken", "400"}  # a HEAD response has only a status
_INVALID_CREDENTIAL_CODES = {
    "InvalidAccessKeyId",
    "SignatureDoesNotMatch",
    "InvalidClientTokenId",
    "AuthorizationHeaderMalformed",
}
_CREDENTIALS_HINT = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or `profile` or `anonymous` under `s3:`."
_COMMONCRAWL_HINT = (
    "s3://commoncrawl accepts only signed requests: provide AWS credentials and leave `anonymous` off, or use "
    "https://data.commoncrawl.org as `path`."
)
_VIRTUAL_HOSTED_DOMAINS = (".aliyuncs.com",)
"""Alibaba OSS rejects path-style requests, which are boto3's default for a custom endpoint."""

AddressingStyle = Literal["path", "virtual"]


class StorageError(CorpusError):
    """An S3 request failed. It is not an `OSError`, so that it is never treated as file corruption."""


class StorageUnavailableError(StorageError, UnavailableError):
    """S3 kept throttling or failing until the retries were exhausted."""


class UploadNotFoundError(StorageError):
    """The multipart upload was already completed or aborted."""


class PreconditionFailedError(StorageError):
    """A conditional request found another version of the object."""


class CredentialsError(StorageError):
    """The credentials are missing, wrong or expired."""


class RangeNotSatisfiableError(StorageError):
    """A range lies past the object's end."""


@dataclass(frozen=True)
class S3Config:
    """S3 connection settings. Each process resolves and refreshes credentials through boto3's provider chain."""

    endpoint: str | None = None
    region: str | None = None
    profile: str | None = None
    anonymous: bool = False
    addressing_style: AddressingStyle | None = None
    requester_pays: tuple[str, ...] = ()
    """The buckets whose request and transfer charges the user accepts."""

    def get_addressing_style(self) -> AddressingStyle | None:
        """Return the configured style, or the one that `endpoint` requires. None leaves the choice to boto3."""
        host = urlsplit(self.endpoint or "").hostname or ""
        return self.addressing_style or ("virtual" if host.endswith(_VIRTUAL_HOSTED_DOMAINS) else None)

    def resolve_endpoint(self) -> S3Config:
        """Return a copy with the endpoint resolved from the environment, so that all workers use the same one."""
        endpoint = self.endpoint
        if os.environ.get("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "").lower() != "true":
            endpoint = endpoint or os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        if endpoint and ("@" in endpoint or "?" in endpoint):
            raise UsageError(f"the S3 endpoint must not hold credentials. {_CREDENTIALS_HINT}")
        if endpoint and not endpoint.startswith(("http://", "https://")):
            raise UsageError("the S3 endpoint must start with https:// or http://")
        return replace(self, endpoint=endpoint.rstrip("/") if endpoint else None)

    def call_with_retries[T](self, path: str, request: Callable[[Any], T]) -> T:
        """Call `request` with a boto3 client, and retry it after transient errors. Errors name `path`."""
        from botocore.exceptions import BotoCoreError, ClientError
        from urllib3.exceptions import HTTPError

        if get_remaining_seconds() <= 0:
            raise StorageUnavailableError(f"{SCHEME}{path}: the time limit for requests is reached.")
        has_deadline = math.isfinite(get_remaining_seconds())
        connection = _connections.setdefault((self, os.getpid(), has_deadline), _Connection())
        start_time = time.monotonic()
        for attempt in count():
            try:
                connection.client = connection.client or self._create_client(read_timeout=10 if has_deadline else 60)
                result = request(connection.client)
            except ClientError as error:
                connection.has_responded = True
                failure, retry_timeout = _classify_error_response(error.response, path, self)
            except (BotoCoreError, HTTPError) as error:
                failure, retry_timeout = self._classify_client_failure(error, path, connection.has_responded)
            else:
                connection.has_responded, connection.is_down = True, False
                return result
            if isinstance(failure, CredentialsError):
                connection.client = None  # a tool may have put new credentials in the files
            retry_timeout = min(retry_timeout, UNREACHABLE_TIMEOUT_SECONDS) if connection.is_down else retry_timeout
            if not retry_timeout or (attempt and time.monotonic() - start_time >= retry_timeout):
                connection.is_down = retry_timeout >= UNREACHABLE_TIMEOUT_SECONDS
                break
            delay = random.uniform(0.5, 1) * min(0.05 * 2 ** min(attempt, 10), 10, retry_timeout / 4)
            if delay >= get_remaining_seconds():
                break
            if not attempt:
                logging.getLogger(__name__).info("%s Retrying for up to %.0f s.", failure, retry_timeout)
            time.sleep(delay)
        raise failure  # outside the handler, so that boto's error, which may quote a header, is not chained to it

    def _create_client(self, read_timeout: float) -> Any:
        import boto3
        from botocore import UNSIGNED
        from botocore.config import Config

        style = self.get_addressing_style()
        config = Config(
            s3={"addressing_style": style} if style else None,
            signature_version=UNSIGNED if self.anonymous else None,
            retries={"mode": "standard", "total_max_attempts": 1},  # our retries also cover a truncated body
            connect_timeout=5,
            read_timeout=read_timeout,
            max_pool_connections=32,
            request_checksum_calculation="when_required",  # many other servers refuse the newer checksums
            response_checksum_validation="when_required",
        )
        session = boto3.session.Session(profile_name=self.profile)
        try:
            client = session.client("s3", region_name=self.region, endpoint_url=self.endpoint, config=config)
        except ValueError:
            raise UsageError("The S3 endpoint or region is not valid.") from None
        client.meta.events.register("before-sign.s3.DeleteObjects", _set_content_md5)
        client.meta.events.register("before-parameter-build.s3", self._set_request_payer)
        return client

    def _set_request_payer(self, params: dict[str, Any], model: Any, **_: Any) -> None:
        if params.get("Bucket") in self.requester_pays and "RequestPayer" in model.input_shape.members:
            params["RequestPayer"] = "requester"

    def _classify_client_failure(self, error: Exception, path: str, has_responded: bool) -> tuple[Exception, float]:
        """Return the exception and the retry timeout for a request that got no complete response."""
        from botocore import exceptions as boto
        from urllib3.exceptions import HTTPError

        error_name, endpoint = type(error).__name__, self.endpoint or "AWS"
        retry_timeout = RETRY_TIMEOUT_SECONDS if has_responded else UNREACHABLE_TIMEOUT_SECONDS
        if isinstance(error, boto.ConnectionError | boto.HTTPClientError | boto.IncompleteReadError | HTTPError):
            hint = "Check the network, and `endpoint` under `s3:` or AWS_ENDPOINT_URL."
            error_type = StorageUnavailableError if has_responded else StorageError
            return error_type(f"{SCHEME}{path}: cannot reach S3 at {endpoint} ({error_name}). {hint}"), retry_timeout
        if isinstance(error, boto.ProfileNotFound | boto.ParamValidationError | boto.InvalidRegionError):
            return StorageError(f"{SCHEME}{path}: {error}"), 0
        hint = _COMMONCRAWL_HINT if path.partition("/")[0] == "commoncrawl" else _CREDENTIALS_HINT
        message = f"{SCHEME}{path}: found no usable credentials ({error_name}). {hint}"
        retry_timeout = RETRY_TIMEOUT_SECONDS if has_responded else 0  # a credential refresh may fail transiently
        return CredentialsError(message), retry_timeout


@dataclass
class _Connection:
    client: Any = field(default=None, repr=False)
    has_responded: bool = False
    is_down: bool = False


_connections: dict[tuple[S3Config, int, bool], _Connection] = {}
"""Keyed by process id too, because a forked child must not share its parent's connections."""


def _set_content_md5(request: Any, **_: Any) -> None:
    """Replace boto3's CRC32 headers with `Content-MD5`, which older MinIO, Dell ECS and Alibaba OSS require."""
    for name in [name for name in request.headers if "checksum" in name.lower()]:
        del request.headers[name]
    digest = hashlib.md5(request.body, usedforsecurity=False).digest()
    request.headers["Content-MD5"] = base64.b64encode(digest).decode()


def _get_denial_hint(bucket: str, s3_config: S3Config) -> str:
    """Return the likely fix for a 403 from `bucket`. S3's response is the same for each of these causes."""
    if bucket == "commoncrawl":
        return _COMMONCRAWL_HINT
    hint = "Check the credentials and their permissions."
    if s3_config.anonymous:
        hint = "If the bucket accepts only signed requests, remove `anonymous` under `s3:` and provide credentials."
    if bucket in s3_config.requester_pays:
        return hint
    condition = "arXiv's bucket is requester-pays:" if bucket == "arxiv" else "If the bucket is requester-pays,"
    return f"{hint} {condition} set `requester_pays: [{bucket}]` under `s3:` to accept the charges."


def _classify_error_response(response: Any, path: str, s3_config: S3Config) -> tuple[Exception, float]:
    """Return the exception and the retry timeout for `response`. S3's message is omitted: it may quote a key."""
    code = str(response.get("Error", {}).get("Code"))
    status = response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    url = SCHEME + path
    if code in ("NoSuchKey", "404"):
        return FileNotFoundError(2, "No such object", url), 0
    if code == "NoSuchBucket":
        return StorageError(f"{url}: there is no bucket `{path.partition('/')[0]}`. Create it, or correct the name."), 0
    if code == "NoSuchUpload":
        return UploadNotFoundError(f"{url}: the multipart upload was aborted ({code}). Run again."), 0
    if code in ("SecondLevelDomainForbidden", "PathStyleDomainForbidden"):
        return StorageError(f"{url}: the server requires `addressing_style: virtual` under `s3:` ({code})."), 0
    if code == "NotImplemented":
        hint = "The store and releases need conditional puts, which Alibaba OSS and some other servers lack."
        return StorageError(f"{url}: the server does not support this request ({code}). {hint}"), 0
    if status == 412:
        return PreconditionFailedError(f"{url} was replaced while it was being read. Run again."), 0
    if status == 416:
        return RangeNotSatisfiableError(f"{url} is shorter than expected."), 0
    if code in _EXPIRED_CODES:
        return CredentialsError(
            f"{url}: the credentials have expired ({code}). Use a role, which renews them."
        ), _SINGLE_RETRY_TIMEOUT
    if code in _INVALID_CREDENTIAL_CODES:
        return CredentialsError(
            f"{url}: S3 refused the credentials ({code}). {_CREDENTIALS_HINT}"
        ), _SINGLE_RETRY_TIMEOUT
    if status in (401, 403):
        return StorageError(
            f"{url}: access is denied ({code}). {_get_denial_hint(path.partition('/')[0], s3_config)}"
        ), 0
    is_transient = code in _TRANSIENT_CODES or status == 429 or (status >= 500 and status != 501)
    error_type = StorageUnavailableError if is_transient else StorageError
    return error_type(f"{url}: S3 answered {status} ({code})."), RETRY_TIMEOUT_SECONDS * is_transient


def split_path(path: str) -> dict[str, str]:
    """Split `bucket/key` into boto3's `Bucket` and `Key` arguments."""
    bucket, _, key = path.partition("/")
    return {"Bucket": bucket, "Key": key}
