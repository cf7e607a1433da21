"""The passage kernels against a plain definition, on generated inputs."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.stages.rights import kernels
from corpus_assets.stages.rights.kernels import Anchors, compute_anchors, find_longest_passages
from corpus_assets.text.utf8 import IDEOGRAPH, view_texts
from corpus_assets.text.words import split_words

RNG = random.Random(0)
WORK = RNG.choices(["tide ", "river ", "stone ", "7 ", "河", "水", "é ", "𠀀"], k=300)
EXCERPTS = st.builds(lambda start, length: "".join(WORK[start:][:length]), st.integers(0, 300), st.integers(0, 80))
TEXTS = st.lists(EXCERPTS | st.text(max_size=5) | st.just("gap " * 40), max_size=3).map(" ".join)


def split_texts(texts):
    return split_words(view_texts(texts))


def build_index(text):
    hashes, positions = compute_anchors(split_texts([text]))
    order = np.argsort(hashes, kind="stable")
    return Anchors(hashes[order], positions[order])


def measure_longest_passage(text, index):
    words, chains = split_texts([text]), []
    for anchor_hash, text_position in zip(*compute_anchors(words), strict=True):
        weight = kernels.IDEOGRAPH_WEIGHT if words.kinds[text_position] == IDEOGRAPH else 1
        for work_position in index.positions[index.hashes == anchor_hash][: kernels.MAX_OCCURRENCES]:
            lengths = [kernels.SHINGLE_WORDS * weight]
            for previous_text_position, previous_work_position, length in chains:
                steps = text_position - previous_text_position, work_position - previous_work_position
                if min(steps) > 0 and max(steps) <= kernels.MAX_GAP_WORDS:
                    lengths.append(length + weight * min(*steps, kernels.MAX_STEP_WORDS))
            chains.append((text_position, work_position, max(lengths)))
    return max((length for _, _, length in chains), default=0)


@given(st.lists(TEXTS, max_size=3), st.sampled_from([0, 7, len(WORK)]))
def test_find_longest_passages_matches_reference(texts, work_length):
    index = build_index("".join(WORK[:work_length]))
    expected = [measure_longest_passage(text, index) for text in texts]
    assert find_longest_passages(split_texts(texts), index).lengths.tolist() == pytest.approx(expected)


@given(st.integers(0, 280), st.integers(10, 20))
def test_repetitive_text_overflows_ring_buffer_safely(start, period):
    text = "".join(WORK[start : start + period]) * 60
    words = split_texts([text])
    passages = find_longest_passages(words, build_index(text))
    assert 0 <= passages.lengths[0] <= len(words.hashes)
    assert (passages.lengths[0] > 0) == (len(compute_anchors(words).hashes) > 0)
