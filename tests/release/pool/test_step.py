import json

import pytest

from corpus_assets.release import runner
from tests.support import read_snapshot_rows


def test_validation_is_bounded_covers_domains_and_excludes_training(mixed_workspace):
    manifest = mixed_workspace.build_release(validation=0.01)
    validation_rows, rows = mixed_workspace.read_rows("validation/*"), mixed_workspace.read_rows()
    assert {row["domain"] for row in validation_rows} == {"web", "code"} == set(manifest.validation)
    assert len(validation_rows) + len(rows) == len({row["text"] for row in validation_rows + rows}) == 440
    assert len(validation_rows) <= 4
    assert sum(row["tokens"] for row in validation_rows) <= 0.01 * sum(row["tokens"] for row in validation_rows + rows)
    assert (
        runner.explain_release_status(mixed_workspace.spec, "repos", "a", validation_rows[0]["id"])
        == "in the validation split"
    )
    mixed_workspace.build_release(validation=0.01, tokens="150k", weights={"web": 9, "code": 1})
    assert mixed_workspace.read_rows("validation/*") == validation_rows
    assert not {row["id"] for row in validation_rows} & {row["id"] for row in mixed_workspace.read_rows()}


@pytest.mark.parametrize(("stages", "ending"), [(["pii", "dedup"], " and one more"), (["pii"], "")])
def test_validation_excludes_documents_with_training_copies(workspace, stages, ending):
    copied, single = workspace.generate_texts(1, 300), workspace.generate_texts(2, 30)
    workspace.stages = stages
    workspace.add_snapshot("crawl", "web", "a", copied + single)
    workspace.add_snapshot("crawl", "web", "b", [text + ending for text in copied[:300]])
    workspace.run_stages()
    assert workspace.build_release(validation=0.01, dedup=False).duplicates == 0
    assert {row["text"] for row in workspace.read_rows("validation/*")} < set(single)


def test_contaminated_documents_are_counted_by_benchmark(workspace):
    pages, (first, second, unseen) = workspace.generate_texts(1, 40), workspace.generate_texts(2, 3)
    chinese = "一辆汽车每小时行驶六十千米，从甲地开往乙地用了三个半小时，请问两地相距多少千米？"
    planted = [f"{pages[0]} {first.upper()}", f"{first} {second}", f"今天的作业：{chinese}"]
    workspace.add_snapshot("crawl", "web", "a", pages[1:] + planted)
    for name, questions in {"maths": [first, chinese], "quiz": [second], "clean": [unseen]}.items():
        (workspace.directory / f"{name}.jsonl").write_text(
            "".join(json.dumps({"q": text}) + "\n" for text in questions)
        )
    workspace.run_stages()
    manifest = workspace.build_release(decontaminate=["maths.jsonl", "quiz.jsonl", "clean.jsonl"])
    assert manifest.contaminated == {"maths": 3, "quiz": 1, "clean": 0}
    assert {row["text"] for row in workspace.read_rows()} == set(pages[1:])
    key = read_snapshot_rows(workspace.project.get_source("crawl"), "a")[-1]["id"]
    assert runner.explain_release_status(workspace.spec, "crawl", "a", key).endswith("the benchmark maths")


def test_language_and_source_shares_match_settings(workspace):
    english = "The committee met on day {0} and heard {1} reports about the harvest, the roads and the new school."
    chinese = "委员会在第{0}天开会，听取了{1}份关于收成、道路和新学校的报告，并且决定下个月继续讨论。"
    workspace.stages = ["language", "pii"]
    workspace.add_snapshot(
        "crawl", "web", "a", [english.format(n, n * 7) for n in range(900)] + [chinese.format(n, 2) for n in range(250)]
    )
    workspace.add_snapshot("forum", "web", "a", [english.format(n, n * 3) for n in range(300)])
    workspace.add_snapshot("repos", "code", "a", workspace.generate_texts(3, 60))
    workspace.run_stages()
    manifest = workspace.build_release(
        tokens="20k",
        weights={"web": 8, "code": 2},
        languages={"zh": 4, "en": 6},
        source_weights={"crawl": 3, "forum": 1},
    )
    rows = workspace.read_rows()
    for column, value, tokens in (("language", "zh", 6400), ("source", "forum", 4000), ("domain", "code", 4000)):
        assert sum(row["tokens"] for row in rows if row[column] == value) == pytest.approx(tokens, abs=80)
    assert manifest.languages["zh"].tokens == pytest.approx(6400, abs=80)


def test_dynamic_doremi_defines_phases_and_is_cached(mixed_workspace):
    pytest.importorskip("torch")
    settings = {"weights": "doremi", "doremi": {"steps": 8, "dynamic": True, "every": 4}, "max_epochs": 1}
    manifest = mixed_workspace.build_release(tokens="20k", **settings)
    learned = runner.load_learned_weights(mixed_workspace.spec, manifest.steps["weights"].fingerprint)
    assert len(manifest.phases) == len(learned.phases) == 2
    assert max(manifest.epochs.values()) <= 1
    assert manifest.tokens == pytest.approx(20_000, rel=0.01)
    assert manifest.weights == pytest.approx(learned.weights, abs=1e-3)
    (file,) = mixed_workspace.directory.glob("store/work/releases/v1/pool-*/.doremi-*/learned.json")
    written = file.stat().st_mtime_ns
    assert (
        mixed_workspace.build_release(tokens="20k", curriculum={"blend": True}, **settings).fingerprint
        != manifest.fingerprint
    )
    assert file.stat().st_mtime_ns == written
