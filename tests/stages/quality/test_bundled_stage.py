"""The `quality` stage with its bundled classifier, and its results in the report, Dagster's examples and releases."""

import json

import pyarrow as pa
import pytest

from corpus_assets import clean_texts
from corpus_assets.cli.export import export_command
from corpus_assets.cli.why import why_command
from corpus_assets.pipeline import examples
from corpus_assets.pipeline.context import RunContext
from corpus_assets.release import runner
from corpus_assets.stages.contract import Stage, StageSettings, Step, Verdicts
from corpus_assets.stages.quality.classifier import TOPICS
from tests.report.inputs import parse_examples, parse_figures, render_page
from tests.support import ONLY_DEDUP, make_test_project, read_snapshot_rows, run_all_stages, write_rows

LESSON = (
    "Photosynthesis is the process by which plants convert light energy into chemical energy. In the chloroplast, "
    "chlorophyll absorbs photons and uses their energy to split water molecules, which releases oxygen. The electrons "
    "that this frees pass along a transport chain, and the resulting gradient of protons drives the synthesis of ATP.\n"
    "In the Calvin cycle, an enzyme fixes carbon dioxide into sugars. Because this enzyme also reacts with oxygen, "
    "plants in hot climates have evolved pathways that concentrate carbon dioxide around it."
)
CHINESE_LESSON = (
    "光合作用是植物把光能转化为化学能的过程。在叶绿体中，叶绿素吸收光子，并利用其能量分解水分子，同时释放氧气。"
    "由此产生的电子沿着传递链移动，形成的质子梯度推动了三磷酸腺苷的合成。\n"
    "在随后的卡尔文循环中，酶把二氧化碳固定为糖类。由于这种酶也会与氧气反应，炎热地区的植物演化出了浓缩二氧化碳的途径。"
)
GERMAN = (
    "Der Fluss entspringt in den Hügeln und fließt durch Felder nach Süden. Im Frühling werden die Wiesen überflutet."
)
STUFFED = (
    "Best online casino bonus free spins no deposit casino slots online real money casino bonus codes. Play slots "
    "online casino jackpot best betting sites free spins casino login, online casino no deposit bonus slot games. "
) * 2
ADULT = (
    "Free porn videos xxx sex cams hot milf porn tube, mature amateur sex videos, hd porn movies, nude wives xxx "
    "webcam sex chat, free adult porn pics, milf sex tube, watch xxx porn online"
)
STAGES = ONLY_DEDUP | {"quality": {"enabled": True}}


def run_source(directory, executor, rows, source=(), stages=STAGES, **keys):
    write_rows(directory / "in/a.jsonl", rows)
    project = make_test_project(directory, source, stages=stages, **keys)
    return project, run_all_stages(project.get_source("notes"), executor)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ({"domain": "web"}, [None, None, "spam", "spam", None]),
        ({"domain": "books"}, [None, None, None, "spam", None]),
        ({"domain": "web", "preset": "precleaned"}, [None, None, None, "spam", None]),
    ],
)
def test_only_web_text_loses_more_than_pornographic_spam(tmp_path, executor, source, expected):
    project, manifests = run_source(tmp_path, executor, [LESSON, CHINESE_LESSON, STUFFED, ADULT, GERMAN], source)
    rows = read_snapshot_rows(project.get_source("notes"))
    assert [row["reason"] for row in rows] == expected
    assert min(rows[0]["quality"], rows[1]["quality"]) > rows[2]["quality"]
    assert rows[0]["topic"] == rows[1]["topic"] == "science"
    assert [rows[4][name] for name in ("quality", "junk", "adult_spam", "topic")] == [None] * 4
    assert manifests["quality"].stats.counts["unscored"] == 1


def test_clean_texts_scores_prose_and_skips_code():
    rows = clean_texts([LESSON, STUFFED, GERMAN, ""], stages=["quality"]).to_pylist()
    assert [row["dropped_by"] for row in rows] == [None, "quality", None, "extract"]
    assert rows[0]["topic"] in TOPICS
    assert clean_texts([GERMAN], stages=["quality"])["quality"].to_pylist() == [None]
    assert clean_texts([LESSON], "code")["quality"].to_pylist() == [None]


def test_scores_reach_why_report_selection_and_data_card(tmp_path, executor, capsys):
    releases = {"v1": {"select": {"topic": "science", "junk": {"max": 0.5}}}}
    project, _ = run_source(tmp_path, executor, [LESSON, CHINESE_LESSON, STUFFED, GERMAN], releases=releases)
    why_command(project, read_snapshot_rows(project.get_source("notes"))[2]["id"])
    assert any("junk" in line and "≤" in line for line in capsys.readouterr().out.splitlines())
    for step in runner.STEPS:
        runner.materialize_step(project.get_release_spec("v1"), step, RunContext(project.store, executor))
    assert "science (100%)" in (tmp_path / "store/releases/v1/README.md").read_text()
    page = render_page(project, executor)
    assert parse_figures(page, "Topics")[0]["data"][0]["y"] == ["science"]
    assert parse_figures(page, "quality")
    assert parse_figures(page, "quality / junk")


@pytest.mark.parametrize(
    "stages",
    [
        {"quality": {"enabled": True}},
        {"rules": {"enabled": True, "min_chars": 400}},
        {"language": {"enabled": True, "languages": ["de"]}},
        {},
    ],
)
def test_pornographic_spam_is_never_quoted(tmp_path, executor, stages):
    spam = {"text": ADULT, "title": "Free porn videos", "url": "https://cams.example/xxx-videos"}
    stages = ONLY_DEDUP | {"pii": {"enabled": True}} | stages
    project, manifests = run_source(tmp_path, executor, [spam, spam, LESSON[:340]], stages=stages)
    source, page = project.get_source("notes"), render_page(project, executor)
    excerpts = [examples.sample_dropped(source, "default", manifest, executor) for manifest in manifests.values()]
    for keyword in ("porn videos", "xxx-videos", "milf"):
        assert keyword not in page + json.dumps(excerpts)
    assert any("Photosynthesis" in (example["text"] or "") for example in parse_examples(page))


def label_topic(batch, settings):
    return Verdicts(signals={"topic": ["ask ann.lee@mailbox.org"] * len(batch)})


TOPIC_STAGE = Stage("labels", "Labels each document.", StageSettings, (Step(label_topic, {"topic": pa.string()}),))


def test_user_columns_shadow_signals_of_the_same_name(tmp_path, executor):
    stages = STAGES | {"pii": {"enabled": True}, "labels": {"import": f"{__name__}:TOPIC_STAGE"}}
    releases = {"v1": {"select": {"quality": {"min": 3}}}}
    rows = [{"text": LESSON, "quality": 5}, {"text": CHINESE_LESSON, "quality": 1}]
    project, _ = run_source(tmp_path, executor, rows, {"carry": ["quality"]}, stages, releases=releases)
    export_command(project, "notes", tmp_path / "out.jsonl", False)
    row = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])
    assert (row["quality"], row["topic"]) == (5, "ask [EMAIL]")
    assert row["junk"] < 0.5
    for step in runner.STEPS:
        runner.materialize_step(project.get_release_spec("v1"), step, RunContext(project.store, executor))
    assert project.get_release_spec("v1").load_manifest().documents == 1
