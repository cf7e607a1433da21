import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.release.shards import token_files
from corpus_assets.release.shards.token_files import drop_sequences, get_token_paths, read_tokens, write_tokens
from corpus_assets.release.tokenization import tokenizer
from corpus_assets.resources.errors import CorpusError
from corpus_assets.resources.storage.path import StoragePath

SEQUENCES = [[5, 65535, 0], [0], [1, 2, 3, 4, 0], [9, 0]]


def write_sequences(stem, sequences, dtype="uint16"):
    write_tokens(stem, dtype, ((np.array(ids, dtype), np.array([len(ids)])) for ids in sequences))
    return stem


def read_contents(stem):
    return [file.read() for file in get_token_paths(stem)]


@pytest.fixture
def stem(tmp_path):
    return StoragePath.from_local(tmp_path / "tokens" / "part-0")


@pytest.mark.parametrize("dtype", ["uint16", "int32"])
@pytest.mark.parametrize("sequences", [SEQUENCES, []])
def test_sequences_round_trip(stem, dtype, sequences):
    tokens = read_tokens(write_sequences(stem, sequences, dtype))
    assert [ids.tolist() for ids in tokens] == sequences
    assert tokens.read_range().tolist() == [token for ids in sequences for token in ids]
    assert tokens.dtype == dtype


@given(st.lists(st.tuples(st.lists(st.integers(0, 65535), min_size=1, max_size=9), st.booleans())), st.booleans())
def test_drop_sequences_equals_writing_remainder(tmp_path_factory, marked, as_mask):
    directory = StoragePath.from_local(tmp_path_factory.mktemp("drop"))
    mask = np.array([is_removed for _, is_removed in marked], bool)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(token_files, "BLOCK_TOKENS", 4)
        drop_sequences(
            write_sequences(directory / "all", [ids for ids, _ in marked]), mask if as_mask else np.flatnonzero(mask)
        )
    assert read_contents(directory / "all") == read_contents(
        write_sequences(directory / "rest", [ids for ids, is_removed in marked if not is_removed])
    )


def test_drop_sequences_with_target_preserves_source(stem):
    before = read_contents(write_sequences(stem, SEQUENCES))
    drop_sequences(stem, np.array([0, 3]), stem.parent / "new")
    assert read_contents(stem) == before
    assert [ids.tolist() for ids in read_tokens(stem.parent / "new")] == SEQUENCES[1:3]


def test_failed_write_preserves_previous_files(stem):
    before = read_contents(write_sequences(stem, SEQUENCES))
    with pytest.raises(ValueError, match="add up to 3"):
        write_tokens(stem, "uint16", [(np.array([1, 2]), np.array([3]))])
    assert read_contents(stem) == before
    assert stem.parent.list_names() == ["part-0.bin", "part-0.idx"]


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize("left", [None, 0, -2])
def test_corrupt_file_error_names_path(stem, which, left):
    file = get_token_paths(write_sequences(stem, SEQUENCES))[which]
    file.delete() if left is None else file.write(file.read()[:left])
    with pytest.raises(CorpusError, match=file.path):
        read_tokens(stem)


def test_token_dataset_follows_document_order(mixed_workspace):
    from corpus_assets.dataset import TokenDataset

    mixed_workspace.build_release()
    ids, _ = tokenizer.encode_texts(
        StoragePath.from_local(mixed_workspace.output / tokenizer.FILE),
        [row["text"] for row in mixed_workspace.read_rows()],
    )
    assert TokenDataset(mixed_workspace.output, len(ids) - 1)[0].tolist() == ids.tolist()
