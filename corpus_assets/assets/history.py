"""Buffers writes to Dagster's SQLite history, which would otherwise sync to disk at every event."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from inspect import getattr_static

from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import event
from sqlalchemy.pool import Pool

_MAX_OPEN_DATABASES = 8
"""Dagster has three databases that all runs share, and one for each run."""
_STORAGE_MODULES = ("event_log.sqlite.sqlite_event_log", "runs.sqlite.sqlite_run_storage")


@contextmanager
def buffer_history() -> Iterator[None]:
    """Keep the databases in use open, and flush them to disk when the block ends.

    Dagster reconnects for each statement, and closing a database's last connection flushes its write-ahead log. Other
    processes still see each event at once. A power failure can lose the latest events, but corrupts nothing.
    """
    if event.contains(Pool, "close", _touch_database):  # the block is nested
        yield
        return
    open_connections: dict[str, sqlite3.Connection] = {}

    def hold_database_open(connection: object, _record: object) -> None:
        if not isinstance(connection, sqlite3.Connection):
            return
        with suppress(sqlite3.OperationalError):  # another process is creating it
            file = _get_database_file(connection)
            open_connections[file] = open_connections.pop(file) if file in open_connections else _open_database(file)
            connection.execute("PRAGMA synchronous=NORMAL")
        if len(open_connections) > _MAX_OPEN_DATABASES:
            open_connections.pop(next(iter(open_connections))).close()

    event.listen(Pool, "connect", hold_database_open)
    event.listen(Pool, "close", _touch_database)
    try:
        with _cache_engines_and_migrations():
            yield
    finally:
        event.remove(Pool, "connect", hold_database_open)
        event.remove(Pool, "close", _touch_database)
        for connection in open_connections.values():
            connection.close()


def _touch_database(connection: object, _record: object) -> None:
    if isinstance(connection, sqlite3.Connection) and connection.total_changes:
        with suppress(OSError):
            os.utime(_get_database_file(connection))  # the UI follows a run by watching this file, and not its log


@contextmanager
def _memoize_attribute(owner: object, name: str, key: Callable[..., object]) -> Iterator[None]:
    """Cache the results of the function `owner.name` by `key` within the block.

    Neither library has a setting for this. If the function is missing or its signature changes, runs only get slower.
    """
    if not (original := getattr_static(owner, name, None)):
        yield
        return
    function, cache = getattr(owner, name), dict[object, object]()

    def call_cached(*arguments: object, **options: object) -> object:
        try:
            cache_key = key(*arguments, **options)
        except TypeError, AttributeError:
            return function(*arguments, **options)
        result = cache[cache_key] = cache.pop(cache_key, None) or function(*arguments, **options)
        for evicted_key in list(cache)[:-_MAX_OPEN_DATABASES]:
            cache.pop(evicted_key, None)
        return result

    setattr(owner, name, staticmethod(call_cached))
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def _cache_engines_and_migrations() -> Iterator[None]:
    """Stop Dagster from creating an engine for each statement and loading 160 migrations for each run."""
    with ExitStack() as stack:
        for name in _STORAGE_MODULES:
            with suppress(ImportError):
                module = import_module(f"dagster._core.storage.{name}")
                stack.enter_context(
                    _memoize_attribute(module, "create_engine", lambda url, **options: (url, repr(options)))
                )
        stack.enter_context(_memoize_attribute(ScriptDirectory, "from_config", _get_script_location))
        yield


def _get_script_location(config: Config) -> str | None:
    return config.get_main_option("script_location")


def _get_database_file(connection: sqlite3.Connection) -> str:
    return connection.execute("PRAGMA database_list").fetchone()[2]


def _open_database(file: str) -> sqlite3.Connection:
    connection = sqlite3.connect(file, check_same_thread=False)
    connection.execute("PRAGMA journal_mode=WAL")  # Dagster sets this too, but only after it has made its tables
    connection.execute("PRAGMA schema_version").fetchone()  # a connection holds the log open only after a read
    return connection
