import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.text.samples import take_samples


@given(st.text("abcXYZéЖ 12.!\n{=😀", max_size=600))
def test_unlimited_samples_contain_every_letter_in_order(text):
    samples = take_samples([text], 1000)
    assert "".join(samples.texts).replace(" ", "") == "".join(filter(str.isalpha, text)).lower()


@given(st.lists(st.text(max_size=40).map(lambda text: text * 20), max_size=5), st.integers(1, 8))
def test_samples_are_bounded_and_weights_sum_to_one(texts, max_samples):
    samples = take_samples(texts, max_samples)
    assert len(samples.texts) == len(samples.weights) == samples.offsets[-1]
    assert all(len(sample) <= 330 for sample in samples.texts)
    for start, end in zip(samples.offsets, samples.offsets[1:], strict=False):
        assert end - start <= max_samples
        assert start == end or samples.weights[start:end].sum() == pytest.approx(1)


def test_samples_span_entire_text():
    text = "".join(f"{letter * 50}\n" * 100 for letter in "abcde")
    assert [sample[0] for sample in take_samples([text], 5).texts] == list("abcde")


def test_chinese_samples_omit_ascii_words():
    assert not re.search("[a-z]", take_samples(["请先安装 Docker Desktop 再继续"], 5).texts[0])


def test_code_samples_have_low_weight():
    prose = "This line of the program adds up the prices in the basket.\n"
    samples = take_samples([prose + "total_price = sum(item.price for item in shopping_basket);\n" * 3], 5)
    assert samples.weights[0] > 0.9
