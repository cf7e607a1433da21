import subprocess
import sys

import pytest

import corpus_assets
from corpus_assets import CorpusError, UsageError, load_project
from tests.support import make_test_project, write_rows


@pytest.fixture
def project(tmp_path):
    write_rows(tmp_path / "in/a.jsonl", ["text"])
    make_test_project(tmp_path, releases={"v1": {}})
    return load_project(str(tmp_path / "corpus.yaml"))


def test_package_import_is_lazy():
    script = "import sys, corpus_assets; print([name for name in sys.modules if name.startswith('corpus_assets.')])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_public_names_resolve():
    assert [getattr(corpus_assets, name).__name__ for name in corpus_assets.__all__] == dir(corpus_assets)
    assert not hasattr(corpus_assets, "clean_text")


def test_load_project_accepts_directory(project, tmp_path):
    assert load_project(tmp_path).file == project.file
    assert repr(project).endswith("sources=['notes'], releases=['v1'])")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda project: load_project(project.file.with_name("missing.yaml")), "missing.yaml"),
        (lambda project: project.run("note"), "Did you mean `notes`"),
        (lambda project: project.run(until="rule"), "Did you mean `rules`"),
        (lambda project: project.run(workers=0), "`workers`"),
        (lambda project: project.build_release("v11"), "Did you mean `v1`"),
        (lambda project: project.read_documents("note"), "Did you mean `notes`"),
    ],
)
def test_invalid_arguments_raise_usage_error(project, call, message):
    with pytest.raises(UsageError, match=message):
        call(project)


def test_read_documents_before_run_raises_error(project):
    with pytest.raises(CorpusError, match="extracted"):
        project.read_documents("notes")
