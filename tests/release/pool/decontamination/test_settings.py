import pytest
from pydantic import TypeAdapter, ValidationError

from corpus_assets.release.settings.benchmarks import Benchmarks

FILES = ["gsm.jsonl.gz", "test.jsonl", "a/test.jsonl", "b/test.jsonl", "b/x.csv", "b/x.json"]


def load_benchmarks(directory, value):
    for name in FILES:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(name)
    return TypeAdapter(Benchmarks).validate_python(value, context={"directory": directory})


@pytest.mark.parametrize(
    ("value", "names"),
    [
        (None, []),
        ("gsm.jsonl.gz", ["gsm"]),
        ({"path": "a", "ngram": "8", "fields": "question"}, ["a"]),
        (FILES, ["gsm", "test", "a/test", "b/test", "x.csv", "x.json"]),
        (["a/test.jsonl", {"path": "b/test.jsonl", "name": "test"}], ["a/test", "test"]),
    ],
)
def test_names_are_unique_and_identity_is_path_independent(tmp_path, value, names):
    here, there = load_benchmarks(tmp_path / "here", value), load_benchmarks(tmp_path / "there", value)
    assert [benchmark.name for benchmark in here] == names
    assert [benchmark.get_identity() for benchmark in here] == [benchmark.get_identity() for benchmark in there]


@pytest.mark.parametrize(
    ("value", "cause"),
    [("missing.csv", "does not exist"), (["a", "a"], "two benchmarks"), ({"path": "a", "ngram": 2}, "ngram")],
)
def test_invalid_benchmark_error_names_cause(tmp_path, value, cause):
    with pytest.raises(ValidationError, match=cause):
        load_benchmarks(tmp_path, value)
