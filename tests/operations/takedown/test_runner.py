import shutil

import pytest

from corpus_assets.operations.takedown import release_discovery, releases
from corpus_assets.operations.takedown.runner import apply_takedowns, run_takedown
from corpus_assets.resources.errors import CorpusError
from corpus_assets.store import tombstones
from corpus_assets.store.tombstones import Tombstone
from tests.release.conftest import Workspace
from tests.support import InProcessExecutor, read_snapshot_rows

TEXTS = Workspace.generate_texts(1, 12)
TEXTS[5] += " Write to ann@example.org."
GONE = TEXTS[5][:60]


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path, InProcessExecutor(1))
    workspace.add_snapshot("notes", "web", "a", TEXTS)
    workspace.run_stages()
    workspace.build_release()
    return workspace


def read_stored_rows(workspace):
    return [
        row for row in read_snapshot_rows(workspace.project.get_source("notes"), "a") if GONE in (row["text"] or "")
    ]


def read_released_rows(workspace):
    return [row for row in workspace.read_rows() if GONE in row["text"]]


def take_down_document(workspace):
    run_takedown(
        workspace.project, Tombstone(ids=[row["id"] for row in read_stored_rows(workspace)]), workspace.context
    )


def test_rebuild_excludes_removed_document(workspace):
    take_down_document(workspace)
    workspace.run_stages()
    assert workspace.build_release().documents == len(TEXTS) - 1
    assert not read_released_rows(workspace)


def test_takedown_matches_document_with_changed_id(workspace):
    workspace.add_snapshot("notes", "web", "a", workspace.generate_texts(2, 1) + TEXTS)
    workspace.run_stages()
    assert read_stored_rows(workspace)[0]["id"] != read_released_rows(workspace)[0]["id"]
    take_down_document(workspace)
    assert not read_released_rows(workspace)
    assert len(workspace.read_rows()) == len(TEXTS) - 1


def test_takedown_deletes_scratch_files_of_killed_build(workspace):
    scratch = "scratch-" + "0" * 32
    left = [f"work/releases/v1/{scratch}/a.arrow", f"work/releases/old/{scratch}/a", "releases/.old.corpus-draft/a"]
    user_files = ["work/releases/v1/scratch-notes/a", "sources/notes/a/mine/a", "sources/notes/a/pii/notes.txt"]
    for name in left + user_files:
        (file := workspace.directory / "store" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(GONE)
    take_down_document(workspace)
    assert [name for name in left + user_files if (workspace.directory / "store" / name).exists()] == user_files


def test_takedown_revises_renamed_release(workspace):
    workspace.output.rename(moved := workspace.output.with_name("v1-old"))
    take_down_document(workspace)
    moved.rename(workspace.output)
    assert not read_released_rows(workspace)
    assert workspace.project.get_release_spec("v1").load_manifest().revision == 2


@pytest.mark.parametrize("name", ["manifest.json", "documents/part-0000000.parquet", "tokens/part-0000000.idx"])
def test_takedown_reports_corrupt_release_and_continues(workspace, name):
    shutil.copytree(workspace.output, broken := workspace.output.with_name("a-copy"))
    (broken / name).write_bytes(b"damaged")
    nothing = tombstones.load_tombstones(workspace.project.store)
    assert not any(
        releases.count_matches(each, nothing, workspace.executor)
        for each in release_discovery.list_release_directories(workspace.project)
    )
    with pytest.raises(CorpusError, match=r"could not revise .*a-copy"):
        take_down_document(workspace)
    assert not read_released_rows(workspace)
    assert workspace.project.store.takedown_marker.exists()
    shutil.rmtree(broken)
    apply_takedowns(workspace.project, workspace.context)
    assert not workspace.project.store.takedown_marker.exists()
    workspace.run_stages()
    assert not read_stored_rows(workspace)
