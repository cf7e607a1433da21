import hashlib
import itertools
import shutil
from collections import Counter

import pyarrow.parquet as pq
import pytest

from corpus_assets.operations.takedown import release_discovery, releases
from corpus_assets.release.datacard import card
from corpus_assets.release.manifest import ReleaseManifest
from corpus_assets.release.shards.contents import build_file_entry
from corpus_assets.release.shards.token_files import read_tokens
from corpus_assets.release.tokenization import tokenizer
from corpus_assets.resources.compute.local_executor import LocalExecutor
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.store.tombstones import Tombstone, Tombstones
from tests.release.conftest import Workspace
from tests.support import InProcessExecutor

PHASES = [{"weights": {"web": 1}}, {"weights": {"web": 1, "code": 1}}]


class SimulatedKillError(BaseException):
    pass


@pytest.fixture(scope="module")
def built_workspace(tmp_path_factory):
    with LocalExecutor(1) as pool:
        workspace = Workspace(tmp_path_factory.mktemp("takedown"), pool)
        code = [
            {"text": text, "license": ("MIT", "ISC")[n % 2]}
            for n, text in enumerate(workspace.generate_texts(2, 120, 20))
        ]
        workspace.add_snapshot("crawl", "web", "a", workspace.generate_texts(1, 400, 20))
        workspace.add_snapshot("repos", "code", "a", code, carry="license")
        workspace.run_stages()
        workspace.build_release(curriculum={"phases": PHASES}, validation=0.01)
    shutil.copytree(workspace.output, workspace.directory / "as-built")
    return workspace


def restore_release(workspace):
    shutil.rmtree(workspace.output.parent)
    shutil.copytree(workspace.directory / "as-built", workspace.output)


@pytest.fixture
def workspace(built_workspace):
    restore_release(built_workspace)
    return built_workspace


def read_tables(workspace):
    files = sorted(workspace.output.glob("*/*.parquet"))
    return {file.relative_to(workspace.output).as_posix(): pq.read_table(file).to_pylist() for file in files}


def select_ids(workspace):
    """Return the id of one row of each file, and of every validation row of the code domain."""
    before = read_tables(workspace)
    return {rows[0]["id"] for rows in before.values()} | {row["id"] for row in before["validation/code.parquet"]}


def take_down_ids(workspace, ids):
    (directory,) = release_discovery.list_release_directories(workspace.project)
    releases.revise_release(
        workspace.project, directory, Tombstones([], [Tombstone(ids=sorted(ids))]), InProcessExecutor(1)
    )
    return workspace.project.get_release_spec("v1").load_manifest()


def compute_sizes(rows, key):
    groups = {name: [row for row in rows if row[key] == name] for name in {row[key] for row in rows}}
    return {
        name: (len(group), sum(row["tokens"] for row in group), sum(len(row["text"].encode()) for row in group))
        for name, group in groups.items()
    }


def get_recorded_sizes(figures):
    return {name: (size.documents, size.tokens, size.bytes) for name, size in figures.items() if size.documents}


def assert_files_match_manifest(workspace, manifest):
    found = {name: hashlib.sha256(data).hexdigest() for name, data in workspace.read_files().items()}
    assert found.pop("manifest.json") and found == {name: entry.sha256 for name, entry in manifest.files.items()}
    assert [path.name for path in workspace.output.parent.iterdir()] == ["v1"]


def test_revision_updates_rows_tokens_statistics_and_card(workspace):
    before, ids = read_tables(workspace), select_ids(workspace)
    (directory,) = release_discovery.list_release_directories(workspace.project)
    count = releases.count_matches(directory, Tombstones([], [Tombstone(ids=sorted(ids))]), InProcessExecutor(1))
    assert count == sum(row["id"] in ids for rows in before.values() for row in rows)
    manifest, after = take_down_ids(workspace, ids), read_tables(workspace)

    kept = {name: [row for row in rows if row["id"] not in ids] for name, rows in before.items()}
    assert after == {name: rows for name, rows in kept.items() if rows}
    assert not list(workspace.output.glob("validation/code.*"))
    for name, rows in after.items():
        tokens = read_tokens(directory.path / name.removesuffix(".parquet").replace("documents", "tokens"))
        expected, lengths = tokenizer.encode_texts(directory.path / "tokenizer.json", [row["text"] for row in rows])
        assert (tokens.read_range().tolist(), tokens.lengths.tolist()) == (expected.tolist(), lengths.tolist())
        assert manifest.files[name].documents == len(rows)

    def under(prefix):
        return [row for name, rows in after.items() if name.startswith(prefix) for row in rows]

    training = under("documents/")
    assert (manifest.revision, manifest.documents) == (2, len(training))
    assert manifest.tokens == manifest.steps["shards"].metrics["tokens"] == sum(row["tokens"] for row in training)
    assert get_recorded_sizes(manifest.realised) == compute_sizes(training, "domain")
    assert get_recorded_sizes(manifest.sources) == compute_sizes(training, "source")
    assert get_recorded_sizes(manifest.validation) == compute_sizes(under("validation/"), "domain") != {}
    assert manifest.licenses == Counter(row["license"] for row in training if row["license"]) != {}
    assert [get_recorded_sizes(phase.realised) for phase in manifest.phases] == [
        compute_sizes(under(f"documents/phase-0{number}"), "domain") for number in (1, 2)
    ]
    assert (workspace.output / "README.md").read_text("utf-8") == card.render_card(manifest)
    assert_files_match_manifest(workspace, manifest)
    assert take_down_ids(workspace, ids) == manifest


def test_datasets_loads_revision_with_deleted_files(workspace, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    emptied = [rows for name, rows in read_tables(workspace).items() if "phase-02" not in name]
    assert_files_match_manifest(workspace, take_down_ids(workspace, {row["id"] for rows in emptied for row in rows}))
    splits = datasets.load_dataset(str(workspace.output), cache_dir=str(tmp_path))
    assert list(splits) == ["train"] and splits["train"].to_list() == workspace.read_rows() != []


def test_emptied_release_can_be_rebuilt(workspace):
    manifest = take_down_ids(workspace, {row["id"] for rows in read_tables(workspace).values() for row in rows})
    assert (manifest.documents, sorted(manifest.files)) == (0, ["README.md", "tokenizer.json", "tokenizer_config.json"])
    release_discovery.list_release_directories(workspace.project)[0].require_replaceable()


def test_revision_resumes_after_kill_at_any_write(workspace, monkeypatch):
    ids = select_ids(workspace)
    take_down_ids(workspace, ids)
    expected = workspace.read_files()

    def dying(method, writes, allowed):
        def write(*arguments):
            if next(writes) >= allowed:
                raise SimulatedKillError
            return method(*arguments)

        return write

    for allowed in itertools.count():
        restore_release(workspace)
        with monkeypatch.context() as patch:
            writes = itertools.count()
            for name in ("move", "delete"):
                patch.setattr(StoragePath, name, dying(getattr(StoragePath, name), writes, allowed))
            try:
                take_down_ids(workspace, ids)
                break
            except SimulatedKillError:
                pass
        assert_files_match_manifest(workspace, take_down_ids(workspace, ids))
        assert workspace.read_files() == expected
    assert allowed > 30


def test_revision_keeps_unlisted_files(workspace):
    (workspace.output / "tokens/cache").mkdir()
    (workspace.output / "checkpoint.pt").write_text("mine")
    assert take_down_ids(workspace, select_ids(workspace)).revision == 2
    assert (workspace.output / "checkpoint.pt").exists() and (workspace.output / "tokens/cache").exists()


def test_revision_adds_no_token_files_or_card(workspace):
    ids, rows, manifest = (
        select_ids(workspace),
        workspace.read_rows(),
        workspace.project.get_release_spec("v1").load_manifest(),
    )
    table = pq.read_table(workspace.output / "documents").drop_columns(["license", "excerpt"])
    for name in manifest.files.keys() - {"tokenizer.json"}:
        (workspace.output / name).unlink()
    pq.write_table(table, file := workspace.output / "documents/part-0000000.parquet")
    files = {
        "documents/part-0000000.parquet": build_file_entry(StoragePath.from_local(file), len(table)),
        "tokenizer.json": manifest.files["tokenizer.json"],
    }
    required = {name: value for name, value in manifest if ReleaseManifest.model_fields[name].is_required()}
    ReleaseManifest(**required | {"files": files}).save(StoragePath.from_local(workspace.output / "manifest.json"))

    manifest = take_down_ids(workspace, ids)
    assert [row["id"] for row in workspace.read_rows()] == [row["id"] for row in rows if row["id"] not in ids]
    assert manifest.files.keys() == files.keys() and get_recorded_sizes(manifest.realised) == compute_sizes(
        workspace.read_rows(), "domain"
    )
    assert_files_match_manifest(workspace, manifest)
