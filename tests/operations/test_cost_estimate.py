import pytest

from corpus_assets.cli.plan import plan_command
from corpus_assets.operations.cost_estimate import estimate_cost
from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.runner import materialize_stage
from corpus_assets.resources.errors import CorpusError
from tests.support import list_file_mtimes, make_test_project, write_rows


def test_estimate_counts_only_pending_work(tmp_path, executor):
    write_rows(tmp_path / "in/a.jsonl", ["The lock opens at dawn."] * 50)
    project = make_test_project(tmp_path)
    source = project.sources["notes"]
    whole = estimate_cost(source, "default", None, False, 1)
    assert (whole.stages, whole.file_count, whole.input_bytes) == (
        source.stage_names,
        1,
        (tmp_path / "in/a.jsonl").stat().st_size,
    )
    assert estimate_cost(source, "default", None, False, 4).wall_seconds == pytest.approx(whole.core_seconds / 4)
    for stage in ("collect", "extract"):
        materialize_stage(source, "default", stage, RunContext(source.store, executor))
    assert not estimate_cost(source, "default", "extract", False, 1).stages
    rest = estimate_cost(source, "default", None, False, 1)
    assert (rest.stages[0], rest.file_count) == ("language", 0) and 0 < rest.core_seconds < whole.core_seconds
    write_rows(tmp_path / "in/b.jsonl", ["It shuts at dusk."])
    assert [estimate_cost(source, "default", None, force, 1).file_count for force in (False, True)] == [1, 2]
    before = list_file_mtimes(tmp_path)
    plan_command(project, [], None, None, False)
    assert list_file_mtimes(tmp_path) == before


def test_estimate_rejects_path_without_matches(tmp_path):
    with pytest.raises(CorpusError, match="no file matches"):
        plan_command(make_test_project(tmp_path), [], None, None, False)
