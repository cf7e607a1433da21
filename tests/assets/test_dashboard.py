"""What a run leaves in Dagster's history: rates, examples and the drift check."""

import dagster as dg
import pytest

from corpus_assets.assets.example_erasure import EXAMPLES_LABEL, erase_examples
from corpus_assets.assets.launcher import DagsterLauncher
from corpus_assets.pipeline.context import RunContext
from tests.support import ONLY_DEDUP, make_test_project, write_rows

STAGES = ONLY_DEDUP | {"rules": {"enabled": True}, "pii": {"enabled": True}}
RULES = dg.AssetKey(["notes", "rules"])


def make_prose(number):
    return (
        f"The ferry number {number} leaves the harbour early in the morning, when the light is still grey. "
        "Most of its passengers are farmers who take their fruit to the market on the other side of the bay. "
        "They drink tea on the deck and talk about the weather, the prices and the new bridge. "
        "By noon the boat is back, and the crew washes the benches before the second crossing of the day."
    )


@pytest.fixture
def run_snapshot(tmp_path, instance, executor):
    """A function that runs a snapshot of `texts` and returns the metadata of its `rules` stage."""

    def run(snapshot, texts):
        write_rows(tmp_path / "in" / snapshot / "a.jsonl", texts)
        source = run.project.sources["notes"]
        launcher = DagsterLauncher(run.project, RunContext(run.project.store, executor), instance)
        launcher.materialize_snapshot(source, snapshot, source.stage_names)
        return get_latest_metadata(instance)

    run.project = make_test_project(tmp_path, {"path": "in/{snapshot}/*"}, stages=STAGES)
    return run


def get_latest_metadata(instance):
    return instance.get_latest_materialization_event(RULES).asset_materialization.metadata


def test_run_records_rates_drift_and_erasable_examples(run_snapshot, instance, tmp_path):
    good = [make_prose(number) for number in range(40)]
    first = run_snapshot("1", [*good, *(f"Quokka {number}: write to ana.lind@fastmail.com" for number in range(40))])
    assert first["rate:too_short"].value == 0.5
    excerpts = [record.data["excerpt"] for record in first[EXAMPLES_LABEL].records]
    assert len(excerpts) == 5
    assert all(text.startswith("Quokka") and "ana.lind" not in text for text in excerpts)

    assert run_snapshot("2", good)["rate:too_short"].value == 0
    key = dg.AssetCheckKey(dg.AssetKey(["notes", "dedup"]), "drift")
    verdict = instance.get_latest_asset_check_evaluation_record(key).event.asset_check_evaluation
    assert not verdict.passed
    assert verdict.severity == dg.AssetCheckSeverity.WARN
    assert "rules/too_short fell from 50.0% to 0.0%" in verdict.description

    def list_files_with_examples():
        return [file for file in (tmp_path / ".dagster").rglob("*.db*") if b"Quokka" in file.read_bytes()]

    assert list_files_with_examples()
    erase_examples(run_snapshot.project)
    assert not list_files_with_examples()
    oldest = instance.fetch_materializations(RULES, limit=1, ascending=True).records[0].asset_materialization
    assert oldest.metadata.keys() == first.keys() - {EXAMPLES_LABEL}
    assert all(instance.all_logs(run.run_id) for run in instance.get_runs())


def test_run_repairs_corrupt_upstream_shard(tmp_path, instance, executor):
    write_rows(tmp_path / "in/a.jsonl", [make_prose(1)])
    project = make_test_project(tmp_path, stages=STAGES)
    source = project.sources["notes"]
    launcher = DagsterLauncher(project, RunContext(project.store, executor), instance)
    launcher.materialize_snapshot(source, "default", ["collect", "extract"])
    shard = min((tmp_path / "store/sources/notes/default/extract").rglob("*.parquet"))
    original = shard.read_bytes()
    shard.write_bytes(bytes(len(original)))
    launcher.materialize_snapshot(source, "default", ["language", "rules"])
    assert shard.read_bytes() == original
