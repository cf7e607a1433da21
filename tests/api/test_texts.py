import numpy as np
import pyarrow as pa
import pytest

from corpus_assets import UsageError, clean_texts, load_project
from corpus_assets.demo.texts import load_texts
from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.runner import materialize_stage
from tests.support import InProcessExecutor, make_test_project, write_rows

EMAIL = "jane.doe@gmail.com"
ROWS = [
    {"text": f"{article['text']}\nWrite to {EMAIL} for details.", "url": f"{article['url']}?email={EMAIL}"}
    for name in ("english", "chinese", "junk", "multilingual")
    for article in load_texts(f"prose/{name}")["article"]
] + [{"text": text, "url": None} for text in (None, " ", EMAIL)]
TEXTS = [ROWS[0]["text"], None, "", EMAIL]


@pytest.mark.parametrize("domain", ["web", "code"])
def test_clean_texts_matches_pipeline(tmp_path, monkeypatch, domain):
    write_rows(tmp_path / "in/a.jsonl", ROWS)
    source = make_test_project(tmp_path, {"domain": domain}).get_source("notes")
    for stage in source.stage_names[:-1]:
        materialize_stage(source, "default", stage, RunContext(source.store, InProcessExecutor(1)))
    expected = load_project(tmp_path).read_documents("notes", include_dropped=True).read_all()
    monkeypatch.setattr("corpus_assets.stages.extract.stage.BATCH_ROWS", 7)
    actual = clean_texts(pa.Table.from_pylist(ROWS), domain)
    origin_columns = ["id", "source", "file", "position"]
    assert actual.schema == expected.schema
    assert actual.drop_columns(origin_columns).to_pylist() == expected.drop_columns(origin_columns).to_pylist()
    assert len(set(actual["dropped_by"].to_pylist())) >= 3
    assert "jane.doe" not in str(actual.to_pylist())


@pytest.mark.parametrize(
    "convert",
    [
        iter,
        pa.array,
        lambda texts: np.array(texts, object),
        lambda texts: {"text": texts},
        lambda texts: pa.record_batch({"text": texts}),
        lambda texts: pa.table({"text": pa.array(texts, pa.large_string())}).to_reader(1),
        lambda texts: pa.table({"text": texts}).to_pandas(),
        lambda texts: pa.array(texts).to_pandas(),
    ],
)
def test_input_containers_yield_same_rows(convert):
    columns = ["id", "position", "text", "reason"]
    assert clean_texts(convert(TEXTS)).select(columns) == clean_texts(TEXTS).select(columns)


def test_empty_input_has_full_schema():
    assert clean_texts([]) == clean_texts(TEXTS).slice(0, 0)


def test_invalid_values_drop_only_their_rows():
    table = clean_texts([7, b"caf\xe9", "a\ud800b", np.str_("text")], stages=[])
    assert table["reason"].to_pylist() == ["no_text", "bad_encoding", None, None]


def test_single_string_is_one_row_and_is_redacted_without_pii_stage():
    (row,) = clean_texts(f"Write to {EMAIL}", stages=[]).to_pylist()
    assert row["kept"] and row["text"].startswith("Write to") and "jane.doe" not in row["text"]


def test_unlisted_language_stage_labels_without_dropping():
    texts = [ROWS[0]["text"], load_texts("prose/multilingual")["article"][0]["text"]]
    assert clean_texts(texts)["dropped_by"].to_pylist() == [None, "language"]
    table = clean_texts(texts, stages=["perplexity"])
    assert table["kept"].to_pylist() == [True, True] and table["perplexity"][0].is_valid


def test_stage_settings_apply_and_write_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert EMAIL in clean_texts(TEXTS, stages={"pii": {"enabled": False}})["text"][0].as_py()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"domain": "webb"}, "Did you mean `web`"),
        ({"stages": ["langauge"]}, "Did you mean `language`"),
        ({"stages": {"rule": {}}}, "Did you mean `rules`"),
        ({"stages": {"rules": {"min_char": 1}}}, r"^stages\.rules\.min_char: .*`min_chars`"),
        ({"stages": ["dedup"]}, "whole snapshot"),
        ({"stages": {"dedup": {}}}, "whole snapshot"),
        ({"stages": {"perplexity": {"buckets": "snapshot"}}}, "whole snapshot"),
        ({"texts": None}, "not `NoneType`"),
        ({"texts": pa.table({"body": ["a"]})}, "no column `text`, only: body"),
    ],
)
def test_invalid_arguments_raise_usage_error(arguments, message):
    with pytest.raises(UsageError, match=message):
        clean_texts(**{"texts": []} | arguments)
