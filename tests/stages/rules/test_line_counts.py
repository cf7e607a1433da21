import re
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.stages.rules import line_counts
from corpus_assets.text.lines import mask_non_prose, split_lines
from corpus_assets.text.utf8 import view_texts
from corpus_assets.text.words import split_words

PIECES = ["a", "b ", "a ", "B", "7", "中", "の", "ก", " ", "\n", ".", "…", "{", "，", "😀"]
BATCHES = st.lists(st.lists(st.sampled_from(PIECES), max_size=40).map("".join), max_size=4)
WORD = re.compile(r"[ab7]+|[中のก]")


def count_batch(batch):
    texts = view_texts(batch)
    lines = split_lines(texts)
    prose = mask_non_prose(texts, lines)
    words = line_counts.count_words(texts, prose, lines, split_words(texts))
    return line_counts.count_marks(texts, prose, lines), *words, lines


@given(BATCHES)
def test_counts_match_regular_expressions(batch):
    marks, counts, prose, _ = count_batch(batch)
    lines = [line.strip().lower() for text in batch for line in text.split("\n") if line.strip()]
    words = [WORD.findall(line) for line in lines]
    assert marks.chars.tolist() == [len(line) for line in lines]
    assert marks.special.tolist() == [len(re.findall("[.…{，😀]", line)) for line in lines]
    assert marks.braces.tolist() == [line.count("{") for line in lines]
    runs = [re.findall(r"\.{3,}", line.replace("…", "...")) for line in lines]
    assert marks.ellipses.tolist() == [len(found) for found in runs]
    assert counts.words.tolist() == [len(line) for line in words]
    assert counts.word_chars.tolist() == [len("".join(line)) for line in words]
    assert counts.numbers.tolist() == [sum(word.isdigit() for word in line) for line in words]
    assert len(set(counts.keys.tolist())) == len({tuple(line) for line in words})
    found = line_counts.count_phrases(prose, line_counts.build_phrases(["a b", "中の"]))
    pairs = [list(pairwise(line)) for line in words]
    assert found.tolist() == [line.count(("a", "b")) + line.count(("中", "の")) for line in pairs]


@given(BATCHES)
def test_known_word_and_script_counts_match_reference(batch):
    _, _, prose, lines = count_batch(batch)
    known = split_words(view_texts(["a b 中"])).hashes
    found = line_counts.count_known_words(prose.hashes, prose.offsets[lines.offsets], known, 2)
    assert found.tolist() == [min(2, len({"a", "b", "中"} & set(WORD.findall(text.lower())))) for text in batch]
    scripts = line_counts.count_scripts(view_texts(batch), np.arange(len(batch)))
    assert [column.tolist() for column in scripts] == [[text.count(letter) for text in batch] for letter in "中のก"]


@pytest.mark.parametrize(
    ("text", "sentences"),
    [("One. Two!!! Three?", 3), ("See example.org, version 3.14", 0), ("他说：“好。”然后走了。", 2), ("More...", 0)],
)
def test_count_marks_counts_sentences(text, sentences):
    assert count_batch([text])[0].sentences.tolist() == [sentences]
