import shutil
from dataclasses import replace

import dagster as dg
import pyarrow.parquet as pq
import pytest

from corpus_assets.assets.partitions import list_partitions
from corpus_assets.cli.discard import discard_command
from corpus_assets.cli.prune import prune_command
from corpus_assets.cli.status import status_command
from corpus_assets.config.scaffold import prepare_dagster_home
from corpus_assets.release.inputs import ReleaseInputs
from corpus_assets.resources.errors import CorpusError, UsageError
from tests.support import ONLY_DEDUP, InProcessExecutor, make_test_project, run_all_stages, write_rows

STAGES = ONLY_DEDUP | {"dedup": {"enabled": False}, "pii": {"enabled": True}}


@pytest.fixture
def project(tmp_path):
    write_rows(tmp_path / "in/good/rows.jsonl", ["Write to ruth.okafor@example.org for the opening hours."])
    write_rows(tmp_path / "in/bad/rows.jsonl", [{"body": "no text column"}])
    project = make_test_project(tmp_path, {"path": "in/{snapshot}/*"}, stages=STAGES, releases={"v1": {}})
    for snapshot in ("good", "bad"):
        run_all_stages(project.sources["notes"], InProcessExecutor(1), snapshot)
    return project


def test_discard_unblocks_release_and_deletes_partitions(project, tmp_path):
    with dg.DagsterInstance.from_config(str(prepare_dagster_home(tmp_path))) as instance:
        instance.add_dynamic_partitions("notes_snapshots", ["good", "bad", "never-run"])
    shutil.rmtree(tmp_path / "in/bad")
    with pytest.raises(CorpusError, match="corpus discard notes/bad"):
        ReleaseInputs.load(project.get_release_spec("v1"))
    discard_command(project, ["notes/bad", "notes/never-run"], yes=True)
    assert [pin.snapshot for pin in ReleaseInputs.load(project.get_release_spec("v1")).snapshot_refs] == ["good"]
    assert list_partitions(project, "notes") == {"good"}


def test_discard_deletes_nothing_if_declined_or_mistyped(project, monkeypatch):
    monkeypatch.setattr("typer.confirm", lambda question: False)
    with pytest.raises(CorpusError, match="Nothing was discarded"):
        discard_command(project, ["notes"], yes=False)
    for target in ("note", "notes/..", "", "/"):
        with pytest.raises(UsageError, match="Nothing is stored"):
            discard_command(project, ["notes/bad", target], yes=True)
    assert list(project.store.list_snapshots()) == ["notes/bad", "notes/good"]


def test_discard_keeps_foreign_files(project, tmp_path):
    directory = tmp_path / "store/sources/notes/bad"
    (directory / "extract/notes.txt").write_text("Ask the vendor.")
    with pytest.raises(CorpusError, match="did not write remain"):
        discard_command(project, ["notes/bad"], yes=True)
    assert [file.name for file in directory.rglob("*") if file.is_file()] == ["notes.txt"]


def test_orphans_are_shown_pruned_and_discarded(project, tmp_path, capsys):
    def read_store():
        return str([pq.read_table(file).to_pylist() for file in (tmp_path / "store/sources").rglob("*.parquet")])

    project = replace(project, sources={}, releases={})
    status_command(project)
    assert "notes/good (orphaned, 1 document, with unredacted text)" in capsys.readouterr().out
    assert "okafor" in read_store()
    prune_command(project, ["notes"], yes=True, workers=1)
    assert "okafor" not in read_store()
    assert "opening hours" in read_store()
    status_command(project)
    assert "notes/good (orphaned, 1 document, pruned)" in capsys.readouterr().out
    discard_command(project, ["notes"], yes=True)
    assert project.store.list_snapshots() == {}
    assert (tmp_path / "in/good/rows.jsonl").exists()
