"""The pipeline with its sources, store and release in a bucket."""

import json
import os

import pytest

from corpus_assets.operations.takedown.runner import run_takedown
from corpus_assets.pipeline.context import RunContext
from corpus_assets.release import runner
from corpus_assets.release.directory import ReleaseDirectory
from corpus_assets.release.manifest import FileEntry
from corpus_assets.resources.errors import CorpusError
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.resources.storage.s3 import filesystem
from corpus_assets.resources.storage.s3.streams import Writer
from corpus_assets.sources.discovery import list_snapshots
from corpus_assets.store.tombstones import Tombstone
from tests.support import ONLY_DEDUP, generate_random_words, make_test_project, read_snapshot_rows, run_all_stages


def read_files(directory):
    files = [
        entry.path.removeprefix(f"{directory.path}/")
        for entry in directory.list_entries(recursive=True)
        if entry.is_file
    ]
    return {name: (directory / name).read() for name in files}


def build_release(directory, root, executor, **release):
    source = {"path": f"{root}/in/{{snapshot}}/*.jsonl"}
    releases = {"v1": {"vocab_size": 300, **release}}
    project = make_test_project(directory, source, store=f"{root}/store", stages=ONLY_DEDUP, releases=releases)
    for snapshot in list_snapshots(project.get_source("notes")):
        run_all_stages(project.get_source("notes"), executor, snapshot)
    for step in runner.STEPS:
        runner.materialize_step(project.get_release_spec("v1"), step, RunContext(project.store, executor), rebuild=True)
    return project


def test_s3_release_matches_local_after_rebuild_and_takedown(s3, tmp_path, executor):
    from corpus_assets.dataset import TokenDataset

    results = []
    for root in (StoragePath.from_local(tmp_path), s3):
        for name, seeds in (("a", [*range(30), 1]), ("b", range(25, 50))):
            rows = [
                {"text": "".join(generate_random_words(seed, 80)), "url": f"https://site{seed}.example/"}
                for seed in seeds
            ]
            (root / f"in/{name}/part.jsonl").write("\n".join(map(json.dumps, rows)).encode())
        directory = build_release(tmp_path, root, executor).get_release_spec("v1").path
        first = read_files(directory)
        project = build_release(tmp_path, root, executor, seed=1)
        second = read_files(directory)
        tombstone = Tombstone(ids=[read_snapshot_rows(project.get_source("notes"), "a")[3]["id"]])
        run_takedown(project, tombstone, RunContext(project.store, executor))
        assert project.get_release_spec("v1").load_manifest().revision > json.loads(second["manifest.json"])["revision"]
        assert all(name.startswith("v1/") for name in read_files(directory.parent))
        samples = [sample.tolist() for sample in TokenDataset(str(directory), 500)]
        results.append((first, second, read_files(directory), samples))
    assert results[0] == results[1]
    assert results[0][0] != results[0][1]
    keys = [os.environ[name].encode() for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")]
    assert not any(key in data for data in read_files(s3).values() for key in keys)


class SimulatedKill(BaseException):
    pass


@pytest.fixture
def manifest(tmp_path, executor):
    (StoragePath.from_local(tmp_path) / "in/a/part.jsonl").write(
        json.dumps({"text": "".join(generate_random_words(1, 80))}).encode()
    )
    return build_release(tmp_path, tmp_path, executor).get_release_spec("v1").load_manifest()


def publish_files(directory, manifest, files):
    target = directory.begin_build()
    for name, data in files.items():
        (target / name).write(data)
    entries = {name: FileEntry(bytes=len(data), sha256=data.decode()) for name, data in files.items()}
    directory.commit_build(manifest.model_copy(update={"files": entries}))


def fail_after_writes(write_count, patch):
    """Make every S3 write after the first `write_count` raise `SimulatedKill`."""
    remaining = iter(range(write_count))

    def wrap_write(function):
        def call(*arguments):
            if next(remaining, None) is None:
                raise SimulatedKill
            return function(*arguments)

        return call

    patch.setattr(filesystem, "call_fenced", wrap_write(filesystem.call_fenced))
    patch.setattr(Writer, "commit", wrap_write(Writer.commit))


@pytest.mark.parametrize("old", [{}, {"documents/part-0.parquet": b"old", "validation/web.parquet": b"old"}])
def test_build_killed_at_any_write_leaves_one_complete_release(s3, manifest, old):
    new, outcomes = {"documents/part-0.parquet": b"new", "tokens/part-0.bin": b"new"}, []
    while "done" not in outcomes:
        directory = ReleaseDirectory.from_path("v1", s3 / f"{len(outcomes)}/v1")
        if old:
            publish_files(directory, manifest, old)
        with pytest.MonkeyPatch.context() as patch:
            fail_after_writes(len(outcomes), patch)
            try:
                publish_files(directory, manifest, new)
                outcomes.append("done")
            except SimulatedKill:
                outcomes.append("killed")
        if published := directory.load_manifest():
            assert all(
                (directory.path / name).read().decode() == entry.sha256 for name, entry in published.files.items()
            )
        directory.recover_build()
        remaining, published = read_files(directory.path.parent), directory.load_manifest()
        files = {name: entry.sha256.encode() for name, entry in published.files.items()} if published else {}
        remaining.pop("v1/manifest.json", None)
        assert remaining == {f"v1/{name}": data for name, data in files.items()}
        assert files in (old, new)
    assert files == new
    assert len(outcomes) > 4


def test_first_build_copies_nothing_and_keeps_user_files(s3, manifest, monkeypatch):
    monkeypatch.delattr(filesystem.S3Handler, "move")
    (s3 / "free/tokens/").write(b"")  # an empty directory
    publish_files(ReleaseDirectory.from_path("v1", s3 / "free"), manifest, {"documents/part-0.parquet": b"new"})
    (s3 / "taken/documents/mine").write(b"mine")
    directory = ReleaseDirectory.from_path("v1", s3 / "taken")
    with pytest.raises(CorpusError, match="is in use"):
        directory.begin_build()
    directory.recover_build()
    assert set(read_files(s3)) == {"free/documents/part-0.parquet", "free/manifest.json", "taken/documents/mine"}


@pytest.mark.parametrize("is_rebuild", [False, True])
def test_recovery_keeps_files_added_after_an_interrupted_build(s3, manifest, monkeypatch, is_rebuild):
    directory = ReleaseDirectory.from_path("v1", s3 / "v1")
    if is_rebuild:
        publish_files(directory, manifest, {"documents/part-1.parquet": b"old"})
        with monkeypatch.context() as patch:
            patch.setattr(type(directory), "recover_build", lambda _: None)
            publish_files(directory, manifest, {"documents/part-0.parquet": b"new"})
    else:
        (directory.begin_build() / "documents/part-0.parquet").write(b"new")
    (directory.path / "validation/my-eval.jsonl").write(b"mine")
    directory.recover_build()
    release_files = {"v1/manifest.json", "v1/documents/part-0.parquet"} if is_rebuild else set()
    assert set(read_files(s3)) == {"v1/validation/my-eval.jsonl", *release_files}
    with pytest.raises(CorpusError, match=r"would delete validation/my-eval\.jsonl"):
        directory.require_replaceable()
