import itertools

import numpy as np
import pyarrow as pa
from datasketch import MinHash
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.stages.dedup import minhash
from corpus_assets.text.utf8 import view_texts
from corpus_assets.text.words import split_words

TEXTS = st.lists(st.text("abÉéя1２ ,。\n中文の𠀀😀", max_size=60), max_size=5)


def split_reference_words(text):
    kind = {**dict.fromkeys("abÉéя1２", "run"), **dict.fromkeys("中文の𠀀", "single")}
    found = []
    for name, run in itertools.groupby(text, kind.get):
        letters = list(run)
        found += ["".join(letters)] if name == "run" else letters if name else []
    return found


@given(TEXTS)
def test_split_words_matches_reference(texts):
    words = split_words(view_texts(pa.array(["padding", *texts], pa.string()).slice(1)))
    hashes = {}
    for row, text in enumerate(texts):
        span = range(words.offsets[row], words.offsets[row + 1])
        found = [text.encode()[words.starts[i] :].decode()[: words.lengths[i]] for i in span]
        assert found == split_reference_words(text)
        for word, i in zip(found, span, strict=True):
            assert hashes.setdefault(word.lower(), words.hashes[i]) == words.hashes[i]
    assert len(set(hashes.values())) == len(hashes)


def test_case_and_width_are_folded():
    assert len(set(split_words(view_texts(["abc1 ABC1 ＡＢＣ１"])).hashes)) == 1


@given(TEXTS)
def test_minhashes_match_datasketch(texts):
    words = split_words(view_texts(texts))
    for row, actual in enumerate(minhash.compute_minhashes(words)):
        hashes = words.hashes[words.offsets[row] : words.offsets[row + 1]].tolist()
        expected = MinHash(minhash.PERMUTATION_COUNT, seed=1, hashfunc=int)
        for first in range(len(hashes) - minhash.SHINGLE_WORDS + 1):
            state = 0
            for value in hashes[first : first + minhash.SHINGLE_WORDS]:
                state = (state + value) * 0x9E3779B97F4A7C15 % 2**64
            expected.update(state >> 32)
        assert np.array_equal(actual, expected.hashvalues)
