import shutil
import sys
from pathlib import Path

import pytest

from corpus_assets.config.project import load_project
from corpus_assets.pipeline import status
from corpus_assets.resources.compute.local_executor import LocalExecutor
from corpus_assets.resources.errors import UsageError
from tests.support import (
    ONLY_DEDUP,
    InProcessExecutor,
    make_test_project,
    read_snapshot_rows,
    run_all_stages,
    write_rows,
)

STAGES = {**ONLY_DEDUP, "dedup": {"enabled": False}}
TEMPLATE = """
import functools, importlib
from pathlib import Path
import pyarrow as pa
from corpus_assets.stages.contract import Stage, StageSettings, Step, Verdicts

HERE = Path(__file__).parent
{header}

class Settings(StageSettings):
    word_list: str = ""

def judge(batch, settings):
    {body}
    return Verdicts(reason=["banned" if text in banned else None for text in batch["text"].to_pylist()])

STAGE = Stage("mine", "Drops banned texts.", Settings, (Step(judge, reads={reads}),))
"""
LAZY_READ = 'banned = (HERE / "lists" / ("e" + "n.txt")).read_text()'
CASES = {
    "at_import": ('WORDS = (HERE / "lists" / "en.txt").read_text()', "banned = WORDS", "lists/en.txt"),
    "in_judge": ("", LAZY_READ, "lists/en.txt"),
    "native_reader": ("", "banned = pa.OSFile(str(HERE / settings.word_list)).read().decode()", "named.txt"),
    "transitive_import": ("from mine_package import outer", "banned = outer.WORDS", "mine_package/inner.py"),
    "lazy_import": ("", "from mine_package.inner import WORDS as banned", "mine_package/inner.py"),
    "dynamic_import": ("", 'banned = importlib.import_module("mine_package.inner").WORDS', "mine_package/inner.py"),
    "new_file_in_glob": ("", 'banned = str([f.read_text() for f in HERE.glob("lists/*.txt")])', "lists/new.txt"),
    "new_file_in_listing": ("", 'banned = str([f.read_text() for f in (HERE / "lists").iterdir()])', "lists/new.txt"),
}


@pytest.fixture(autouse=True)
def isolate_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    unload_modules()


def unload_modules():
    for name in [name for name in sys.modules if name.startswith("mine_")]:
        del sys.modules[name]


def reload_source(directory):
    """Load the config as a new command would."""
    unload_modules()
    sys.path[:] = [entry for entry in sys.path if not Path(entry, "mine_stage.py").exists()]
    sys.path_importer_cache.clear()
    return load_project(directory / "corpus.yaml").sources["notes"]


def create_project(directory, header="", body="banned = ''", reads=("text",), **source):
    files = {
        "mine_stage.py": TEMPLATE.format(header=header, body=body, reads=repr(reads)),
        "mine_package/__init__.py": "",
        "mine_package/outer.py": "from .inner import WORDS",
        "mine_package/inner.py": "WORDS = 'apple'",
        "lists/en.txt": "apple",
        "named.txt": "apple",
    }
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(content)
    write_rows(directory / "in/rows.jsonl", [{"text": "apple", "score": 4}, {"text": "pear", "score": 1.5}])
    stages = {**STAGES, "mine": {"import": "mine_stage:STAGE", "word_list": "named.txt"}}
    return make_test_project(directory, source, stages=stages).sources["notes"]


def is_fresh(source):
    return len(status.load_fresh_manifests(source, "default")) == len(source.stage_names)


def get_reasons(source):
    return [row["reason"] for row in read_snapshot_rows(source)]


@pytest.mark.parametrize(("header", "body", "dependency"), CASES.values(), ids=CASES)
def test_changed_dependency_makes_stage_stale_in_copied_project(tmp_path, header, body, dependency):
    source = create_project(original := tmp_path / "original", header, body)
    run_all_stages(source, InProcessExecutor(1))
    assert get_reasons(source) == ["banned", None]
    shutil.copytree(original, copy := tmp_path / "copy")
    (copy / "unrelated.txt").write_text("pear")
    assert is_fresh(reload_source(copy))

    (copy / dependency).write_text("WORDS = 'apple pear'")
    assert is_fresh(reload_source(original))
    source = reload_source(copy)
    assert not is_fresh(source)
    run_all_stages(source, InProcessExecutor(1))
    assert get_reasons(source) == ["banned", "banned"]
    assert is_fresh(reload_source(copy))


def test_worker_process_records_cached_read(tmp_path):
    header = f"@functools.cache\ndef load_words():\n    {LAZY_READ}\n    return banned"
    source = create_project(tmp_path, header, "banned = load_words()")
    with LocalExecutor(1) as executor:
        run_all_stages(source, executor)
    assert is_fresh(reload_source(tmp_path))
    (tmp_path / "lists/en.txt").write_text("pear")
    assert not is_fresh(reload_source(tmp_path))


def test_file_written_by_stage_is_no_dependency(tmp_path):
    (tmp_path / "debug.log").write_text("")
    source = create_project(
        tmp_path, body='banned = ""; print(1, file=(log := open(HERE / "debug.log", "a"))); log.close()'
    )
    run_all_stages(source, InProcessExecutor(1))
    assert is_fresh(reload_source(tmp_path))
    (tmp_path / "debug.log").write_text("edited")
    assert is_fresh(reload_source(tmp_path))


def test_results_without_records_stay_fresh_until_dependency_changes(tmp_path):
    run_all_stages(create_project(tmp_path, *CASES["transitive_import"][:2]), InProcessExecutor(1))
    shutil.rmtree(tmp_path / "store/dependencies")
    assert is_fresh(reload_source(tmp_path))
    (tmp_path / "mine_package/inner.py").write_text("WORDS = 'pear'")
    assert not is_fresh(reload_source(tmp_path))


def test_carried_and_constant_columns_arrive_with_values(tmp_path):
    expected = {"text": "pear", "score": 1.5, "domain": "books", "source": "notes", "snapshot": "default"}
    body = f"banned = [row['text'] for row in batch.to_pylist() if row == {expected}]"
    source = create_project(tmp_path, body=body, reads=tuple(expected), carry="score", domain="books")
    run_all_stages(source, InProcessExecutor(1))
    assert get_reasons(source) == [None, "banned"]


@pytest.mark.parametrize(
    ("reads", "expected"),
    [
        (("text", "lnaguage"), "Did you mean `language`"),
        (("score",), "no column of source `notes`.*`carry`"),
        (("pii_count",), "`pii` computes later"),
        ("text", "must be a tuple"),
    ],
)
def test_unknown_name_in_reads_is_config_error(tmp_path, reads, expected):
    with pytest.raises(UsageError, match=rf"line \d+: stages\.mine.*{expected}"):
        create_project(tmp_path, reads=reads)
