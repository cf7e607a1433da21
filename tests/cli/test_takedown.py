import hashlib
import json

import pyarrow.parquet as pq
import pytest

from corpus_assets.config.project import load_project
from corpus_assets.operations.takedown.patterns import build_tombstone
from corpus_assets.resources.errors import UsageError
from tests.support import (
    ONLY_DEDUP,
    generate_random_words,
    list_file_mtimes,
    make_test_project,
    read_snapshot_rows,
    write_rows,
)

SECRET = (
    "The parish council met on Tuesday to discuss repairs to the old stone bridge, which has carried traffic across "
    "the river for more than two centuries. Engineers reported that frost had loosened the mortar of the northern "
    "arch, and recommended closing one lane until spring. Several farmers objected that the diversion would add an "
    "hour to every delivery, so the members agreed to request a second estimate before they vote next month. "
)
"""Prose, because random letters can have an adult spam score too high for Dagster's history to quote them."""
OTHER, LOOSE = ("".join(generate_random_words(seed, 80)) for seed in (1, 2))
STAGES = {**ONLY_DEDUP, "pii": {"enabled": True}}


def read_stored_text(directory):
    """Return the contents of all Parquet files of the store as one string."""
    return "".join(str(pq.read_table(file).to_pylist()) for file in (directory / "store").rglob("*.parquet"))


def is_secret_in_history(directory):
    """Return whether Dagster's history contains the start of `SECRET`."""
    return any(SECRET[:30].encode() in file.read_bytes() for file in (directory / ".dagster").rglob("*.db*"))


def add_dropped_copy(directory):
    write_rows(directory / "in/1/z.jsonl", [{"url": "https://shy.example/copy", "text": SECRET + "ann@shy.example"}])


def read_released_urls(directory):
    return sorted(filter(None, pq.read_table(directory / "store/releases/v1/documents")["url"].to_pylist()))


@pytest.fixture
def project(tmp_path):
    rows = [
        {"url": "https://www.shy.example/a", "text": SECRET + "ann@shy.example", "title": SECRET[:30]},
        {"url": "http://blog.shy.example/b", "text": "".join(generate_random_words(9, 80))},
        {"url": "https://notshy.example/a", "text": OTHER},
        {"text": LOOSE, "id": "loose-1"},
    ]
    write_rows(tmp_path / "in/1/rows.jsonl", rows)
    write_rows(
        tmp_path / "in/2/rows.jsonl", [{"url": "https://calm.example/", "text": "".join(generate_random_words(8, 80))}]
    )
    return make_test_project(tmp_path, {"path": "in/{snapshot}/*"}, stages=STAGES, releases={"v1": {}})


def test_takedown_removes_domain_from_store_releases_and_later_snapshots(project, tmp_path, invoke_corpus):
    add_dropped_copy(tmp_path)
    invoke_corpus(tmp_path, "run")
    assert "3 stored documents match" in invoke_corpus(tmp_path, "takedown", "shy.example", status=1)  # not confirmed
    assert SECRET[:30] in read_stored_text(tmp_path) and is_secret_in_history(tmp_path)
    untouched = {
        name: time for name, time in list_file_mtimes(tmp_path / "store/sources/notes/2").items() if ".parquet" in name
    }

    invoke_corpus(tmp_path, "takedown", "Shy.Example", "--yes", "--note", "owner's request")
    assert SECRET[:30] not in read_stored_text(tmp_path) and not is_secret_in_history(tmp_path)
    assert untouched.items() <= list_file_mtimes(tmp_path / "store/sources/notes/2").items()
    assert read_released_urls(tmp_path) == ["https://calm.example/", "https://notshy.example/a"]
    manifest = json.loads((tmp_path / "store/releases/v1/manifest.json").read_text())
    assert (manifest["revision"], manifest["documents"]) == (2, 3)
    for name, entry in manifest["files"].items():
        assert hashlib.sha256((tmp_path / "store/releases/v1" / name).read_bytes()).hexdigest() == entry["sha256"]
    assert "Nothing to do" in invoke_corpus(tmp_path, "run")
    assert "takedown" in invoke_corpus(tmp_path, "why", "https://www.shy.example/a")

    after = read_snapshot_rows(project.sources["notes"], "1")
    write_rows(tmp_path / "in/3/rows.jsonl", [{"url": "https://shy.example/new", "text": SECRET}])
    invoke_corpus(tmp_path, "run", "--force")
    assert SECRET[:30] not in read_stored_text(tmp_path)
    assert read_snapshot_rows(project.sources["notes"], "1") == after


def test_takedown_removes_copies_only_on_request_and_survives_id_changes(project, tmp_path, invoke_corpus):
    write_rows(tmp_path / "in/2/more.jsonl", [{"url": "https://mirror.example/a", "text": SECRET + "mirrored"}])
    invoke_corpus(tmp_path, "run")
    output = invoke_corpus(tmp_path, "takedown", "https://shy.example/a", "loose-1", status=1)
    assert "https://mirror.example/a" in output and "--copies" in output and "blog.shy" not in output
    invoke_corpus(tmp_path, "takedown", "loose-1", "--yes")
    assert LOOSE[:30] not in read_stored_text(tmp_path) and SECRET[:30] in read_stored_text(tmp_path)
    invoke_corpus(tmp_path, "takedown", "https://shy.example/a", "--copies", "--yes")
    write_rows(tmp_path / "in/3/rows.jsonl", [LOOSE, {"url": "https://third.example/", "text": SECRET + "mirrored"}])
    invoke_corpus(tmp_path, "run")
    assert SECRET[:30] not in read_stored_text(tmp_path) and LOOSE[:30] not in read_stored_text(tmp_path)


def test_run_finishes_interrupted_takedown(project, tmp_path, invoke_corpus):
    add_dropped_copy(tmp_path)
    invoke_corpus(tmp_path, "run")
    assert is_secret_in_history(tmp_path)
    project.store.takedown_marker.write(b"")
    build_tombstone(project, ["shy.example"]).save_to_store(project.store)
    invoke_corpus(tmp_path, "run")
    assert SECRET[:30] not in read_stored_text(tmp_path) and not is_secret_in_history(tmp_path)


@pytest.mark.parametrize(
    "pattern", ["", " ", "*", ".", "/", "com", ".com", "*.com", "co.uk", "https://", "http://*", "*.*", "a@b.org"]
)
def test_takedown_rejects_overbroad_pattern(project, pattern):
    with pytest.raises(UsageError, match="refused"):
        build_tombstone(load_project(project.file), [pattern])
