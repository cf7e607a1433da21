import queue
import subprocess
import sys
from types import SimpleNamespace

import dagster as dg

from corpus_assets.assets.history import _memoize_attribute, buffer_history


@dg.job
def empty_job():
    pass


def test_watcher_receives_buffered_events(tmp_path):
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}")
    messages = queue.Queue()
    with buffer_history(), dg.DagsterInstance.from_config(str(tmp_path)) as instance:
        run = instance.create_run_for_job(empty_job)
        instance.report_engine_event("first", run)
        instance.watch_event_logs(run.run_id, None, lambda event, _: messages.put(event.message))
        instance.report_engine_event("second", run)
        assert [messages.get(timeout=10), messages.get(timeout=10)] == ["first", "second"]
        assert list(tmp_path.rglob(f"{run.run_id}.db-wal"))


COUNT_ENGINES_SCRIPT = """
import sys
import dagster as dg
from corpus_assets.assets.history import buffer_history

def count_engines(instance):
    engines = set()
    for connect in (instance.event_log_storage.index_connection, instance.run_storage.connect) * 2:
        with connect() as connection:
            engines.add(connection.engine)
    return len(engines)

with buffer_history(), dg.DagsterInstance.from_config(sys.argv[1]) as instance:
    with buffer_history():
        print(count_engines(instance))
    print(count_engines(instance))
print(count_engines(instance))
"""


def test_buffer_history_shares_engine_only_within_block(tmp_path):
    """Use a new process, where Dagster has not imported its storage modules yet."""
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}")
    assert subprocess.check_output([sys.executable, "-c", COUNT_ENGINES_SCRIPT, tmp_path], text=True).split() == [
        "2",
        "2",
        "4",
    ]


def test_memoize_attribute_ignores_missing_or_changed_function():
    library = SimpleNamespace(make=lambda *arguments: [*arguments])
    with _memoize_attribute(library, "gone", str), _memoize_attribute(library, "make", lambda name: name):
        assert library.make("a") is library.make("a")
        assert library.make("a", "b") == ["a", "b"]
        assert library.make("a", "b") is not library.make("a", "b")
    assert library.make("a") is not library.make("a")
