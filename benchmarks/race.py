"""`corpus run` beside Dolma and datatrove: the cost of one more page, start-up, a second worker, and each stage.

Each pipeline runs on all pages and on the first few, with a new output directory every time. The difference, divided by
the pages, is the cost of a page; the short run is start-up. Medians are printed.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

import orjson
from fastwarc.warc import ArchiveIterator, WarcRecordType

from benchmarks import peers
from benchmarks.rules import load_rows

FEW, CHINESE_PAGES = 8, 2000
LANGUAGES = {"en": "English", "zh": "Chinese"}
PEERS = ("dolma", "datatrove")
OURS, TWO_WORKERS = "corpus run", "corpus run, two workers"
UNSET = ("DAGSTER_HOME", "PYTHONDONTWRITEBYTECODE")


class Timing(NamedTuple):
    seconds: float
    stages: dict[str, float]


class RaceResult(NamedTuple):
    page: float
    """Milliseconds, like the stages."""
    start_up: float
    stages: dict[str, float]


Pipeline = Callable[[Path, Path], Timing]
"""Turns a directory of WARC files into a corpus, in an empty directory."""


def read_responses(warc: Path) -> Iterator[tuple[str, bytes]]:
    """Yield each page's URL and gzip member, as Common Crawl stores them."""
    with warc.open("rb") as file:
        results = ArchiveIterator(file, WarcRecordType.response, parse_http=False)
        starts = [(record.headers["WARC-Target-URI"], record.stream_pos) for record in results]
    stored = warc.read_bytes()
    for (url, start), (_, end) in pairwise([*starts, ("", len(stored))]):
        yield url, stored[start:end]


def write_chinese(data_directory: Path, directory: Path) -> Path:
    """Write the Chinese pages of all web sets to one file, with copies of it."""
    pages = []
    for name in sorted((data_directory / "web").iterdir()):
        gold = load_rows(name / "gold.jsonl.gz") if (name / "gold.jsonl.gz").exists() else []
        chinese = {row["url"] for row in gold if row.get("lang") == "zh"}
        for warc in sorted(name.glob("*.warc.gz")):
            pages += [page for url, page in read_responses(warc) if url in chinese or "_zh" in name.name]
    directory.mkdir()
    for copy in range(math.ceil(CHINESE_PAGES / len(pages))):
        (directory / f"{copy:02}.warc.gz").write_bytes(b"".join(pages))
    return directory


def time_command(command: list[str | Path], cores: int) -> float:
    pin = partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[:cores])
    environment = {name: value for name, value in os.environ.items() if name not in UNSET}
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, preexec_fn=pin, env=environment)
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stderr.decode(errors='replace')[-2000:]}")
    return time.perf_counter() - start


def time_pipeline(workers: int, warcs: Path, out: Path) -> Timing:
    """Time `corpus run`. A stage's time spans from the previous stage's manifest to its own."""
    config = out / "corpus.yaml"
    config.write_bytes(orjson.dumps({"sources": {"web": {"format": "warc", "path": f"{warcs}/*.warc.gz"}}}))
    seconds = time_command(
        [sys.executable, "-m", "corpus_assets", "run", "-c", config, "--workers", str(workers)], workers
    )
    ends = sorted((file.stat().st_mtime, file.parent.name) for file in out.rglob("manifest.json"))
    ends.insert(0, (config.stat().st_mtime, ""))
    return Timing(seconds, {stage: end - start for (start, _), (end, stage) in pairwise(ends)})


def time_peer(name: str, language: str, warcs: Path, out: Path) -> Timing:
    script = Path(__file__).with_name(f"race_{name}.py")
    return Timing(time_command([peers.get_interpreter(name), script, language, warcs, out / "out"], 1), {})


def time_contender(pipeline: Pipeline, warcs: Path) -> Timing:
    with tempfile.TemporaryDirectory() as out:
        return pipeline(warcs, Path(out))


def run_race(warcs: Path, pipelines: dict[str, Pipeline], rounds: int) -> tuple[int, dict[str, RaceResult]]:
    pages = [page for warc in sorted(warcs.glob("*.warc.gz")) for _, page in read_responses(warc)]
    runs: dict[str, list[tuple[Timing, Timing]]] = {name: [] for name in pipelines}
    with tempfile.TemporaryDirectory() as few:
        Path(few, "few.warc.gz").write_bytes(b"".join(pages[:FEW]))
        for pipeline in pipelines.values():
            time_contender(pipeline, Path(few))  # fills the caches of bytecode and kernels
        for _ in range(rounds):
            for name, pipeline in pipelines.items():
                runs[name].append((time_contender(pipeline, Path(few)), time_contender(pipeline, warcs)))
    return len(pages), {name: compute_result(pairs, len(pages) - FEW) for name, pairs in runs.items()}


def compute_result(pairs: list[tuple[Timing, Timing]], pages: int) -> RaceResult:
    scale = 1000 / pages
    return RaceResult(
        scale * median(full.seconds - short.seconds for short, full in pairs),
        median(short.seconds for short, _ in pairs),
        {
            stage: scale * median(full.stages[stage] - short.stages[stage] for short, full in pairs)
            for stage in pairs[0][0].stages
        },
    )


def print_results(title: str, results: dict[str, RaceResult]) -> None:
    print(f"\n| {title} | ms a page | Times ours | Start-up, s |\n|---|---|---|---|")
    for name, (page, start_up, _) in results.items():
        print(f"| {name} | {page:.2f} | {page / results[OURS].page:.2f} | {start_up:.1f} |")
    if TWO_WORKERS in results:
        print(f"\nTwo workers give {results[OURS].page / results[TWO_WORKERS].page:.2f} times one.")
    stages = results[OURS].stages
    print(f"\n| Stage | {' | '.join(stages)} |\n|{'---|' * (len(stages) + 1)}")
    print(f"| ms a page | {' | '.join(f'{cost:.2f}' for cost in stages.values())} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="with no name, ours runs alone")
    parser.add_argument("--languages", nargs="+", choices=LANGUAGES, default=list(LANGUAGES))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    data_directory = options.data.resolve()
    for language in options.languages:
        pipelines: dict[str, Pipeline] = {OURS: partial(time_pipeline, 1)}
        if len(os.sched_getaffinity(0)) > 1:
            pipelines[TWO_WORKERS] = partial(time_pipeline, 2)
        pipelines |= {name: partial(time_peer, name, language) for name in options.peers}
        with tempfile.TemporaryDirectory() as scratch:
            warcs = (
                data_directory / "web/wcxb" if language == "en" else write_chinese(data_directory, Path(scratch, "zh"))
            )
            pages, results = run_race(warcs, pipelines, options.rounds)
        print_results(f"{LANGUAGES[language]}, {pages:,} pages", results)


if __name__ == "__main__":
    main()
