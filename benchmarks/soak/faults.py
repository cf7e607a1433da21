"""The faults. Each disturbs one attempt at a site, and says whether it struck before the attempt had ended."""

import itertools
import os
import random
import resource
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from benchmarks.soak import proxy
from benchmarks.soak.project import InProcessExecutor, SoakProject
from corpus_assets.resources.compute.executor import Executor
from corpus_assets.resources.errors import CorpusError
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.resources.storage.s3 import client

_CLEAR_ERROR, _TRACEBACK = 1, 70
_HUNG_SECONDS = 120


class UnexpectedExitError(Exception):
    """A run ended with something other than success, a kill or a plain error message."""


def install_write_hook(act: Callable[[], object]) -> None:
    """From now on, call `act` before this process writes, renames or deletes any file of a store."""

    def preceded(method: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *arguments: (act(), method(*arguments))[1]

    for name in ("create", "move", "delete"):
        setattr(StoragePath, name, preceded(getattr(StoragePath, name)))


def _fork_with_fault(work: Callable[[Executor], object], change: int = -1, act: Callable[[], object] = list) -> int:
    """Start a child that calls `act` before its change of that number."""
    if child := os.fork():
        return child
    counter, status = itertools.count(), 0
    signal.alarm(_HUNG_SECONDS)
    client.RETRY_TIMEOUT_SECONDS = 0.5
    install_write_hook(lambda: next(counter) == change and act())
    try:
        work(InProcessExecutor(1))
    except CorpusError, OSError:  # what the command shows as one line
        status = _CLEAR_ERROR
    except BaseException:
        status = _TRACEBACK
        traceback.print_exc()
    finally:
        os._exit(status)


def _wait_for_child(child: int) -> int:
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status not in (0, _CLEAR_ERROR, -signal.SIGKILL):
        raise UnexpectedExitError(f"a run ended with status {status}")
    return status


def _kill_self() -> None:
    os.kill(os.getpid(), signal.SIGKILL)


def _limit_file_size(size: int) -> None:
    """Make the kernel refuse to grow any file past `size`, as a full disk would."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def count_changes(work: Callable[[Executor], object]) -> int:
    """Do the work in a child, and say how many changes it made."""
    reader, writer = os.pipe()

    def counted(executor: Executor) -> None:
        install_write_hook(partial(os.write, writer, b"."))
        work(executor)

    child = _fork_with_fault(counted)
    os.close(writer)
    with os.fdopen(reader, "rb") as dots:
        count = len(dots.read())
    if _wait_for_child(child):
        raise UnexpectedExitError("an undisturbed run failed")
    return count


@dataclass
class FaultInjector:
    site: SoakProject
    chance: random.Random
    work: Callable[[Executor], object]
    changes: int
    """How many an undisturbed attempt makes."""
    plan: Callable[[str], tuple[int, int]] | None = None
    requests: int = 0
    corrupted: set[str] = field(default_factory=set)

    def _choose_change_index(self) -> int:
        """Choose a write, favoring early ones, since a resumed run has less to do."""
        return int(self.changes * self.chance.random() ** 1.5)

    def kill(self) -> bool:
        return _wait_for_child(_fork_with_fault(self.work, self._choose_change_index(), _kill_self)) == -signal.SIGKILL

    def full_disk(self) -> bool:
        room = self.chance.choice([0, 100, 1000, 4000])
        return (
            _wait_for_child(_fork_with_fault(self.work, self._choose_change_index(), partial(_limit_file_size, room)))
            == _CLEAR_ERROR
        )

    def two_runs(self) -> bool:
        """One of them may be killed, and the other has to succeed."""
        first, second = (
            _fork_with_fault(self.work, self.chance.choice([-1, self._choose_change_index()]), _kill_self),
            _fork_with_fault(self.work),
        )
        statuses = [os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in (first, second)]
        if statuses not in ([0, 0], [-signal.SIGKILL, 0]):
            raise UnexpectedExitError(f"two runs at once ended with {statuses}")
        return True

    def corrupt_file(self) -> bool:
        """Corrupt a shard, a checkpoint or a manifest."""
        if not (names := sorted(name for name in self.site.get_modification_times() if name.startswith("sources/"))):
            return False
        file = self.site.store / (name := self.chance.choice(names))
        if not (content := bytearray(file.read())):
            return False
        location, kind = (
            self.chance.randrange(len(content)),
            self.chance.choice(["missing", "cut", "empty", "bit", "bit"]),
        )
        content[location] ^= 1 << self.chance.randrange(8)
        if kind == "missing":
            file.delete()
        else:
            file.write(bytes({"cut": content[:location], "empty": b"", "bit": content}[kind]))
        self.corrupted.add(name)
        return True

    def s3_errors(self) -> bool:
        """A few, which the client may ride out, or an outage that lasts until the run has given up."""
        assert self.plan
        skip = int(self.requests * self.chance.random() ** 2)
        self.plan(f"{self.chance.choice(proxy.KINDS)} {skip} {self.chance.choice([2, 10**6, 10**6])}")
        try:
            _wait_for_child(_fork_with_fault(self.work))
        finally:
            faults = self.plan("none 0 0")[1]
        return faults > 0

    def start_command(self) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [sys.executable, "-m", "corpus_assets", "run", "--workers", "2"],
            cwd=self.site.directory,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def kill_command(self) -> bool:
        """With Dagster and workers. Either all its processes die, or only the first, which leaves orphans."""
        files, end = (
            len(self.site.get_modification_times()) + self.chance.randint(2, 40),
            self.chance.choice([os.kill, os.killpg]),
        )
        process = self.start_command()
        while process.poll() is None:
            with suppress(OSError):
                if len(self.site.get_modification_times()) >= files:
                    end(process.pid, signal.SIGKILL)
            time.sleep(0.02)
        process.communicate()
        return process.returncode == -signal.SIGKILL

    def two_commands(self) -> bool:
        for process in [self.start_command(), self.start_command()]:
            require_success(process)
        return True


def require_success(process: subprocess.Popen[str]) -> None:
    shown = process.communicate()[0]
    if process.returncode or "Traceback" in shown:
        raise UnexpectedExitError(f"`corpus run` ended with status {process.returncode}: {shown[-2000:]}")
