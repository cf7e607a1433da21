import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.stages.perplexity.kneser_ney import _UNKNOWN_CHARACTER_COUNT, build_arpa
from corpus_assets.stages.perplexity.model import load_calibration, load_kenlm_model
from tests.prose import load_articles, sample_documents
from tests.support import run_corpus_cli, write_rows


def load_arpa(directory, arpa):
    (directory / "model.arpa").write_bytes(arpa)
    return load_kenlm_model(directory / "model.arpa")


def get_probability(model, context, unit):
    return 10 ** list(model.full_scores(" ".join(context + unit), False, False))[-1][0]


@given(
    st.text("abc河_", min_size=8, max_size=300), st.integers(2, 5), st.integers(10, 400), st.text("ab河z", max_size=4)
)
def test_pruned_probabilities_sum_to_one(tmp_path_factory, text, order, max_ngrams, context):
    model = load_arpa(tmp_path_factory.mktemp("arpa"), build_arpa(text, order, max_ngrams))
    total = sum(
        get_probability(model, context, unit) for unit in set(text)
    ) + _UNKNOWN_CHARACTER_COUNT * get_probability(model, context, "?")
    assert total == pytest.approx(1, abs=0.01)


def test_bigram_probabilities_match_reference(tmp_path):
    text = "".join(random.Random(0).choices("abc", k=400))
    model, pairs = load_arpa(tmp_path, build_arpa(text, 2, 100)), Counter(zip(text, text[1:] + text[0], strict=True))
    for (first, second), count in pairs.items():  # every count is over 2, so each is discounted by 1.5
        shorter = (3 - 1.5) / 9 + 0.5 / (3 + _UNKNOWN_CHARACTER_COUNT)
        assert get_probability(model, first, second) == pytest.approx(
            (count - 1.5 + 4.5 * shorter) / text.count(first), 0.01
        )


def test_pruning_respects_max_ngrams():
    arpa = build_arpa("_".join(" ".join(load_articles("english")).split()), 5, 2000).decode()
    assert 1000 < sum(int(line.partition("=")[2]) for line in arpa.splitlines()[2:6]) <= 2000


def test_train_command_writes_deterministic_calibrated_model(tmp_path):
    write_rows(tmp_path / "a.jsonl", [*sample_documents(load_articles("english"), 60), {"text": "河水", "lang": "zh"}])
    for name in ("a.arpa", "b.arpa"):
        assert f"en: {tmp_path / name}" in run_corpus_cli(tmp_path, "train", "perplexity", "a.jsonl", "--to", name)
    assert (tmp_path / "a.arpa").read_bytes() == (tmp_path / "b.arpa").read_bytes()
    calibration = load_calibration(tmp_path / "a.arpa")
    assert 1 < calibration.low < calibration.head <= calibration.middle <= calibration.doubtful < calibration.high
    assert "河" not in load_kenlm_model(tmp_path / "a.arpa")
    write_rows(tmp_path / "short.jsonl", ["河水"])
    output = run_corpus_cli(
        tmp_path, "train", "perplexity", "short.jsonl", "--to", "c.arpa", "--language", "zh", status=1
    )
    assert "needs 20,000 letters" in output
