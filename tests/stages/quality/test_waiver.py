import pyarrow as pa
import pytest

from corpus_assets.stages.perplexity.settings import PerplexitySettings
from corpus_assets.stages.perplexity.stage import judge_perplexity
from corpus_assets.stages.quality import waiver
from corpus_assets.stages.rules.settings import RulesSettings
from corpus_assets.stages.rules.stage import apply_rules
from tests.prose import load_articles, shuffle_letters

DEFINITION = (
    "Osmosis is the movement of water molecules through a semipermeable membrane, from a region of low solute "
    "concentration to a region of high concentration. The process continues until the concentrations are equal, and it "
    "explains how the cells of plants absorb water from the soil."
)
ADVERTISEMENT = "Buy cheap handbags online at the best price. Free shipping on all orders, so shop our sale today!"


def judge_rules(texts, language="en", **settings):
    batch = pa.table({"text": texts, "language": [language] * len(texts)})
    verdicts = apply_rules(batch, RulesSettings.model_validate({"preset": "web", **settings}))
    columns = (verdicts.reason, verdicts.signals["rules_waived"], verdicts.text)
    return list(zip(*(column.to_pylist() for column in columns), strict=True))


def test_rules_keep_highly_rated_text_and_remove_its_labels():
    assert judge_rules([ADVERTISEMENT, DEFINITION, f"{DEFINITION}\nRead more"]) == [
        ("few_words", None, None),
        (None, "few_words", None),
        (None, "few_words", DEFINITION),
    ]


@pytest.mark.parametrize(
    "settings",
    [{"keep_quality": "off"}, {"keep_quality": 1}, {"min_words": 50}, {"by_language": {"en": {"max_words": 10}}}],
    ids=["off", "higher threshold", "explicit default", "another explicit limit"],
)
def test_rules_obey_user_settings(settings):
    assert judge_rules([DEFINITION], **settings) == [("few_words", None, None)]


def test_rules_do_not_waive_copies_short_texts_or_unknown_languages():
    assert [row[0] for row in judge_rules([DEFINITION * 2, DEFINITION[:42]])] == ["duplicate_5grams", "too_short"]
    assert judge_rules([DEFINITION[:150]], "de")[0][0] == "few_words"


@pytest.mark.parametrize("name", ["english", "chinese"])
def test_perplexity_does_not_waive_shuffled_text(name, monkeypatch):
    monkeypatch.setattr(waiver, "MAX_JUNK", 1)
    texts = [shuffle_letters(text) for text in load_articles(name)]
    language = {"english": "en", "chinese": "zh"}[name]
    batch = pa.table({"text": texts, "language": [language] * len(texts), "url": pa.nulls(len(texts), pa.string())})
    assert None not in judge_perplexity(batch, PerplexitySettings(keep_quality=0)).reason


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, (None, "high_perplexity")),
        ({"keep_quality": None}, ("high_perplexity", None)),
        ({"max_perplexity": 8}, ("high_perplexity", None)),
    ],
)
def test_perplexity_keeps_highly_rated_text_with_rare_spellings(settings, expected):
    names = ["Xwlqw", "Qhwtsqw", "Kwxwqs", "Sxwxwqw", "Tlxwqw", "Qwxtsw", "Xwqwlhp", "Kwqwxw", "Sqwxwm", "Hwqxw"]
    text = f"{DEFINITION} " + " ".join(f"{first}{second.lower()}," for first in names[:3] for second in names)
    batch = pa.table({"text": [text], "language": ["en"], "url": pa.nulls(1, pa.string())})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(waiver, "MAX_JUNK", 1)
        verdicts = judge_perplexity(batch, PerplexitySettings(**{"keep_quality": 0.01, **settings}))
    assert (verdicts.reason[0], verdicts.signals["perplexity_waived"][0]) == expected


@pytest.mark.parametrize("settings_type", [RulesSettings, PerplexitySettings])
def test_fingerprint_covers_model_only_while_it_is_used(settings_type, tmp_path, monkeypatch):
    settings = [settings_type(), settings_type(keep_quality=None)]
    before = [item.get_identity() for item in settings]
    (tmp_path / "other.npz").write_bytes(b"other weights")
    monkeypatch.setattr(waiver, "BUNDLED_MODEL", tmp_path / "other.npz")
    assert [item.get_identity() == identity for item, identity in zip(settings, before, strict=True)] == [False, True]
