"""The project that the soak disturbs, on a disk or on S3, and what a plain run does with it."""

import itertools
import json
import random
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import xxhash
import yaml

from corpus_assets.config.project import load_project
from corpus_assets.pipeline import status
from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.prune import prune_snapshot
from corpus_assets.pipeline.repair import repair_snapshot
from corpus_assets.pipeline.runner import materialize_stage
from corpus_assets.release import runner
from corpus_assets.release.tokenization import tokenizer
from corpus_assets.resources.compute.executor import Executor
from corpus_assets.resources.compute.local_executor import LocalExecutor
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.settings import fingerprint_values
from corpus_assets.stages.extract import stage as extract
from corpus_assets.stages.registry import STAGES
from corpus_assets.store.tombstones import Tombstone

SNAPSHOT, RELEASE = "default", "v1"
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprst" for vowel in "aeiou"]


class InProcessExecutor(Executor):
    """Runs tasks in the calling process, so that a fork starts working within milliseconds."""

    def map[T](self, function: Callable[[Any], T], tasks: Iterable[Any], *_: Any, **__: Any) -> list[T]:
        return [function(task) for task in tasks]


def generate_shard_names(count: int) -> list[str]:
    """Return file names after which `extract` closes its group, so that each becomes a shard."""
    names = (f"{number:06}.jsonl" for number in itertools.count())
    return list(
        itertools.islice((n for n in names if int(fingerprint_values(n), 16) < 2**64 / extract.GROUP_FILES), count)
    )


def _generate_rows(number: int) -> bytes:
    """Generate rows with addresses to redact, a duplicate, a blank text and a page to take down."""
    texts = []
    for seed in [*range(number * 20 + 1, number * 20 + 20), 0]:
        rng = random.Random(seed)
        words = ["".join(rng.choices(_SYLLABLES, k=2)) for _ in range(rng.randint(40, 120))]
        texts.append(" ".join(words) + f" write to {words[0]}@example.org" * (seed % 3 == 0))
    rows = [{"text": text, "url": f"https://example.org/{number}/{row}"} for row, text in enumerate([*texts, " "])]
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def _save_tokenizer(file: Path) -> None:
    """A worker trains it, since training starts threads that a fork of this process would wait for in vain."""
    with LocalExecutor(1) as executor:
        file.write_bytes(executor.map(partial(tokenizer.train_bpe, vocab_size=400), [[_generate_rows(0).decode()]])[0])


class SoakProject:
    def __init__(self, directory: Path, root: StoragePath, files: int) -> None:
        """`root` holds the inputs and the store, and `directory` the config."""
        self.directory, self.store = directory, root / "store"
        for number, name in enumerate(generate_shard_names(files)):
            (root / "in" / name).write(_generate_rows(number))
        config = {
            "store": str(self.store),
            "sources": {"notes": {"format": "jsonl", "path": f"{root}/in/*"}},
            "stages": {stage.name: {"enabled": stage.name in ("pii", "dedup")} for stage in STAGES},
            "releases": {RELEASE: {"tokenizer": "tokenizer.json", "validation": 0}},
        }
        directory.mkdir(parents=True, exist_ok=True)
        _save_tokenizer(directory / "tokenizer.json")
        (directory / "corpus.yaml").write_text(yaml.safe_dump(config))
        self.project = load_project(directory / "corpus.yaml")
        self.source = self.project.sources["notes"]

    def reset(self) -> None:
        """Empty the store, except for one tombstone that every extraction must apply."""
        self.store.delete()
        Tombstone(time="2020-01-01T00:00:00Z", pages=["example.org/1/2"]).save_to_store(self.project.store)

    def run(self, executor: Executor) -> None:
        """Run what `corpus run` does, without Dagster."""
        repair_snapshot(self.source, SNAPSHOT, RunContext(self.source.store, executor))
        for stage in status.get_pending_stages(self.source, SNAPSHOT, None, False):
            materialize_stage(self.source, SNAPSHOT, stage, RunContext(self.source.store, executor))
        for step in runner.STEPS:
            runner.materialize_step(
                self.project.get_release_spec(RELEASE), step, RunContext(self.project.store, executor)
            )

    def prune(self, executor: Executor) -> None:
        repair_snapshot(self.source, SNAPSHOT, RunContext(self.source.store, executor), verify_all=True)
        prune_snapshot(self.source, SNAPSHOT, RunContext(self.source.store, executor))

    def get_modification_times(self) -> dict[str, int]:
        """Return the modification time of each file in the store, except locks."""
        entries = {entry.path.removeprefix(f"{self.store.path}/"): entry for entry in self.store.list_entries(True)}
        return {
            name: entry.mtime_ns
            for name, entry in entries.items()
            if entry.is_file and not name.startswith("locks/") and entry.base_name != "lock"
        }

    def hash_files(self) -> dict[str, str]:
        return {name: xxhash.xxh3_64_hexdigest((self.store / name).read()) for name in self.get_modification_times()}

    def get_finished_shards(self) -> dict[str, int]:
        """Return the modification times of the shard files that have a checkpoint."""
        times = self.get_modification_times()
        return {
            name: time
            for name, time in times.items()
            if name.endswith(".parquet") and get_checkpoint_name(name) in times
        }


def get_checkpoint_name(name: str) -> str:
    directory, _, stem = name.removesuffix(".parquet").rpartition("/")
    return f"{directory}/{stem.partition('-')[0] if '/extract/' in name else stem}.json"
