from corpus_assets.pipeline import status
from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.runner import materialize_stage
from corpus_assets.store import read_cache
from tests.support import ONLY_DEDUP, make_test_project, run_all_stages, write_rows


def test_read_cache_is_invalidated_by_store_write(tmp_path, executor):
    write_rows(tmp_path / "in/a.jsonl", ["one"])
    source = make_test_project(tmp_path, stages=ONLY_DEDUP).sources["notes"]
    run_all_stages(source, executor)
    with read_cache.enable_cache():
        before = status.load_fresh_manifests(source, "default")
        write_rows(tmp_path / "in/b.jsonl", ["two"])
        with read_cache.enable_cache():
            assert status.load_fresh_manifests(source, "default") == before != []
        assert (
            materialize_stage(source, "default", "collect", RunContext(source.store, executor)).stats.counts["files"]
            == 2
        )
        write_rows(tmp_path / "in/c.jsonl", ["three"])
        assert status.load_fresh_manifests(source, "default") == []
