import numpy as np
import pytest

from corpus_assets.pipeline import drift
from corpus_assets.pipeline.source_settings import DriftSettings
from corpus_assets.store.manifest import StageStats
from tests.support import ONLY_DEDUP, generate_random_words, make_test_project, run_all_stages, write_rows


def make_stats(input_count=10_000, counts=(), **dropped):
    return {
        "rules": StageStats(
            input_count=input_count,
            kept_count=input_count - sum(dropped.values()),
            dropped=dropped,
            counts=dict(counts),
        )
    }


def list_changes(current, *earlier):
    return [str(change) for change in drift.find_rate_changes(current, earlier, DriftSettings())]


def test_drift_reports_reason_rates_when_filter_rate_is_constant():
    assert list_changes(make_stats(short=100, spam=1900), make_stats(short=2100)) == [
        "rules/short fell from 21.0% to 1.0%",
        "rules/spam rose from 0.0% to 19.0%",
    ]


def test_drift_detects_ratio_change_and_ignores_small_difference():
    assert list_changes(make_stats(spam=250), make_stats(spam=30))[0] == "rules/spam rose from 0.3% to 2.5%"
    assert not list_changes(make_stats(10**9, short=22 * 10**7), make_stats(10**9, short=20 * 10**7))


def test_drift_includes_languages_and_excludes_takedowns():
    current, before = make_stats(counts={"language:zh": 1000}, takedown=3000), make_stats(counts={"language:zh": 4000})
    assert list_changes(current, before) == ["rules/language:zh fell from 40.0% to 10.0%"]


def test_drift_is_robust_to_one_outlier():
    baseline, outlier = make_stats(short=1000), make_stats(10**6, short=600_000)
    assert not list_changes(baseline, baseline, outlier)
    assert list_changes(outlier, baseline, outlier, baseline)[0] == "rules/short rose from 10.0% to 60.0%"


def test_drift_threshold_grows_with_historical_variance():
    history = [make_stats(short=count) for count in (1000, 3000, 2000, 4000, 1500)]
    assert not list_changes(make_stats(short=3800), *history)
    assert list_changes(make_stats(short=8000), *history)


def test_drift_ignores_sampling_noise_and_detects_shift():
    rng = np.random.default_rng(0)

    def sample_stats(rates, size):
        return make_stats(size, **{f"r{n}": int(count) for n, count in enumerate(rng.multinomial(size, rates)[:-1])})

    false_positive_count = detected_count = 0
    for _ in range(400):
        rates = np.append(rng.dirichlet([0.3] * 20) * 0.4, 0.6)
        history = [sample_stats(rates, int(10 ** rng.uniform(0, 4))) for _ in range(rng.integers(1, 7))]
        false_positive_count += bool(list_changes(sample_stats(rates, int(10 ** rng.uniform(0, 4))), *history))
        shifted = rates + 0.15 * (np.eye(21)[0] - np.eye(21)[-1])
        detected_count += any(
            "r0 rose" in change for change in list_changes(sample_stats(shifted, 1000), sample_stats(rates, 1000))
        )
    assert false_positive_count <= 2
    assert detected_count == 400


@pytest.fixture
def make_source(tmp_path):
    for name, copies in (("2026-9", 0), ("2026-10", 30)):
        texts = ["".join(generate_random_words(f"{name}{index}", 40)) for index in range(60 - copies)]
        write_rows(tmp_path / "in" / name / "a.jsonl", texts + texts[:copies])
    return lambda stages=ONLY_DEDUP, **keys: make_test_project(
        tmp_path, {"path": "in/{snapshot}/*"}, stages=stages, **keys
    ).sources["notes"]


def test_drift_result_is_recomputed_from_store_and_config(make_source, executor):
    last = run_all_stages(make_source(), executor, "2026-10")["dedup"]
    assert drift.check_drift(make_source(), "2026-10").passed
    run_all_stages(make_source(), executor, "2026-9")
    result = drift.check_drift(make_source(), "2026-10")
    assert (result.passed, result.blocking) == (False, False)
    assert "dedup/exact_duplicate rose from 0.0% to 50.0%" in result.message
    assert drift.check_drift(make_source(), "2026-9").passed
    assert run_all_stages(make_source(), executor, "2026-10")["dedup"] == last
    assert drift.check_drift(make_source(drift={"block": True}), "2026-10").blocking
    assert drift.check_drift(make_source(drift={"block": True, "accept": "2026-10"}), "2026-10").passed

    changed = make_source(ONLY_DEDUP | {"pii": {"enabled": True}})
    run_all_stages(changed, executor, "2026-10")
    assert drift.check_drift(changed, "2026-10").passed, "the earlier snapshot was made with other settings"


def test_drift_message_reports_small_history(make_source, executor, tmp_path):
    write_rows(tmp_path / "in/2026-8/a.jsonl", ["".join(generate_random_words(0, 40))])
    for name in ("2026-8", "2026-9"):
        run_all_stages(make_source(), executor, name)
    assert (
        "1 earlier snapshot has the same settings, but fewer than 20"
        in drift.check_drift(make_source(), "2026-9").message
    )
