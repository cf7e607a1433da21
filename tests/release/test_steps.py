import shutil

import pytest

from corpus_assets.release import runner
from tests.release.conftest import Workspace
from tests.support import InProcessExecutor

SETTINGS = {"tokens": 3000, "validation": 0.01}
CORRUPTIONS = {
    "gone": lambda file: file.unlink(),
    "cut": lambda file: file.write_bytes(file.read_bytes()[:-20]),
    "changed": lambda file: file.write_bytes(file.read_bytes().replace(b"0", b"7", 3)),
}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("steps"), InProcessExecutor(1))
    workspace.add_snapshot("crawl", "web", "a", workspace.generate_texts(1, 120, 20))
    workspace.run_stages()
    return workspace


@pytest.mark.parametrize("corruption", CORRUPTIONS)
@pytest.mark.parametrize("files", ["pool-*/record.json", "pool-*/tokenizer.json", "**/*.parquet", "weights-*/*.json"])
def test_corrupt_working_files_are_rebuilt(workspace, files, corruption):
    workspace.build_release(**SETTINGS)
    content, key = workspace.read_files(), workspace.read_rows()[0]["id"]
    (file,) = (workspace.directory / "store/work/releases/v1").glob(files)
    whole = file.read_bytes()
    CORRUPTIONS[corruption](file)
    assert runner.explain_release_status(workspace.spec, "crawl", "a", key).startswith(
        ("unknown", "in the release", "not in")
    )
    shutil.rmtree(workspace.output)
    if corruption == "gone":
        workspace.build_release(**SETTINGS)
    else:  # the last step alone, as from the UI
        runner.materialize_step(workspace.spec, "shards", workspace.context)
    assert (workspace.read_files(), file.read_bytes()) == (content, whole)
