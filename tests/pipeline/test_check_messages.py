import pytest

from corpus_assets.pipeline.checks import evaluate_checks
from corpus_assets.store.manifest import Manifest, StageStats
from tests.support import make_test_project


@pytest.mark.parametrize(
    ("check_name", "stats", "expected"),
    [
        ("files_read", StageStats(read_errors=["a: cut"], counts={"files": 1}), "100% is over the limit of 0%."),
        ("files_read", StageStats(read_errors=["a: cut"], counts={"files": 10**5}), "0.001% is over the limit of 0%."),
        ("filter_rate", StageStats(input_count=15, kept_count=13), "13.3% is within the limit of "),
        ("counts_reconcile", StageStats(input_count=1500), "1,500 is over the limit of 0."),
        ("not_empty", StageStats(), "The snapshot holds no document."),
    ],
)
def test_check_message_formats_rates_as_percentages(tmp_path, check_name, stats, expected):
    manifest = Manifest(stage="extract", fingerprint="", stats=stats)
    checks = evaluate_checks(make_test_project(tmp_path).sources["notes"], manifest).checks
    assert next(check.message for check in checks if check.name == check_name).startswith(expected)


def test_check_message_redacts_read_errors(tmp_path):
    stats = StageStats(read_errors=["ruth.okafor@example.org.csv: no column `text`"], counts={"files": 1})
    manifest = Manifest(stage="extract", fingerprint="", stats=stats)
    messages = str(evaluate_checks(make_test_project(tmp_path).sources["notes"], manifest).checks)
    assert "[EMAIL]" in messages
    assert "okafor" not in messages
