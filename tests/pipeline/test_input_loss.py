import os
import shutil

import pytest

from corpus_assets.cli.run import run_command
from corpus_assets.config.project import Project
from corpus_assets.operations.session import RunOptions
from corpus_assets.pipeline import status as state
from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.materializers.confirmation import ConfirmationRequiredError
from corpus_assets.pipeline.prune import prune_snapshot
from corpus_assets.pipeline.repair import repair_snapshot, verify_inputs
from corpus_assets.pipeline.runner import materialize_stage
from corpus_assets.release.inputs import ReleaseInputs
from corpus_assets.resources.errors import CorpusError
from corpus_assets.stages.collect import input_loss
from tests.support import (
    ONLY_DEDUP,
    InProcessExecutor,
    generate_random_words,
    list_file_mtimes,
    make_test_project,
    read_snapshot_rows,
    run_all_stages,
    write_rows,
)

EXECUTOR = InProcessExecutor(1)
STAGES = ONLY_DEDUP | {"dedup": {"enabled": False}}


def make_texts(start, count=5):
    return ["".join(generate_random_words(seed, 20)) for seed in range(start, start + count)]


def configure_project(directory, **source):
    return make_test_project(directory, {"path": "in/{snapshot}/*"} | source, stages=STAGES, releases={"v1": {}})


def run_confirmed(source, snapshot="a"):
    return [
        materialize_stage(source, snapshot, stage, RunContext(source.store, EXECUTOR), confirmed=True)
        for stage in source.stage_names
    ]


def list_stored_files(directory):
    return {
        name: time for name, time in list_file_mtimes(directory / "store/sources").items() if "inputs.json" not in name
    }


@pytest.fixture
def project(tmp_path):
    for index in range(4):
        write_rows(tmp_path / f"in/a/{index}.jsonl", make_texts(index * 5))
    project = configure_project(tmp_path)
    run_all_stages(project.sources["notes"], EXECUTOR, "a")
    return project


@pytest.fixture
def source(project):
    return project.sources["notes"]


def delete_three_files(directory):
    for index in range(3):
        (directory / f"{index}.jsonl").unlink()


def leave_readme(directory):
    for file in directory.iterdir():
        file.unlink()
    (directory / "README.txt").write_text("Moved to the archive.\n")


def truncate_first_file(directory):
    write_rows(directory / "0.jsonl", make_texts(0, 2))
    write_rows(directory / "new.jsonl", make_texts(100, 10))


def overwrite_first_file(directory):
    (directory / "0.jsonl").write_bytes(b"\x1f\x8b" + bytes(5000))


def replace_with_same_size(directory):
    (directory / "0.jsonl").unlink()
    write_rows(directory / "new.jsonl", make_texts(100))


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize(
    "change", [delete_three_files, leave_readme, truncate_first_file, overwrite_first_file, replace_with_same_size]
)
def test_lost_inputs_leave_snapshot_untouched_and_releasable(project, source, tmp_path, change, force):
    stored_files, rows = list_stored_files(tmp_path), read_snapshot_rows(source, "a")
    change(tmp_path / "in/a")
    with pytest.raises(ConfirmationRequiredError, match=r"0\.jsonl \(.*--redo-extraction notes/a"):
        run_all_stages(source, EXECUTOR, "a", force)
    assert repair_snapshot(source, "a", RunContext(source.store, EXECUTOR)) == []
    assert (list_stored_files(tmp_path), read_snapshot_rows(source, "a")) == (stored_files, rows)
    assert ReleaseInputs.load(project.get_release_spec("v1")).snapshot_refs[0].kept == 20
    assert "0.jsonl" in input_loss.get_loss_message(source, "a")


def test_corrupt_collect_manifest_does_not_bypass_confirmation(source, tmp_path):
    (tmp_path / "store/sources/notes/a/collect/manifest.json").write_text("{")
    delete_three_files(tmp_path / "in/a")
    with pytest.raises(ConfirmationRequiredError, match="no valid `collect` manifest"):
        run_all_stages(source, EXECUTOR, "a")


def test_unopenable_input_is_not_collected(source, tmp_path, monkeypatch):
    monkeypatch.setattr("corpus_assets.stages.collect.stage._hash_file", lambda file: "")
    with pytest.raises(ConfirmationRequiredError, match=r"0\.jsonl \(unreadable\)"):
        run_all_stages(source, EXECUTOR, "a", force=True)
    assert state.load_finished_manifests(source, "a")[-1].stats.kept_count == 20


@pytest.mark.parametrize(("change", "expected_count"), [(delete_three_files, 5), (truncate_first_file, 27)])
def test_confirmation_replaces_documents(source, tmp_path, change, expected_count):
    change(tmp_path / "in/a")
    with pytest.raises(ConfirmationRequiredError):
        run_all_stages(source, EXECUTOR, "a")
    assert run_confirmed(source)[-1].stats.kept_count == expected_count
    assert input_loss.get_loss_message(source, "a") is None


@pytest.mark.parametrize("is_pruned", [False, True])
def test_confirmed_run_that_fails_erases_nothing(source, tmp_path, is_pruned):
    if is_pruned:
        prune_snapshot(source, "a", RunContext(source.store, EXECUTOR))
    stored_files = list_stored_files(tmp_path)
    leave_readme(tmp_path / "in/a")
    with pytest.raises(CorpusError, match="is not replaced"):
        run_confirmed(source)
    assert list_stored_files(tmp_path) == stored_files


def test_setting_that_fails_every_file_erases_nothing(source, tmp_path):
    with pytest.raises(CorpusError, match="would lose all its documents"):
        run_all_stages(configure_project(tmp_path, text_column="txet").sources["notes"], EXECUTOR, "a")
    assert len(read_snapshot_rows(source, "a")) == state.load_finished_manifests(source, "a")[-1].stats.kept_count == 20


def test_lossless_changes_need_no_confirmation(source, tmp_path):
    (tmp_path / "in/a/0.jsonl").rename(tmp_path / "in/a/renamed.jsonl")
    write_rows(tmp_path / "in/a/1.jsonl", [text[:50] for text in make_texts(5)])
    (tmp_path / "in/a/README.txt").write_text("Not JSON.\n")
    assert run_all_stages(source, EXECUTOR, "a")["extract"].stats.kept_count == 20
    (tmp_path / "in/a/README.txt").unlink()
    run_all_stages(source, EXECUTOR, "a")
    assert state.load_finished_manifests(source, "a")[-1].stats.kept_count == 20


def test_run_command_fails_until_loss_is_confirmed(project, source, tmp_path, monkeypatch):
    monkeypatch.setattr(Project, "open_executor", lambda self, workers=None: InProcessExecutor(1))
    delete_three_files(tmp_path / "in/a")
    with pytest.raises(CorpusError, match=r"a/0\.jsonl \(gone\), a/1\.jsonl \(gone\), a/2\.jsonl \(gone\)\."):
        run_command(project, ["notes"], RunOptions())
    assert len(read_snapshot_rows(source, "a")) == 20
    run_command(project, ["notes"], RunOptions(redo_extraction=True))
    assert len(read_snapshot_rows(source, "a")) == 5


def test_verify_detects_edit_with_same_size_and_time(source, tmp_path):
    file = tmp_path / "in/a/0.jsonl"
    status = file.stat()
    write_rows(file, make_texts(100))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert state.get_pending_stages(source, "a", None, False) == []
    verify_inputs(source, "a", RunContext(source.store, EXECUTOR))
    assert state.get_pending_stages(source, "a", None, False)[0] == "extract"
    run_all_stages(source, EXECUTOR, "a")
    assert read_snapshot_rows(source, "a")[0]["text"] == make_texts(100)[0].strip()


@pytest.mark.parametrize("has_record", [True, False])
def test_new_path_never_lists_old_documents_under_new_license(source, tmp_path, has_record):
    if not has_record:
        (tmp_path / "store/sources/notes/a/collect/inputs.json").unlink()
        repair_snapshot(source, "a", RunContext(source.store, EXECUTOR))
    write_rows(tmp_path / "other/b/0.jsonl", make_texts(100))
    project = configure_project(tmp_path, path="other/{snapshot}/*", license="CC0-1.0")
    run_all_stages(project.sources["notes"], EXECUTOR, "b")
    for attempt in (
        lambda: ReleaseInputs.load(project.get_release_spec("v1")),
        lambda: run_confirmed(project.sources["notes"]),
    ):
        with pytest.raises(CorpusError, match=r"was collected from `in/.*corpus discard notes/a"):
            attempt()
    assert state.load_finished_manifests(source, "a")[-1].stats.kept_count == 20


def test_moved_source_keeps_its_snapshots(source, tmp_path):
    (tmp_path / "in").rename(tmp_path / "moved")
    moved = configure_project(tmp_path, path="moved/{snapshot}/*").sources["notes"]
    run_all_stages(moved, EXECUTOR, "a")
    shutil.rmtree(tmp_path / "moved")
    assert state.load_finished_manifests(moved, "a")[-1].stats.kept_count == 20
    with pytest.raises(CorpusError, match="If the source has only moved"):
        state.load_finished_manifests(source, "a")
    run_confirmed(source)
    assert state.load_finished_manifests(source, "a")[-1].stats.kept_count == 20


def test_empty_directory_is_named_as_cause(project, tmp_path):
    (tmp_path / "in/b").mkdir()
    with pytest.raises(CorpusError, match="notes/b has no input files: its directory is empty"):
        ReleaseInputs.load(project.get_release_spec("v1"))
