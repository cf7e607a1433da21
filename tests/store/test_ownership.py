"""The store's cleanup leaves a user's files alone, wherever `store` points."""

from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.prune import prune_snapshot
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.store.ownership import is_generated_name, list_stage_names
from tests.support import ONLY_DEDUP, InProcessExecutor, list_file_mtimes, make_test_project, run_all_stages, write_rows

EXECUTOR = InProcessExecutor(1)
USER_FILES = ("NOTES.md", "mine/manifest.json", "mine/rows.jsonl", "extract/notes.txt", "dedup/backup/a.txt")


def create_snapshot(tmp_path):
    """Run a source whose snapshot directory already holds `USER_FILES`."""
    directory = tmp_path / "sources/notes/default"
    for name in USER_FILES:
        write_rows(directory / name, ["mine"])
    write_rows(tmp_path / "in/rows.jsonl", ["first document", "second document"])
    source = make_test_project(tmp_path, store=".", stages=ONLY_DEDUP).get_source("notes")
    run_all_stages(source, EXECUTOR)
    return source, directory


def test_run_and_prune_keep_user_files(tmp_path):
    source, directory = create_snapshot(tmp_path)
    assert list_file_mtimes(directory).keys() >= set(USER_FILES)
    prune_snapshot(source, "default", RunContext(source.store, EXECUTOR))
    assert list_file_mtimes(directory).keys() >= set(USER_FILES)


def test_delete_snapshot_keeps_only_user_files(tmp_path):
    source, directory = create_snapshot(tmp_path)
    assert list_stage_names(StoragePath.from_local(directory)) == set(source.stage_names)
    assert all(is_generated_name(file.name) for file in directory.glob("extract/*/*"))
    source.get_snapshot("default").delete()
    assert list_file_mtimes(directory).keys() == set(USER_FILES)
