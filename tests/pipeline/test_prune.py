import shutil

import pyarrow.parquet as pq
import pytest

from corpus_assets.cli.prune import prune_command
from corpus_assets.cli.status import status_command
from corpus_assets.cli.why import why_command
from corpus_assets.operations.takedown.patterns import build_tombstone
from corpus_assets.operations.takedown.runner import run_takedown
from corpus_assets.pipeline import status
from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.prune import prune_snapshot
from corpus_assets.pipeline.repair import repair_snapshot
from corpus_assets.pipeline.runner import materialize_stage
from corpus_assets.release import runner
from corpus_assets.resources.errors import CorpusError
from corpus_assets.store.tombstones import Tombstone
from tests.support import (
    ONLY_DEDUP,
    InProcessExecutor,
    generate_random_words,
    make_test_project,
    read_snapshot_rows,
    run_all_stages,
    write_rows,
)

EXECUTOR = InProcessExecutor(1)
MAIL = "ruth.okafor@example.org"
TEXTS = ["".join(generate_random_words(seed, 60)).strip() for seed in range(5)]


def configure_project(directory, **stages):
    stages = ONLY_DEDUP | {"pii": {"enabled": True}} | stages
    return make_test_project(
        directory, {"carry": ["by"]}, stages=stages, releases={"v1": {"vocab_size": 300, "validation": 0}}
    )


@pytest.fixture
def project(tmp_path):
    rows = [
        {"text": f"{TEXTS[0]} {MAIL}", "url": f"https://example.org/?mail={MAIL}", "title": MAIL, "by": MAIL},
        {"text": TEXTS[1], "url": "https://example.org/?mail=ann@example.org", "id": MAIL},
        {"text": TEXTS[2], "url": "https://example.org/plain"},
        {"text": f"{TEXTS[3]} {MAIL}"},
        *[{"text": f"{TEXTS[4]} {MAIL}", "title": "A copy"}] * 2,
    ]
    write_rows(tmp_path / "in/rows.jsonl", rows)
    project = configure_project(tmp_path)
    run_all_stages(project.sources["notes"], EXECUTOR)
    return project


def dump_stored_text(directory):
    files = [file for file in (directory / "store/sources").rglob("*") if file.is_file()]
    return "".join(str(pq.read_table(f).to_pylist()) if f.suffix == ".parquet" else f.read_text() for f in files)


def build_release_files(project, directory):
    for step in runner.STEPS:
        runner.materialize_step(project.get_release_spec("v1"), step, RunContext(project.store, EXECUTOR), rebuild=True)
    return {file.name: file.read_bytes() for file in (directory / "store/releases").rglob("*") if file.is_file()}


def test_prune_preserves_verdicts_and_releases(project, tmp_path, capsys):
    source = project.sources["notes"]
    before, release = read_snapshot_rows(source), build_release_files(project, tmp_path)
    assert "okafor" in dump_stored_text(tmp_path)
    prune_command(project, ["notes"], yes=True, workers=1)
    assert "okafor" not in dump_stored_text(tmp_path)
    assert dump_stored_text(tmp_path).count(TEXTS[4]) == dump_stored_text(tmp_path).count("A copy") == 1
    assert read_snapshot_rows(source) == [row if row["kept"] else row | {"text": None, "title": None} for row in before]
    assert (
        status.get_pending_stages(source, "default", None, False),
        repair_snapshot(source, "default", RunContext(source.store, EXECUTOR)),
    ) == ([], [])
    assert not runner.is_release_stale(project.get_release_spec("v1"))
    shutil.rmtree(tmp_path / "store/releases")
    shutil.rmtree(tmp_path / "store/work")
    assert build_release_files(project, tmp_path) == release
    status_command(project)
    why_command(project, next(row["id"] for row in before if not row["kept"]))
    output = capsys.readouterr().out
    assert "MB, pruned)" in output
    assert "dropped by dedup" in output


def test_takedown_works_on_pruned_snapshot(project, tmp_path):
    source = project.sources["notes"]
    build_release_files(project, tmp_path)
    prune_snapshot(source, "default", RunContext(source.store, EXECUTOR))
    run_takedown(
        project,
        Tombstone(pages=["example.org/plain"], ids=[read_snapshot_rows(source)[3]["id"]]),
        RunContext(project.store, EXECUTOR),
    )
    manifests = run_all_stages(source, EXECUTOR)
    assert not any(text in dump_stored_text(tmp_path) for text in TEXTS[2:4])
    assert [row["reason"] for row in read_snapshot_rows(source)[:4]] == [None, None, "takedown", "takedown"]
    assert (
        manifests["dedup"].stats.input_count,
        status.load_finished_manifests(source, "default")[-1].stats.kept_count,
    ) == (4, 3)
    assert repair_snapshot(source, "default", RunContext(source.store, EXECUTOR)) == []
    build_release_files(project, tmp_path)
    assert project.get_release_spec("v1").load_manifest().documents == 3


def test_changed_settings_require_reextraction_after_prune(project, tmp_path):
    prune_snapshot(project.sources["notes"], "default", RunContext(project.sources["notes"].store, EXECUTOR))
    before, changed = dump_stored_text(tmp_path), configure_project(tmp_path, pii={"email": False}).sources["notes"]
    assert status.get_pending_stages(changed, "default", None, False)[0] == "extract"
    for stage in ("extract", "pii"):
        with pytest.raises(CorpusError, match=r"is pruned, and `pii` has changed.*--redo-extraction"):
            materialize_stage(changed, "default", stage, RunContext(changed.store, EXECUTOR))
    (tmp_path / "in").rename(tmp_path / "away")
    with pytest.raises(CorpusError, match="changed or gone"):
        materialize_stage(changed, "default", "extract", RunContext(changed.store, EXECUTOR), confirmed=True)
    assert dump_stored_text(tmp_path) == before
    (tmp_path / "away").rename(tmp_path / "in")
    materialize_stage(changed, "default", "extract", RunContext(changed.store, EXECUTOR), confirmed=True)
    run_all_stages(changed, EXECUTOR)
    assert read_snapshot_rows(changed)[0]["text"].endswith(MAIL)


def test_prune_rejects_unfinished_snapshot_and_warns_if_pii_disabled(project, tmp_path, capsys):
    plain = configure_project(tmp_path, pii={"enabled": False})
    with pytest.raises(CorpusError, match="Only a finished snapshot"):
        prune_command(plain, ["notes"], yes=True, workers=1)
    run_all_stages(plain.sources["notes"], EXECUTOR)
    prune_command(plain, ["notes"], yes=True, workers=1)
    assert "`pii` is off" in capsys.readouterr().err


def test_takedown_matches_original_url_after_prune(project, capsys):
    source, url = project.sources["notes"], f"https://example.org/?mail={MAIL}"
    prune_snapshot(source, "default", RunContext(source.store, EXECUTOR))
    why_command(project, url)
    assert read_snapshot_rows(source)[0]["id"] in capsys.readouterr().out
    run_takedown(project, build_tombstone(project, [url]), RunContext(project.store, EXECUTOR))
    run_all_stages(source, EXECUTOR)
    assert [row["reason"] for row in read_snapshot_rows(source)[:2]] == ["takedown", None]


def test_failed_extraction_keeps_pruned_snapshot(project, tmp_path):
    source, context = project.get_source("notes"), RunContext(project.store, EXECUTOR)
    prune_snapshot(source, "default", context)
    expected = read_snapshot_rows(source)
    unreadable = make_test_project(tmp_path, {"text_column": "absent"}).get_source("notes")
    with pytest.raises(CorpusError, match="what is stored is untouched"):
        materialize_stage(unreadable, "default", "extract", context, confirmed=True)
    assert read_snapshot_rows(source) == expected
    assert not list((tmp_path / "store").rglob("scratch-*"))
