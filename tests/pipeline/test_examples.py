import pytest

from corpus_assets.pipeline import examples
from tests.support import ONLY_DEDUP, make_test_project, run_all_stages, write_rows

STAGES = ONLY_DEDUP | {name: {"enabled": True} for name in ("rules", "pii", "toxicity", "rights")}
# Both score well below `MAX_ADULT_SCORE`, so that the screening for pornographic spam does not hide them.
SHORT_TEXT = "The council voted on the new tax law."
INSULT = "You are a stupid idiot, and everyone hates you."


def sample_excerpts(directory, executor, rows, stages=STAGES, **keys):
    write_rows(directory / "in/a.jsonl", rows)
    source = make_test_project(directory, stages=stages, **keys).sources["notes"]
    manifests = run_all_stages(source, executor).values()
    return [
        row["excerpt"]
        for manifest in manifests
        for row in examples.sample_dropped(source, "default", manifest, executor)
    ]


def test_examples_exclude_toxic_and_reserved_documents(tmp_path, executor):
    (tmp_path / "blocked.txt").write_text("closed.example\n")
    rows = [INSULT, {"text": "The council approved the annual budget.", "url": "https://closed.example/a"}, SHORT_TEXT]
    stages = STAGES | {"rights": {"blocklists": "blocked.txt"}}
    assert sample_excerpts(tmp_path, executor, rows, stages) == [SHORT_TEXT]


@pytest.mark.parametrize(("enabled", "expected"), [(True, [SHORT_TEXT]), (False, [INSULT, SHORT_TEXT])])
def test_examples_exclude_toxic_sentences_that_toxicity_keeps(tmp_path, executor, enabled, expected):
    stages = STAGES | {"toxicity": {"enabled": enabled, "short_bytes": 0, "max_share": 1, "remove_passages": False}}
    assert sample_excerpts(tmp_path, executor, [INSULT, SHORT_TEXT], stages) == expected


def test_examples_include_rare_reason_and_redact_before_truncation(tmp_path, executor):
    repeated = "tax law " * 18 + "to mail ana.lind@fastmail.com " + "tax law " * 80
    short_texts = [f"The council voted on tax law\n{index}." for index in range(50)]
    excerpts = sample_excerpts(tmp_path, executor, [*short_texts, repeated])
    assert excerpts[0] == "The council voted on tax law 0."
    assert len(excerpts) == 5
    assert len(excerpts[1]) == examples.MAX_EXCERPT_CHARACTERS + 1
    assert "ana" not in excerpts[1]


@pytest.mark.parametrize("keys", [{"automation": {"examples": 0}}, {"stages": STAGES | {"pii": {"enabled": False}}}])
def test_examples_are_empty_when_disabled_or_unredacted(tmp_path, executor, keys):
    assert sample_excerpts(tmp_path, executor, [SHORT_TEXT], **keys) == []
