import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.stages.toxicity.sentences import expand_to_sentences, remove_spans, split_sentences


def remove_sentences_with(text, *words):
    data = text.encode()
    passages = [(data.index(word.encode()), data.index(word.encode()) + len(word.encode())) for word in words]
    return remove_spans(data, expand_to_sentences(data, passages)).decode()


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("One. So BAD, yes! Two.", "One. Two."),
        ('One. Dr. Lee said "BAD at 3.5." Two.', "One. Two."),
        ("One.\n\nBAD\n\nTwo.\n", "One.\n\nTwo.\n"),
        ("One.\r\n\r\nBAD. Two.", "One.\r\n\r\nTwo."),
        ("One. BAD.\n    Two.", "One.\n    Two."),
        ("BAD.\n\nOne.", "One."),
        ("One.\n\nBAD.\n", "One."),
        ("第一句。他说：“BAD！！”第二句。", "第一句。第二句。"),
        ("第一句!真是BAD?第二句", "第一句!第二句"),
    ],
)
def test_remove_spans_removes_entire_sentences_and_keeps_layout(text, left):
    assert remove_sentences_with(text, "BAD") == left


def test_remove_spans_handles_overlapping_and_adjacent_passages():
    assert remove_sentences_with("One. BAD, VILE.\nFOUL.\n\nTwo.", "BAD", "VILE", "FOUL") == "One.\n\nTwo."


@given(st.text("aB .!?。！”中\n\r\t"), st.randoms())
def test_sentences_cover_text_and_only_selected_spans_are_removed(text, rng):
    data = text.encode()
    spans = list(split_sentences(data))
    assert "".join(data[start:end].decode() for start, end in spans) == text.replace("\n", "").replace("\r", "")
    removed = [span for span in spans if rng.random() < 0.4]
    expected = b"".join(data[start:end] for start, end in spans if (start, end) not in removed)
    assert b"".join(remove_spans(data, removed).split()) == b"".join(expected.split())
