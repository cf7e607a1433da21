"""Reporting the failure of an external command that reads PDFs."""

import re
from subprocess import CompletedProcess

from corpus_assets.markup.pdf.lines import NoTextError

ENGINE_FAILED = "engine_failed"
"""The drop reason for which `extract` reports the input file and retries it."""

_STDERR_LINES, _STDERR_CHARACTERS = 3, 400
_TERMINAL_MARKUP = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0e-\x1f\u2500-\u257f]")
"""ANSI escape sequences, control characters and box drawing."""


def make_engine_error(summary: str, stderr: bytes | None) -> NoTextError:
    """Return an `ENGINE_FAILED` error whose detail is `summary` and the last lines of `stderr`, on one line."""
    text = _TERMINAL_MARKUP.sub("", (stderr or b"").decode(errors="replace"))
    lines = [" ".join(line.split()) for line in text.splitlines() if line.strip()]
    cause = " | ".join(lines[-_STDERR_LINES:])[-_STDERR_CHARACTERS:]
    return NoTextError(ENGINE_FAILED, f"{summary}: {cause}" if cause else summary)


def require_success(command_name: str, process: CompletedProcess[bytes]) -> None:
    """Raise an `ENGINE_FAILED` error unless `process` exited with status 0."""
    if process.returncode < 0:
        raise make_engine_error(f"{command_name} was killed by signal {-process.returncode}", process.stderr)
    if process.returncode:
        raise make_engine_error(f"{command_name} exited with status {process.returncode}", process.stderr)
