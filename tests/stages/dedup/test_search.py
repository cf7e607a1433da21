import random

import pytest

from corpus_assets.stages.dedup import candidates
from corpus_assets.stages.extract import stage as extract
from corpus_assets.store import global_context, shuffle
from tests.support import (
    ONLY_DEDUP,
    InProcessExecutor,
    generate_random_words,
    make_test_project,
    read_snapshot_rows,
    run_all_stages,
    write_rows,
)


def run_dedup(directory, executor, texts):
    write_rows(directory / "in/rows.jsonl", texts)
    source = make_test_project(directory, stages=ONLY_DEDUP).sources["notes"]
    run_all_stages(source, executor)
    return read_snapshot_rows(source)


def compute_jaccard(one, other):
    a, b = ({tuple(text[i : i + 5]) for i in range(len(text) - 4)} for text in (one, other))
    return len(a & b) / len(a | b)


def replace_words(text, edit_count, seed, language="en"):
    text, replacements = list(text), generate_random_words(f"edit {seed}", edit_count, language)
    for index, word in zip(random.Random(seed).sample(range(len(text)), edit_count), replacements, strict=True):
        text[index] = word
    return text


@pytest.mark.parametrize("language", ["en", "zh"])
def test_dedup_merges_only_similar_pairs(tmp_path, executor, language):
    originals = [generate_random_words(seed, 400, language) for seed in range(800)]
    pairs = [(text, replace_words(text, 4 if n < 400 else 23, n, language)) for n, text in enumerate(originals)]
    rows = run_dedup(tmp_path, executor, ["".join(text) for pair in pairs for text in pair])
    merged = [(compute_jaccard(*pair), rows[2 * n]["cluster_size"] == 2) for n, pair in enumerate(pairs)]
    close, distant = [m for j, m in merged if j >= 0.9], [m for j, m in merged if j <= 0.6]
    assert min(len(close), len(distant)) > 200
    assert sum(close) >= 0.99 * len(close)
    assert not any(distant)


def test_dedup_keeps_lowest_id_of_exact_duplicates(tmp_path, executor):
    rows = run_dedup(tmp_path, executor, ["".join(generate_random_words(1, 200, "zh"))] * 1000)
    (kept,) = [row for row in rows if row["kept"]]
    assert kept["id"] == min(row["id"] for row in rows)
    assert {(row["duplicate_of"], row["reason"], row["cluster_size"]) for row in rows} == {
        (None, None, 1000),
        (kept["id"], "exact_duplicate", 1000),
    }


def generate_edit_chain():
    chain = [generate_random_words(0, 500)]
    for step in range(150):
        chain.append(replace_words(chain[-1], 3, step))
    return chain + chain[::7]


def test_dedup_similarity_is_not_transitive(tmp_path, executor):
    texts = generate_edit_chain()
    rows = run_dedup(tmp_path, executor, ["".join(text) for text in texts])
    kept = {row["id"]: text for row, text in zip(rows, texts, strict=True) if row["kept"]}
    for row, text in zip(rows, texts, strict=True):
        assert row["kept"] or compute_jaccard(text, kept[row["duplicate_of"]]) > 0.7
        assert row["cluster_size"] == 1 + sum(
            other["duplicate_of"] == (row["duplicate_of"] or row["id"]) for other in rows
        )
    assert 10 < len(kept) < 60
    assert all(compute_jaccard(a, b) < 0.9 for a in kept.values() for b in kept.values() if a is not b)


def test_dedup_is_independent_of_partitioning(tmp_path, executor, monkeypatch):
    texts = ["".join(text) for text in generate_edit_chain()]
    whole = run_dedup(tmp_path / "whole", executor, texts)
    monkeypatch.setattr(shuffle, "BUFFER_BYTES", 20_000)
    monkeypatch.setattr(global_context, "GROUP_ROWS", 40)
    monkeypatch.setattr(extract, "BATCH_ROWS", 2)
    assert run_dedup(tmp_path / "pieces", InProcessExecutor(), texts) == whole


def test_split_bucket_has_one_survivor(tmp_path, monkeypatch):
    monkeypatch.setattr(candidates, "MAX_BUCKET_ROWS", 50)
    base = "".join(generate_random_words(0, 600))
    rows = run_dedup(
        tmp_path, InProcessExecutor(), [base + "".join(generate_random_words(n, 1)) for n in range(1, 400)]
    )
    assert sum(row["kept"] for row in rows) == 1


REPORT = "".join(generate_random_words(5, 90))
TEMPLATE = "".join(generate_random_words(0, 300))
DISTINCT = {
    "shared template": [TEMPLATE + "".join(generate_random_words(n, 110)) for n in range(1, 1500)],
    "long books": ["".join(generate_random_words(n, 100_000)) for n in range(3)],
    "numbers": [f"{REPORT} total {n}" for n in range(200)],
    "numbers in Chinese": ["".join(generate_random_words(5, 90, "zh")) + f"{n}元" for n in range(200)],
    "shorter than a shingle": ["red fox", "red hen", "你好", "再见", "!!!", "???"],
    "one shingle": ["".join(generate_random_words(n, 5)) for n in range(2000)],
}


@pytest.mark.parametrize("kind", DISTINCT)
def test_dedup_keeps_distinct_texts(tmp_path, executor, kind):
    assert all(row["kept"] for row in run_dedup(tmp_path, executor, DISTINCT[kind]))
