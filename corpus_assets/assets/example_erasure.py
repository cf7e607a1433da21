"""Erases the example documents from Dagster's history, the only copy of document text outside the store.

Dagster can only delete whole runs, with their plots and checks, so its rows are edited in place.
"""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from corpus_assets.config.project import Project
from corpus_assets.resources.errors import CorpusError

if TYPE_CHECKING:
    from dagster import DagsterInstance
    from sqlalchemy import Connection

EXAMPLES_LABEL = "dropped_examples"
"""The metadata key of the examples."""


def list_dagster_homes(project: Project) -> list[Path]:
    """Return the existing Dagster homes that may hold the project's history."""
    homes = {project.file.parent / ".dagster"}
    if configured_home := os.environ.get("DAGSTER_HOME"):
        homes.add(Path(configured_home).expanduser().absolute())
    return [home for home in homes if (home / "dagster.yaml").exists() or (home / "history").exists()]


def erase_examples(project: Project) -> None:
    """Erase all examples from the history of `project`, since any may be from a removed file. Idempotent."""
    for home in list_dagster_homes(project):
        from dagster import DagsterInstance
        from sqlalchemy.exc import DBAPIError

        try:
            with DagsterInstance.from_config(str(home)) as instance:
                _erase_instance_examples(instance)
        except (sqlite3.Error, DBAPIError) as error:
            raise CorpusError(f"The examples in Dagster's history in {home} cannot be erased: {error}") from error


def _erase_instance_examples(instance: DagsterInstance) -> None:
    storage: Any = instance.event_log_storage
    with storage.index_connection() as connection:
        _erase_column_examples(connection, "asset_keys", "last_materialization")
        _erase_column_examples(connection, "event_logs", "event")
    if storage.is_run_sharded:  # SQLite, with a file for each run
        for run_id in storage.get_all_run_ids():
            with storage.run_connection(run_id) as connection:
                _erase_column_examples(connection, "event_logs", "event")
            _vacuum_database(storage.path_for_shard(run_id))
        _vacuum_database(storage.path_for_shard("index"))


def _vacuum_database(file: str) -> None:
    """Remove old rows from the free pages and the write-ahead log of the SQLite database `file`."""
    with closing(sqlite3.connect(file, timeout=60)) as connection:
        connection.execute("VACUUM")
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _erase_column_examples(connection: Connection, table: str, column: str) -> None:
    import sqlalchemy as sql

    rows = sql.table(table, sql.column("id"), sql.column(column))
    query = sql.select(rows.c.id, rows.c[column]).where(rows.c[column].contains(f'"{EXAMPLES_LABEL}"', autoescape=True))
    for row_id, event in connection.execute(query).all():
        edited = json.dumps(json.loads(event, object_hook=_remove_examples))
        connection.execute(rows.update().where(rows.c.id == row_id).values({column: edited}))


def _remove_examples(value: dict[str, Any]) -> dict[str, Any]:
    """Remove the examples from `value`. Dagster serializes metadata as a mapping or as a list of entries."""
    if isinstance(entries := value.get("metadata_entries"), list):
        value["metadata_entries"] = [entry for entry in entries if entry.get("label") != EXAMPLES_LABEL]
    value.pop(EXAMPLES_LABEL, None)
    return value
