"""The CPU time of a tree of processes, which holds up better than the clock on a machine that others use."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil

from benchmarks.race import UNSET

SAMPLE_SECONDS = 0.04


@dataclass
class CpuClock:
    """Samples of the CPU time that a process and its descendants have spent."""

    root: psutil.Process
    ignored: Collection[psutil.Process] = ()
    _spent: dict[psutil.Process, float] = field(default_factory=dict)
    _samples: list[tuple[float, float]] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return sum(self._spent.values())

    def take_sample(self) -> None:
        with suppress(psutil.NoSuchProcess):
            for process in {self.root, *self.root.children(recursive=True)}.difference(self.ignored):
                self._spent[process] = sum(process.cpu_times()[:2])
        self._samples.append((time.time(), self.seconds))
        time.sleep(SAMPLE_SECONDS)

    def get_stage_seconds(self, store: Path) -> dict[str, float]:
        """Return each stage's time since the previous manifest"""
        ends = sorted((file.stat().st_mtime, file.parent.name) for file in store.glob("sources/*/*/*/manifest.json"))
        spent = np.interp([end for end, _ in ends], *zip(*self._samples, strict=True))
        stages = dict.fromkeys((stage for _, stage in ends), 0.0)
        for (_, stage), (before, after) in zip(ends, pairwise([0, *spent]), strict=True):
            stages[stage] += after - before
        return stages


def start_corpus(directory: Path, arguments: list[str], output: int) -> psutil.Popen:
    environment = {name: value for name, value in os.environ.items() if name not in UNSET}
    command = [sys.executable, "-m", "corpus_assets", *arguments]
    return psutil.Popen(command, cwd=directory, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output)


def run_corpus(directory: Path, arguments: list[str], status: int = 0) -> tuple[float, CpuClock]:
    """Run a command, and return its CPU seconds with their samples."""
    before = sum(os.times()[2:4])
    with tempfile.TemporaryFile() as output:
        process = start_corpus(directory, arguments, output.fileno())
        clock = CpuClock(process)
        while process.poll() is None:
            clock.take_sample()
        if process.returncode != status:
            output.seek(0)
            raise SystemExit(f"corpus {' '.join(arguments)} failed:\n{output.read().decode()[-2000:]}")
    # Samples miss a process's last moments, and the system's count misses those that nobody waited for.
    return max(clock.seconds, sum(os.times()[2:4]) - before), clock
