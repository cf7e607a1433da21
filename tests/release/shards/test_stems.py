"""The number and size of a release's token files."""

import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.operations.takedown.runner import run_takedown
from corpus_assets.release.shards import layout, token_files
from corpus_assets.release.shards.layout import MAX_STEMS, MIN_STEM_TOKENS, Layout
from corpus_assets.release.shards.token_files import read_tokens
from corpus_assets.release.tokenization import tokenizer
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.store.tombstones import Tombstone
from tests.support import InProcessExecutor


def read_sequences(stem):
    return [sequence.tolist() for sequence in read_tokens(StoragePath.from_local(stem))]


def list_partitions(plan):
    return [partition for target in plan.targets for partition in target.partitions]


@pytest.mark.parametrize("phase_bytes", [[0], [11 << 30], [1 << 40], [1 << 40, 1, 5 << 30], [1 << 30] * 40])
@pytest.mark.parametrize("ordered", [False, True])
def test_stem_count_and_partition_size_are_bounded(phase_bytes, ordered):
    plan = Layout.from_phase_sizes(phase_bytes, ["web"], ordered)
    assert len(plan.targets) - 1 <= MAX_STEMS
    assert list_partitions(plan) == list(range(len(plan.starts)))
    for phase, size in enumerate(phase_bytes):
        assert size / sum(len(target.partitions) for target in plan.targets if target.phase == phase) <= 64 << 20


@given(st.lists(st.sampled_from([0, 1, MIN_STEM_TOKENS // 2, 3 * MIN_STEM_TOKENS]), min_size=21, max_size=21))
def test_stem_below_minimum_size_spans_entire_phase(token_counts):
    plan = Layout.from_phase_sizes([1, 1], ["web"], ordered=True).merge_small_targets(token_counts)
    assert list_partitions(plan) == list(range(21))
    for phase in (0, 1):
        ranges = [target.partitions for target in plan.targets if target.phase == phase]
        sizes = [sum(token_counts[index] for index in partitions) for partitions in ranges]
        assert len(sizes) == 1 or min(sizes) >= MIN_STEM_TOKENS


def test_merged_stems_preserve_training_order(mixed_workspace, monkeypatch):
    mixed_workspace.executor = InProcessExecutor(1)
    curriculum = {"phases": [{"weights": {"web": 1}}, {"weights": {"web": 1, "code": 1}}], "blend": True}
    results = []
    for min_tokens in (1, 8000, MIN_STEM_TOKENS):
        monkeypatch.setattr(layout, "MIN_STEM_TOKENS", min_tokens)
        manifest = mixed_workspace.build_release(tokens="60k", curriculum=curriculum)
        stems = [read_sequences(file.with_suffix("")) for file in sorted(mixed_workspace.output.glob("tokens/*.bin"))]
        rows, ids = mixed_workspace.read_rows(), np.concatenate([sequence for stem in stems for sequence in stem])
        file = StoragePath.from_local(mixed_workspace.output / tokenizer.FILE)
        assert np.array_equal(ids, tokenizer.encode_texts(file, [row["text"] for row in rows])[0])
        assert len(stems) == 2 or min(sum(map(len, stem)) for stem in stems) >= min_tokens
        results.append((len(stems), rows, manifest.realised))
        shutil.rmtree(mixed_workspace.output)
    assert 20 == results[0][0] > results[1][0] > results[2][0] == 2
    assert results[0][1:] == results[1][1:] == results[2][1:]


def test_index_is_independent_of_block_size(tmp_path, monkeypatch):
    batches = [(np.arange(45), np.arange(10)), (np.arange(3), np.array([3]))]
    token_files.write_tokens(StoragePath.from_local(tmp_path / "whole"), "uint16", batches)
    monkeypatch.setattr(token_files, "BLOCK_TOKENS", 4)
    token_files.write_tokens(StoragePath.from_local(tmp_path / "blocks"), "uint16", batches)
    assert (tmp_path / "whole.idx").read_bytes() == (tmp_path / "blocks.idx").read_bytes()


def test_takedown_updates_merged_validation_stem(mixed_workspace):
    mixed_workspace.add_snapshot("repos", "code", "a", mixed_workspace.generate_texts(3, 400, 20))
    mixed_workspace.run_stages()
    mixed_workspace.build_release(validation=0.01)
    for removed_count in (1, None):
        rows = mixed_workspace.read_rows("validation/*")
        file = StoragePath.from_local(mixed_workspace.output / tokenizer.FILE)
        expected = [tokenizer.encode_texts(file, [row["text"]])[0].tolist() for row in rows]
        assert {row["domain"] for row in rows} == {"code", "web"} or removed_count is None
        assert read_sequences(mixed_workspace.output / "validation") == expected
        tombstone = Tombstone(ids=sorted(row["id"] for row in rows[:removed_count]))
        run_takedown(mixed_workspace.project, tombstone, mixed_workspace.context)
        manifest = mixed_workspace.spec.load_manifest()
        assert set(mixed_workspace.read_files()) == {*manifest.files, "manifest.json"}
    assert not list(mixed_workspace.output.glob("validation*"))
