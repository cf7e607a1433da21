import re

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.text.jit import kernel
from corpus_assets.text.phrases import compile_phrases, match_families


@kernel
def search_phrases(phrases, data, start, end):
    return match_families(phrases, data, start, end)


def fold_text(text):
    return re.sub(rb"[^a-z\x80-\xff]", b" ", text.encode().lower())


@given(
    st.lists(st.lists(st.text("ab _闸门", min_size=1, max_size=4), max_size=4), max_size=6),
    st.text("abABc -1闸门闹", max_size=30),
    st.text("ab", max_size=2),
)
def test_automaton_matches_substring_search(families, text, margin):
    padded = b" " + fold_text(text) + b" "
    expected = sum(any(fold_text(phrase) in padded for phrase in family) << bit for bit, family in enumerate(families))
    data = np.frombuffer((margin + text + margin).encode(), np.uint8)
    assert search_phrases(compile_phrases(families), data, len(margin), len(data) - len(margin)) == expected
