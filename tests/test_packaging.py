"""Each kind of install provides `corpus_assets` with its data files, and no other import name."""

import contextlib
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
import yaml
from hatchling import build

from tests.support import ONLY_DEDUP, run_corpus_cli, write_rows

ROOT = Path(__file__).parents[1]
CHECK_INSTALL = """
import site, sys
from importlib.resources import files
from importlib.util import find_spec

sys.path.append(sys.argv[2])
site.addsitedir(sys.argv[1])
assert [name for name in ("resources", "tests", "benchmarks", "docs") if find_spec(name)] == []
assert (files("corpus_assets") / "py.typed").is_file()
print(*sorted(file.name for file in (files("corpus_assets.resources") / "weights").iterdir()))
"""
CUSTOM_STAGE = """
import pyarrow as pa
from resources import REASON

from corpus_assets.stages.contract import Stage, StageSettings, Step, Verdicts

def judge(batch, settings):
    return Verdicts(reason=pa.repeat(REASON, len(batch)))

STAGE = Stage("custom", "Drops every document.", StageSettings, (Step(judge),))
"""


def build_wheel(directory, source=ROOT):
    """Build as pip does for a checkout or a git URL."""
    with contextlib.chdir(source):
        return directory / build.build_wheel(str(directory))


def build_wheel_from_sdist(directory):
    with contextlib.chdir(ROOT):
        name = build.build_sdist(str(directory))
    with tarfile.open(directory / name) as sdist:
        sdist.extractall(directory)
    return build_wheel(directory, directory / name.removesuffix(".tar.gz"))


def build_editable(directory):
    with contextlib.chdir(ROOT):
        return directory / build.build_editable(str(directory))


@pytest.mark.parametrize("build_distribution", [build_wheel, build_wheel_from_sdist, build_editable])
def test_install_has_data_files_and_claims_one_import_name(build_distribution, tmp_path):
    with zipfile.ZipFile(build_distribution(tmp_path)) as wheel:
        wheel.extractall(tmp_path / "site")
    site_packages = Path(build.__file__).parents[1]
    command = [sys.executable, "-I", "-S", "-c", CHECK_INSTALL, tmp_path / "site", site_packages]
    weights = subprocess.check_output(command, text=True).split()
    assert weights == sorted(file.name for file in (ROOT / "resources/weights").iterdir())


def test_custom_stage_imports_users_resources_module(tmp_path):
    (tmp_path / "resources.py").write_text('REASON = "user_reason"')
    (tmp_path / "custom.py").write_text(CUSTOM_STAGE)
    write_rows(tmp_path / "rows.jsonl", ["Hello!"])
    stages = ONLY_DEDUP | {"custom": {"import": "custom:STAGE"}}
    config = {"sources": {"notes": {"format": "jsonl", "path": "rows.jsonl"}}, "stages": stages}
    (tmp_path / "corpus.yaml").write_text(yaml.safe_dump(config))
    assert "user_reason 1" in run_corpus_cli(tmp_path, "run", "notes", "--until", "custom")
