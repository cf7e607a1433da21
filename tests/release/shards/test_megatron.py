"""Megatron Core's own code reads and writes the same token files."""

from pathlib import Path

import numpy as np
import pytest

from corpus_assets.release.shards.token_files import drop_sequences, get_token_paths, write_tokens
from corpus_assets.release.tokenization import tokenizer
from corpus_assets.resources.storage.path import StoragePath
from tests.release.tokenization.support import fetch_test_tokenizer

pytestmark = pytest.mark.filterwarnings("ignore:::megatron")

TEXTS = [f"The ferry made {index} crossings. 渡船往返了{index}次。" * (index % 5) for index in range(40)]


@pytest.fixture(scope="module")
def indexed_dataset():
    """Skip if Megatron Core is not installed. A missing dependency of an installed one is an error."""
    pytest.importorskip("megatron")
    from megatron.core.datasets import indexed_dataset

    return indexed_dataset


@pytest.fixture(scope="module")
def tokenizer_file(tmp_path_factory):
    file = StoragePath.from_local(tmp_path_factory.mktemp("tokenizer") / tokenizer.FILE)
    file.write(tokenizer.train_bpe(TEXTS, 300))
    return file


def write_test_tokens(file, directory, dtype):
    stem = StoragePath.from_local(directory / "ours")
    write_tokens(stem, dtype, [tokenizer.encode_texts(file, TEXTS[:7]), tokenizer.encode_texts(file, TEXTS[7:])])
    return stem, [tokenizer.encode_texts(file, [text])[0].tolist() for text in TEXTS]


@pytest.mark.parametrize("dtype", ["uint16", "int32"])
@pytest.mark.parametrize("mmap", [True, False])
def test_megatron_reads_sequences_before_and_after_takedown(indexed_dataset, tokenizer_file, tmp_path, dtype, mmap):
    stem, sequences = write_test_tokens(tokenizer_file, tmp_path, dtype)
    for _ in range(2):
        found = indexed_dataset.IndexedDataset(stem.path, mmap=mmap)
        assert [found[index].tolist() for index in range(len(found))] == sequences
        assert found.document_indices.tolist() == list(range(len(sequences) + 1))
        assert found[0].dtype == dtype
        drop_sequences(stem, np.array([0, 1, 20]))
        sequences = sequences[2:20] + sequences[21:]


@pytest.mark.parametrize("dtype", [np.uint16, np.int32])
def test_megatron_writer_produces_identical_bytes(indexed_dataset, tokenizer_file, tmp_path, dtype):
    import torch

    stem, sequences = write_test_tokens(tokenizer_file, tmp_path, dtype)
    theirs = [tmp_path / "theirs.bin", tmp_path / "theirs.idx"]
    builder = indexed_dataset.IndexedDatasetBuilder(str(theirs[0]), dtype)
    for ids in sequences:
        builder.add_item(torch.tensor(ids))
        builder.end_document()
    builder.finalize(str(theirs[1]))
    assert [ours.read() for ours in get_token_paths(stem)] == list(map(Path.read_bytes, theirs))


def load_megatron_tokenizer(directory):
    """Load `directory` as `--tokenizer-type HuggingFaceTokenizer` does. `make test-hub` installs Transformers."""
    pytest.importorskip("transformers")
    from megatron.core.tokenizers import MegatronTokenizer

    return MegatronTokenizer.from_pretrained(str(directory), {"library": "huggingface"})


def test_megatron_dataset_masks_end_of_document_tokens(indexed_dataset, mixed_workspace):
    pytest.importorskip("transformers")
    from megatron.core.datasets.blended_megatron_dataset_builder import BlendedMegatronDatasetBuilder
    from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig

    curriculum = {"phases": [{"weights": {"web": 1}}, {"weights": {"web": 1, "code": 1}}], "blend": True}
    token_format = mixed_workspace.build_release(tokens="40k", curriculum=curriculum, validation=0.01).token_format
    loaded = load_megatron_tokenizer(mixed_workspace.output)
    assert (loaded.eod, loaded.vocab_size) == (token_format.end_of_document, token_format.vocab_size)
    stems = [str(file.with_suffix("")) for file in sorted(mixed_workspace.output.glob("tokens/*.bin"))]
    first_stem = indexed_dataset.IndexedDataset(stems[0])  # its arrays are views of an mmap that it closes when deleted
    assert first_stem[0].tolist() == [*loaded.tokenize(mixed_workspace.read_rows()[0]["text"]), loaded.eod]
    config = GPTDatasetConfig(
        random_seed=0,
        sequence_length=256,
        blend_per_split=[(stems, None), ([str(mixed_workspace.output / "validation")], None), None],
        path_to_cache=str(mixed_workspace.directory / "cache"),
        tokenizer=loaded,
        reset_position_ids=False,
        reset_attention_mask=False,
        create_attention_mask=False,
        eod_mask_loss=True,
    )
    for dataset in BlendedMegatronDatasetBuilder(GPTDataset, [None] * 3, lambda: True, config).build()[:2]:
        sample = dataset[0]
        is_end = sample["tokens"] == token_format.end_of_document
        assert is_end.any() and (sample["loss_mask"] == 0).tolist() == is_end.tolist()


@pytest.mark.parametrize(
    ("special", "end_of_document"), [([], None), (["<s>", "</s>"], None), (["</s>", "<|im_end|>"], "<|im_end|>")]
)
def test_megatron_finds_end_token_of_custom_tokenizer(indexed_dataset, tmp_path, special, end_of_document):
    file = fetch_test_tokenizer(tmp_path, special, end_of_document=end_of_document)
    (tmp_path / tokenizer.CONFIG_FILE).write_bytes(tokenizer.render_config(file, end_of_document))
    loaded, token_format = load_megatron_tokenizer(tmp_path), tokenizer.get_token_format(file, end_of_document)
    assert (loaded.eod, loaded.vocab_size) == (token_format.end_of_document, token_format.vocab_size)
