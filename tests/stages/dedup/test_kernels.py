"""The dedup kernels against plain definitions, on generated inputs."""

from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.stages.dedup import minhash
from corpus_assets.stages.dedup.kernels import MAX_LEADERS, NO_MATCH, choose_survivors, match_in_buckets
from corpus_assets.stages.dedup.line_keys import compute_line_keys
from corpus_assets.text.lines import split_lines
from corpus_assets.text.utf8 import view_texts
from corpus_assets.text.words import split_words

DOCUMENT_COUNT = 20
FRAGMENTS = [
    "The tide comes in twice a day.",
    "河水在夜里涨了起来。",
    "\n",
    "~~",
    "~",
    "`",
    "|",
    "7",
    " ",
    "é",
    "𠀀",
    "?",
]
TEXTS = st.lists(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=12).map("".join), max_size=4)


@given(st.integers(0, 2**32), st.integers(0, 4 * MAX_LEADERS), st.integers(1, 3), st.integers(1, 8))
def test_match_in_buckets_matches_reference(seed, row_count, bucket_count, min_matching_bytes):
    rng = np.random.default_rng(seed)
    buckets = rng.integers(bucket_count, size=row_count, dtype=np.uint64)
    signatures = rng.integers(3, size=(row_count, 8), dtype=np.uint8)
    wordings, numbers = rng.integers(2, size=(2, row_count), dtype=np.uint64)
    order = np.argsort(buckets, kind="stable")
    expected, leaders = [NO_MATCH] * row_count, {bucket: [] for bucket in range(bucket_count)}
    for row in order:
        candidates = np.array(leaders[buckets[row]][:MAX_LEADERS], int)
        is_similar = (signatures[candidates] == signatures[row]).sum(axis=1) >= min_matching_bytes
        is_sibling = (wordings[candidates] == wordings[row]) & (numbers[candidates] != numbers[row])
        if len(similar := candidates[is_similar & ~is_sibling]):
            expected[row] = similar[0]
        else:
            leaders[buckets[row]].append(row)
    patterns = wordings << np.uint64(32) | numbers
    assert match_in_buckets(order, buckets, signatures, patterns, min_matching_bytes).tolist() == expected


@given(st.sets(st.tuples(*[st.integers(0, DOCUMENT_COUNT - 1)] * 2)), st.sets(st.integers(0, DOCUMENT_COUNT - 1)))
def test_choose_survivors_matches_reference(pairs, docs_with_copy):
    near_edges = {(max(pair), False, min(pair)) for pair in pairs if pair[0] != pair[1]}
    edges = sorted(near_edges | {(doc, True, DOCUMENT_COUNT + doc) for doc in docs_with_copy})
    survivor_by_doc, expected = {}, []
    for doc, is_exact, other in edges:
        if is_exact:
            expected.append(survivor_by_doc.get(doc, doc))
        elif doc in survivor_by_doc or other in survivor_by_doc:
            expected.append(NO_MATCH)
        else:
            survivor_by_doc[doc] = other
            expected.append(other)
    docs, exact, others = np.array(edges, np.int64).reshape(-1, 3).T.copy()
    bitmap = np.zeros(DOCUMENT_COUNT // 8 + 1, np.uint8)
    survivors, unresolved_count = choose_survivors(docs, others, exact.astype(bool), bitmap)
    assert survivors.tolist() == expected
    assert np.flatnonzero(np.unpackbits(bitmap, bitorder="little")).tolist() == sorted(survivor_by_doc)
    assert unresolved_count == sum(doc not in survivor_by_doc for doc, _, _ in near_edges)


def hash_texts(strings):
    """Return the signature, the number pattern and the line keys of each of `strings`."""
    texts = view_texts(strings)
    words, lines = split_words(texts), split_lines(texts)
    keys = compute_line_keys(texts, lines).tolist()
    signatures, patterns = minhash.compute_signatures(words), minhash.compute_number_patterns(texts, words)
    keys_by_text = [keys[start:end] for start, end in pairwise(lines.offsets)]
    return list(zip(signatures.tolist(), patterns.tolist(), keys_by_text, strict=True))


@given(TEXTS)
def test_text_hashes_are_independent_of_batch(strings):
    assert hash_texts(strings) == [hash_texts([string])[0] for string in strings]


@given(st.integers(0, 999), st.integers(0, 999), st.sampled_from(["total {} kg", "item a{}", "共{}元"]))
def test_number_pattern_separates_wording_from_numbers(first, second, template):
    one, other = (pattern for _, pattern, _ in hash_texts([template.format(first), template.format(second)]))
    assert one >> 32 == other >> 32
    assert (one == other) == (first == second)
