import json
import shutil
from dataclasses import replace

import pytest

from corpus_assets.pipeline import status
from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.runner import materialize_stage
from corpus_assets.resources.errors import CorpusError
from corpus_assets.stages.contract import Stage, StageSettings, Step
from tests import faults
from tests.support import (
    ONLY_DEDUP,
    list_file_mtimes,
    make_test_project,
    read_snapshot_rows,
    run_all_stages,
    write_rows,
)

LETTER = (
    "The parish library will close for three weeks in the spring while the roof is mended. Readers who have books "
    "on loan may keep them until the doors open again, and no fines will be charged for that time. The children's "
    "reading hour moves to the school hall, where there is more room and a kettle. If you would like to help carry "
    "the local history shelves to the vestry, write to ruth.okafor@example.org before the end of the month."
)


@pytest.fixture
def notes(tmp_path):
    rows = [
        {"text": LETTER, "url": "https://example.org/a?mail=ruth.okafor@example.org", "by": "ruth.okafor@example.org"},
        {"text": "Mail ruth.okafor@example.org", "title": "From ruth.okafor@example.org"},
        {"text": " \n"},
        {"text": LETTER},
    ]
    write_rows(tmp_path / "in/notes.jsonl", rows)
    return make_test_project(tmp_path, {"carry": ["by"]}).sources["notes"]


def test_every_row_has_verdict_and_is_redacted(notes, executor):
    manifests = run_all_stages(notes, executor)
    rows = read_snapshot_rows(notes)
    assert [row["kept"] for row in rows].count(True) == 1
    assert all(row["kept"] or (row["dropped_by"] and row["reason"]) for row in rows)
    assert rows[2]["dropped_by"] == "extract"
    assert "okafor" not in str(rows)
    assert rows[1]["text"] == "Mail [EMAIL]"
    assert not any(check.blocking for manifest in manifests.values() for check in manifest.checks)


def test_changed_threshold_reruns_only_downstream_stages(notes, executor, tmp_path):
    run_all_stages(notes, executor)
    before = list_file_mtimes(tmp_path / "store/sources")
    run_all_stages(notes, executor)
    assert list_file_mtimes(tmp_path / "store/sources") == before

    strict = make_test_project(tmp_path, {"carry": ["by"]}, stages={"rules": {"min_chars": 5000}}).sources["notes"]
    assert (
        status.get_pending_stages(strict, "default", None, False)
        == notes.stage_names[notes.stage_names.index("rules") :]
    )
    materialize_stage(strict, "default", "rules", RunContext(strict.store, executor))
    assert not any(
        row["kept"] or row["cluster_size"] for row in read_snapshot_rows(strict)
    )  # no mixture with the old dedup
    run_all_stages(strict, executor)
    after = list_file_mtimes(tmp_path / "store/sources")
    assert {name.split("/")[2] for name in after if after[name] == before.get(name)} == {
        "collect",
        "extract",
        "language",
    }
    assert len(after) == len(before)


def test_results_are_independent_of_project_location(notes, executor, tmp_path, tmp_path_factory):
    first = run_all_stages(notes, executor)
    moved = tmp_path_factory.mktemp("moved")
    shutil.copytree(tmp_path, moved, dirs_exist_ok=True, copy_function=shutil.copy)
    source = make_test_project(moved, {"carry": ["by"]}).sources["notes"]
    before = list_file_mtimes(moved / "store/sources/notes/default/dedup")
    run_all_stages(source, executor)
    assert list_file_mtimes(moved / "store/sources/notes/default/dedup") == before
    shutil.rmtree(moved / "store")
    assert run_all_stages(source, executor)["dedup"] == first["dedup"]
    assert read_snapshot_rows(source) == read_snapshot_rows(notes)


def test_interrupted_stage_reuses_finished_shards(notes, executor, tmp_path):
    run_all_stages(notes, executor)
    directory = tmp_path / "store/sources/notes/default"
    before = {name: time for name, time in list_file_mtimes(directory).items() if "manifest" not in name}
    for manifest in directory.glob("*/manifest.json"):
        manifest.unlink()
    run_all_stages(notes, executor)
    assert before.items() <= list_file_mtimes(directory).items()


def test_unreadable_file_blocks_releases_only(notes, executor, tmp_path):
    write_rows(tmp_path / "in/other.jsonl", [{"body": "no text column"}])
    assert run_all_stages(notes, executor)["dedup"].stats.kept_count == 1
    with pytest.raises(CorpusError, match=r"(?s)notes/default.*other\.jsonl.*body"):
        status.load_finished_manifests(notes, "default")
    assert status.load_finished_manifests(replace(notes, tolerance=0.5), "default")[-1].stats.kept_count == 1


def test_blocking_check_stops_later_stages_until_limit_changes(notes, executor, tmp_path):
    blocked = make_test_project(tmp_path, checks={"extract": {"filter_rate": {"max": 0.1, "block": True}}}).sources[
        "notes"
    ]
    with pytest.raises(CorpusError, match="extract/filter_rate"):
        run_all_stages(blocked, executor)
    assert run_all_stages(make_test_project(tmp_path).sources["notes"], executor)["dedup"].stats.kept_count == 1


def test_snapshot_stays_fresh_after_input_deletion(tmp_path, executor):
    write_rows(tmp_path / "in/a/rows.jsonl", [LETTER])
    (tmp_path / "in/b").mkdir()
    source = make_test_project(tmp_path, {"path": "in/{snapshot}/*"}).sources["notes"]
    run_all_stages(source, executor, "a")
    assert [check.name for check in run_all_stages(source, executor, "b")["extract"].checks if not check.passed] == [
        "not_empty"
    ]
    shutil.rmtree(tmp_path / "in/a")
    assert status.get_pending_stages(source, "a", None, False) == []
    with pytest.raises(CorpusError, match="changed or gone"):
        run_all_stages(source, executor, "a", force=True)
    assert read_snapshot_rows(source, "a")[0]["kept"]


def test_crashing_or_emptied_document_is_dropped_individually(tmp_path, executor):
    write_rows(tmp_path / "in/rows.jsonl", ["one", "crash", "erase", "two"])
    source = make_test_project(tmp_path, stages=ONLY_DEDUP).sources["notes"]
    stage = Stage("shout", "", StageSettings, (Step(faults.judge_uppercase),))
    source = replace(source, configured_stages=((stage, StageSettings()), *source.configured_stages))
    run_all_stages(source, executor)
    assert [row["reason"] or row["text"] for row in read_snapshot_rows(source)] == ["ONE", "crashed", "emptied", "TWO"]


def test_errors_name_corrupt_shard_and_unknown_format_version(notes, executor, tmp_path):
    run_all_stages(notes, executor)
    (shard,) = tmp_path.glob("store/sources/notes/default/extract/*/*.parquet")
    shard.write_bytes(shard.read_bytes()[:100])
    with pytest.raises(CorpusError, match=shard.name):
        read_snapshot_rows(notes)
    run_all_stages(notes, executor, force=True)
    assert len(read_snapshot_rows(notes)) == 4
    (shard.parent.parent / "manifest.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(CorpusError, match="format version 99"):
        status.load_fresh_manifests(notes, "default")
