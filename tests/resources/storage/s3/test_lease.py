import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from corpus_assets.resources.storage.s3 import lease
from corpus_assets.resources.storage.s3.client import StorageError

HOLD_LOCK_SCRIPT = """
import sys
from corpus_assets.resources.storage.path import StoragePath
with StoragePath.parse(sys.argv[1]).lock():
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def short_lease(monkeypatch):
    monkeypatch.setattr(lease, "HEARTBEAT_SECONDS", 0.1)
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1.5)


def test_heartbeat_holds_lock_until_release(s3, short_lease):
    with (s3 / "lock").lock(), pytest.raises(TimeoutError), (s3 / "lock").lock(timeout=2):
        pass
    with (s3 / "lock").lock(timeout=0):
        (s3 / "result").write(b"")
    assert (s3 / "result").exists()


def test_lock_blocks_until_released(s3):
    def read_under_lock():
        with (s3 / "lock").lock():
            return (s3 / "result").read()

    with ThreadPoolExecutor(1) as threads, (s3 / "lock").lock():
        waiting = threads.submit(read_under_lock)
        time.sleep(0.3)
        (s3 / "result").write(b"first")
    assert waiting.result() == b"first"


def test_dead_local_holder_is_replaced_immediately(s3):
    command = [sys.executable, "-c", HOLD_LOCK_SCRIPT, f"{s3}/lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(TimeoutError), (s3 / "lock").lock(timeout=0):
            pass
        holder.kill()
    with (s3 / "lock").lock(timeout=0):
        pass


def test_remote_holder_is_replaced_after_lease_expiry(s3, short_lease):
    (s3 / "lock").write(b"elsewhere 1")
    start_time = time.monotonic()
    with (s3 / "lock").lock(timeout=20):
        assert time.monotonic() - start_time >= lease.LEASE_SECONDS


def test_lost_lease_blocks_writes(s3, monkeypatch):
    monkeypatch.setattr(lease, "LEASE_SECONDS", 0.3)  # shorter than a heartbeat, as if the process were suspended
    (s3 / "manifest").write(b"theirs")
    with (s3 / "lock").lock():
        (s3 / "lock").write(b"successor 1")
        time.sleep(0.2)
        for change in (lambda file: file.write(b"mine"), lambda file: file.delete(), lambda file: file.move(s3 / "x")):
            with pytest.raises(lease.LeaseLostError):
                change(s3 / "manifest")
    assert {name: (s3 / name).read() for name in s3.list_names()} == {"lock": b"successor 1", "manifest": b"theirs"}


def test_lock_is_acquired_despite_lost_response(proxy):
    proxy.fault = lambda request: "unanswered" if proxy.requests == ["GET", "PUT"] else None
    with (proxy.bucket / "lock").lock(timeout=0):
        assert proxy.requests[:4] == ["GET", "PUT", "PUT", "GET"]


def test_lock_rejects_server_that_ignores_conditions(proxy):
    put_object = lease._Lease._put_object
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lease._Lease, "_put_object", lambda self, text, condition: put_object(self, text, {}))
        with pytest.raises(StorageError, match="ignores conditional puts"), (proxy.bucket / "lock").lock():
            pass
