import codecs

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from corpus_assets.release.tokenization import tokenizer
from corpus_assets.resources.errors import UsageError
from corpus_assets.resources.storage.path import StoragePath
from tests.release.tokenization.support import fetch_test_tokenizer

TEXTS = ["The river rises in spring, and the ferry waits.", "春天河水上涨，渡船在岸边等候。", "def wait():\n    pass\n"]


def load_tokenizer(file):
    """Version 1 of `tokenizers` encodes only once it is compiled."""
    found = Tokenizer.from_file(file.path)
    return found.compile() if hasattr(found, "compile") else found


@pytest.fixture(scope="module")
def tokenizer_file(tmp_path_factory):
    file = StoragePath.from_local(tmp_path_factory.mktemp("tokenizer") / tokenizer.FILE)
    file.write(tokenizer.train_bpe(TEXTS, 400))
    return file


def test_training_is_order_independent(tokenizer_file):
    assert tokenizer.train_bpe(TEXTS[::-1], 400) == tokenizer_file.read()


def test_training_learns_both_languages(tokenizer_file):
    assert tokenizer.count_tokens(tokenizer_file, [" river", "春天河水上涨"]) == [2, 2]


@given(st.text())
@example(tokenizer.END_OF_DOCUMENT)
def test_text_round_trips_and_count_includes_end_token(tokenizer_file, text):
    *ids, end_id = tokenizer.encode_texts(tokenizer_file, [text])[0].tolist()
    assert end_id == tokenizer.get_token_format(tokenizer_file).end_of_document
    assert end_id not in ids
    assert load_tokenizer(tokenizer_file).decode(ids) == text
    assert tokenizer.count_tokens(tokenizer_file, [text]) == [len(ids) + 1]


def test_literal_end_token_is_encoded_as_text(tokenizer_file):
    assert len(load_tokenizer(tokenizer_file).encode(tokenizer.END_OF_DOCUMENT)) == 1
    assert tokenizer.count_tokens(tokenizer_file, [tokenizer.END_OF_DOCUMENT])[0] > 5


def test_padding_and_truncation_do_not_change_counts(tokenizer_file, tmp_path):
    limit = b'{"truncation":{"max_length":4,"strategy":"LongestFirst","stride":0,"direction":"Right"},'
    limited = StoragePath.from_local(tmp_path / tokenizer.FILE)
    limited.write(limit + tokenizer_file.read()[1:])
    assert tokenizer.count_tokens(limited, TEXTS) == tokenizer.count_tokens(tokenizer_file, TEXTS)


@pytest.mark.parametrize(("unit", "cut"), [("x", True), ("河", True), (" ", True), ("x ", False)])
def test_only_overlong_runs_are_split(unit, cut):
    text = unit * (3 * tokenizer.MAX_RUN_LENGTH + 5)
    pieces = list(tokenizer._split_long_runs(text))
    assert "".join(pieces) == text
    assert max(map(len, pieces)) == (tokenizer.MAX_RUN_LENGTH if cut else len(text))


@given(st.lists(st.text() | st.just(tokenizer.END_OF_DOCUMENT), max_size=5))
def test_each_sequence_has_one_end_token(tokenizer_file, texts):
    ids, lengths = tokenizer.encode_texts(tokenizer_file, texts)
    assert ids.dtype == np.uint16
    assert lengths.tolist() == tokenizer.count_tokens(tokenizer_file, texts)
    ends = np.flatnonzero(ids == tokenizer.get_token_format(tokenizer_file).end_of_document) + 1
    assert ends.tolist() == np.cumsum(lengths).tolist()
    assert [load_tokenizer(tokenizer_file).decode(subset[:-1].tolist()) for subset in np.split(ids, ends)[:-1]] == texts


def test_ids_match_tokenizers_library(tokenizer_file):
    compiled = load_tokenizer(tokenizer_file)
    expected = [token for text in TEXTS for token in compiled.encode(text + tokenizer.END_OF_DOCUMENT).ids]
    assert tokenizer.encode_texts(tokenizer_file, TEXTS)[0].tolist() == expected


def test_split_text_is_one_sequence(tokenizer_file):
    text = "河" * (2 * tokenizer.MAX_RUN_LENGTH + 5)
    ids, lengths = tokenizer.encode_texts(tokenizer_file, [text])
    assert lengths.tolist() == tokenizer.count_tokens(tokenizer_file, [text]) == [len(ids)]
    assert load_tokenizer(tokenizer_file).decode(ids[:-1].tolist(), skip_special_tokens=False) == text


@pytest.mark.parametrize(
    ("special", "plain", "end"),
    [
        (["<unk>", "<s>", "</s>"], [], "</s>"),
        (["<|begin_of_text|>", "<|end_of_text|>", "<|eot_id|>"], [], "<|end_of_text|>"),
        (["<|im_end|>", "<|endoftext|>"], [], "<|endoftext|>"),
        (["<｜begin▁of▁sentence｜>", "<｜end▁of▁sentence｜>"], [], "<｜end▁of▁sentence｜>"),
        (["<bos>", "<eos>"], ["</s>"], "<eos>"),
        (["[CLS]", "[SEP]"], [], "[SEP]"),
    ],
)
def test_known_end_token_is_detected_without_rewrite(tmp_path, special, plain, end):
    file = fetch_test_tokenizer(tmp_path, special, plain)
    assert tokenizer.encode_texts(file, ["w2 w1"])[0].tolist() == [2, 1, 3 + special.index(end)]
    assert file.read() == (tmp_path / "given.json").read_bytes().removeprefix(codecs.BOM_UTF8)


@pytest.mark.parametrize(("words", "dtype"), [(3, "uint16"), (65534, "uint16"), (65535, "int32")])
def test_missing_end_token_gets_next_id(tmp_path, words, dtype):
    file = fetch_test_tokenizer(tmp_path, plain=["<br>"], words=words)
    ids, _ = tokenizer.encode_texts(file, ["w2 <br>"])
    assert (ids.tolist(), ids.dtype) == ([2, words, words + 1], dtype)
    assert tokenizer.get_token_format(file).vocab_size == words + 2


@pytest.mark.parametrize(("named", "end"), [("<stop>", 4), ("<halt>", 5)])
def test_configured_end_token_takes_precedence(tmp_path, named, end):
    file = fetch_test_tokenizer(tmp_path, ["</s>", "<stop>"], ["<halt>"], end_of_document=named)
    assert tokenizer.encode_texts(file, [f"w1 {named}"], named)[0].tolist() == [1, 0, end]


def test_unknown_end_token_is_rejected(tmp_path):
    with pytest.raises(UsageError, match=r"`<stpo>`.*</s>, <stop>"):
        fetch_test_tokenizer(tmp_path, ["</s>", "<stop>"], end_of_document="<stpo>")
