import pytest

from corpus_assets.stages.toxicity.removal import ToxicLine, select_removals


@pytest.mark.parametrize(
    ("sentence", "line_size", "document_size", "score", "expected"),
    [
        ("It is bad.", 10, 2000, 0.85, True),
        ("It is bad.", 500, 2000, 0.98, False),
        ("It is bad.", 500, 2000, 0.99, True),
        ("You are bad.", 500, 2000, 0.85, True),
        ("你很坏。", 500, 2000, 0.85, True),
        ("You are bad.", 12, 7500, 0.97, False),
        ("You are bad.", 12, 7500, 0.98, True),
        ("You are bad.", 12, 1_000_000, 0.999, True),
        ("It is bad.", 500, 1_000_000, 1.0, True),
    ],
)
def test_select_removals_raises_threshold_for_long_or_expository_text(
    sentence, line_size, document_size, score, expected
):
    span = (0, len(sentence.encode()))
    removals = select_removals(sentence.encode().ljust(document_size), [ToxicLine(line_size, score, [span])], 0.8)
    assert list(removals) == ([span] if expected else [])
