import random
from itertools import pairwise

import pytest

from corpus_assets.release.tokenization import tokenizer
from corpus_assets.release.weights.excerpts import extract_excerpt
from corpus_assets.resources.storage.path import StoragePath
from tests.prose import load_articles

TEXTS = {
    "english": "\n".join(load_articles("english")[:3]),
    "chinese": "\n".join(load_articles("chinese")[:3]),
    "unpunctuated": "".join(filter(str.isalpha, "".join(load_articles("chinese")[:3]))),
    "code": "".join(f"def f{n}(x):\n    return x.y[{n}]\n\n" for n in range(150)),
}


@pytest.fixture(scope="module")
def tokenizer_file(tmp_path_factory):
    file = StoragePath.from_local(tmp_path_factory.mktemp("tokenizer") / tokenizer.FILE)
    file.write(tokenizer.train_bpe(TEXTS.values(), 2000))
    return file


@pytest.mark.parametrize("slack", [3, 40])
@pytest.mark.parametrize("kind", TEXTS)
def test_excerpts_match_token_ranges_and_concatenate(tokenizer_file, kind, slack):
    text = TEXTS[kind]
    (length,) = tokenizer.count_tokens(tokenizer_file, [text])
    cuts = [0, *sorted(random.Random(slack).sample(range(1, length), 5)), length]
    pieces = [extract_excerpt(text, start, end, slack, tokenizer_file) for start, end in pairwise(cuts)]
    assert "".join(pieces) == text
    reached = tokenizer.count_tokens(tokenizer_file, ["".join(pieces[:index]) for index in range(1, len(cuts))])
    assert all(-3 <= cut - tokens <= slack + 8 for cut, tokens in zip(cuts[1:], reached, strict=True))


@pytest.mark.parametrize(("kind", "endings"), [("english", ".!?\n"), ("chinese", "。！？”」\n"), ("code", "\n")])
def test_excerpt_ends_at_sentence_boundary_within_slack(tokenizer_file, kind, endings):
    assert extract_excerpt(TEXTS[kind], 0, 200, 200, tokenizer_file)[-1] in endings
