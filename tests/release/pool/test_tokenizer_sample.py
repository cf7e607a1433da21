import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus_assets.release.pool import tokenizer_sample
from corpus_assets.release.runner import build_release_steps
from corpus_assets.release.tokenization import tokenizer


def test_bounded_sample_upweights_rare_language(workspace):
    rng = random.Random(1)
    chinese = ["".join(rng.choices("我们的河水在春天上涨了这是一个很大问题", k=120)) + "。" for _ in range(50)]
    opening = "The people of the town said that they would have to wait for the ferry until the water was lower, and "
    english = [
        f"{opening}then {text} came back with all the others in the morning."
        for text in workspace.generate_texts(1, 950, 2)
    ]
    workspace.add_snapshot(
        "crawl", "web", "a", english + chinese, stages={"language": {"enabled": True}, "dedup": {"enabled": False}}
    )
    workspace.run_stages()
    spec = workspace.write_config(tokenizer_sample="20k").get_release_spec("v1")
    inputs = build_release_steps([spec])["pool"].load_inputs(spec)
    quotas = tokenizer_sample._allocate_quotas(
        inputs, [tokenizer_sample._count_languages(part) for part in inputs.shards]
    )
    pieces = [
        text
        for quota in quotas
        for table in tokenizer_sample._sample_prefixes(quota)
        for text in table["text"].to_pylist()
    ]
    total = sum(len(piece.encode()) for piece in pieces)
    assert total == pytest.approx(20_000, rel=0.05)
    assert sum(len(piece.encode()) for piece in pieces if not piece.isascii()) / total == pytest.approx(0.29, abs=0.03)


def list_tokens(content):
    return [
        token.translate({code: byte for byte, code in tokenizer._BYTE_SUBSTITUTES.items()}).encode("latin-1")
        for token in json.loads(content)["model"]["vocab"]
    ]


def test_vocabulary_excludes_single_page_names(workspace):
    page = "Zyxquorth Wojcjech wrote。欧阳翀赟说。" * 40
    for index, snapshot in enumerate("abcd"):
        rows = [{"text": f"{text} ferry 渡船"} for text in workspace.generate_texts(index, 10)]
        rows.append(
            {"text": f"{page} {workspace.generate_texts(10 + index, 1)[0]}", "url": "https://example.org/profile"}
        )
        workspace.add_snapshot("crawl", "web", snapshot, rows)
    workspace.run_stages()
    assert workspace.build_release(vocab_size=400).token_format.vocab_size == 400
    tokens = list_tokens((workspace.output / tokenizer.FILE).read_bytes())
    assert {b" ferry", " 渡船".encode()} <= set(tokens)
    assert not [token for token in tokens for name in ("Zy", "quo", "Woj", "欧", "翀", "赟") if name.encode() in token]


@given(st.lists(st.text("ab 河水", max_size=30), max_size=8))
@settings(max_examples=25, deadline=None)
def test_every_merged_token_occurs_in_three_distinct_texts(texts):
    for token in list_tokens(tokenizer.train_bpe(texts * 3, 280, min_documents=3)):
        assert len(token) == 1 or sum(token in text.encode() for text in set(texts)) >= 3
