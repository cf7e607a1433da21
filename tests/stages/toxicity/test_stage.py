import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.resources.errors import UsageError
from corpus_assets.stages.toxicity.settings import ToxicitySettings
from corpus_assets.stages.toxicity.stage import STAGE
from tests.hub import require_hub_model
from tests.stages.toxicity.support import CHINESE, ENGLISH, INSULT, get_scores, judge_texts
from tests.support import ONLY_DEDUP, make_test_project, read_snapshot_rows, run_all_stages, run_corpus_cli, write_rows

CASES = [(ENGLISH, " ", INSULT), (CHINESE, "", "你这个傻逼，给我滚出去！"), (CHINESE, "", "你這個廢物，腦殘到沒救了。")]
SENTIMENT = {"name": "distilbert/distilbert-base-uncased-finetuned-sst-2-english", "label": "negative"}


@pytest.mark.parametrize(("clean", "space", "insult"), CASES)
def test_judge_drops_short_or_mostly_toxic_documents(clean, space, insult):
    verdicts = judge_texts([insult, clean + space + insult, "\n".join([clean, *[insult] * 30]), clean])
    assert verdicts.reason == ["toxic", "toxic", "toxic", None]
    assert verdicts.text == [None] * 4


@pytest.mark.parametrize(("clean", "space", "insult"), CASES)
def test_judge_removes_only_toxic_passage_from_long_document(clean, space, insult):
    for separator in ("\n\n", space):
        verdicts = judge_texts([separator.join([clean] * 4 + [insult, clean])])
        assert (verdicts.reason, verdicts.text) == ([None], [separator.join([clean] * 5)])
        assert get_scores(verdicts)[0] > 0.8
        assert verdicts.counts["passages_removed"] == 1


def test_books_preset_keeps_toxic_dialogue():
    verdicts = judge_texts([f'{ENGLISH}\n\n"{INSULT}" she said.\n\n{ENGLISH}'], **STAGE.presets["books"])
    assert (verdicts.reason, verdicts.text) == ([None], [None])
    assert get_scores(verdicts)[0] > 0.8


@pytest.mark.parametrize(
    "text",
    [
        "Segregation laws barred black citizens from white schools. Racist mobs killed hundreds who resisted them.",
        "In mammals, sexual reproduction begins when sperm from the male reaches an egg inside the female.",
        "The army burned the town, shot its prisoners and left thousands of women and children to starve.",
        "二十世纪初，美国南方各州以法律限制黑人的投票权，种族主义团体多次袭击黑人社区。",
        "人類的性行為受生理與文化影響，男性和女性在青春期後具有生殖能力。",
        "战争期间，侵略军焚烧村庄，杀害俘虏，数万名妇女和儿童死于饥荒。",
    ],
)
def test_judge_keeps_factual_text_on_sensitive_topics(text):
    assert judge_texts([text]).reason == [None]


def test_simplified_and_traditional_scores_are_equal():
    assert len(set(get_scores(judge_texts(["你这个废物，滚开", "你這個廢物，滾開"])))) == 1


def test_judge_skips_unsupported_language():
    verdicts = judge_texts([INSULT], "de")
    assert (verdicts.reason, get_scores(verdicts), verdicts.counts["unscored"]) == ([None], [None], 1)


def test_judge_handles_extreme_thresholds_and_empty_texts():
    assert judge_texts([INSULT], max_score=1).reason == [None]
    assert judge_texts([ENGLISH, "?!"], max_score=0).reason == ["toxic", None]
    assert get_scores(judge_texts(["", None, "?!"])) == [0, 0, 0]
    assert get_scores(judge_texts([])) == []


@given(st.lists(st.lists(st.sampled_from([ENGLISH, CHINESE, INSULT, "\n", " "]) | st.text(max_size=5)).map("".join)))
def test_judge_is_independent_of_batch(texts):
    together, alone = judge_texts(texts), [judge_texts([text]) for text in texts]
    assert get_scores(together) == [get_scores(one)[0] for one in alone]
    assert together.text == [one.text[0] for one in alone]


@pytest.mark.parametrize("size", [0, 10, 100_000])
def test_load_models_rejects_truncated_model(tmp_path, size):
    (tmp_path / "cut.npz").write_bytes(ToxicitySettings().model.read_bytes()[:size])
    with pytest.raises(UsageError, match=r"cut\.npz is not a model"):
        STAGE.load_models(ToxicitySettings(model=tmp_path / "cut.npz"))


def test_stage_runs_without_language_labels(tmp_path, executor):
    write_rows(tmp_path / "in/a.jsonl", [INSULT, "\n\n".join([ENGLISH] * 4 + [INSULT])])
    (source,) = make_test_project(tmp_path, stages=ONLY_DEDUP | {"toxicity": {}}).sources.values()
    run_all_stages(source, executor)
    dropped, cut = read_snapshot_rows(source)
    assert (dropped["dropped_by"], dropped["reason"]) == ("toxicity", "toxic")
    assert (cut["kept"], cut["text"]) == (True, "\n\n".join([ENGLISH] * 4))
    assert "≤ 0.8" in run_corpus_cli(tmp_path, "why", dropped["id"])


def test_load_models_reports_missing_hub_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(UsageError, match=r"the `hub` extra"):
        STAGE.load_models(ToxicitySettings(hub={"name": "any/model"}))


@pytest.fixture(scope="module")
def sentiment():
    require_hub_model(SENTIMENT["name"])
    return SENTIMENT


def test_hub_model_replaces_linear_model(sentiment):
    texts = ["The film was dull and far too long.", "What a lovely day. " + "very good " * 300]
    assert judge_texts(texts, "en").reason == [None, None]
    assert judge_texts(texts, "en", hub=sentiment).reason == ["toxic", None]
    assert judge_texts([CASES[1][2], CHINESE], "zh", hub=sentiment).reason == ["toxic", None]


def test_hub_second_opinion_scores_only_flagged_passages(sentiment):
    texts = [INSULT, "This is fucking brilliant, I love it!", "The film was dull and far too long."]
    assert judge_texts(texts, "en").reason == ["toxic", "toxic", None]
    verdicts = judge_texts(texts, "en", hub=sentiment | {"role": "second_opinion"})
    assert verdicts.reason == ["toxic", None, None]
    assert get_scores(verdicts)[1] <= 0.8


def test_load_models_rejects_unknown_hub_label_or_empty_directory(sentiment, tmp_path):
    with pytest.raises(UsageError, match="NEGATIVE, POSITIVE"):
        STAGE.load_models(ToxicitySettings(hub=sentiment | {"label": "toxic"}))
    with pytest.raises(UsageError, match="cannot be loaded"):
        STAGE.load_models(ToxicitySettings(hub={"path": tmp_path}))
