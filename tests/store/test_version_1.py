"""`version_1.tar.xz` is a project that version 0.1.0 wrote, without its inputs. Every later version must open it."""

import json
import tarfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from corpus_assets.config.project import load_project
from corpus_assets.pipeline.context import RunContext
from corpus_assets.release import runner
from tests.support import run_corpus_cli


@pytest.fixture
def project_directory(tmp_path):
    with tarfile.open(Path(__file__).with_name("version_1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def read_rows(file):
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()]


def test_export_preserves_documents_and_drop_reasons(project_directory):
    run_corpus_cli(project_directory, "export", "notes", "--all", "--to", "found.jsonl")
    expected = read_rows(project_directory / "expected.jsonl")
    actual = [{name: row[name] for name in expected[0]} for row in read_rows(project_directory / "found.jsonl")]
    assert actual == expected
    assert {"takedown", None} < {row["reason"] for row in actual}
    assert "release v1: in the release once" in run_corpus_cli(project_directory, "why", expected[0]["id"])


def test_release_is_reused_and_applies_takedown(project_directory, executor):
    project = load_project(project_directory / "corpus.yaml")
    before = project.get_release_spec("v1").load_manifest()
    assert all(
        check.passed
        for check in runner.materialize_step(
            project.get_release_spec("v1"), "datacard", RunContext(project.store, executor)
        ).checks
    )
    assert "release v1: 13 documents" in run_corpus_cli(project_directory, "status")
    removed = read_rows(project_directory / "expected.jsonl")[0]
    run_corpus_cli(project_directory, "takedown", removed["url"], "--yes")
    ids = pq.read_table(project_directory / "store/releases/v1/documents")["id"].to_pylist()
    assert removed["id"] not in ids
    assert (len(ids), project.get_release_spec("v1").load_manifest().revision) == (
        before.documents - 1,
        before.revision + 1,
    )
