import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.stages.toxicity.kernels import CLAUSE_WORDS, PASSAGE_WORDS, score_passages, split_clauses
from corpus_assets.stages.toxicity.model import (
    BMP_SIZE,
    BUCKET_COUNT,
    LINE_WEIGHT,
    MAX_LINE_DISCOUNT,
    PADDING,
    build_table,
)
from corpus_assets.text.utf8 import view_texts
from corpus_assets.text.words import split_words

RNG = np.random.default_rng(0)
TABLE = build_table(RNG.normal(0, 10, BUCKET_COUNT), RNG.uniform(1, 100, BUCKET_COUNT))
BIASES, IDENTITY_TABLE = np.array([-0.5, 0.25]), np.arange(BMP_SIZE, dtype=np.uint16)
PARTS = ["you ", "Reading ", "é", "3.5", ", ", ". ", "\n", "中", "文", "。", "😀", "𠀀", "a b c d e f g " * 6]
TEXTS = st.lists(st.sampled_from(PARTS), max_size=25).map("".join)


def split_texts(texts):
    flat = view_texts(texts)
    return split_clauses(flat, split_words(flat), IDENTITY_TABLE)


def count_words(data):
    return len(split_words(view_texts([data.decode()])).hashes)


def compute_log_odds(clauses, first, last):
    entries = TABLE[clauses.buckets[clauses.feature_offsets[first] : clauses.feature_offsets[last + 1]]]
    bias = BIASES[int(clauses.ideograph_excess[first : last + 1].sum() > 0)]
    return entries["weight"].sum() / math.sqrt(PADDING + entries["square"].sum()) + bias


def test_split_clauses_breaks_at_punctuation_and_newlines():
    text = "Well, it's 3.5 km.\nGo 你好，再见"
    clauses = split_texts([text])
    actual = [text.encode()[start:end].decode() for start, end in zip(clauses.starts, clauses.ends, strict=True)]
    assert actual == ["Well", "it's 3.5 km", "Go 你好", "再见"]
    assert clauses.earliest_starts.tolist() == [0, 0, 2, 2]


@given(st.lists(TEXTS, max_size=3))
def test_score_passages_matches_reference(texts):
    clauses = split_texts(texts)
    scores = score_passages(clauses, TABLE, BIASES, 1.0)
    for row, text in enumerate(texts):
        data, clause_range, odds = text.encode(), range(*clauses.offsets[row : row + 2]), {}
        sizes = {clause: count_words(data[clauses.starts[clause] : clauses.ends[clause]]) for clause in clause_range}
        assert sum(sizes.values()) == count_words(data)
        assert all(size <= CLAUSE_WORDS for size in sizes.values())
        line_numbers = {clause: data.count(b"\n", 0, clauses.starts[clause]) for clause in clause_range}
        for first in clause_range:
            line = [clause for clause in clause_range if line_numbers[clause] == line_numbers[first]]
            line_odds = compute_log_odds(clauses, line[0], line[-1])
            for last in range(first, line[-1] + 1):
                if sum(sizes[index] for index in range(first, last + 1)) <= PASSAGE_WORDS:
                    alone = compute_log_odds(clauses, first, last)
                    blended = (1 - LINE_WEIGHT) * alone + LINE_WEIGHT * line_odds
                    odds[first, last] = np.clip(blended, alone - MAX_LINE_DISCOUNT, alone)
        assert scores.highest[row] == pytest.approx(max(odds.values(), default=-math.inf), abs=1e-4)
        flagged = [(scores.flagged_from[last], last) for last in clause_range if scores.flagged_from[last] >= 0]
        assert all(odds[passage] > 1 for passage in flagged)
        for (first, last), value in odds.items():
            assert value <= 1 or any(start <= last and first <= end for start, end in flagged)


@given(TEXTS, TEXTS, TEXTS)
def test_other_lines_never_lower_score(before, line, after):
    alone, inside = score_passages(split_texts([line, f"{before}\n{line}\n{after}"]), TABLE, BIASES, 1.0).highest
    assert inside >= alone
