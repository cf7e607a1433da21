import json
import shutil

import dagster as dg
import pyarrow.parquet as pq
import pytest
import yaml

from tests.support import ONLY_DEDUP, list_file_mtimes, make_test_project, run_corpus_cli, write_rows


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    directory = tmp_path_factory.mktemp("demo")
    output = run_corpus_cli(directory, "demo", ".")
    assert "crawl/2026-50" in output and "release v1" in output
    return directory


@pytest.fixture
def export_rows(invoke_corpus):
    def export(directory, target, *options):
        invoke_corpus(directory, "export", target, "--to", "out.jsonl", *options)
        return [json.loads(line) for line in (directory / "out.jsonl").read_bytes().splitlines()]

    return export


def read_release_files(directory):
    root = directory / "store/releases/v1"
    return {name: (root / name).read_bytes() for name in list_file_mtimes(root)}


def test_export_writes_verdict_for_every_record_in_both_formats(demo, invoke_corpus, export_rows):
    rows = export_rows(demo, "crawl", "--all")
    assert {row["dropped_by"] for row in rows} >= {None, "extract", "language", "rules", "dedup"}
    assert {row["language"] for row in rows if row["kept"]} == {"en", "zh"}
    assert "[EMAIL]" in str(rows) and "[PHONE]" in str(rows)
    invoke_corpus(demo, "export", "crawl", "--to", "out.parquet")
    assert pq.read_table(demo / "out.parquet")["id"].to_pylist() == [row["id"] for row in rows if row["kept"]]


def test_release_has_every_domain_and_drops_crawled_copy_of_encyclopedia(demo, invoke_corpus, export_rows):
    assert len(set(pq.read_table(demo / "store/releases/v1/documents")["domain"].to_pylist())) == 7
    copy = next(
        row for row in export_rows(demo, "crawl") if row["url"] == "https://homework-help.example/geography/tides"
    )
    assert "duplicate of" in invoke_corpus(demo, "why", copy["id"])


def test_why_shows_limits_and_survivors(demo, invoke_corpus, export_rows):
    rows = {row["reason"]: row for row in export_rows(demo, "crawl/2026-50", "--all")}
    assert rows["near_duplicate"]["duplicate_of"] in invoke_corpus(demo, "why", rows["near_duplicate"]["id"])
    assert "≥ 50" in invoke_corpus(demo, "why", rows["too_short"]["url"].removeprefix("https://"))
    assert "release v1" in invoke_corpus(demo, "why", rows[None]["id"])
    assert "No stored document" in invoke_corpus(demo, "why", "nothing", status=1)


def test_why_supports_ascii_terminal(demo, monkeypatch, export_rows):
    chinese = next(row for row in export_rows(demo, "crawl") if row["language"] == "zh")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert "\\u" in run_corpus_cli(demo, "why", chinese["id"])


def test_second_run_does_nothing_and_history_has_first_run(demo):
    before = list_file_mtimes(demo / "store")
    assert "Nothing to do" in run_corpus_cli(demo.parent, "run", "-c", demo / "corpus.yaml")
    assert list_file_mtimes(demo / "store") == before
    with dg.DagsterInstance.from_config(str(demo / ".dagster")) as instance:
        assert [run.is_success for run in instance.get_runs()] == [True] * 9
        assert instance.get_materialized_partitions(dg.AssetKey(["crawl", "dedup"])) == {"2026-46", "2026-50"}


def test_release_is_deterministic_and_changes_only_on_rebuild(demo, tmp_path, invoke_corpus):
    shutil.copytree(demo / "in", tmp_path / "in")
    config = shutil.copy(demo / "corpus.yaml", tmp_path)
    run_corpus_cli(tmp_path, "run", "encyclopedia", "crawl/2026-50", "--workers", 1, "--until", "rules")
    assert "missing" in invoke_corpus(tmp_path, "status")
    run_corpus_cli(tmp_path, "release", "v1", "--workers", 1)
    assert read_release_files(tmp_path) == read_release_files(demo)

    with (tmp_path / config).open("a") as file:
        file.write("stages:\n  rules: {min_chars: 600}\n")
    assert "out of date" in invoke_corpus(tmp_path, "run")
    assert read_release_files(tmp_path) == read_release_files(demo)
    invoke_corpus(tmp_path, "release", "v1", "--rebuild")
    assert read_release_files(tmp_path) != read_release_files(demo)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["run", "crawls"], "`crawl`"),
        (["run", "crawl/2026-5"], "`2026-50`"),
        (["run", "--until", "rule"], "`rules`"),
        (["release", "v2"], "v1"),
        (["export", "crawl", "--to", "out.txt"], ".parquet"),
        (["export", "abroad", "--to", "in/abroad/articles.jsonl"], "input of source `abroad`"),
        (["-c", "gone.yaml", "status"], "gone.yaml"),
    ],
)
def test_wrong_usage_exits_with_2(demo, arguments, expected):
    assert expected in run_corpus_cli(demo, *arguments, status=2)


def test_bad_inputs_fail_run_and_keep_other_documents(demo, tmp_path, export_rows):
    shutil.copytree(demo / "in/crawl/2026-50", tmp_path / "warcs")
    truncated_file = min((tmp_path / "warcs").iterdir())
    truncated_file.write_bytes(truncated_file.read_bytes()[:-40])
    sources = {"missing": {"format": "csv", "path": "warcs/*.csv"}, "my-crawl": {"format": "warc", "path": "warcs"}}
    (tmp_path / "corpus.yaml").write_text(
        yaml.safe_dump({"sources": sources, "releases": {"v1": {"snapshots": {"my-crawl": "default"}}}})
    )
    output = run_corpus_cli(tmp_path, "run", status=1)
    assert "no file matches" in output and truncated_file.name in output and "offset" in output
    assert len(export_rows(tmp_path, "my-crawl")) > 5
    assert not (tmp_path / "store/releases/v1").exists()
    assert truncated_file.name in run_corpus_cli(tmp_path, "release", "v1", status=1)


def test_export_keeps_carried_types_and_why_escapes_text(tmp_path, invoke_corpus, export_rows):
    rows = [{"text": "[bold]a\x1b[31m", "score": 1, "language": "x", "id": 7}, {"text": "b", "score": 2.5}]
    write_rows(tmp_path / "in/rows.jsonl", rows)
    make_test_project(tmp_path, {"carry": ["score", "language"]}, stages=ONLY_DEDUP)
    invoke_corpus(tmp_path, "run")
    assert [(row["score"], row["carried.language"]) for row in export_rows(tmp_path, "notes")] == [
        (1, "x"),
        (2.5, None),
    ]
    invoke_corpus(tmp_path, "export", "notes", "--to", "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["score"].to_pylist() == [1, 2.5]
    output = invoke_corpus(tmp_path, "why", 7)
    assert "[bold]a" in output and "\x1b" not in output


def test_run_builds_release_from_real_crawls(data_directory, tmp_path, invoke_corpus, export_rows):
    sources = {
        "articles": {"format": "warc", "path": f"{data_directory}/web/aeb/*.warc.gz"},
        "chinese": {"format": "warc", "path": f"{data_directory}/web/unlabelled_{{snapshot}}/*.warc.gz"},
        "crawl": {"format": "warc", "path": f"{data_directory}/crawl/*"},
    }
    (tmp_path / "corpus.yaml").write_text(yaml.safe_dump({"sources": sources, "releases": {"v1": {}}}))
    invoke_corpus(tmp_path, "run")
    for source in ("articles", "chinese"):
        rows = [row for row in export_rows(tmp_path, source, "--all") if row["reason"] != "other_language"]
        assert sum(row["kept"] for row in rows) >= 0.8 * len(rows)
    assert set(pq.read_table(tmp_path / "store/releases/v1/documents")["source"].to_pylist()) == set(sources)


@pytest.mark.parametrize("command", [["export", "crawl"], ["report"]])
def test_to_option_rejects_s3_url(demo, command, invoke_corpus):
    assert "names a local file" in invoke_corpus(demo, *command, "--to", "s3://bucket/out.html", status=2)
