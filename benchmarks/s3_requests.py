"""How many requests each stage and release step sends to S3, counted by moto's server on loopback.

    python -m benchmarks.s3_requests DATA

The same Wikipedia paragraphs are run as one shard and as five. The difference gives the requests for each shard.
"""

import gzip
import logging
import os
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import yaml
from moto.server import ThreadedMotoServer

from corpus_assets.config.project import load_project
from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.runner import materialize_stage
from corpus_assets.release import runner
from corpus_assets.resources.compute.executor import Executor
from corpus_assets.resources.compute.local_executor import LocalExecutor
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.stages.extract import stage as extract

SHARDS, LINES = 5, 500
KINDS = ("GET", "PUT", "LIST", "other")


class RequestCounter(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()

    def emit(self, record: logging.LogRecord) -> None:
        if line := re.search(r"(GET|PUT|POST|HEAD|DELETE) /(\S*)", record.getMessage()):
            self.counts["LIST" if "list-type" in line[2] else line[1] if line[1] in KINDS else "other"] += 1

    def pop_counts(self) -> Counter[str]:
        counts, self.counts = self.counts, Counter()
        return counts


def count_requests(
    lines: list[bytes], shards: int, requests: RequestCounter, executor: Executor
) -> dict[str, Counter[str]]:
    bucket = StoragePath.parse(f"s3://shards-{shards}")
    assert bucket.s3
    bucket.s3.config.call_with_retries(bucket.path, lambda client: client.create_bucket(Bucket=bucket.path))
    for number in range(shards):
        (bucket / f"in/{number}.jsonl").write(b"".join(lines[number::shards]))
    sources = {"wiki": {"format": "jsonl", "path": f"{bucket}/in/*"}}
    with tempfile.TemporaryDirectory() as directory:
        config = Path(directory, "corpus.yaml")
        config.write_text(yaml.safe_dump({"store": f"{bucket}/store", "sources": sources, "releases": {"v1": {}}}))
        project = load_project(config)
    source, counts = project.get_source("wiki"), {}
    requests.pop_counts()
    for stage in source.stage_names:
        materialize_stage(source, "default", stage, RunContext(source.store, executor))
        counts[stage] = requests.pop_counts()
    for step in runner.STEPS:
        runner.materialize_step(project.get_release_spec("v1"), step, RunContext(project.store, executor))
        counts[f"release {step}"] = requests.pop_counts()
    return counts


def main(data_directory: Path) -> None:
    with gzip.open(data_directory / "text/ref_en_wiki.jsonl.gz") as file:
        lines = file.readlines()[:LINES]
    requests, log = RequestCounter(), logging.getLogger("werkzeug")
    log.addHandler(requests)
    log.setLevel(logging.INFO)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ |= {"AWS_ACCESS_KEY_ID": "none", "AWS_SECRET_ACCESS_KEY": "none", "AWS_EC2_METADATA_DISABLED": "true"}
    os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    extract.GROUP_BYTES = 1  # so that each file becomes a shard
    with LocalExecutor(1) as executor:
        one, many = (count_requests(lines, shards, requests, executor) for shards in (1, SHARDS))
    server.stop()
    print(f"{'':18}{'one shard':>10}   each further shard: {', '.join(KINDS)}")
    for name in one:
        further = "".join(f"{(many[name][kind] - one[name][kind]) / (SHARDS - 1):8.1f}" for kind in KINDS)
        print(f"{name:18}{one[name].total():10}{further}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
