import pytest

from tests.stages.rules.support import ENGLISH, NOUNS, evaluate_texts, get_drop_reason

SUMS = (
    "A tin holds 12 pens, and Al has 3 tins. He uses up 9 pens. How many are left?\n"
    "He had 12 * 3 = 36 pens in all\nSo 36 - 9 = 27 are left\nAs a test, 27 + 9 = 36"
)
ALGEBRA = (
    "We do the same to each side of it, so as to get n on its own.\n"
    "If 5 n + 2 = 17, we go to 5 n = 15, so n = 3.\nIf 4 m - 1 = 7, we go to 4 m = 8, so m = 2.\n"
    "If p is 9 and q is 4, p - q is 5, and it is up to us to add 1 to it."
)
FREE_VERSE = (
    "Low Tide\n\nThe boats are lying on their sides again\nAnd you have gone to look for bait\n"
    "I can see your coat from where I sit\nA red speck on all that mud\n\n"
    "When the water turns it will come in fast\nYou know this\nYou were the one who told me\n"
    "But I stand up all the same\nAnd wave"
)
QUATRAIN = (
    "The lamp is lit, the nets are in,\nThe gulls have left the quay;\n"
    "And all that I had hoped to win\nIs out there in the sea."
)
CLASSICAL_VERSE = (
    "绝句二首\n\n渡口\n孤舟横野渡，\n白鹭下寒汀。\n日暮人归尽，\n江风吹晚星。\n\n"
    "山居\n松门无客到，\n石径有苔生。\n夜半一窗月，\n泉声到枕清。"
)
SPACED_CHINESE = (
    "周末去了一趟海边 风很大 我们在码头上等了两个小时 船还是没有来\n\n"
    "后来就在旁边的小店吃了一碗鱼丸 老板说这个季节总是这样 下次要先打电话问一问"
)
GENRES = {
    "sums": ("en", SUMS, "few_words", {"min_words": 50}),
    "algebra": ("en", ALGEBRA, "short_words", {"min_word_length": 3}),
    "free verse": ("en", FREE_VERSE, "few_sentences", {"by_language": {"en": {"min_sentences": 1}}}),
    "quatrain": ("en", QUATRAIN, "few_words", {"min_words": 50}),
    "classical verse": ("zh", CLASSICAL_VERSE, "list_like", {"max_lines_per_word": 0.18}),
    "spaces as punctuation": ("zh", SPACED_CHINESE, "few_sentences", {"min_sentences": 1}),
}


@pytest.mark.parametrize(("language", "text", "reason", "explicit_limit"), GENRES.values(), ids=GENRES)
def test_genre_is_exempt_from_default_limit_but_not_from_explicit_one(language, text, reason, explicit_limit):
    _, row = evaluate_texts([ENGLISH, text], language)
    assert (row["reason"], row["text"], row["rules_waived"]) == (None, None, reason)
    (row,) = evaluate_texts([text], language, **explicit_limit)
    assert (row["reason"], row["rules_waived"]) == (reason, None)


def test_limit_for_another_language_does_not_cancel_exemption():
    assert get_drop_reason(FREE_VERSE, by_language={"de": {"min_sentences": 1}}) is None


def test_menu_removal_keeps_title_and_author_of_classical_poem():
    poem = CLASSICAL_VERSE.replace("渡口\n", "渡口\n佚名\n")
    assert [row["text"] for row in evaluate_texts([poem, f"首页\n诗词\n{poem}"], "zh")] == [None, poem]


def test_exempt_text_has_its_labels_removed():
    assert evaluate_texts([f"{ALGEBRA}\nRead more"])[0]["text"] == ALGEBRA


@pytest.mark.parametrize(
    "text",
    [
        "\n".join([ALGEBRA] * 2),
        "Links. " + " ".join(f"a.io/{index}/2?id={index} {noun}" for index, noun in enumerate(NOUNS[:15])),
        "Sizes. " + "\n".join(f"{noun} = {index} x {index + 2}" for index, noun in enumerate(NOUNS[:15])),
    ],
    ids=["pasted twice", "URLs", "specifications"],
)
def test_equals_signs_alone_give_no_exemption(text):
    assert get_drop_reason(text) is not None
