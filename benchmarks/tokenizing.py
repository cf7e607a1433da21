"""Tokenizing and shuffling beside datatrove, with the same tokenizer and documents: CPU time on one core, and memory.

    python -m benchmarks.tokenizing DATA [--tokenizer FILE]

Our side is a whole release without dedup and validation, so it also counts every document's tokens first, and writes
the text as Parquet. datatrove reads uncompressed JSON Lines and writes only tokens. It runs as shipped, which needs
version 0 of `tokenizers`, and ported to version 1, which we use. Both sides load the tokenizer on the clock, and
neither imports on it. The documents are random stretches of real text, so that none repeats in a tokenizer's cache.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import unicodedata
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson

from benchmarks import peers
from benchmarks.release import MeteredExecutor
from benchmarks.rules import load_rows
from corpus_assets.config.project import Project, load_project
from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.runner import materialize_stage
from corpus_assets.release import runner
from corpus_assets.release.settings import ReleaseSettings
from corpus_assets.release.tokenization import tokenizer
from corpus_assets.resources.compute.local_executor import LocalExecutor
from corpus_assets.resources.models.store import ModelStore
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.stages.registry import STAGES

VERSION_0 = "tokenizers==0.23.3"
FILE_BYTES = 10_000_000
SPEED_BYTES, MEMORY_BYTES = 30_000_000, 70_000_000
DOCUMENT_BYTES = {"short": 500, "long": 20_000}
SETS = {
    "English": ("ref_en_wiki", "ref_en_wikitext2", "ref_en_squad_sents", "rewrites_en_onestop"),
    "Chinese": ("ref_zh_cmrc", "ref_zh_drcd"),
}
STRETCH = {"English": 100, "Chinese": 10}
"""In characters. Tokenizers cache what lies between spaces and punctuation, which in Chinese is a whole clause."""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    token_sum: int
    """Of all ids, to show that both sides wrote the same."""
    shards_seconds: float = 0


def load_texts(data_directory: Path, language: str) -> list[str]:
    """Load texts that `extract` leaves unchanged, so that both sides encode the same input."""
    texts = (row["text"] for name in SETS[language] for row in load_rows(data_directory / f"text/{name}.jsonl.gz"))
    return [text for text in (" ".join(text.split()) for text in texts) if _is_normalized(text)]


def _is_normalized(text: str) -> bool:
    return text.isprintable() and unicodedata.is_normalized("NFC", text) and not any(map(unicodedata.combining, text))


def write_documents(directory: Path, text: str, stretch: int, document_bytes: int, total_bytes: int) -> Path:
    rng = np.random.default_rng(0)
    stretches = round(document_bytes * len(text) / len(text.encode()) / stretch)
    (directory / "in").mkdir(parents=True)
    for number, done in enumerate(range(0, total_bytes, FILE_BYTES)):
        shape = min(FILE_BYTES, total_bytes - done) // document_bytes, stretches
        with (directory / "in" / f"{number:03}.jsonl").open("wb") as file:
            for starts in rng.integers(len(text) - stretch, size=shape).tolist():
                document = "".join(text[start : start + stretch] for start in starts)
                file.write(orjson.dumps({"text": " ".join(document.split())}) + b"\n")
    return directory


def build_project(directory: Path, file: Path) -> Project:
    config = {
        "sources": {"text": {"format": "jsonl", "path": "in/*"}},
        "stages": {stage.name: {"enabled": False} for stage in STAGES},
        "releases": {"v1": {"tokenizer": str(file), "dedup": False, "validation": 0}},
    }
    (directory / "corpus.yaml").write_bytes(orjson.dumps(config))
    project = load_project(directory / "corpus.yaml")
    source = project.get_source("text")
    with LocalExecutor(1) as executor:
        for stage in source.stage_names:
            materialize_stage(source, "default", stage, RunContext(source.store, executor))
    return project


def sum_token_ids(directory: Path, pattern: str, file: Path) -> int:
    dtype, total = tokenizer.get_token_format(StoragePath.from_local(file)).dtype, 0
    for path in directory.rglob(pattern):
        with path.open("rb") as stream:
            while len(ids := np.fromfile(stream, dtype, 1 << 20)):
                total += int(ids.sum(dtype=np.int64))
    return total


def measure_pipeline(directory: Path, file: Path, warm_up: Project) -> Cost:
    project, seconds = build_project(directory, file), {}
    with MeteredExecutor(1) as executor:
        for item in (warm_up, project):
            for step in runner.STEPS:
                start = time.process_time() + executor.seconds
                runner.materialize_step(item.get_release_spec("v1"), step, RunContext(item.store, executor))
                seconds[step] = time.process_time() + executor.seconds - start
    output = Path(project.get_release_spec("v1").path.path)
    return Cost(sum(seconds.values()), executor.megabytes, sum_token_ids(output, "*.bin", file), seconds["shards"])


def install_tokenizers_0() -> Path:
    """Return a directory that shadows version 1 of `tokenizers` on datatrove's path."""
    directory = peers.HOME / "tokenizers-0"
    if not directory.exists():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
        subprocess.run([*install, "--target", directory, VERSION_0], check=True)
    return directory


def measure_datatrove(directory: Path, file: Path, ported: bool) -> Cost:
    environment = os.environ | {
        "TOKENIZERS_PARALLELISM": "false",
        "PYTHONPATH": "" if ported else str(install_tokenizers_0()),
    }
    end_id = tokenizer.get_token_format(StoragePath.from_local(file)).end_of_document
    end = next(added["content"] for added in orjson.loads(file.read_bytes())["added_tokens"] if added["id"] == end_id)
    with tempfile.TemporaryDirectory() as out:
        script = Path(__file__).with_name("tokenizing_datatrove.py")
        command = [peers.get_interpreter("datatrove"), script, directory / "in", file, end, out]
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        if done.returncode:
            raise SystemExit(f"datatrove failed:\n{done.stderr[-2000:]}")
        seconds, megabytes = map(float, done.stdout.split())
        return Cost(seconds, megabytes, sum_token_ids(Path(out), "*.ds", file))


def run_race(text: str, stretch: int, document_bytes: int, total_bytes: int, file: Path, *ported: bool) -> list[Cost]:
    """Return our cost, followed by datatrove's in each requested variant."""
    with tempfile.TemporaryDirectory() as scratch:
        warm_up = build_project(write_documents(Path(scratch, "few"), text, stretch, 500, 50_000), file)
        directory = write_documents(Path(scratch, "all"), text, stretch, document_bytes, total_bytes)
        costs = [
            measure_pipeline(directory, file, warm_up),
            *(measure_datatrove(directory, file, item) for item in ported),
        ]
    if len({cost.token_sum for cost in costs}) != 1:
        raise SystemExit(f"The ids differ: {costs}")
    return costs


def print_speed(texts: dict[str, list[str]], file: Path) -> None:
    print("| MB a second | Release | `shards` alone | datatrove | Ratio | datatrove, ported | Ratio |")
    print("|---" * 7 + "|")
    for language in SETS:
        for length, document_bytes in DOCUMENT_BYTES.items():
            text = " ".join(texts[language])
            own, *theirs = run_race(text, STRETCH[language], document_bytes, SPEED_BYTES, file, False, True)
            cells = [SPEED_BYTES / 1e6 / own.seconds, SPEED_BYTES / 1e6 / own.shards_seconds]
            for cost in theirs:
                cells += [SPEED_BYTES / 1e6 / cost.seconds, cost.seconds / own.seconds]
            print(f"| {language}, {length} |", *(f"{cell:.1f} |" for cell in cells), flush=True)


def print_memory(texts: dict[str, list[str]], file: Path) -> None:
    print("| Peak MB | Release | datatrove, ported |\n|---|---|---|")
    for size in (MEMORY_BYTES, 10 * MEMORY_BYTES):
        costs = run_race(" ".join(texts["English"]), STRETCH["English"], DOCUMENT_BYTES["short"], size, file, True)
        print(f"| {size // 10**6} MB, English, short |", *(f"{cost.megabytes:.0f} |" for cost in costs), flush=True)


def main() -> None:
    tables = {"speed": print_speed, "memory": print_memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tokenizer", help="a file or a hub name; by default, one is trained as for a release")
    parser.add_argument("--only", choices=tables)
    options = parser.parse_args()
    texts = {language: load_texts(options.data, language) for language in SETS}
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, tokenizer.FILE)
        if options.tokenizer:
            file.write_bytes(tokenizer.fetch_tokenizer(ReleaseSettings(tokenizer=options.tokenizer), ModelStore()))
        else:
            sample = [text for own in texts.values() for text in own[::3]]
            file.write_bytes(tokenizer.train_bpe(sample, ReleaseSettings().vocab_size))
        for name in [options.only] if options.only else tables:
            tables[name](texts, file)


if __name__ == "__main__":
    main()
