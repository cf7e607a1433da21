"""Processor time to plan and collect a snapshot of 100,000 files: `python -m benchmarks.planning DATA`."""

import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from corpus_assets.config.project import load_project
from corpus_assets.operations import cost_estimate
from corpus_assets.pipeline import status
from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.runner import materialize_stage
from corpus_assets.resources.compute.executor import Executor
from corpus_assets.stages.extract import stage as extract

CRAWL, FILES = "CC-MAIN-2025-47", 100_000
CONFIG = f"""
sources:
  crawl: {{format: commoncrawl, path: mirror, crawls: {CRAWL}, sample: all}}
  local: {{format: text, path: files}}
"""


class PlanningFinished(Exception):
    """The first real task was about to start."""


class PlanningExecutor(Executor):
    def map(self, function: Callable[[Any], Any], tasks: Iterable[Any], *_: Any, **__: Any) -> list[Any]:
        if list(tasks):
            raise PlanningFinished
        return []


@contextmanager
def print_cpu_time(label: str) -> Iterator[None]:
    start = time.process_time()
    yield
    print(f"{label}: {time.process_time() - start:.1f} s", flush=True)


def main(data_directory: Path, directory: Path) -> None:
    (listings := directory / "mirror/crawl-data" / CRAWL).mkdir(parents=True)
    shutil.copy(data_directory / "listings/warc.paths.gz", listings)
    (directory / "corpus.yaml").write_text(CONFIG)
    sources = load_project(directory / "corpus.yaml").sources
    crawl = sources["crawl"]
    with print_cpu_time("plan a crawl"):
        print(cost_estimate.estimate_cost(crawl, CRAWL, None, False, 256))
    with PlanningExecutor(1) as executor:
        with print_cpu_time("collect it"):
            collected = materialize_stage(crawl, CRAWL, "collect", RunContext(crawl.store, executor))
        with print_cpu_time("lay out the tasks of extract"), suppress(PlanningFinished):
            extract.extract_snapshot(crawl, CRAWL, collected, executor, False)
    with print_cpu_time("find out what is stale"):
        status.load_fresh_manifests(crawl, CRAWL)
    print(
        f"manifest: {(directory / 'store/sources/crawl' / CRAWL / 'collect/manifest.json').stat().st_size / 1e6:.0f} MB"
    )
    for number in range(FILES):
        if number % 1000 == 0:
            (segment := directory / "files" / str(number)).mkdir(parents=True)
        (segment / f"{number}.txt").touch()
    with print_cpu_time("plan local files"):
        cost_estimate.estimate_cost(sources["local"], "default", None, False, 256)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
