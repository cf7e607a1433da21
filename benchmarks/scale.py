"""Time and memory of `corpus run`, with every stage and a release, as the number of documents grows.

usage: python -m benchmarks.scale DATA_FOLDER [DOCUMENTS...] [--only-dedup]

Documents are four real sentences drawn at random, a third of them Chinese; a tenth are exact or near copies. They lie
in one file. `--only-dedup` turns the other stages off.
Memory is the largest resident size of any one process, sampled ten times a second.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import orjson
import psutil

from benchmarks.rules import load_rows
from corpus_assets.stages.registry import STAGES

CONFIG = "sources:\n  text: {format: jsonl, path: in.jsonl}\nreleases:\n  v1: {}\n"
DIRECTORIES = ("store/sources", "store/work", "store/releases")
OFF = "stages: {" + ", ".join(f"{item.name}: {{enabled: false}}" for item in STAGES if item.name != "dedup") + "}\n"


def load_sentences(data_directory: Path, name: str) -> list[str]:
    results = (
        part
        for row in load_rows(data_directory / f"text/{name}.jsonl.gz")
        for part in re.split(r"(?<=。)|(?<=\. )", row["text"])
    )
    return [sentence for sentence in results if 40 < len(sentence.encode()) < 300]


def write_documents(file: Path, data_directory: Path, count: int) -> None:
    rng = random.Random(0)
    english, chinese = (
        load_sentences(data_directory, "rewrites_en_onestop"),
        load_sentences(data_directory, "ref_zh_drcd"),
    )
    recent = [""] * 1000
    with file.open("wb") as lines:
        for number in range(count):
            if number % 10 == 9:
                text = rng.choice(recent[:number]) + rng.choice(("", " More"))
            else:
                text = "".join(rng.sample(english if number % 3 else chinese, 4))
            recent[number % len(recent)] = text
            lines.write(orjson.dumps({"text": text, "url": f"https://site{number % 997}.example/{number}"}) + b"\n")


def measure_run(data_directory: Path, count: int, config: str) -> tuple[float, str]:
    """Return the seconds of a run, and a line about CPU time, memory and store size."""
    with tempfile.TemporaryDirectory() as scratch:
        write_documents(Path(scratch, "in.jsonl"), data_directory, count)
        Path(scratch, "corpus.yaml").write_text(config)
        start, spent, driver, worker = time.perf_counter(), sum(os.times()[2:4]), 0, 0
        command = [sys.executable, "-m", "corpus_assets", "run", "--workers", "2"]
        run = psutil.Popen(command, cwd=scratch, stdout=subprocess.DEVNULL)
        while run.poll() is None:
            with suppress(psutil.NoSuchProcess):
                driver = max(driver, run.memory_info().rss)
                worker = max([worker, *(child.memory_info().rss for child in run.children())])
            time.sleep(0.1)
        if run.returncode:
            raise SystemExit("corpus run failed")
        seconds, spent = time.perf_counter() - start, sum(os.times()[2:4]) - spent
        sizes = ", ".join(f"{name} {describe_size(Path(scratch, name))}" for name in ("in.jsonl", *DIRECTORIES))
        return seconds, f"{spent:.0f} CPU s, driver {driver / 1e6:.0f} MB, worker {worker / 1e6:.0f} MB; {sizes}"


def describe_size(path: Path) -> str:
    sizes = [file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file()]
    return f"{sum(sizes) / 1e6:,.0f} MB in {len(sizes):,} files"


def main(data_directory: Path, counts: list[int], config: str) -> None:
    measure_run(data_directory, 1000, config)  # fills the compiler's cache
    results = [measure_run(data_directory, count, config) for count in counts]
    for count, (seconds, line) in zip(counts, results, strict=True):
        print(f"{count:>11,} documents: {seconds:6.1f} s ({seconds / results[0][0]:.1f} times the first), {line}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("documents", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--only-dedup", action="store_true")
    arguments = parser.parse_args()
    main(arguments.data, arguments.documents, CONFIG + OFF * arguments.only_dedup)
