"""The names that users depend on. After an intended change, `python -m tests.test_interface` rewrites the record."""

import json
import re
import runpy
import tempfile
from pathlib import Path

import typer

from corpus_assets.assets.definitions import build_standalone_definitions
from corpus_assets.cli.main import app
from corpus_assets.config.project import load_project

RECORD_PATH = Path(__file__).with_name("interface.json")
CONFIG = """
automation: {watch: true}
sources:
  crawl:
    format: warc
    path: in/{snapshot}/*
    automation: {schedule: "0 3 * * 1"}
    stages: {perplexity: {train_on: wiki}}
  wiki: {format: wikipedia, path: wiki}
releases:
  v1: {}
"""


def list_commands(command, name):
    yield " ".join([name, *("/".join(p.opts) for p in command.params if p.param_type_name == "option")])
    for child_name, child in sorted(getattr(command, "commands", {}).items()):
        yield from list_commands(child, f"{name} {child_name}")


def list_config_keys():
    generator = runpy.run_path(str(Path(__file__).parents[1] / "docs/generate.py"))
    page = generator["refresh_tables"](generator["PAGE"].read_text("utf-8"))
    tables = "".join(re.findall(r"<!-- generated.*?<!-- end -->", page, re.DOTALL))
    return sorted(set(re.findall(r"^\| `(.+?)`", tables, re.MULTILINE)))


def describe_interface(directory):
    (directory / "corpus.yaml").write_text(CONFIG)
    repository = build_standalone_definitions(load_project(directory / "corpus.yaml")).get_repository_def()
    graph = repository.asset_graph
    return {
        "commands": list(list_commands(typer.main.get_command(app), "corpus")),
        "config_keys": list_config_keys(),
        "assets": sorted(key.to_user_string() for key in graph.get_all_asset_keys()),
        "checks": sorted(key.to_user_string() for key in graph.asset_check_keys),
        "jobs": sorted(repository.job_names),
        "ops": sorted({node.name for job in repository.get_all_jobs() for node in job.nodes}),
        "sensors": sorted(sensor.name for sensor in repository.sensor_defs),
        "schedules": sorted(schedule.name for schedule in repository.schedule_defs),
    }


def test_interface_matches_record(tmp_path):
    assert describe_interface(tmp_path) == json.loads(RECORD_PATH.read_text("utf-8"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        RECORD_PATH.write_text(json.dumps(describe_interface(Path(directory)), indent=1) + "\n", "utf-8")
