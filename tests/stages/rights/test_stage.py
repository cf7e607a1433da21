import subprocess
import sys

import pyarrow as pa
import pytest

from corpus_assets.stages.rights.settings import RightsSettings
from corpus_assets.stages.rights.stage import judge_origin
from tests.support import (
    ONLY_DEDUP,
    generate_random_words,
    make_test_project,
    read_snapshot_rows,
    run_corpus_cli,
    write_rows,
)


def get_reason(settings=None, **columns):
    batch = pa.table({name: [columns.get(name)] for name in ("url", "robots", "tdm_reservation")})
    return judge_origin(batch, settings or RightsSettings()).reason[0].as_py()


@pytest.mark.parametrize("robots", ["noai", "index, NoAI", "noimageai,noai", "ccbot: noai", "noindex noai;nofollow"])
def test_judge_drops_noai_pages(robots):
    assert get_reason(robots=robots) == "noai"
    assert get_reason(RightsSettings(noai=False), robots=robots) is None


@pytest.mark.parametrize("value", ["1", " 1 ", '"1"', "0, 1"])
def test_judge_drops_tdm_reserved_pages(value):
    assert get_reason(tdm_reservation=value) == "tdm_reserved"
    assert get_reason(RightsSettings(tdm_reservation=False), tdm_reservation=value) is None


def test_judge_keeps_pages_without_opt_out():
    assert {get_reason(robots=value) for value in ("noimageai", "noindex, nofollow", "noairplane", "", None)} == {None}
    assert {get_reason(tdm_reservation=value) for value in ("0", "10", "")} == {None}


def test_judge_drops_bundled_publishers():
    assert get_reason(url="https://cn.NYTimes.com/a") == "publisher_reserved"
    assert get_reason(url="https://notnytimes.com/nytimes.com") is None
    assert get_reason(RightsSettings(publishers=False), url="https://www.nytimes.com") is None


def test_default_settings_load_no_kernel():
    script = (
        "import sys, pyarrow as pa; from corpus_assets.stages.rights.stage import *;"
        "judge_origin(pa.table(dict.fromkeys(STAGE.steps[0].reads, ['a.org'])), RightsSettings());"
        "print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_run_applies_edited_blocklist_and_why_names_file(tmp_path, monkeypatch):
    monkeypatch.setenv("CORPUS_CACHE", str(tmp_path / "cache"))
    novel = generate_random_words(0, 1000)
    texts = {
        "a.org/1": generate_random_words(1, 300),
        "b.org/2": generate_random_words(2, 50) + novel[300:500],
        "c.org/3": novel[:40] + generate_random_words(3, 200),
    }
    write_rows(tmp_path / "in/a.jsonl", [{"url": f"https://{url}", "text": "".join(t)} for url, t in texts.items()])
    (tmp_path / "works").mkdir()
    (tmp_path / "works/novel.txt").write_text("".join(novel))
    stages = ONLY_DEDUP | {"rights": {"blocklists": "sites.txt", "works": "works"}}
    for entry, reasons in (
        ("a.org", ["blocklisted", "protected_work", None]),
        ("c.org", [None, "protected_work", "blocklisted"]),
    ):
        (tmp_path / "sites.txt").write_text(entry)
        source = make_test_project(tmp_path, stages=stages).sources["notes"]
        run_corpus_cli(tmp_path, "run", "--until", "rights", "--workers", 1)
        assert [row["reason"] for row in read_snapshot_rows(source)] == reasons
    assert "novel.txt" in run_corpus_cli(tmp_path, "why", "https://b.org/2")
    assert "sites.txt" in run_corpus_cli(tmp_path, "why", "https://c.org/3")
