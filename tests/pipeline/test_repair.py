import errno
import gzip
import os
import shutil
from dataclasses import replace

import pytest

from corpus_assets.pipeline import status
from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.materializers import confirmation
from corpus_assets.pipeline.repair import repair_snapshot, retry_with_repair
from corpus_assets.pipeline.runner import materialize_stage
from corpus_assets.resources.errors import CorpusError
from corpus_assets.sources.contract import UnavailableFileError, UnreadableFileError
from corpus_assets.store import integrity
from corpus_assets.store.tombstones import Tombstone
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

STAGES = {**ONLY_DEDUP, "pii": {"enabled": True}}
NAMES = ["000000.jsonl", "000186.jsonl", "000605.jsonl"]
"""File names at which `extract` ends a group, so that each file becomes one shard."""
EXECUTOR = InProcessExecutor(1)


def configure_source(directory, **stages):
    return make_test_project(directory, {"path": "in/{snapshot}/*"}, stages=STAGES | stages).sources["notes"]


@pytest.fixture
def notes(tmp_path):
    for index, name in enumerate(NAMES):
        rows = [
            {"url": f"https://example.org/{index}/{row}", "text": "".join(generate_random_words(index * 9 + row, 60))}
            for row in range(3)
        ]
        write_rows(tmp_path / "in" / name, rows)
    return make_test_project(tmp_path, stages=STAGES).sources["notes"]


@pytest.fixture
def snapshot_directory(tmp_path):
    return tmp_path / "store/sources/notes/default"


def read_file_contents(directory):
    return {name: (directory / name).read_bytes() for name in list_file_mtimes(directory)}


def flip_bit(file, offset):
    """Flip one bit at `offset`, and preserve the modification time of `file`."""
    content, before = bytearray(file.read_bytes()), file.stat()
    content[offset] ^= 4
    file.write_bytes(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("stage", ["extract", "pii", "dedup"])
def test_repair_rebuilds_only_corrupt_shard_and_applies_tombstones(notes, snapshot_directory, stage):
    run_all_stages(notes, EXECUTOR)
    Tombstone(sites=["example.org/0/1", "example.org/1/1", "example.org/2/1"]).save_to_store(notes.store)
    run_all_stages(notes, EXECUTOR)
    expected, before, file = (
        read_file_contents(snapshot_directory),
        list_file_mtimes(snapshot_directory),
        min(snapshot_directory.glob(f"{stage}/*/*.parquet")),
    )
    assert repair_snapshot(notes, "default", RunContext(notes.store, EXECUTOR)) == []
    flip_bit(file, -20)
    assert [path.path for path in repair_snapshot(notes, "default", RunContext(notes.store, EXECUTOR))] == [str(file)]
    assert read_file_contents(snapshot_directory) == expected
    assert [
        snapshot_directory / n
        for n, time in list_file_mtimes(snapshot_directory).items()
        if time != before[n] and ".parquet" in n
    ] == [file]


def test_repair_of_large_snapshot_hashes_only_suspect_files(notes, snapshot_directory, monkeypatch):
    monkeypatch.setattr(integrity, "SMALL_BYTES", 0)
    run_all_stages(notes, EXECUTOR)
    expected, file = read_file_contents(snapshot_directory), min(snapshot_directory.glob("extract/*/*.parquet"))
    flip_bit(file, 60)
    assert not repair_snapshot(notes, "default", RunContext(notes.store, EXECUTOR))
    assert repair_snapshot(notes, "default", RunContext(notes.store, EXECUTOR), verify_all=True)
    flip_bit(file, 60)
    assert len(retry_with_repair([notes], RunContext(notes.store, EXECUTOR), lambda: read_snapshot_rows(notes))) == 9
    file.write_bytes(file.read_bytes()[::-1])
    assert repair_snapshot(notes, "default", RunContext(notes.store, EXECUTOR))
    assert read_file_contents(snapshot_directory) == expected


def test_repair_rebuilds_checkpoint_with_corrupt_version(notes, snapshot_directory):
    run_all_stages(notes, EXECUTOR)
    expected, file = read_file_contents(snapshot_directory), min(snapshot_directory.glob("pii/*/*.json"))
    flip_bit(file, file.read_bytes().index(b"1"))
    assert repair_snapshot(notes, "default", RunContext(notes.store, EXECUTOR))
    assert read_file_contents(snapshot_directory) == expected


def test_stage_repairs_corrupt_upstream_files(notes, snapshot_directory):
    for stage in notes.stage_names[:-1]:
        materialize_stage(notes, "default", stage, RunContext(notes.store, EXECUTOR))
    min(snapshot_directory.glob("extract/*/*.parquet")).write_bytes(b"")
    (snapshot_directory / "pii/manifest.json").write_text("{")
    assert materialize_stage(notes, "default", "dedup", RunContext(notes.store, EXECUTOR)).stats.kept_count == 9


def test_repair_without_inputs_reports_and_keeps_corrupt_shard(tmp_path):
    write_rows(tmp_path / "in/a/rows.jsonl", ["".join(generate_random_words(1, 60))])
    source, directory = configure_source(tmp_path), tmp_path / "store/sources/notes/a"
    run_all_stages(source, EXECUTOR, "a")
    expected = read_file_contents(directory)
    shutil.rmtree(tmp_path / "in/a")
    flip_bit(directory / "extract/manifest.json", 90)
    run_all_stages(source, EXECUTOR, "a")
    assert read_file_contents(directory) == expected
    flip_bit(file := min(directory.glob("extract/*/*.parquet")), 60)
    with pytest.raises(CorpusError, match=f"{file.name} is corrupt.*changed or gone"):
        repair_snapshot(source, "a", RunContext(source.store, EXECUTOR))
    assert read_file_contents(directory).keys() == expected.keys()


def test_repair_deletes_orphan_files(notes, snapshot_directory):
    run_all_stages(notes, EXECUTOR)
    expected, layer_directory = (
        read_file_contents(snapshot_directory),
        min(snapshot_directory.glob("extract/*/*.parquet")).parent,
    )
    uuid, digest = "1" * 32, "2" * 16
    orphans = [f"dedup/scratch-{uuid}/a.arrow", f"pii/{digest}/{digest}.parquet", layer_directory / f".{uuid}.partial"]
    for file in (snapshot_directory / name for name in orphans):
        file.parent.mkdir(exist_ok=True)
        file.write_text("left over")
    assert repair_snapshot(notes, "default", RunContext(notes.store, EXECUTOR)) == []
    assert read_file_contents(snapshot_directory) == expected


def test_extract_retries_transient_error_but_not_invalid_file(notes, tmp_path):
    (tmp_path / "in/zz.jsonl.gz").write_bytes(gzip.compress(b'{"text": "cut short"}\n')[:-12])
    opened, failing = [], [NAMES[1]]

    def read(file, options):
        opened.append(file.name)
        if file.name in failing:
            raise UnreadableFileError("offset 0") from OSError(errno.EIO, "Input/output error")
        return notes.format.read(file, options)

    source = replace(notes, format=replace(notes.format, read=read))
    with pytest.raises(CorpusError, match=f"{NAMES[1]} could not be read just now"):
        run_all_stages(source, EXECUTOR)
    failing.clear()
    assert [message.partition(":")[0] for message in run_all_stages(source, EXECUTOR)["extract"].stats.read_errors] == [
        "zz.jsonl.gz"
    ]
    Tombstone(pages=["example.org/2/1"]).save_to_store(notes.store)
    run_all_stages(source, EXECUTOR)
    opened.clear()
    write_rows(tmp_path / "in/0.jsonl", ["new"])
    assert run_all_stages(source, EXECUTOR)["extract"].stats.dropped == {"takedown": 1}
    assert opened == ["0.jsonl", NAMES[0]]


def test_extract_retries_unavailable_file_that_blocks_releases(notes):
    def read(file, options):
        if file.name == NAMES[1]:
            raise UnavailableFileError("the server answered 404")
        return notes.format.read(file, options)

    assert (
        run_all_stages(replace(notes, format=replace(notes.format, read=read)), EXECUTOR)["dedup"].stats.kept_count == 6
    )
    assert status.get_pending_stages(notes, "default", None, False)[0] == "extract"
    assert run_all_stages(notes, EXECUTOR)["dedup"].stats.kept_count == 9


def test_large_reextraction_requires_one_confirmation(notes, tmp_path, monkeypatch):
    monkeypatch.setattr(confirmation, "LARGE_DOCUMENTS", 9)
    run_all_stages(notes, EXECUTOR)
    write_rows(tmp_path / "in/new.jsonl", ["new"])
    run_all_stages(notes, EXECUTOR)
    changed = make_test_project(tmp_path, stages=STAGES | {"extract": {"verbatim": True}}).sources["notes"]
    with pytest.raises(CorpusError, match=r"\(verbatim\): 10 documents from 4 files.*--redo-extraction"):
        run_all_stages(changed, EXECUTOR)
    assert len(read_snapshot_rows(changed)) == 10

    def raise_error(file, options):
        raise CorpusError("stopped")

    with pytest.raises(CorpusError, match="stopped"):
        materialize_stage(
            replace(changed, format=replace(notes.format, read=raise_error)),
            "default",
            "extract",
            RunContext(replace(changed, format=replace(notes.format, read=raise_error)).store, EXECUTOR),
            confirmed=True,
        )
    run_all_stages(changed, EXECUTOR)
    assert status.load_finished_manifests(changed, "default")
    upgraded = replace(changed, format=replace(notes.format, version=99))
    assert "an upgrade" in confirmation.get_confirmation_message(upgraded, "default")


@pytest.mark.parametrize(
    "error", [CorpusError("the host cannot be reached"), UnavailableFileError("the server answered 404")]
)
def test_failed_repair_leaves_snapshot_restorable_from_backup(notes, snapshot_directory, error):
    def read(file, options):
        raise error

    run_all_stages(notes, EXECUTOR)
    remote = replace(notes, format=replace(notes.format, read=read))
    expected, file = read_file_contents(snapshot_directory), min(snapshot_directory.glob("extract/*/*.parquet"))
    original = file.read_bytes()
    flip_bit(file, 60)
    with pytest.raises(CorpusError, match=f"{file.name} is corrupt.*{error}"):
        repair_snapshot(remote, "default", RunContext(remote.store, EXECUTOR))
    file.write_bytes(original)
    assert repair_snapshot(remote, "default", RunContext(remote.store, EXECUTOR)) == []
    assert read_file_contents(snapshot_directory) == expected

    min(snapshot_directory.glob("extract/*/*.json")).unlink()
    assert repair_snapshot(remote, "default", RunContext(remote.store, EXECUTOR)) == []
    assert len(read_snapshot_rows(remote)) == 9
