"""Launching runs as the UI's button does, through its GraphQL interface."""

import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson
import psutil

from benchmarks.timings.clock import CpuClock, start_corpus

_LAUNCH = """mutation($run: ExecutionParams!) {
  launchRun(executionParams: $run) { __typename ... on LaunchRunSuccess { run { runId } } } }"""
_STATUS = "query($id: ID!) { runOrError(runId: $id) { ... on Run { status } } }"
_JOBS = "{ repositoriesOrError { ... on RepositoryConnection { nodes { name } } } }"
_TICKS_A_QUESTION = 25
_START_SECONDS = 300


@dataclass(frozen=True)
class UiClient:
    process: psutil.Process
    port: int

    def send_query(self, query: str, **variables: object) -> Any:
        body = orjson.dumps({"query": query, "variables": variables})
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.port}/graphql", body, {"Content-Type": "application/json"}
        )
        with urllib.request.urlopen(request) as response:
            (answer,) = orjson.loads(response.read())["data"].values()
        return answer

    def launch_run(self, job: str, partition: str) -> float:
        """Launch `job`, and return the CPU seconds of the processes that it starts."""
        clock = CpuClock(self.process, {self.process, *self.process.children(recursive=True)})
        selector = {"repositoryLocationName": "corpus", "repositoryName": "__repository__", "jobName": job}
        tags = [{"key": "dagster/partition", "value": partition}]
        launched = self.send_query(_LAUNCH, run={"selector": selector, "executionMetadata": {"tags": tags}})
        while (status := self.send_query(_STATUS, id=launched["run"]["runId"])["status"]) != "SUCCESS":
            if status in ("FAILURE", "CANCELED"):
                raise SystemExit(f"{job} ended with {status}")
            for _ in range(_TICKS_A_QUESTION):
                clock.take_sample()
        return clock.seconds

    def wait_until_loaded(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline:
            with suppress(OSError):
                if self.send_query(_JOBS).get("nodes"):
                    return
            time.sleep(1)
        raise SystemExit("corpus ui did not start")


@contextmanager
def serve_ui(directory: Path) -> Iterator[UiClient]:
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    process = start_corpus(directory, ["ui", "--port", str(port)], subprocess.DEVNULL)
    try:
        (ui := UiClient(process, port)).wait_until_loaded()
        yield ui
    finally:
        process.terminate()
        process.wait()
