"""Forwarding of log records from a sandbox process to the driver.

The child appends its records, and its stack if it crashes, to a file, so that they survive the crash. The parent reads
the file after each task. Tracebacks omit exception messages, which may quote a document.
"""

import faulthandler
import json
import logging
import os
import signal
import socket
import tempfile
import traceback
from pathlib import Path
from typing import NamedTuple

ROOT_LOGGER_NAME = "corpus_assets"
MAX_RECORDS_PER_TASK = 50


class WorkerRecord(NamedTuple):
    logger_name: str
    level: int
    message: str


def format_traceback(error: BaseException) -> str:
    """Format the frames and types of `error` and its causes, without their messages."""
    sections = []
    summary: traceback.TracebackException | None = traceback.TracebackException.from_exception(error)
    while summary:
        sections.append("".join(summary.stack.format()) + summary.exc_type_str)
        summary = summary.__cause__ or (None if summary.__suppress_context__ else summary.__context__)
    return "\nwhich led to:\n".join(reversed(sections))


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        if record.exc_info and (error := record.exc_info[1]):
            message += f"\n{format_traceback(error)}"
        return json.dumps([record.name, record.levelno, message])


def capture_logs(path: str) -> None:
    """In a child process, append the package's records from INFO up, and the stack of a crash or timeout, to `path`."""
    stream = Path(path).open("a", encoding="utf-8")  # noqa: SIM115
    handler = logging.StreamHandler(stream)
    handler.setFormatter(_JsonFormatter())
    logger = logging.getLogger(ROOT_LOGGER_NAME)
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    faulthandler.enable(stream, all_threads=False, c_stack=False)
    faulthandler.register(signal.SIGALRM, stream, all_threads=False, chain=True)


class WorkerLog:
    """The parent's end of the file that `capture_logs` writes to."""

    def __init__(self) -> None:
        self._file = tempfile.NamedTemporaryFile(prefix="corpus-log-", buffering=0)  # noqa: SIM115
        self.path = self._file.name

    def drain(self) -> tuple[list[WorkerRecord], str]:
        """Empty the file, and return its records and the stack of a crash, if any. The child must be idle or dead."""
        descriptor = self._file.fileno()
        content = os.pread(descriptor, os.fstat(descriptor).st_size, 0)
        if content:
            os.ftruncate(descriptor, 0)
        lines = content.decode(errors="replace").split("\n")[:-1]  # a killed child may leave an incomplete line
        records = [WorkerRecord(*json.loads(line)) for line in lines if line.startswith('["') and line.endswith('"]')]
        return records, "\n".join(line for line in lines if line.startswith(("Fatal", "Stack", "  File")))

    def close(self) -> None:
        self._file.close()


class TaskOutcome[T](NamedTuple):
    """A task's return value or exception, with the records that were logged while it ran."""

    value: T | None = None
    error: Exception | None = None
    records: tuple[WorkerRecord, ...] = ()
    host: str = socket.gethostname()

    def emit_records(self, task_name: str) -> None:
        """Log the last `MAX_RECORDS_PER_TASK` records in this process, prefixed with `task_name` and the host."""
        if (omitted_count := len(self.records) - MAX_RECORDS_PER_TASK) > 0:
            logging.getLogger(__name__).info("%s on %s: %d records omitted", task_name, self.host, omitted_count)
        for logger_name, level, message in self.records[-MAX_RECORDS_PER_TASK:]:
            logging.getLogger(logger_name).log(level, "%s on %s: %s", task_name, self.host, message)
