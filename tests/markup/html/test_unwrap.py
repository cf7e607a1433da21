import random
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.markup.html.unwrap import unwrap_lines
from tests.support import generate_random_words

PROSE = (
    "The keeper walked out along the gate before it was light, and stood for a while with his hand on the beam, "
    "listening to the water. Nobody had come up the river since Tuesday, and he did not expect that anybody would."
)
CHINESE = "守闸的老人天不亮就起了床，提着一盏旧灯走上堤岸，听了一会儿水声，又回屋去烧水泡茶。" * 4 + "天亮了。"


@pytest.mark.parametrize("width", [50, 72, 100])
@pytest.mark.parametrize("seed", range(5))
def test_unwrap_reverses_textwrap(width, seed):
    rng = random.Random(seed)
    paragraphs = [
        "".join(generate_random_words(rng.random(), rng.randrange(1, 90))).strip().capitalize() + "." for _ in range(20)
    ]
    assert unwrap_lines("\n\n".join(textwrap.fill(text, width) for text in paragraphs)) == "\n\n".join(paragraphs)
    assert unwrap_lines("\n".join(paragraphs)) == "\n".join(paragraphs)


@pytest.mark.parametrize("width", [20, 35, 40])
@pytest.mark.parametrize("line_end", ["\n", "\n\n"])
def test_unwrap_joins_chinese_without_spaces(width, line_end):
    lines = [
        "第一回　老人守闸",
        "　　" + CHINESE,
        "　　" + CHINESE,
        "　　河水东流去，孤灯照闸门。",
        "　　夜深人不寐，独坐数潮痕。",
    ]
    wrapped = [line[offset : offset + width] for line in lines for offset in range(0, len(line), width)]
    assert unwrap_lines(line_end.join(wrapped)) == "\n".join(lines)


@pytest.mark.parametrize(
    "block",
    [
        "CHAPTER II\nThe Flood",
        "The river runs,\nthe gate is shut,\nthe keeper sleeps.",
        "\n".join(["And all the boats that ever sailed came slowly up the stream at"] * 4),
        "- the upper gate, which was rebuilt in oak after the flood of that\n- the lower gate",
        "1. Open the paddles and wait until the water has stopped rising\n2. Push the beam",
        "Upper gate, oak, rebuilt after the flood         12 feet     1881\nlower gate    9 feet",
    ],
)
def test_unwrap_preserves_verse_headings_lists_and_tables(block):
    assert unwrap_lines(f"{textwrap.fill(PROSE, 68)}\n\n{block}") == f"{PROSE}\n\n{block}"


def test_unwrap_keeps_spaces_around_quoted_chinese():
    prose = PROSE.replace("stood", "船闸").replace("Nobody", "老人")
    assert unwrap_lines(textwrap.fill(prose, 68)) == prose


def test_unwrap_splits_paragraphs_by_indentation():
    assert unwrap_lines("\n".join([textwrap.fill("   " + PROSE, 56)] * 3)) == "\n".join(["   " + PROSE] * 3)


def test_unwrap_dehyphenates_known_words():
    line = "He stood on the bank for an hour or more, and all the time he was"
    text = unwrap_lines(f"{textwrap.fill(PROSE, 70)}\n\n{line} lis-\ntening.\n\n{line} ill-\nfed.")
    assert text.endswith(f"{line} listening.\n\n{line} ill-fed.")


@given(st.lists(st.lists(st.sampled_from(["word ", "Word.", "水，水水", "  ", "* "]), max_size=20).map("".join)))
def test_unwrap_changes_only_whitespace(lines):
    text = "\n".join(line.rstrip() for line in lines)
    assert "".join(unwrap_lines(text).split()) == "".join(text.split())
