import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.release.manifest import Size
from corpus_assets.release.pool.document_index import DocumentIndex
from corpus_assets.release.pool.record import Stratum
from corpus_assets.release.weights import sampling
from corpus_assets.release.weights.uses import list_uses
from corpus_assets.resources.storage.path import StoragePath


@given(st.lists(st.integers(1, 1000), min_size=1, max_size=12), st.floats(0, 1))
def test_chosen_subset_is_locally_optimal(sizes, share):
    sizes, target = np.array(sizes), int(sum(sizes) * share)
    chosen = sampling.choose_subset(sizes, target, 0)
    gap = target - sizes[chosen].sum()
    assert abs(gap) == min(abs(gap + out - into) for out in [0, *sizes[chosen]] for into in [0, *sizes[~chosen]])


def sample_uses(directory, executor, tokens, targets, tolerance):
    keys = np.random.default_rng(1).integers(0, 1 << 64, len(tokens), np.uint64)
    rows = pa.table({"key": keys, "tokens": tokens, "domain": ["web"] * len(keys)})
    indexes = [[DocumentIndex(StoragePath.from_local(directory / f"{index}.parquet"), "crawl")] for index in range(3)]
    for (index,), subset in zip(indexes, np.array_split(np.arange(len(keys)), 3), strict=True):
        pq.write_table(rows.take(subset), index.file.path)
    stratum = Stratum(domain="web", available=Size(documents=np.count_nonzero(tokens), tokens=tokens.sum()))
    for target in targets:
        sampling.Sampler(indexes, (), executor).sample_phase([stratum], [target], [tolerance])
    uses = list_uses([stratum], rows)
    assert (uses["end"] - uses["start"]).sum() == sampling.count_sampled_tokens(stratum)
    return uses


@pytest.mark.parametrize("candidates", [300, 20_000])
@pytest.mark.parametrize("epochs", [0.01, 0.37, 0.999, 1, 2.5])
def test_sample_matches_reported_token_count(tmp_path, release_executor, monkeypatch, candidates, epochs):
    monkeypatch.setattr(sampling, "MAX_CANDIDATES", candidates)
    rng = np.random.default_rng(1)
    tokens = rng.lognormal(6, 1, 30_000).astype(np.int64) * (rng.random(30_000) < 0.6)
    target = int(tokens.sum() * epochs)
    uses = sample_uses(tmp_path, release_executor, tokens, [target // 3, 0, target], target / 1000)
    use_counts = np.bincount(uses["row"], minlength=len(tokens))
    assert np.bincount(uses["phase"], uses["end"]) == pytest.approx([target / 3, 0, target * 2 / 3], rel=0.003)
    assert set(use_counts[tokens > 0]) <= {int(epochs), int(epochs) + 1}
    assert not use_counts[tokens == 0].any()
    assert not uses["excerpt"].any()


@given(st.lists(st.integers(1, 5000), min_size=3, max_size=8), st.lists(st.floats(0, 1.2), min_size=1, max_size=6))
def test_excerpts_meet_targets_without_early_repeats(tmp_path_factory, release_executor, sizes, lengths):
    tokens = np.array(sizes)
    targets = (np.cumsum(lengths) * tokens.sum()).astype(int)
    uses = sample_uses(tmp_path_factory.mktemp("ledgers"), release_executor, tokens, targets.tolist(), 10)
    reached = np.bincount(uses["phase"], uses["end"] - uses["start"], len(targets)).cumsum()
    assert np.abs(reached - targets).max() <= 10
    use_counts = [np.zeros(size, int) for size in sizes]
    for use in uses:
        use_counts[use["row"]][use["start"] : use["end"]] += 1
    assert np.ptp(np.concatenate(use_counts)) <= 1
