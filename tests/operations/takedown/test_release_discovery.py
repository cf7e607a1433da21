import shutil

import pytest
import yaml

from corpus_assets.config.project import load_project
from corpus_assets.operations.takedown.runner import apply_takedowns, run_takedown
from corpus_assets.pipeline.context import RunContext
from corpus_assets.release import runner
from corpus_assets.resources.errors import CorpusError
from corpus_assets.store.tombstones import Tombstone
from tests.release.conftest import Workspace
from tests.support import InProcessExecutor, run_corpus_cli

EXECUTOR = InProcessExecutor(1)
TEXTS = Workspace.generate_texts(1, 12)


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path / "project", EXECUTOR)
    workspace.add_snapshot("notes", "web", "a", [{"url": "https://example.com/a", "text": TEXTS[0]}, *TEXTS[1:]])
    workspace.run_stages()
    workspace.write_config(output="out/v1")
    return workspace


def remove_releases_from_config(directory):
    config = yaml.safe_load((file := directory / "corpus.yaml").read_text())
    file.write_text(yaml.safe_dump({key: value for key, value in config.items() if key != "releases"}))
    return load_project(file)


def take_down_site(project):
    run_takedown(project, Tombstone(sites=["example.com"]), RunContext(project.store, EXECUTOR))


def test_release_removed_from_config_is_revised_in_copy_only(workspace, tmp_path):
    workspace.build_release(output="out/v1")
    shutil.copytree(workspace.directory, copy := tmp_path / "copy")
    take_down_site(remove_releases_from_config(copy))
    assert (len(workspace.read_rows()), workspace.project.get_release_spec("v1").load_manifest().revision) == (12, 1)
    shutil.copy(workspace.project.file, copy)
    assert load_project(copy / "corpus.yaml").get_release_spec("v1").load_manifest().documents == 11


def test_moved_release_fails_takedown_until_config_names_it(workspace):
    workspace.build_release(output="out/v1")
    workspace.output.rename(workspace.directory / "moved")
    with pytest.raises(CorpusError, match=r"cannot find release `v1`.*out/v1"):
        take_down_site(remove_releases_from_config(workspace.directory))
    project = workspace.write_config(output="moved")
    with pytest.raises(CorpusError, match="takedown is unfinished"):
        runner.materialize_step(project.get_release_spec("v1"), "shards", RunContext(project.store, EXECUTOR))
    apply_takedowns(project, RunContext(project.store, EXECUTOR))
    assert len(workspace.read_rows()) == 11 and not project.store.takedown_marker.exists()


def test_release_without_location_record_or_history_fails_takedown(workspace):
    workspace.build_release(output="out/v1")
    shutil.rmtree(workspace.directory / "store/release-locations", ignore_errors=True)
    with pytest.raises(CorpusError, match=r"cannot find release `v1`.*working files"):
        take_down_site(remove_releases_from_config(workspace.directory))


def test_release_without_location_record_is_found_in_dagster_history(workspace):
    run_corpus_cli(workspace.directory, "release", "v1")
    shutil.rmtree(workspace.directory / "store/release-locations", ignore_errors=True)
    remove_releases_from_config(workspace.directory)
    assert "Release v1 loses 1 document" in run_corpus_cli(workspace.directory, "takedown", "example.com", "--yes")
    assert len(workspace.read_rows()) == 11
