import gzip
import json

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from corpus_assets.resources.errors import UsageError
from corpus_assets.stages.language.model import identify_languages
from corpus_assets.stages.language.settings import LanguageSettings
from corpus_assets.stages.language.stage import STAGE, judge_language
from corpus_assets.store.manifest import StageStats

PROSE = {
    "en": "The river rose during the night, and by morning the lower fields were under water.",
    "zh": "河水在夜里涨了起来，到了早晨，低处的田地已经全部被水淹没了。",
    "de": "Der Fluss stieg in der Nacht, und am Morgen standen die unteren Felder unter Wasser.",
    "fr": "La rivière a monté pendant la nuit, et le matin les champs du bas étaient sous l'eau.",
    "ru": "Ночью река поднялась, и к утру нижние поля оказались под водой.",
    "ar": "ارتفع منسوب النهر خلال الليل، وفي الصباح كانت الحقول المنخفضة مغمورة بالمياه.",
    "ja": "夜のうちに川の水が増え、朝には低い田んぼがすっかり水につかっていました。",
    "th": "แม่น้ำเอ่อขึ้นในตอนกลางคืน และพอถึงตอนเช้าทุ่งนาที่อยู่ต่ำก็จมอยู่ใต้น้ำ",
    "ko": "밤사이 강물이 불어나서 아침에는 낮은 곳의 논이 모두 물에 잠겼습니다.",
}
CODE = """
import numpy as np
from collections import defaultdict

def load_scores(path, limit=None):
    scores = defaultdict(list)
    for line in open(path):
        name, value = line.split(",")
        scores[name].append(float(value))
    return {name: np.mean(values) for name, values in scores.items()}
"""


def judge_texts(texts, **settings):
    verdicts = judge_language(pa.table({"text": pa.array(texts, pa.string())}), LanguageSettings(**settings))
    return list(zip(verdicts.reason, *verdicts.signals.values(), strict=True))


def get_outcome(text, **settings):
    """Return the drop reason of `text`, or its language if it is kept."""
    [(reason, language, _, _)] = judge_texts([text], **settings)
    return reason or language


@pytest.mark.parametrize("code", PROSE)
def test_judge_keeps_only_configured_languages(code):
    assert get_outcome(PROSE[code], languages=[code]) == code
    assert get_outcome("\n".join([PROSE[code]] * 50), languages=[code]) == code
    assert get_outcome(PROSE[code], languages=[other for other in PROSE if other != code]) == "other_language"


@pytest.mark.parametrize(
    ("text", "language"),
    [
        (PROSE["en"].upper(), "en"),
        ("ＰＬＥＡＳＥ ＣＬＯＳＥ ＴＨＥ ＤＯＯＲ ＢＥＨＩＮＤ ＹＯＵ", "en"),
        ("Where is my coat?", "en"),
        ("The city of Chengdu (成都) lies on a fertile plain in the west of the country.", "en"),
        ("The sign said 小心地滑, which warns that the floor is wet.", "en"),
        (f"{PROSE['en']}\n{CODE * 3}\nThat is all that the function needs to do.", "en"),
        ("我明天再来。", "zh"),
        ("颱風過後，漁港裡的船隻陸續出海，市場也恢復了往日的熱鬧。", "zh"),
        ("山中有老者，不知其姓名，日出而耕，日入而息。或問其故，笑而不答。", "zh"),
        ("我们用 React 和 TypeScript 重写了 dashboard，再通过 GitHub Actions 部署到 Kubernetes cluster。", "zh"),
        (f"下面的函数读取文件，并计算每个人的平均分：\n{CODE * 3}\n运行之后就能得到结果。", "zh"),
        (f"运行以后会看到下面的输出，说明安装已经完成：\n```\n{PROSE['en'] * 4}\n```\n", "zh"),
    ],
)
def test_judge_identifies_short_and_code_mixed_texts(text, language):
    assert get_outcome(text, languages=language) == language


@pytest.mark.parametrize(
    "text",
    [
        "東京都交通局は来年度予算案を発表、地下鉄全駅の耐震補強工事を実施予定。",
        "経済産業省、再生可能発電設備の導入支援拡大を検討",
    ],
)
def test_judge_labels_kanji_heavy_text_as_japanese(text):
    assert judge_texts([text])[0][:2] == ("other_language", "ja")


@pytest.mark.parametrize("text", ["", None, " \n", "😀🎉👍🏽❤️" * 9, "12 345,67 + 89 = ?", "。。。！！", "\0"])
def test_judge_drops_text_without_letters(text):
    assert judge_texts([text]) == [("no_letters", None, 0.0, 0.0)]


def test_judge_drops_hex_digests():
    assert get_outcome("9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08 " * 3) == "other_language"


@pytest.mark.parametrize("repeats", [1, 2, 5, 30, 600])
@pytest.mark.parametrize("codes", ["en de fr ru", "en zh ru", "zh ja ko ar", "en fr"])
def test_judge_drops_alternating_languages(codes, repeats):
    text = " ".join([PROSE[code] for code in codes.split()] * repeats)
    assert get_outcome(text) == "mixed_languages"
    assert get_outcome(text, max_mixing="off") != "mixed_languages"


def test_judge_allows_two_configured_languages_per_document():
    bilingual = f"{PROSE['zh']}\n{PROSE['en']}\n" * 20
    assert get_outcome(bilingual) in ("en", "zh")
    assert get_outcome(bilingual, languages="en") == "mixed_languages"
    assert get_outcome("\n".join(PROSE.values()), languages=list(PROSE)) == "mixed_languages"


def test_judge_samples_entire_long_text():
    assert get_outcome(f"{PROSE['en']}\n" * 10 + f"{PROSE['de']}\n" * 200) == "other_language"
    assert get_outcome(f"{PROSE['de']}\n" * 10 + f"{PROSE['en']}\n" * 200) == "en"


def test_precleaned_preset_drops_only_other_languages():
    mixed = " ".join([PROSE["en"], PROSE["en"], PROSE["fr"]])
    assert get_outcome(mixed) == "mixed_languages"
    assert get_outcome(mixed, **STAGE.presets["precleaned"]) == "en"
    assert get_outcome(PROSE["fr"], **STAGE.presets["precleaned"]) == "other_language"


def test_judge_rescores_text_without_foreign_names():
    names = "Golden Valley Rovers, Silver Lake Wanderers, North Harbour Kings, White River Giants"
    text = f"Zu den Vereinen, die dort spielen, gehören auch die {names}."
    [first] = identify_languages(pa.array([text]), LanguageSettings())
    assert first.score < 0.95
    assert get_outcome(text, languages="de", min_score=0.95) == "de"


def test_thresholds_report_applied_min_score():
    [(_, _, score, _)] = judge_texts(["A red hat"])
    assert get_outcome("A red hat", min_score=score) == "en"
    assert get_outcome("A red hat", min_score=(score + 1) / 2) == "low_confidence"
    limits = STAGE.thresholds(LanguageSettings(min_score=0.7, max_mixing="off"), {})
    assert limits == {"language": "one of en, zh", "language_score": "≥ 0.7"}


@given(st.lists(st.lists(st.text() | st.sampled_from([*PROSE.values(), CODE]), max_size=12).map(" ".join), max_size=5))
def test_judge_is_independent_of_batch(texts):
    together = judge_texts(texts)
    assert together == [judge_texts([text])[0] for text in texts]
    assert all(0 <= score <= 1 and 0 <= mixing <= 1 for _, _, score, mixing in together)


def test_judge_counts_languages_and_check_measures_mix():
    verdicts = judge_language(pa.table({"text": [PROSE["en"], PROSE["en"], PROSE["fr"], "42"]}), LanguageSettings())
    assert verdicts.counts == {"language:en": 2, "language:fr": 1}
    [check] = STAGE.checks
    assert (
        check.measure(StageStats(input_count=4, kept_count=2, dropped={"other_language": 1, "no_letters": 1})) == 0.25
    )


def test_settings_normalize_language_codes():
    settings = LanguageSettings(languages=["zh-CN", "EN", "zh_Hant", "deu", "no"])
    assert settings.languages == ("de", "en", "nb", "zh")
    STAGE.load_models(settings)
    with pytest.raises(ValidationError, match="at least 1"):
        LanguageSettings(languages=[])


@pytest.mark.parametrize(("typed", "meant"), [("cn", "zh"), ("jp", "ja"), ("english", "en"), ("Chinese", "zh")])
def test_load_models_suggests_nearest_language_code(typed, meant):
    with pytest.raises(UsageError, match=rf"`{typed.lower()}`.*Nearest: {meant}\b"):
        STAGE.load_models(LanguageSettings(languages=[typed]))


def test_load_models_rejects_invalid_model_file(tmp_path):
    (tmp_path / "notes.bin").write_text("These are not weights.")
    with pytest.raises(UsageError, match="not a fastText model"):
        STAGE.load_models(LanguageSettings(model=tmp_path / "notes.bin"))


def test_judge_normalizes_glotlid_labels(tmp_path):
    import fasttext

    labels = {"eng_Latn": "en", "cmn_Hani": "zh", "arb_Arab": "ar"}
    lines = [f"__label__{label} {PROSE[code].lower()}\n" for label, code in labels.items()]
    (tmp_path / "lines.txt").write_text("".join(lines * 300), "utf-8")
    model = fasttext.train_supervised(
        str(tmp_path / "lines.txt"), dim=8, minn=1, maxn=3, bucket=5000, lr=1, epoch=20, thread=1, verbose=0
    )
    model.save_model(str(tmp_path / "glot.bin"))
    settings = {"model": tmp_path / "glot.bin", "languages": ["en", "zh", "ar"]}
    STAGE.load_models(LanguageSettings(**settings))
    assert [get_outcome(PROSE[code], **settings) for code in labels.values()] == list(labels.values())


@pytest.mark.parametrize(("code", "target"), [("en", 0.97), ("zh", 0.98)])
def test_bundled_model_reaches_f1_target_on_xquad(data_directory, code, target):
    with gzip.open(data_directory / "text/lid_xquad.jsonl.gz") as lines:
        examples = [json.loads(line) for line in lines]
    expected = {index for index, example in enumerate(examples) if example["lang"] == code}
    predicted = {
        index for index, row in enumerate(judge_texts([e["text"] for e in examples])) if row[:2] == (None, code)
    }
    assert 2 * len(expected & predicted) / (len(expected) + len(predicted)) >= target


def test_judge_sums_probabilities_of_similar_languages():
    text = "Sungai itu naik pada malam hari, dan pada pagi hari sawah yang rendah sudah terendam air."
    assert get_outcome(text, languages=["id", "ms"], min_score=0.9) in ("id", "ms")


def test_dialogue_preset_allows_foreign_quotation():
    chat = (
        f"User: What does this mean?\n{PROSE['fr']}\nAssistant: {PROSE['en']} "
        "It is the first line of a short story about a flood, and the farmers who live through it. "
        "The verb in the second half describes a state, so it stands in the imperfect tense."
    )
    assert get_outcome(chat) == "mixed_languages"
    assert get_outcome(chat, **STAGE.presets["dialogue"]) == "en"
