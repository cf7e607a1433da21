import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.markup.pdf.spelling import join_paragraphs


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["the cham-", "ber"], "the chamber"),
        (["the cham\xad", "ber"], "the chamber"),
        (["a lock-", "keeper, a lock-keeper"], "a lock-keeper, a lock-keeper"),
        (["with-", "out, without, with, out"], "without, without, with, out"),
        (["up-hill, up-", "hill, up-", "hill, tow-", "rope"], "up-hill, up-hill, up-hill, tow-rope"),
        (["self-", "closing"], "self-closing"),
        (["Anglo-", "Dutch, 1990-", "1995"], "Anglo-Dutch, 1990-1995"),
        (["an eﬃcient ﬂow of 2 m²"], "an efficient flow of 2 m²"),
        (["⽔ 位 ，", "上 升"], "水位，上升"),
        (["운하의 수문은", "아침에 열린다"], "운하의 수문은 아침에 열린다"),
        (["Locks . . . . . . . . 7"], "Locks … 7"),
        (["\ufffd Open the gate"], "Open the gate"),
        (["\ufffd\ufffd\ufffd a \ufffd\ufffd"], ""),
    ],
)
def test_join_paragraphs_normalizes_words(lines, expected):
    assert join_paragraphs([lines]) == expected


@given(st.lists(st.text("abAB -\xad水。1", min_size=1).map(str.strip).filter(bool), min_size=1))
def test_join_paragraphs_changes_only_spaces_and_hyphens(lines):
    others = str.maketrans("", "", " -\xad")
    assert join_paragraphs([lines]).translate(others) == "".join(lines).translate(others)
