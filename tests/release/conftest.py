import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from corpus_assets.config.project import load_project
from corpus_assets.pipeline.context import RunContext
from corpus_assets.pipeline.runner import materialize_stage
from corpus_assets.release import runner
from corpus_assets.resources.compute.local_executor import LocalExecutor
from corpus_assets.sources.discovery import list_snapshots


class Workspace:
    """A project directory with input files and a config, whose release is named `v1`."""

    def __init__(self, directory, executor):
        self.directory, self.executor, self.sources = directory, executor, {}
        self.stages = ["pii", "dedup"]

    @staticmethod
    def generate_texts(seed, count, words=60):
        """Generate `count` unrelated texts of random words."""
        rng = random.Random(seed)
        syllables = [consonant + vowel for consonant in "bdfgklmnprst" for vowel in "aeiou"]
        return [
            " ".join("".join(rng.choices(syllables, k=2)) for _ in range(rng.randint(words // 2, words * 2)))
            for _ in range(count)
        ]

    def add_snapshot(self, source, domain, snapshot, texts, **keys):
        self.sources[source] = {"format": "jsonl", "domain": domain, "path": f"in/{source}/{{snapshot}}/*", **keys}
        file = self.directory / "in" / source / snapshot / "part.jsonl"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(json.dumps(row if isinstance(row, dict) else {"text": row}) + "\n" for row in texts))
        return file

    def write_config(self, **release):
        from corpus_assets.stages.registry import STAGES

        disabled = {stage.name: {"enabled": False} for stage in STAGES if stage.name not in self.stages}
        config = {
            "sources": self.sources,
            "stages": disabled,
            "releases": {"v1": {"vocab_size": 600, "validation": 0, **release}},
        }
        (self.directory / "corpus.yaml").write_text(yaml.safe_dump(config))
        self.project = load_project(self.directory / "corpus.yaml")
        return self.project

    def run_stages(self, order=list):
        for source in order(self.write_config().sources.values()):
            for snapshot in order(list_snapshots(source)):
                for stage in source.stage_names:
                    materialize_stage(source, snapshot, stage, self.context)

    def build_release(self, rebuild=True, **release):
        self.write_config(**release)
        self.results = {step: runner.materialize_step(self.spec, step, self.context, rebuild) for step in runner.STEPS}
        return self.spec.load_manifest()

    @property
    def spec(self):
        return self.project.get_release_spec("v1")

    @property
    def context(self):
        return RunContext(self.project.store, self.executor)

    @property
    def output(self):
        return self.directory / self.spec.path.path

    def read_rows(self, files="documents/*"):
        return pa.concat_tables(map(pq.read_table, sorted(self.output.glob(f"{files}.parquet")))).to_pylist()

    def read_files(self):
        files = (file for file in self.output.rglob("*") if file.is_file())
        return {str(file.relative_to(self.output)): file.read_bytes() for file in files}


@pytest.fixture(scope="session")
def release_executor():
    with LocalExecutor(2) as executor:
        yield executor


@pytest.fixture
def workspace(tmp_path, release_executor):
    return Workspace(tmp_path, release_executor)


@pytest.fixture
def mixed_workspace(workspace):
    """A workspace with two snapshots of web text, and a tenth as much code."""
    workspace.add_snapshot("crawl", "web", "2026-9", workspace.generate_texts(1, 200))
    workspace.add_snapshot("crawl", "web", "2026-10", workspace.generate_texts(2, 200))
    workspace.add_snapshot("repos", "code", "a", workspace.generate_texts(3, 40))
    workspace.run_stages()
    return workspace
