import gc

import pytest
from sqlalchemy import event
from sqlalchemy.pool import Pool

from corpus_assets.cli.run import open_patched_launcher
from corpus_assets.pipeline import status
from corpus_assets.pipeline.context import RunContext
from corpus_assets.resources.errors import CorpusError
from tests.support import ONLY_DEDUP, InProcessExecutor, make_test_project, write_rows


def forbid_growth(connection, _record):
    """Limit the database to its current size, so that any growth fails with SQLITE_FULL, as on a full disk."""
    connection.execute("PRAGMA max_page_count=1")


class DiskFillingExecutor(InProcessExecutor):
    """Makes the history full while a step is running."""

    def map(self, function, tasks, at_once=None):
        if not event.contains(Pool, "connect", forbid_growth):
            event.listen(Pool, "connect", forbid_growth)
        return super().map(function, tasks)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("is_full_at_start", [True, False])
def test_full_history_raises_one_error_and_next_run_succeeds(tmp_path, capfd, is_full_at_start):
    write_rows(tmp_path / "in/rows.jsonl", ["a document"])
    project = make_test_project(tmp_path, stages=ONLY_DEDUP)
    source = project.get_source("notes")

    def materialize(executor):
        with open_patched_launcher(project, RunContext(project.store, executor)) as launcher:
            launcher.materialize_snapshot(source, "default", source.stage_names, force=False)

    if is_full_at_start:
        event.listen(Pool, "connect", forbid_growth)
    try:
        with pytest.raises(CorpusError, match=r"\.dagster cannot be written: database or disk is full.*DAGSTER_HOME"):
            materialize(DiskFillingExecutor(1))
        gc.collect()
    finally:
        event.remove(Pool, "connect", forbid_growth)
    assert capfd.readouterr().err == ""
    materialize(InProcessExecutor(1))
    assert len(status.load_fresh_manifests(source, "default")) == len(source.stage_names)
