import hashlib
import json
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

from corpus_assets.dataset import TokenDataset
from corpus_assets.release.manifest import FileEntry, Phase, ReleaseManifest, TokenFormat
from corpus_assets.release.shards.token_files import write_tokens
from corpus_assets.resources.errors import CorpusError, UsageError
from corpus_assets.resources.storage.path import StoragePath

STEMS = {
    "tokens/phase-01-0000000": range(50),
    "tokens/phase-01-0000001": range(0),
    "tokens/phase-01-0000002": range(50, 52),
    "tokens/phase-02-0000000": range(52, 200),
    "validation/code": range(1000, 1021),
    "validation/web": range(1021, 1050),
}
"""Each training id is its own position."""


def write_release(path, stems=STEMS, dtype="uint16", **fields):
    directory, files = StoragePath.from_local(path), {}
    for stem, ids in stems.items():
        write_tokens(directory / stem, dtype, [(np.array(ids), np.ones(len(ids)))])
        data = (directory / f"{stem}.bin").read()
        files[f"{stem}.bin"] = FileEntry(bytes=len(data), sha256=hashlib.sha256(data).hexdigest())
    phases = [Phase(name=name, prefix=f"phase-0{n}-", weights={}) for n, name in enumerate(["early", "late"], 1)]
    unused_fields = {key: {} for key in ("settings", "weights", "shares", "epochs", "available", "realised", "steps")}
    unused_fields |= {"fingerprint": "", "inputs": [], "documents": 0, "tokens": 0, "duplicates": 0}
    fields = {"token_format": TokenFormat(end_of_document=0, dtype=dtype, vocab_size=2000), **unused_fields, **fields}
    ReleaseManifest(name="v1", files=files, phases=phases, **fields).save(directory / "manifest.json")
    return path


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return write_release(tmp_path_factory.mktemp("release"))


def concatenate_tokens(dataset):
    samples = [sample.tolist() for sample in dataset]
    return samples[0][:1] + [token for sample in samples for token in sample[1:]]


@pytest.mark.parametrize("dtype", ["uint16", "int32"])
def test_samples_span_files_and_phases(tmp_path, dtype):
    dataset = TokenDataset(str(write_release(tmp_path, dtype=dtype)), 7)
    assert [sample.tolist() for sample in dataset] == [list(range(offset, offset + 8)) for offset in range(0, 193, 7)]
    assert dataset[0].dtype == torch.int64


@given(st.integers(1, 30), st.integers(1, 5), st.integers(1, 5), st.data())
def test_resuming_with_any_world_size_skips_and_repeats_nothing(release, length, before, after, data):
    first = [TokenDataset(release, length, rank=rank, world_size=before) for rank in range(before)]
    consumed = data.draw(st.integers(0, len(first[0])))
    state = json.loads(json.dumps(first[-1].state(consumed)))
    second = [TokenDataset(release, length, rank=rank, world_size=after, resume=state) for rank in range(after)]
    samples = [dataset[step] for step in range(consumed) for dataset in first]
    samples += [sample for step in zip(*second, strict=True) for sample in step]
    assert [int(sample[0]) for sample in samples] == [number * length for number in range(len(samples))]
    assert 0 <= 199 // length - len(samples) < after
    assert second[0].state(len(second[0]))["start"] == len(samples)


def test_data_loader_workers_preserve_order(release):
    dataset = TokenDataset(release, 4, rank=1, world_size=2, start=3)
    expected = torch.stack(list(dataset))
    for copy in (dataset, pickle.loads(pickle.dumps(dataset))):
        assert torch.equal(torch.cat(list(DataLoader(copy, batch_size=3, num_workers=2))), expected)


@pytest.mark.parametrize(
    ("choice", "ids"),
    [
        ({"phase": 1}, range(52)),
        ({"phase": "late"}, range(52, 200)),
        ({"split": "validation"}, range(1000, 1050)),
        ({"split": "validation", "domain": "web"}, range(1021, 1050)),
    ],
)
def test_split_phase_and_domain_select_tokens(release, choice, ids):
    assert concatenate_tokens(TokenDataset(release, 1, **choice)) == list(ids)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"phase": 0}, r"1 \(`early`\), 2 \(`late`\)"),
        ({"split": "validation", "domain": "books"}, "It has: code, web"),
        ({"domain": "web"}, "`split` is"),
        ({"split": "test"}, "`split` is"),
        ({"rank": 1}, "`rank`"),
        ({"world_size": 50}, "too few"),
        ({"start": 50}, "there are 49 samples"),
        ({"start": 1, "resume": {}}, "not both"),
    ],
)
def test_invalid_arguments_raise_usage_error(release, wrong, message):
    with pytest.raises(UsageError, match=message):
        TokenDataset(release, 4, **wrong)


def test_incomplete_release_reports_cause(tmp_path):
    with pytest.raises(UsageError, match="not the directory of a built release"):
        TokenDataset(tmp_path, 4)
    with pytest.raises(UsageError, match="no validation split"):
        TokenDataset(write_release(tmp_path, {}), 4, split="validation")
    with pytest.raises(CorpusError, match="corpus release v1 --rebuild"):
        TokenDataset(write_release(tmp_path, {}, token_format=None), 4)


def test_resume_rejects_different_tokens_or_sequence_length(release, tmp_path):
    state = TokenDataset(release, 4).state(10)
    assert TokenDataset(write_release(tmp_path), 4, resume=state)[0][0] == 40
    with pytest.raises(UsageError, match="start=5"):
        TokenDataset(release, 8, resume=state)
    with pytest.raises(CorpusError, match="other tokens"):
        TokenDataset(release, 4, phase=1, resume=state)
    with pytest.raises(CorpusError, match=r"takedown.*start=10"):
        TokenDataset(write_release(tmp_path, STEMS | {"tokens/phase-01-0000000": range(45)}), 4, resume=state)


@pytest.mark.parametrize("change", ["rebuilt", "deleted", "truncated", "truncated while open"])
def test_file_change_during_iteration_raises_error(tmp_path, change):
    dataset = TokenDataset(write_release(tmp_path), 4)
    dataset[20 if change == "truncated while open" else 0]
    file = tmp_path / "tokens/phase-02-0000000.bin"
    if change == "rebuilt":
        write_release(tmp_path, STEMS | {"tokens/phase-02-0000000": range(53, 201)})
    elif change == "deleted":
        file.unlink()
    else:
        file.write_bytes(b"\0\0")
    with pytest.raises(CorpusError, match=file.name):
        dataset[30]
