from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.text import repeats
from corpus_assets.text.utf8 import view_texts
from corpus_assets.text.words import split_words

RUNS = st.lists(st.sampled_from(["a", "bb", "中", "a bb ccc dddd a 中 e"]), max_size=40)
BATCHES = st.lists(RUNS.map(lambda runs: " ".join(runs).split()), max_size=4)


def compute_reference(words, n):
    grams = [tuple(words[i : i + n]) for i in range(len(words) - n + 1)]
    if n <= repeats.MAX_TOP_NGRAM_SIZE:
        frequent = [(gram, count) for gram, count in Counter(grams).items() if count >= repeats.MIN_TOP_COUNT]
        return max((count * len("".join(gram)) for gram, count in frequent), default=0)
    covered = {i + k for i, gram in enumerate(grams) if gram in grams[:i] for k in range(n)}
    return sum(len(words[i]) for i in covered)


def measure_batch(batch):
    words = split_words(view_texts([" ".join(text) for text in batch]))
    return repeats.measure_repeated_ngrams(words.hashes, words.lengths, words.offsets)


@given(BATCHES)
def test_repeated_ngrams_match_reference(batch):
    assert measure_batch(batch).tolist() == [
        [compute_reference(text, n) for text in batch] for n in repeats.NGRAM_SIZES
    ]


def test_long_text_equals_sum_of_windows():
    text = np.random.default_rng(0).choice(["a", "bb", "ccc"], repeats.WINDOW_WORDS * 2 + 50).tolist()
    windows = [text[start : start + repeats.WINDOW_WORDS] for start in range(0, len(text), repeats.WINDOW_WORDS)]
    assert measure_batch([text])[:, 0].tolist() == measure_batch(windows).sum(axis=1).tolist()


@given(BATCHES)
def test_flag_duplicates_matches_reference(batch):
    words = split_words(view_texts([" ".join(text) for text in batch]))
    expected = [word in text[:i] for text in batch for i, word in enumerate(text)]
    assert repeats.flag_duplicates(words.hashes, words.offsets).tolist() == expected
