"""Ticks against a host that sends `Retry-After`."""

import time

import dagster as dg
import pytest

from corpus_assets.assets.definitions import build_standalone_definitions
from corpus_assets.resources.storage.retry import retry_after_by_host
from tests.host import build_crawl_files, serve_host
from tests.support import ONLY_DEDUP, make_test_project

CRAWL = "CC-MAIN-2025-47"


@pytest.mark.parametrize("sensor_name", ["discover_notes", "run_notes"])
@pytest.mark.parametrize("retry_after", [50, 600])
def test_tick_skips_until_retry_after_expires(tmp_path, instance, monkeypatch, sensor_name, retry_after):
    with serve_host() as host:
        host.files = build_crawl_files([CRAWL], 1)
        host.faults["/collinfo.json"] = [{"status": 503, "headers": {"Retry-After": retry_after}}]
        source = {"format": "commoncrawl", "path": host.url, "files": "wet"}
        project = make_test_project(tmp_path, source, stages=ONLY_DEDUP, automation={"watch": True})
        definitions = build_standalone_definitions(project)
        repository = definitions.get_repository_def()

        def evaluate_tick():
            retry_after_by_host.clear()  # as after a restart of the code server
            with dg.build_sensor_context(
                instance_ref=instance.get_ref(), repository_def=repository, resources=definitions.resources
            ) as context:
                return repository.get_sensor_def(sensor_name).evaluate_tick(context)

        for _ in range(2):
            assert "Retry-After allows no request before" in evaluate_tick().skip_message
        assert host.get_requested_paths() == ["/collinfo.json"]
        get_time = time.time
        monkeypatch.setattr(time, "time", lambda: get_time() + retry_after)
        result = evaluate_tick()
        assert result.run_requests or result.dynamic_partitions_requests
