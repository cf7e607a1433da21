"""One clear error when Dagster's history cannot be written, such as on a full disk."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Engine, event
from sqlalchemy.engine import ExceptionContext

from corpus_assets.resources.errors import CorpusError

_STORAGE_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")
"""Prefixes of SQLite's error names. A full disk can cause any of the first three, depending on the file that grows."""


class _HistoryWriteAborted(BaseException):
    """A failed history write. Dagster would print an `Exception` with its SQL, then try to record it there too."""


def _abort_on_storage_error(context: ExceptionContext) -> None:
    error = context.original_exception
    if isinstance(error, sqlite3.Error) and getattr(error, "sqlite_errorname", "").startswith(_STORAGE_ERRORS):
        raise _HistoryWriteAborted(str(error))


@contextmanager
def report_storage_errors(home: Path) -> Iterator[None]:
    """End the block with a `CorpusError` that names `home` as soon as SQLite fails to write there."""
    event.listen(Engine, "handle_error", _abort_on_storage_error)
    try:
        yield
    except _HistoryWriteAborted as error:
        raise CorpusError(
            f"Dagster's history in {home} cannot be written: {error} "
            f"({shutil.disk_usage(home).free / 1e6:,.1f} MB free). Free disk space there, or set DAGSTER_HOME to "
            "another writable directory, and run the command again. Finished work is kept."
        ) from None
    finally:
        event.remove(Engine, "handle_error", _abort_on_storage_error)
