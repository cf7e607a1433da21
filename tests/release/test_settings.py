import pytest
from pydantic import ValidationError

from corpus_assets.release.settings import ReleaseSettings


@pytest.mark.parametrize("written", ["300000", "3e5", "3.0E+5", "300k", "0.3M", "300_000", "300,000", "0.0003B"])
def test_tokens_accepts_common_notations(written):
    assert ReleaseSettings(tokens=written).tokens == 300_000


@pytest.mark.parametrize(
    "settings",
    [
        *({"tokens": written} for written in ("0", "-5", "1.5", "1,5B", "many", "1e99")),
        {"weights": {"web": 0}},
        {"snapshots": {}},
        {"snapshots": {"crawl": []}},
        {"tokenizer": "missing.json"},
    ],
)
def test_invalid_values_are_rejected(settings):
    with pytest.raises(ValidationError, match=next(iter(settings))):
        ReleaseSettings(**settings)
