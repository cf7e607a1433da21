"""Locks on S3: a lease object that its holder renews every few seconds with a conditional put.

No two machines' clocks are compared. A waiter takes over a lease that it has observed unchanged for `LEASE_SECONDS`,
and a holder that has not renewed recently must renew before it writes.
"""

import fcntl
import socket
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any, NamedTuple

from corpus_assets.resources.storage.s3.client import (
    SCHEME,
    PreconditionFailedError,
    S3Config,
    StorageError,
    split_path,
)

HEARTBEAT_SECONDS, LEASE_SECONDS = 5.0, 30.0
_FREE = "free"

_held_leases: set[_Lease] = set()
_verified_servers: set[S3Config] = set()
"""The servers that are verified to support conditional puts."""


class LeaseLostError(StorageError):
    """Another run has taken over the lock."""


def call_fenced[T](s3_config: S3Config, path: str, request: Callable[[Any], T]) -> T:
    """Send the mutating `request`. Raise `LeaseLostError` if this process has lost one of its leases."""

    def check_and_send(client: Any) -> T:
        for lease in list(_held_leases):
            lease.require_held()
        return request(client)

    return s3_config.call_with_retries(path, check_and_send)


@contextmanager
def hold_lease(s3_config: S3Config, path: str, timeout: float) -> Iterator[None]:
    """Acquire the lease at `path` within `timeout` seconds, and renew it until the block exits."""
    lease = _Lease(s3_config, path)
    with _hold_liveness_lock(lease.holder):
        lease.acquire(timeout)
        done = threading.Event()
        _held_leases.add(lease)
        try:
            lease.require_conditional_puts()
            threading.Thread(target=lease.run_heartbeat, args=(done,), daemon=True).start()
            yield
        finally:
            done.set()
            _held_leases.discard(lease)
            lease.release()


class _LeaseState(NamedTuple):
    holder: str
    version: str | None
    age: float
    """Seconds since it was written, by the server's clock alone."""


class _Lease:
    def __init__(self, s3_config: S3Config, path: str) -> None:
        self._s3_config, self._path = s3_config, path
        self.holder = uuid.uuid4().hex
        self._version: str | None = None
        self._write_count = 0
        self._renewal_times = (0.0, 0.0)
        self._is_lost = False
        self._mutex = threading.Lock()

    def acquire(self, timeout: float) -> None:
        start_time = unchanged_since = time.monotonic()
        observed_version = None
        while True:
            request_time, state = time.monotonic(), self._read_state()
            if state.version != observed_version:
                observed_version, unchanged_since = state.version, time.monotonic()
            if (
                state.holder == _FREE
                or request_time - unchanged_since >= LEASE_SECONDS
                or state.age >= 2 * LEASE_SECONDS
                or _is_dead_local_holder(state.holder)
            ):
                self._version = state.version
                if self._compare_and_swap(self.holder):
                    return
            waited = time.monotonic() - start_time
            if 0 <= timeout <= waited:
                raise TimeoutError(f"{SCHEME}{self._path} is held by another run.")
            time.sleep(min(0.05 + waited / 4, HEARTBEAT_SECONDS / 2))

    def require_conditional_puts(self) -> None:
        """Raise `StorageError` if the server ignores conditional puts, which would grant every run the lock."""
        if self._s3_config not in _verified_servers:
            with suppress(PreconditionFailedError):
                self._put_object(f"{self.holder} 0", {"IfNoneMatch": "*"})
                raise StorageError(f"{SCHEME}{self._path}: this server ignores conditional puts, which locks need.")
            _verified_servers.add(self._s3_config)

    def run_heartbeat(self, done: threading.Event) -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            with suppress(StorageError), self._mutex:
                self._renew()

    def require_held(self) -> None:
        # The monotonic clock stops while the machine is suspended, and the wall clock may be set back.
        if max(time.monotonic() - self._renewal_times[0], time.time() - self._renewal_times[1]) > LEASE_SECONDS / 3:
            with self._mutex:
                self._renew()
        if self._is_lost:
            raise LeaseLostError(f"Another run has taken over {SCHEME}{self._path}, so this one stops. Run it again.")

    def release(self) -> None:
        with suppress(StorageError), self._mutex:  # if S3 is unreachable, the lease expires
            lost, self._is_lost = self._is_lost, True
            if not lost:
                self._compare_and_swap(_FREE)

    def _renew(self) -> None:
        self._is_lost = self._is_lost or not self._compare_and_swap(self.holder)

    def _compare_and_swap(self, holder: str) -> bool:
        """Write `holder` if the object is at the last known version, and return whether it was. Each body is unique."""
        self._write_count += 1
        now = time.monotonic(), time.time()
        condition = {"IfMatch": self._version} if self._version else {"IfNoneMatch": "*"}
        try:
            self._version = self._put_object(f"{holder} {self.holder} {self._write_count}", condition)
        except PreconditionFailedError, FileNotFoundError:
            if (state := self._read_state()).holder != self.holder:
                return False
            self._version = state.version  # an earlier put succeeded, but its response was lost
            return self._compare_and_swap(holder)
        self._renewal_times = now
        return True

    def _put_object(self, text: str, condition: dict[str, str]) -> str:
        arguments = split_path(self._path) | condition
        return str(
            self._s3_config.call_with_retries(
                self._path, lambda client: client.put_object(**arguments, Body=text.encode())
            )["ETag"]
        )

    def _read_state(self) -> _LeaseState:
        def send_request(client: Any) -> _LeaseState:
            response = client.get_object(**split_path(self._path))
            date = response["ResponseMetadata"]["HTTPHeaders"].get("date")
            age = (parsedate_to_datetime(date) - response["LastModified"]).total_seconds() if date else 0
            holder = response["Body"].read().decode(errors="replace").partition(" ")[0]
            return _LeaseState(holder or _FREE, response["ETag"], age)  # a copied local store has empty lock files

        try:
            return self._s3_config.call_with_retries(self._path, send_request)
        except FileNotFoundError:
            return _LeaseState(_FREE, None, 0)


def _get_liveness_file(holder: str) -> Path:
    return Path(tempfile.gettempdir(), f"corpus-lease-{socket.gethostname()}-{holder}")


@contextmanager
def _hold_liveness_lock(holder: str) -> Iterator[None]:
    """Lock a local file, which the kernel unlocks when the process of `holder` exits."""
    with _get_liveness_file(holder).open("x") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
        finally:
            _get_liveness_file(holder).unlink(missing_ok=True)


def _is_dead_local_holder(holder: str) -> bool:
    if not holder.isalnum():
        return False
    try:
        with _get_liveness_file(holder).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return False
    with suppress(OSError):
        _get_liveness_file(holder).unlink()
    return True
