"""Commands replace only their own earlier output."""

import gzip
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from corpus_assets import resources
from corpus_assets.cli.export import export_command
from corpus_assets.cli.main import app
from corpus_assets.cli.train import signatures
from corpus_assets.config.scaffold import prepare_dagster_home, write_project
from corpus_assets.demo.inputs import generate_inputs
from corpus_assets.operations.export import CODECS
from corpus_assets.resources.errors import UsageError
from tests.support import ONLY_DEDUP, InProcessExecutor, list_file_mtimes, make_test_project, run_all_stages, write_rows

WEIGHTS = Path(resources.__file__).with_name("weights")
MODELS = {
    "extractor": "extractor.npz",
    "language": "language.bin",
    "names": "names.json.gz",
    "perplexity": "perplexity_en.arpa",
    "toxicity": "toxicity.npz",
}


@pytest.fixture
def project(tmp_path):
    write_rows(tmp_path / "in/rows.jsonl", ["first document", "second document"])
    sources = {
        "notes": {"format": "jsonl", "path": "in/*"},
        "other": {"format": "jsonl", "path": "other/{snapshot}/*"},
    }
    project = make_test_project(tmp_path, sources=sources, stages=ONLY_DEDUP, releases={"v1": {}})
    run_all_stages(project.get_source("notes"), InProcessExecutor(1))
    return project


def invoke_cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("suffix", CODECS)
def test_export_replaces_earlier_export(project, tmp_path, suffix):
    file = tmp_path / f"out{suffix}"
    export_command(project, "notes", file, False)
    inode = file.stat().st_ino
    export_command(project, "notes", file, True)
    assert file.stat().st_ino != inode


@pytest.mark.parametrize("suffix", CODECS)
def test_export_replaces_unrelated_file_only_with_force(project, tmp_path, suffix):
    file, row = tmp_path / f"mine{suffix}", b'{"id":"%s","source":"a","text":"mine"}\n' % (b"0" * 32)
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"id": ["a"], "source": ["a"], "text": ["mine"]}), sink)
    for content in (row, gzip.compress(row), pa.compress(row, "zstd", asbytes=True), sink.getvalue().to_pybytes()):
        file.write_bytes(content)
        with pytest.raises(UsageError, match=r"not an earlier export.*--force"):
            export_command(project, "notes", file, False)
        assert file.read_bytes() == content
    invoke_cli("export", "notes", "--to", file, "--force", "-c", project.file)
    assert file.read_bytes() != content


@pytest.mark.parametrize("is_linked", [False, True])
def test_export_refuses_to_replace_uncollected_input(project, tmp_path, is_linked):
    input_file = tmp_path / "other/2026/rows.jsonl"
    input_file.parent.mkdir(parents=True)
    file = tmp_path / "out.jsonl" if is_linked else input_file
    export_command(project, "notes", file, False)
    if is_linked:
        input_file.symlink_to(file)
    with pytest.raises(UsageError, match="input of source `other`"):
        export_command(project, "notes", file, False)


def test_export_refuses_path_in_release(project, tmp_path):
    with pytest.raises(UsageError, match="release `v1`"):
        export_command(project, "notes", tmp_path / "store/releases/v1/documents/part-0000000.parquet", False)


@pytest.mark.parametrize("model_type", [*MODELS, "quality"])
def test_train_refuses_to_replace_training_data_or_other_model_type(tmp_path, model_type):
    write_rows(data := tmp_path / "data.jsonl", ["text"])
    arguments = ["--good", data, "--bad", data] if model_type == "quality" else [data]
    with pytest.raises(UsageError, match=f"not an earlier {model_type} model"):
        invoke_cli("train", model_type, *arguments, "--to", data)
    is_model = getattr(signatures, f"is_{model_type}_model")
    assert [name for name, file in MODELS.items() if is_model(WEIGHTS / file)] == [model_type] * (model_type in MODELS)


def test_train_replaces_earlier_model(tmp_path):
    write_rows(good := tmp_path / "good.jsonl", [f"a useful sentence, number {index}" for index in range(20)])
    write_rows(bad := tmp_path / "bad.jsonl", [f"buy now, offer {index}" for index in range(20)])
    model = shutil.copy(good, tmp_path / "model.bin")
    for options in (["--force"], []):
        assert "Wrote" in invoke_cli("train", "quality", "--good", good, "--bad", bad, "--to", model, *options).output


def test_demo_writes_nothing_if_input_path_exists(tmp_path):
    write_rows(tmp_path / "in/chats/chats.jsonl", ["mine"])
    before = list_file_mtimes(tmp_path)
    with pytest.raises(UsageError, match=r"chats\.jsonl already exists"):
        invoke_cli("demo", tmp_path)
    assert list_file_mtimes(tmp_path) == before


def test_repeated_demo_leaves_its_files_untouched(tmp_path):
    write_project(tmp_path, "demo.yaml", generate_inputs())
    before = list_file_mtimes(tmp_path)
    write_project(tmp_path, "demo.yaml", generate_inputs())
    assert list_file_mtimes(tmp_path) == before and "in/chats/chats.jsonl" in before


def test_instance_config_is_backed_up_only_if_edited(tmp_path):
    for limit in (1, 2):
        (tmp_path / "dagster.yaml").write_text(f"limit: {limit}\n")
        generated = prepare_dagster_home(tmp_path) / "dagster.yaml"
        assert generated.read_text().endswith(f"limit: {limit}\n")
    assert not list(tmp_path.glob(".dagster/*.bak"))
    generated.write_text(edited := generated.read_text() + "mine: true\n")
    assert [file.read_text() for file in prepare_dagster_home(tmp_path).glob("*.bak")] == [edited]
