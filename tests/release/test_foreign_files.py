"""A build never deletes a file that it did not write."""

import re

import pytest

from corpus_assets.resources.errors import CorpusError


def test_rebuild_refuses_foreign_paths_at_any_depth(workspace):
    workspace.add_snapshot("crawl", "web", "a", workspace.generate_texts(1, 300))
    workspace.run_stages()
    workspace.build_release(validation=0.01)
    for name in ("validation/my-eval.jsonl", "tokens/mine/a.bin", "documents/part-9999999.parquet"):
        file = workspace.output / name
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")
        expected = workspace.read_files()
        with pytest.raises(CorpusError, match=f"would delete .*{re.escape(name)}"):
            workspace.build_release(validation=0.01, seed=1)
        assert workspace.read_files() == expected
        file.unlink()
    (workspace.output / "tokens/mine").rmdir()
    (workspace.output / "tokens/.DS_Store").touch()
    workspace.build_release(validation=0.01, seed=1)
    assert workspace.read_files()["manifest.json"] != expected["manifest.json"]
