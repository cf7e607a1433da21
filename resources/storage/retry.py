"""Deadlines for requests, and retries of whole tasks during the outage of a remote service."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

from corpus_assets.resources.compute.executor import Executor
from corpus_assets.resources.errors import CorpusError

MIN_CONSECUTIVE_FAILURES = 32
"""A round of tasks is aborted only after this many consecutive failures, so that a few files never block the rest."""

retry_after_by_host: dict[str, float] = {}
"""For each `host:port` that sent `Retry-After`, the Unix time before which this process sends it no request."""

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


class UnavailableError(CorpusError):
    """A service is overloaded or not responding, and the retries of one request are exhausted."""

    retry_at: float = 0
    """The Unix time that the service's `Retry-After` header stands for, or 0."""


@contextmanager
def limit_request_time(seconds: float) -> Iterator[None]:
    """Make this thread's HTTP and S3 requests raise `UnavailableError` rather than wait for more than `seconds`."""
    token = _deadline.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


def get_remaining_seconds() -> float:
    """Return the time until the deadline of `limit_request_time`, or infinity outside it."""
    return _deadline.get() - time.monotonic()


@dataclass(frozen=True)
class OutagePolicy:
    """Retry every `interval` seconds, until no task has succeeded for `timeout` seconds."""

    timeout: float
    interval: float


class _Outage:
    """The failures since the last successful task."""

    def __init__(self, policy: OutagePolicy, task_count: int) -> None:
        self._policy, self._task_count, self._pending_count = policy, task_count, task_count
        self._start_time = self._retry_at = 0.0
        self._failure_count = 0

    def record_result(self, result: object) -> None:
        if not isinstance(result, UnavailableError):
            self._failure_count = 0
            self._pending_count -= 1
            return
        if not self._failure_count:
            self._start_time = time.monotonic()
            logging.getLogger(__name__).info("Requeuing a task: %s", result)
        self._failure_count += 1
        self._retry_at = max(self._retry_at, result.retry_at)
        if self._failure_count >= MIN_CONSECUTIVE_FAILURES and self._get_time_left() <= 0:
            raise self._build_error(result)

    def wait_for_retry(self, error: UnavailableError) -> None:
        """Sleep until the next round, or raise `CorpusError` if it cannot start within the timeout."""
        time_left, required_delay = self._get_time_left(), max(self._retry_at - time.time(), 0)
        if required_delay >= time_left:
            raise self._build_error(error)
        delay = max(required_delay, min(self._policy.interval, time_left))
        logging.getLogger(__name__).warning(
            "%s Retrying %d of %d tasks in %.0f s, for up to %.0f s more (`outage_timeout`).",
            *(error, self._pending_count, self._task_count, delay, time_left),
        )
        time.sleep(delay)

    def _get_time_left(self) -> float:
        return self._policy.timeout - (time.monotonic() - self._start_time if self._failure_count else 0)

    def _build_error(self, error: UnavailableError) -> CorpusError:
        return CorpusError(
            f"{error} {self._pending_count} of {self._task_count} tasks could not be finished within `outage_timeout` "
            f"({self._policy.timeout:g} s). Finished work is kept; run again to do the rest."
        )


def _call_catching[T](function: Callable[[Any], T], task: Any) -> T | UnavailableError:
    try:
        return function(task)
    except UnavailableError as error:
        return error


def map_with_retries[T](
    executor: Executor,
    function: Callable[[Any], T],
    tasks: Sequence[Any],
    policy: OutagePolicy | None,
    max_concurrency: int | None,
) -> list[T]:
    """Like `map`, but with a `policy`, tasks that raise `UnavailableError` run again after all the others."""
    if policy is None:
        return executor.map(function, tasks, max_concurrency)
    outage, pending = _Outage(policy, len(tasks)), list(range(len(tasks)))
    results: dict[int, Any] = {}
    while True:
        batch = [tasks[index] for index in pending]
        outcomes = executor.map(partial(_call_catching, function), batch, max_concurrency, outage.record_result)
        results.update(zip(pending, outcomes, strict=True))
        pending = [index for index in pending if isinstance(results[index], UnavailableError)]
        if not pending:
            return [results[index] for index in range(len(tasks))]
        outage.wait_for_retry(results[pending[0]])


def call_with_retries[T](function: Callable[[], T], policy: OutagePolicy | None) -> T:
    """Call `function` in this process. With a `policy`, call it again while it raises `UnavailableError`."""
    if policy is None:
        return function()
    outage = _Outage(policy, 1)
    while True:
        try:
            return function()
        except UnavailableError as error:
            outage.record_result(error)
            outage.wait_for_retry(error)
