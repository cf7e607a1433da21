"""Limits on the HTTP and S3 requests of one sensor or schedule tick."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from corpus_assets.assets.automation import retry_policy
from corpus_assets.resources.storage.retry import limit_request_time, retry_after_by_host

REQUEST_SECONDS = 35
"""Dagster fails a tick after 60 s. A request that starts just before this deadline can take up to 15 s more."""
_CURSOR_KEY = "corpus/retry-after"
_LOCK = threading.Lock()


@contextmanager
def limit_tick_requests(instance: dg.DagsterInstance) -> Iterator[None]:
    """Set a deadline for requests, and persist `Retry-After` in `instance`, since a code server may restart."""
    _sync_retry_times(instance)
    try:
        with limit_request_time(REQUEST_SECONDS):
            yield
    finally:
        _sync_retry_times(instance)


def _sync_retry_times(instance: dg.DagsterInstance) -> None:
    with _LOCK:
        stored = retry_policy.load_cursor(instance, _CURSOR_KEY) or {}
        for host, retry_at in stored.items():
            retry_after_by_host[host] = max(retry_at, retry_after_by_host.get(host, 0))
        active = {host: retry_at for host, retry_at in retry_after_by_host.copy().items() if retry_at > time.time()}
        if active != stored:
            retry_policy.save_cursor(instance, _CURSOR_KEY, active)
