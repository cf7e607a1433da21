"""What a release makes of snapshots that have drifted or are corrupted."""

import pytest

from corpus_assets.resources.errors import CorpusError


def test_only_unaccepted_blocking_drift_fails_release(workspace):
    workspace.add_snapshot("crawl", "web", "1", workspace.generate_texts(1, 60))
    workspace.add_snapshot("crawl", "web", "2", workspace.generate_texts(2, 30) * 2, drift={"block": True})
    workspace.run_stages()
    with pytest.raises(CorpusError, match=r"crawl/2 failed the check drift.*exact_duplicate rose"):
        workspace.build_release()
    assert not workspace.output.exists()
    assert workspace.build_release(snapshots={"crawl": ["1"]}).documents == 60
    for drift in ({"block": True, "accept": ["2"]}, {}):
        workspace.sources["crawl"]["drift"] = drift
        assert workspace.build_release().documents == 90


@pytest.mark.parametrize("stage", ["extract", "dedup"])
def test_release_repairs_corrupt_shard(workspace, stage):
    workspace.add_snapshot("crawl", "web", "1", workspace.generate_texts(1, 60))
    workspace.run_stages()
    file = max(workspace.directory.glob(f"store/sources/crawl/1/{stage}/*/*.parquet"))
    original = file.read_bytes()
    file.write_bytes(original[: len(original) // 2])
    assert workspace.build_release().documents == 60
    assert file.read_bytes() == original
