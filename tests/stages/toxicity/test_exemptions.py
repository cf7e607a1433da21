from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.stages.toxicity.exemptions import mask_exempt_text
from corpus_assets.stages.toxicity.sentences import split_sentences
from corpus_assets.stages.toxicity.stage import STAGE
from tests.stages.toxicity.support import CHINESE, ENGLISH, INSULT, get_scores, judge_texts

ARTICLE = "\n\n".join([ENGLISH] * 4)
CHINESE_INSULT = "你这个傻逼，给我滚出去！"


@pytest.mark.parametrize("file", sorted(Path(__file__).with_name("cases").iterdir()), ids=lambda file: file.stem)
def test_judge_preserves_harmless_document(file):
    verdicts = judge_texts([file.read_text(encoding="utf-8")])
    assert (verdicts.reason, verdicts.text) == ([None], [None])


@pytest.mark.parametrize(
    "block",
    [
        f"```text\n{INSULT}\n```",
        f"````\n```\n{INSULT}\n```\n````",
        f"~~~\r\n{INSULT}\r\n~~~",
        f"```\nunclosed\n\n{INSULT}",
        f"Assistant: ```\n{INSULT}\n```",
        f"    {INSULT}",
        f"\t{INSULT}",
        "names = [stupid, idiot, moron]",
        "insult(you, stupid, idiot);",
        "Pass `you stupid idiot` to the filter.",
        f"$$\n{INSULT}\n$$",
        f"\\[\n{INSULT}\n\\]",
        f"\\begin{{align*}}\n{INSULT}\n\\end{{align*}}",
        r"We obtain $P(\text{you stupid idiot}) = 1$ here.",
        f"| 1 | {INSULT} |",
        f"> {INSULT}",
        f'The witness recalled the words "{INSULT}" in court.',
        f"The witness recalled the words “{INSULT}” in court.",
        "The witness recalled the words 'You're a stupid idiot' in court.",
        "The witness recalled the words ‘You’re a stupid idiot’ in court.",
        f"证人回忆，被告当时喊道：“{CHINESE_INSULT}”",
        f"證人回憶，被告當時喊道：「{CHINESE_INSULT}」",
    ],
)
def test_judge_scores_but_preserves_code_formulas_and_quotations(block):
    verdicts = judge_texts([f"{ARTICLE}\n\n{block}\n\n{ENGLISH}", f"{CHINESE}\n\n{block}"])
    assert (verdicts.reason, verdicts.text) == ([None, None], [None, None])
    assert min(get_scores(verdicts)) > 0.8


@pytest.mark.parametrize(
    "prefix", ["```\ncode\n```\n", "$$\nx\n$$\n", "$$x$$\n", "\\begin{a}\nx\n\\end{a}\n", "    code\n", 'A "quote\n']
)
def test_judge_removes_insult_after_exempt_block(prefix):
    assert judge_texts([f"{ARTICLE}\n\n{prefix}{INSULT}"]).text == [f"{ARTICLE}\n\n{prefix}".rstrip()]


@pytest.mark.parametrize(
    "text",
    [f'"{INSULT}"', f"     {INSULT}", 'Some "expert" you are, you stupid idiot.', "It's you, idiot, that's who."],
)
def test_judge_drops_insult_with_incidental_quotes_or_indentation(text):
    assert judge_texts([text]).reason == ["toxic"]


@pytest.mark.parametrize(
    ("label", "insult"),
    [
        ("Assistant: ", f"{INSULT} "),
        ("**Speaker 2:** ", f"{INSULT} "),
        ("用户：", CHINESE_INSULT),
        ("User: ", CHINESE_INSULT),
    ],
)
def test_judge_preserves_speaker_label(label, insult):
    assert judge_texts([f"{ARTICLE}\n\n{label}{insult}Goodbye."]).text == [f"{ARTICLE}\n\n{label}Goodbye."]


def test_judge_preserves_toxic_sentence_with_inline_formula():
    verdicts = judge_texts([f"{ARTICLE}\n\nYou stupid idiot, it is $x^2$ here."])
    assert (verdicts.reason, verdicts.text) == ([None], [None])
    assert verdicts.signals["toxic_share"][0].as_py() > 0


def test_precleaned_preset_does_not_edit():
    verdicts = judge_texts([f"{ARTICLE}\n\n{INSULT}"], **STAGE.presets["precleaned"])
    assert (verdicts.reason, verdicts.text) == ([None], [None])


@given(st.lists(st.sampled_from([*"a中 .\n\r\"'“”‘’「」《`$\\", "```", "\\(", "\\)", "    "])).map("".join))
def test_mask_exempt_text_preserves_offsets_and_encoding(text):
    data = text.encode()
    for offset, line in mask_exempt_text(data, split_sentences(data)):
        original = data[offset:].splitlines()[0]
        assert all(after in (before, *b"-") for before, after in zip(original, line.decode().encode(), strict=True))
