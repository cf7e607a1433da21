import json

import dagster as dg
import pytest

from corpus_assets.assets.definitions import build_definitions
from corpus_assets.pipeline import status
from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.runner import materialize_stage
from corpus_assets.pipeline.trained_model import TrainedModel
from corpus_assets.resources.errors import CorpusError, UsageError
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.store.layout import Store
from tests.prose import load_articles, sample_documents, shuffle_letters
from tests.support import ONLY_DEDUP, make_test_project, read_snapshot_rows, run_corpus_cli, write_rows

CLEAN = sample_documents(load_articles("english"), 60)
STAGES = ONLY_DEDUP | {"language": {}, "pii": {}, "perplexity": {"train_on": "notes"}}


def train_source_model(directory, executor, texts):
    write_rows(directory / "in/a.jsonl", texts)
    model = TrainedModel("perplexity", make_test_project(directory, stages=STAGES).sources["notes"])
    for stage in status.list_stages_until(model.source, model.upstream_stage):
        materialize_stage(model.source, "default", stage, RunContext(model.source.store, executor), confirmed=True)
    return model, model.materialize("", RunContext(model.source.store, executor))


def test_run_trains_model_before_perplexity_stage(tmp_path):
    write_rows(tmp_path / "in/a.jsonl", CLEAN)
    write_rows(tmp_path / "other.jsonl", [CLEAN[1], shuffle_letters(CLEAN[0], 0.4)])
    sources = {"other": {"format": "jsonl", "path": "other.jsonl"}, "notes": {"format": "jsonl", "path": "in/*"}}
    project = make_test_project(tmp_path, stages=STAGES, sources=sources)
    assert "models/perplexity_notes" in run_corpus_cli(tmp_path, "run", "--workers", 1)
    assert [row["dropped_by"] for row in read_snapshot_rows(project.sources["other"])] == [None, "perplexity"]
    # The bundled model gives about 4.
    assert all(row["perplexity"] < 3 for row in read_snapshot_rows(project.sources["notes"]))
    assert "Nothing to do" in run_corpus_cli(tmp_path, "run")


def test_retraining_invalidates_stage_and_deletes_old_files(tmp_path, executor):
    model, first = train_source_model(tmp_path, executor, CLEAN)
    before = model.source.get_stage("perplexity")[1].get_identity()
    assert model.is_fresh()
    assert first == model.materialize("", RunContext(model.source.store, executor))
    model, second = train_source_model(tmp_path, executor, CLEAN[5:])
    assert model.source.get_stage("perplexity")[1].get_identity() != before
    assert model.directory.path.list_names() == [second.files["en"], "manifest.json"]


def test_model_is_trained_in_and_loaded_from_overridden_store(tmp_path, executor):
    write_rows(tmp_path / "in/a.jsonl", CLEAN)
    source = make_test_project(tmp_path, stages=STAGES).sources["notes"]
    context = RunContext(Store(StoragePath.from_local(tmp_path / "other")), executor)
    for stage in status.list_stages_until(source, "perplexity"):
        if stage == "perplexity":
            TrainedModel(stage, source).materialize("", context)
        materialize_stage(source, "default", stage, context)
    assert all(row["perplexity"] < 3 for row in read_snapshot_rows(source.with_store(context.store)))
    assert not (tmp_path / "store").exists()


def test_training_text_is_redacted(tmp_path, executor):
    model, record = train_source_model(
        tmp_path, executor, [f"{text} Write to quillfeather@example.org today." for text in CLEAN]
    )
    header = (model.directory.path / record.files["en"]).read().decode().partition("\n")[0]
    words = json.loads(header[header.index("{") :])["calibration"]["words"].split()
    assert "write" in words
    assert "quillfeather" not in words


def test_model_asset_is_between_rules_and_perplexity(tmp_path):
    definitions = build_definitions(make_test_project(tmp_path, stages=STAGES))
    dg.Definitions.validate_loadable(definitions)
    graph, key = definitions.resolve_asset_graph(), dg.AssetKey(["models", "perplexity_notes"])
    assert graph.get(key).parent_keys == {dg.AssetKey(["notes", "rules"])}
    assert graph.get(key).child_keys == {dg.AssetKey(["notes", "perplexity"])}


def test_errors_name_insufficient_text_and_unknown_source(tmp_path, executor):
    with pytest.raises(CorpusError, match=r"models/perplexity_notes: .* needs 20,000 letters"):
        train_source_model(tmp_path, executor, CLEAN[:2])
    with pytest.raises(UsageError, match=r"train_on: unknown source\. Did you mean `notes`"):
        make_test_project(tmp_path, stages={"perplexity": {"train_on": "note"}})
