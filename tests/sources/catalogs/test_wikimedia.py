import gzip

import pytest

from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.prune import prune_snapshot
from corpus_assets.pipeline.runner import materialize_stage
from corpus_assets.resources.compute.local_executor import LocalExecutor
from corpus_assets.resources.compute.worker_logging import TaskOutcome
from corpus_assets.resources.errors import CorpusError
from corpus_assets.sources import discovery
from corpus_assets.sources.catalogs.wikimedia import WikipediaOptions
from corpus_assets.stages.extract import stage as extract
from tests.host import build_dump_files, serve_host
from tests.support import ONLY_DEDUP, make_test_project, read_snapshot_rows, run_all_stages


@pytest.fixture
def host():
    with serve_host() as host:
        yield host


def make_source(directory, host, dates, **keys):
    host.files["/wiki/"] = "".join(f'<a href="{date}/">{date}/</a>\n' for date in ["..", *dates, "latest"]).encode()
    return make_test_project(directory, {"format": "wikipedia", "path": f"{host.url}/wiki/", **keys}).sources["notes"]


def run_extract(source, date, executor):
    return [
        materialize_stage(source, date, stage, RunContext(source.store, executor)) for stage in ("collect", "extract")
    ][-1].stats


@pytest.mark.parametrize("dates", [["2026-01-01", "2026-02-01", "2026-03-01"], ["20260101", "20260201", "20260301"]])
def test_catalog_skips_unfinished_dumps_and_checksum_mismatches(tmp_path, host, executor, dates):
    host.files = (
        build_dump_files(dates[0]) | build_dump_files(dates[1], 3) | build_dump_files(dates[2], status="in-progress")
    )
    assert discovery.list_snapshots(make_source(tmp_path, host, dates, dumps="2026..")) == dates[:2]
    with pytest.raises(CorpusError, match="no finished dump"):
        discovery.list_snapshots(make_source(tmp_path, host, dates, dumps=dates[2]))
    source = make_source(tmp_path, host, dates, contact="ops@example.org")
    assert discovery.list_snapshots(source) == [dates[1]]
    corrupt_path, flaky_path, valid_path = (
        f"/wiki/{file.name}" for file in discovery.list_input_files(source, dates[1])
    )
    host.files[corrupt_path], host.faults[flaky_path] = host.files[valid_path], [{"body": host.files[valid_path]}]
    stats = run_extract(source, dates[1], executor)
    (read_error,) = stats.read_errors
    assert (
        stats.input_count == stats.kept_count == 2
        and read_error.startswith(corrupt_path.removeprefix("/wiki/"))
        and "checksum" in read_error
    )
    assert "(ops@example.org)" in host.log[-1][2]["User-Agent"]


@pytest.mark.parametrize("pruned", [False, True])
def test_reextracting_expired_dump_keeps_stored_data(tmp_path, host, executor, pruned):
    host.files = build_dump_files("20260101")
    source = make_source(tmp_path, host, ["20260101"], stages=ONLY_DEDUP)
    run_all_stages(source, executor, "20260101")
    if pruned:
        prune_snapshot(source, "20260101", RunContext(source.store, executor))
    stored, host.files = read_snapshot_rows(source, "20260101"), {}
    changed = make_source(tmp_path, host, [], stages=ONLY_DEDUP, variant="zh-cn")
    with pytest.raises(CorpusError, match="What is stored is untouched"):
        materialize_stage(changed, "20260101", "extract", RunContext(changed.store, executor), confirmed=True)
    assert read_snapshot_rows(source, "20260101") == stored


class ThreadExecutor(LocalExecutor):
    """Runs tasks on threads, because five processes take longer to start than the test to run."""

    def _build_submitter(self, function):
        return lambda task: self._threads.submit(lambda: TaskOutcome(function(task)))


def test_connections_are_limited_across_workers(tmp_path, host):
    host.files = build_dump_files("20260101", 8)
    host.faults = {name: [{"wait": 0.4}] for name in host.files if name.endswith("bz2")}
    with ThreadExecutor(5) as executor:
        assert (
            run_extract(make_source(tmp_path, host, ["20260101"], max_connections=9), "20260101", executor).kept_count
            == 8
        )
    assert 1 < host.max_active_count <= 3


def test_contact_and_connection_limit_apply_only_to_urls(tmp_path, host):
    with pytest.raises(ValueError, match="contact"):
        WikipediaOptions().bind_to_source("https://dumps.wikimedia.org/zhwiki", ["zh"])  # only the config is checked
    local = make_test_project(tmp_path, {"format": "wikipedia"}).sources["notes"]
    assert local.options.get_max_connections() is None and local.options.get_identity().keys() == {
        "encoding",
        "variant",
    }
    assert extract.compute_layer_fingerprint(local) == extract.compute_layer_fingerprint(
        make_source(tmp_path, host, [], contact="me", dumps="all")
    )


def test_catalog_parses_real_status_file(tmp_path, host, data_directory):
    host.files["/wiki/20240801/dumpstatus.json"] = gzip.decompress(
        (data_directory / "listings/dumpstatus.json.gz").read_bytes()
    )
    files = discovery.list_input_files(make_source(tmp_path, host, ["20240801"]), "20240801")
    assert len(files) == 67 and 22e9 < sum(file.size for file in files) < 24e9 and len(host.log) == 1
