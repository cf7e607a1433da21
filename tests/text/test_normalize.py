import re
import unicodedata

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpus_assets.text.normalize import normalize_texts

TRICKY = "ae \t\n\n\r\f\x00\x85\xa0\xad\u200b\u200d\u2028\u3000\ufeff\u0301\u0323\u212b\uf900\u1100\u1161\u11a8，船😀"


def compute_reference(text, verbatim):
    if not verbatim:
        text = re.sub("\r\n|[\r\v\f\x85\u2028\u2029]", "\n", text).replace("\xa0", " ")
    text = re.sub("[\x00\xad\u200b\ufeff]", "", text)
    if not verbatim:
        text = re.sub("\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.split("\n"))).strip("\n")
    return unicodedata.normalize("NFC", text)


@given(st.lists(st.none() | st.text(TRICKY, max_size=25)), st.booleans())
def test_normalize_matches_reference(texts, verbatim):
    result = normalize_texts(pa.array(["sliced off", *texts], pa.string())[1:], verbatim)
    result.validate(full=True)
    assert result.to_pylist() == [text and compute_reference(text, verbatim) for text in texts]
    assert normalize_texts(result, verbatim) == result


def test_normalize_composes_every_character():
    characters = [chr(code) for code in range(0x30000) if unicodedata.decomposition(chr(code))] + ["한"]
    texts = characters + [unicodedata.normalize("NFD", character) for character in characters]
    assert normalize_texts(pa.array(texts), True).to_pylist() == [unicodedata.normalize("NFC", text) for text in texts]


@pytest.mark.parametrize(
    "text", ["　　你好，世界！（１２）……", "Run:\n\n    x  = 1\n\ty = 2", "👩\u200d🔧 می\u200cروم ﬁ ²"]
)
def test_normalize_keeps_significant_characters(text):
    assert normalize_texts(pa.array([text])).to_pylist() == [text]


def test_normalize_composes_long_mark_runs_in_chunks():
    (text,) = normalize_texts(pa.array(["e\u0301 x" + "\u0301\u0323" * 150_000])).to_pylist()
    assert text.startswith("é x" + "\u0323" * 15 + "\u0301" * 15) and len(text) == 300_003


def test_normalize_removes_ansi_color_codes():
    texts = pa.array(["\x1b[1;32mok\x1b[0m [1m", "a\x1b[3", "m\x1b"])
    assert normalize_texts(texts).to_pylist() == ["ok [1m", "a[3", "m"]
