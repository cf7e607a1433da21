import pyarrow.parquet as pq
import pytest

from corpus_assets.pipeline.prune import prune_snapshot
from corpus_assets.release.settings.numbers import parse_number_candidates
from corpus_assets.resources.errors import CorpusError, UsageError
from tests.support import read_snapshot_rows


def select_titles(workspace, **select):
    workspace.build_release(select=select)
    return sorted(pq.read_table(workspace.output / "documents")["title"].to_pylist())


@pytest.fixture
def scored_workspace(workspace):
    a, b, c = workspace.generate_texts(0, 3)
    rows = [
        {"text": a, "title": "a", "score": 1, "date": "2019-05-01", "kind": "x"},
        {"text": b, "title": "b", "score": "3.5", "date": "2023-05-01", "kind": "y"},
        {"text": c, "title": "c"},
    ]
    workspace.add_snapshot("books", "books", "1", rows, carry=["score", "kind"])
    workspace.add_snapshot("crawl", "web", "1", [{"text": a, "title": "copy of a"}])
    workspace.run_stages()
    return workspace


def test_selection_precedes_cross_source_dedup(scored_workspace):
    assert select_titles(scored_workspace) == ["a", "b", "c"]
    assert select_titles(scored_workspace, score={"min": 2, "missing": True}) == ["b", "c", "copy of a"]
    assert select_titles(scored_workspace, date={"min": "2020-01-01", "missing": False}) == ["b"]
    assert select_titles(
        scored_workspace, kind={"values": ["x"], "missing": False}, cluster_size={"max": 1}, title=["a", "b"]
    ) == ["a"]
    with pytest.raises(CorpusError, match="leaves none"):
        select_titles(scored_workspace, title="z")


@pytest.mark.parametrize(
    ("select", "expected"),
    [
        ({"perplexity_buckets": "head"}, "`perplexity_bucket`"),
        ({"date": {"min": 3}}, "a date"),
        ({"perplexity": "head"}, "a number"),
    ],
)
def test_invalid_condition_raises_config_error(scored_workspace, select, expected):
    with pytest.raises(UsageError, match=expected):
        scored_workspace.write_config(select=select)


def add_column(workspace, column, values):
    texts = workspace.generate_texts(0, len(values))
    rows = [{"text": text, "title": str(value), column: value} for text, value in zip(texts, values, strict=True)]
    workspace.add_snapshot("books", "books", "1", rows, carry=[column] * (column != "date"))
    workspace.run_stages()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("4,5", {4.5}),
        ("0,125", {0.125}),
        ("1,234", {1.234, 1234}),
        ("1.234", {1.234}),
        ("1.234,5", {1234.5}),
        ("1,234.5", {1234.5}),
        ("-1,234,567", {-1234567}),
        ("1\u00a0234", {1234}),
        ("1,5E-03", {0.0015}),
        ("４．５", {4.5}),
        ("1,2,3", set()),
        ("high", set()),
    ],
)
def test_parse_number_candidates(text, expected):
    assert parse_number_candidates(text) == expected


def test_decimal_commas_are_parsed_and_ambiguous_numbers_are_reported(workspace):
    add_column(workspace, "score", ["4,5", "2,5", "1,234", "N/A"])
    assert select_titles(workspace, score={"min": 1, "missing": False}) == ["1,234", "2,5", "4,5"]
    with pytest.raises(CorpusError, match=r'select.score`: books/1, 1/part.jsonl, line 3 .*"1,234".*1234.5'):
        select_titles(workspace, score={"min": 3})
    assert select_titles(workspace, score={"min": 3, "invalid": "drop"}) == ["4,5", "N/A"]
    assert select_titles(workspace, score={"min": 3, "invalid": "keep", "missing": False}) == ["1,234", "4,5"]


@pytest.mark.parametrize(("column", "expected"), [("date", "month first.*`date_format`"), ("published", "01/02/2020")])
def test_year_last_dates_are_parsed_or_reported(workspace, column, expected):
    add_column(workspace, column, ["25/03/2010", "03/25/2021", "01/02/2020"])
    with pytest.raises(CorpusError, match=rf"select.{column}`: books/1, 1/part.jsonl, line 3 .*{expected}"):
        select_titles(workspace, **{column: {"min": "2020-01-15"}})
    assert select_titles(workspace, **{column: {"min": "2020-01-15", "invalid": "drop"}}) == ["03/25/2021"]


def test_invalid_value_is_redacted_in_the_error(workspace):
    add_column(workspace, "score", ["jane.doe@gmail.com"])
    with pytest.raises(CorpusError, match=r"\[EMAIL\]"):
        select_titles(workspace, score={"min": 3})


@pytest.mark.parametrize(
    ("select", "expected"),
    [
        ({"chars": {"min": 32000}}, "source `books` .* `chars`. Enable its `rules` stage"),
        ({"score": {"min": 2}}, "source `crawl` .* `score`.*`carry`.*`missing: true`"),
        ({"date": {"min": "2020-01-01"}}, "source `crawl` .* `date`"),
    ],
)
def test_source_without_the_selected_column_is_an_error(scored_workspace, select, expected):
    with pytest.raises(CorpusError, match=expected):
        select_titles(scored_workspace, **select)


def test_code_passes_perplexity_condition(workspace):
    workspace.add_snapshot("repos", "code", "1", [{"text": workspace.generate_texts(0, 1)[0], "title": "code"}])
    workspace.run_stages()
    assert select_titles(workspace, perplexity_bucket="head") == ["code"]


@pytest.mark.parametrize("dedup", [True, False])
def test_release_takes_one_passing_duplicate_when_the_survivor_fails(workspace, dedup):
    rows = [
        {"text": f"{text} {suffix}", "title": f"{index:02} {score}", "score": score}
        for index, text in enumerate(workspace.generate_texts(0, 20, 200))
        for suffix, score in (("one", 1), ("two", 4), ("three", 4))
    ]
    workspace.add_snapshot("books", "books", "1", rows, carry=["score"])
    workspace.run_stages()
    survivors = [row["title"] for row in read_snapshot_rows(workspace.project.get_source("books"), "1") if row["kept"]]
    assert {title[-1] for title in survivors} == {"1", "4"}
    settings = {"select": {"score": {"min": 3}}, "dedup": dedup}
    workspace.build_release(**settings)
    assert sorted(row["title"] for row in workspace.read_rows()) == [f"{index:02} 4" for index in range(20)]

    prune_snapshot(workspace.project.get_source("books"), "1", workspace.context)
    workspace.build_release(**settings, max_epochs=2)
    assert sorted(row["title"] for row in workspace.read_rows()) == [
        title for title in survivors if title.endswith("4")
    ]
