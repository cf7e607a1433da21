import random

import fasttext
import pyarrow as pa
import pytest

from corpus_assets.resources.errors import CorpusError, UsageError
from corpus_assets.stages.quality.settings import QualitySettings
from corpus_assets.stages.quality.stage import STAGE, judge_quality
from corpus_assets.stages.quality.training.fasttext import train_model
from corpus_assets.stages.registry import STAGES
from tests.support import make_test_project, read_snapshot_rows, run_all_stages, run_corpus_cli, write_rows

GOOD = ("the study measured how rivers carry sediment across wide plains", "研究表明河流把泥沙带到平原形成土壤")
BAD = ("click here win cheap bonus now best deal free prize", "点击领取红包免费抽奖优惠秒杀快来抢购")


def generate_texts(sentences, count, seed=0):
    rng = random.Random(seed)
    english = [" ".join(rng.choices(sentences[0].split(), k=20)) for _ in range(count)]
    return english + ["".join(rng.choices(sentences[1], k=30)) for _ in range(count)]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("quality")
    write_rows(directory / "good.jsonl", generate_texts(GOOD, 10))
    write_rows(directory / "bad.jsonl", generate_texts(BAD, 40))
    output = run_corpus_cli(
        directory, "train", "quality", "--good", "good.jsonl", "--bad", "bad.jsonl", "--to", "quality.bin"
    )
    assert "20 good and 80 bad" in output
    return directory / "quality.bin"


def score_texts(rows, **settings):
    return (
        judge_quality(pa.table({"text": rows, "language": ["en"] * len(rows)}), QualitySettings(**settings))
        .signals["quality"]
        .to_pylist()
    )


def test_trained_model_ranks_unseen_text_in_both_languages(model):
    assert min(score_texts(generate_texts(GOOD, 5, seed=1), model=model)) > 0.9
    assert max(score_texts(generate_texts(BAD, 5, seed=1), model=model)) < 0.1
    assert all(0 <= score <= 1 for score in score_texts(["", "\n", "__label__good", "\0"], model=model))


def test_train_is_deterministic_and_requires_both_labels(model, tmp_path):
    good, bad = [model.with_name("good.jsonl")], [model.with_name("bad.jsonl")]
    train_model(good, bad, tmp_path / "again.bin")
    assert (tmp_path / "again.bin").read_bytes() == model.read_bytes()
    write_rows(tmp_path / "blank.jsonl", [" "])
    with pytest.raises(CorpusError, match="--bad hold no text"):
        train_model(good, [tmp_path / "blank.jsonl"], tmp_path / "none.bin")


def test_third_party_model_scores_all_lines_and_requires_good_label(tmp_path):
    lines = [
        f"__label__{label} {text}\n"
        for label, sentences in (("4", GOOD), ("0", BAD))
        for text in generate_texts(sentences, 20)[:20]
    ]
    (tmp_path / "lines.txt").write_text("".join(lines))
    file = tmp_path / "brought.bin"
    trained = fasttext.train_supervised(str(tmp_path / "lines.txt"), epoch=200, dim=8, lr=0.5, thread=1, verbose=0)
    trained.save_model(str(file))
    good, bad = score_texts([f"free\n</s> {GOOD[0]}", f"rivers\n{BAD[0]}"], model=file, good_label="__label__4")
    assert good > 0.8 > 0.2 > bad
    assert score_texts([BAD[0]], model=file, good_label=["0", "4"]) == [pytest.approx(1)]
    for label in ((), "5"):
        with pytest.raises(UsageError, match="which has: 0, 4"):
            STAGE.load_models(QualitySettings(model=file, good_label=label))


def test_load_models_rejects_invalid_model_file(tmp_path):
    (tmp_path / "broken.bin").write_text("not a model")
    with pytest.raises(UsageError, match="not a fastText model"):
        STAGE.load_models(QualitySettings(model=tmp_path / "broken.bin"))


@pytest.mark.parametrize(("limit", "reasons"), [({}, [None, None]), ({"min_score": 0.5}, [None, "low_quality"])])
def test_fasttext_model_drops_only_below_min_score(model, tmp_path, executor, limit, reasons):
    write_rows(tmp_path / "in/a.jsonl", [GOOD[0], BAD[0]])
    stages = {stage.name: {"enabled": False} for stage in STAGES} | {"quality": {"model": str(model), **limit}}
    source = make_test_project(tmp_path, stages=stages).sources["notes"]
    run_all_stages(source, executor)
    rows = read_snapshot_rows(source)
    assert [row["reason"] for row in rows] == reasons
    assert rows[0]["quality"] > 0.9 > rows[1]["quality"]
