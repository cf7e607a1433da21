import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.text import lines
from corpus_assets.text.utf8 import view_texts

PIECES = [*"ab中😀 \t\u3000\n\r#|`$-1", "```", "$$", "- "]
BATCHES = st.lists(st.lists(st.sampled_from(PIECES), max_size=40).map("".join), max_size=4)


def extract_prose(text):
    texts = view_texts([text])
    return lines.mask_non_prose(texts, lines.split_lines(texts)).tobytes().decode()


@given(BATCHES)
def test_split_lines_matches_reference(batch):
    texts = view_texts(batch)
    found = lines.split_lines(texts)
    for row, text in enumerate(batch):
        raw = [line.strip() for line in re.split(r"\r\n|\r|\n", text)]
        expected = [(line, not before) for before, line in zip(["", *raw], raw, strict=False) if line]
        assert expected == [
            (texts.data[found.starts[i] : found.ends[i]].tobytes().decode(), found.opens_paragraph[i])
            for i in range(found.offsets[row], found.offsets[row + 1])
        ]


@given(BATCHES)
def test_mask_non_prose_masks_whole_characters(batch):
    for text in batch:
        assert all(new in (old, ord(" ")) for old, new in zip(text.encode(), extract_prose(text).encode(), strict=True))


def test_split_lines_classifies_lines():
    found = lines.split_lines(view_texts(["a\n  b\n## c\n- d\n| e |\n```py\n# f\n```\n$$\ng\n$$\n#tag\n```\nunclosed"]))
    marked = [lines.PLAIN, lines.INDENTED, lines.HEADING, lines.ITEM, lines.ROW]
    assert found.kinds.tolist() == marked + [lines.BLOCK] * 6 + [lines.PLAIN] * 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Let $x_{1}$ and $$y^2$$ be `f({})` here", "Let and be here"),
        ("It costs $5, or $6 with tax", "It costs $5, or $6 with tax"),
        ("Pay $5 for $n$ days", "Pay $5 for days"),
        ("Run `echo $HOME` now", "Run now"),
        ("$!!$ $$$ win $$$", "$!!$ $$$ win $$$"),
        ("## Title\n• item\n| a | b |", "Title item"),
    ],
)
def test_mask_non_prose_masks_code_and_formulas(text, expected):
    assert " ".join(extract_prose(text).split()) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a\nX\n  b\n", "a\n  b\n"),
        ("a\n\nX\n\nX\n\n  b", "a\n\n  b"),
        ("X\r\n\r\na\r\n\r\n\u3000X", "a"),
        ("a\nX\n\nb", "a\n\nb"),
        ("\nX\n \na\rX\r\rX\r\rb X\nc\n", "\na\r\rc\n"),
    ],
)
def test_remove_lines_collapses_blank_lines(text, expected):
    positions = [match.start() for match in re.finditer(b"X", text.encode())]
    assert lines.remove_lines(text.encode(), positions).decode() == expected
