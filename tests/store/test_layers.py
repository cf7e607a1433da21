import pytest

from corpus_assets.pipeline import reading
from corpus_assets.resources.compute.local_executor import LocalExecutor
from corpus_assets.store.layers import Shard
from tests.support import ONLY_DEDUP, generate_random_words, make_test_project, run_all_stages, write_rows


@pytest.mark.parametrize("boilerplate", [True, False])
def test_kept_mask_reads_only_last_layer_after_dedup(tmp_path, boilerplate):
    first, second = ("".join(generate_random_words(seed, 40)) for seed in range(2))
    write_rows(tmp_path / "in/a.jsonl", [first, "", second, first, "two words"])
    source = make_test_project(tmp_path, stages=ONLY_DEDUP | {"dedup": {"remove_boilerplate": boilerplate}}).get_source(
        "notes"
    )
    with LocalExecutor(1) as executor:
        run_all_stages(source, executor)
    (shard,) = reading.load_stored_snapshot(source, "default")[1]
    ends = range(1, len(shard.layers) + 1)
    for truncated in (Shard(shard.directory, shard.name, shard.row_count, shard.layers[:end]) for end in ends):
        assert truncated.read_kept_mask().tolist() == truncated.read(["reason"])["reason"].is_null().to_pylist()
    for layer in shard.layers[:-1]:
        shard.get_file(layer).delete()
    assert shard.read_kept_mask().sum() == 3
