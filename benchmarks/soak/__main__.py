"""python -m benchmarks.soak [--seed N] [--disk ROUNDS] [--pruning ROUNDS] [--s3 ROUNDS] [--commands ROUNDS]

Each round starts afresh, injects up to three faults, and then runs undisturbed. The store, release included, must end
with the bytes of a run that met no fault, and no finished shard may have been written again.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.soak.faults import FaultInjector, UnexpectedExitError, count_changes, require_success
from benchmarks.soak.project import InProcessExecutor, SoakProject, get_checkpoint_name
from corpus_assets.resources.errors import CorpusError
from corpus_assets.resources.storage.path import StoragePath

ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "soak",
    "AWS_SECRET_ACCESS_KEY": "soak",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
    "DAGSTER_DISABLE_TELEMETRY": "1",
    "TOKENIZERS_PARALLELISM": "false",  # its threads would not survive a fork
}


@dataclass
class SoakResult:
    faults: Counter[str] = field(default_factory=Counter)
    rounds: int = 0
    failures: int = 0


@dataclass
class FaultSeries:
    """Rounds of one kind."""

    name: str
    faults: FaultInjector
    kinds: Sequence[str]
    prepare: Callable[[], object]
    recover: Callable[[], object]
    most: int = 3

    def run_rounds(self, seed: int, rounds: int, score: SoakResult) -> None:
        """Run the rounds, starting from the state that a fault-free run left."""
        expected = self.faults.site.hash_files()
        for number in range(rounds):
            self.faults.chance.seed(f"{seed} {self.name} {number}")
            more = self.faults.chance.choices(self.kinds, k=self.faults.chance.randrange(self.most))
            kinds = [*more, self.kinds[number % len(self.kinds)]]
            try:
                self._run_round(kinds, expected, score)
            except (UnexpectedExitError, CorpusError) as error:
                print(f"{self.name} {number} ({', '.join([*kinds, *self.faults.corrupted])}): {error}", flush=True)
                score.failures += 1
            score.rounds += 1

    def _run_round(self, kinds: list[str], expected: dict[str, str], score: SoakResult) -> None:
        site, corrupted = self.faults.site, self.faults.corrupted
        corrupted.clear()
        self.prepare()
        if kinds[0] == "corrupt_file":
            self.faults.work(InProcessExecutor(1))
        for kind in kinds:
            score.faults[f"{self.name}: {kind}"] += getattr(self.faults, kind)()
        finished = site.get_finished_shards() if self.name != "pruning" else {}
        self.recover()
        results, times = site.hash_files(), site.get_modification_times()
        if differing := sorted(name for name in {*results, *expected} if results.get(name) != expected.get(name)):
            raise UnexpectedExitError(f"{len(differing)} files differ, such as {differing[:4]}")
        excused = {get_checkpoint_name(name) if name.endswith(".parquet") else name for name in corrupted}
        if redone := [
            n for n, time in finished.items() if times.get(n, time) != time and get_checkpoint_name(n) not in excused
        ]:
            raise UnexpectedExitError(f"finished shards were written again: {redone[:4]}")


@contextmanager
def _serve_proxied_bucket() -> Iterator[tuple[StoragePath, Callable[[str], tuple[int, int]]]]:
    command = [sys.executable, "-m", "benchmarks.soak.proxy"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

        def plan(line: str) -> tuple[int, int]:
            assert server.stdout
            print(line, file=server.stdin, flush=True)
            requests, faults = server.stdout.readline().split()
            return int(requests), int(faults)

        try:
            assert server.stdout
            os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{int(server.stdout.readline())}"
            bucket = StoragePath.parse("s3://soak")
            assert bucket.s3
            bucket.s3.config.call_with_retries(bucket.path, lambda client: client.create_bucket(Bucket=bucket.path))
            yield bucket, plan
        finally:
            server.kill()


def _run_on_disk(directory: Path, arguments: argparse.Namespace, score: SoakResult) -> None:
    site, executor, rng = (
        SoakProject(directory, StoragePath.from_local(directory), 4),
        InProcessExecutor(1),
        random.Random(),
    )

    def run() -> None:
        site.run(executor)

    def afresh() -> None:
        site.reset()
        run()

    afresh()  # loads the kernels, which every fork then has
    site.reset()
    faults = FaultInjector(site, rng, site.run, count_changes(site.run))
    kinds = ["kill", "corrupt_file", "full_disk", "kill", "corrupt_file", "two_runs"]
    FaultSeries("disk", faults, kinds, site.reset, run).run_rounds(arguments.seed, arguments.disk, score)
    afresh()
    kinds = ["kill_command", "corrupt_file", "kill_command", "two_commands"]
    series = FaultSeries("commands", faults, kinds, site.reset, lambda: require_success(faults.start_command()), most=1)
    series.run_rounds(arguments.seed, arguments.commands, score)
    afresh()
    pruning = FaultInjector(site, rng, site.prune, count_changes(site.prune))
    series = FaultSeries("pruning", pruning, ["kill", "full_disk"], afresh, lambda: site.prune(executor))
    series.run_rounds(arguments.seed, arguments.pruning, score)


def _run_on_s3(directory: Path, arguments: argparse.Namespace, score: SoakResult) -> None:
    with _serve_proxied_bucket() as (bucket, plan):
        site = SoakProject(directory, bucket, 2)
        site.reset()
        plan("none 0 0")
        faults = FaultInjector(site, random.Random(), site.run, count_changes(site.run), plan, plan("none 0 0")[0])
        kinds = ["s3_errors", "kill", "s3_errors", "corrupt_file", "s3_errors", "two_runs"]
        series = FaultSeries("s3", faults, kinds, site.reset, lambda: site.run(InProcessExecutor(1)), most=5)
        series.run_rounds(arguments.seed, arguments.s3, score)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"seed": 0, "disk": 54, "pruning": 6, "s3": 6, "commands": 4}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    arguments, score = parser.parse_args(), SoakResult()
    for name in [name for name in os.environ if name.startswith("AWS_") or name in ("DAGSTER_HOME", "CORPUS_CONFIG")]:
        del os.environ[name]
    os.environ.update(ENVIRONMENT)
    sys.dont_write_bytecode = True  # a full disk would cut it short
    with tempfile.TemporaryDirectory() as directory:
        _run_on_disk(Path(directory, "disk"), arguments, score)
        if arguments.s3:
            _run_on_s3(Path(directory, "s3"), arguments, score)
    for kind, count in sorted(score.faults.items()):
        print(f"{count:4} {kind}")
    print(f"{score.faults.total()} faults struck in {score.rounds} rounds; {score.failures} rounds failed.")
    sys.exit(bool(score.failures))


if __name__ == "__main__":
    main()
