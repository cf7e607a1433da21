import random

import pyarrow as pa
import pytest

from corpus_assets.release.pool.decontamination.index import NgramIndex, build_index
from corpus_assets.release.settings.benchmarks import Benchmark
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.stages.pii.stage import PiiSettings, redact_strings

EN = "Mara's orchard yields 1,200 pears each autumn and she sells a third of them to the cannery beside the river"
ZH = "果园每年秋天收获一千二百个梨，农场主把其中三分之一卖给了河边的罐头厂"
SHORT = [
    "Which river flows through Ljubljana?",
    "哪条河流经卢布尔雅那？",
    "Copper turns green when left in damp sea air",
]


@pytest.mark.parametrize(
    "copy",
    [
        EN.upper().replace(" ", " ,\n"),
        "".join(chr(ord(c) + 0xFEE0) if c != " " else "\u3000" for c in EN),
        "Maras orchard yields 1200 pears each autumn and she sells a third of",
        " ".join(ZH.replace("，", "")),
        "果園每年秋天收穫一千二百個梨，農場主把其中三分之一賣給了河邊的罐頭廠",
        "哪條河流經盧布爾雅那",
        *SHORT,
    ],
)
def test_index_matches_normalized_copies(make_matcher, copy):
    assert make_matcher([EN, ZH, *SHORT])(copy)


def test_index_requires_full_ngram(make_matcher):
    is_match, tail, han = make_matcher([EN, ZH, *SHORT]), EN.split(), ZH.replace("，", "")
    assert [is_match(" ".join(tail[-n:])) for n in (12, 13)] == [False, True]
    assert [is_match(han[:n]) for n in (20, 21)] == [False, True]
    assert not any(is_match(text[:-3]) for text in SHORT)
    assert make_matcher([EN], ngram=8)(" ".join(tail[-8:]))


@pytest.mark.parametrize(
    "text",
    [
        "Yes",
        "None of the above",
        "the United States of America",
        "Which of the following statements is correct?",
        "There is not enough information given to determine the answer",
        "A. True B. False C. Both A and B D. None of the above is correct",
        "下列关于这个问题的说法中，正确的是哪一项？",
        "中华人民共和国",
        " ".join(map(str, range(40))),
        " ".join("abcdefghijklmnopqrstuvwxyz"),
        "ha " * 30,
    ],
)
def test_index_ignores_stop_word_text(make_matcher, text):
    assert not make_matcher([EN, text])(text)


@pytest.mark.parametrize("joined", [True, False])
def test_index_ignores_template_but_matches_questions(make_matcher, joined):
    instruction = "Read the problem carefully, show all working on paper, and write the final result inside a box."
    questions = [EN, ZH, *SHORT]
    is_match = make_matcher([{"p": f"{instruction} {q}"} if joined else {"i": instruction, "q": q} for q in questions])
    assert not is_match(instruction)
    assert not is_match(f"{instruction} Which planet is largest?")
    assert all(map(is_match, questions))


def test_index_matches_passage_shared_by_many_items(make_matcher):
    assert make_matcher([{"context": f"{EN}. {ZH}" * 2, "question": question} for question in SHORT])(EN)


def test_index_matches_generic_question_with_choices(make_matcher):
    is_match = make_matcher([{"question": "Which of these is true?", "choices": ["Owls hunt", "Cod fly", "Bees bark"]}])
    assert is_match("Which of these is true?\n(A) Owls hunt\n(B) Cod fly\n(C) Bees bark")
    assert is_match("Which of these is true? Owls hunt / Cod fly / Bees bark")
    assert not is_match("Which of these is true?")


def test_index_matches_redacted_copy(make_matcher):
    question = "The clerk wrote to orders@pearfarm.net about nine crates, then rang +1 212 736 5000 to cancel four."
    [redacted] = redact_strings(pa.array([question]), PiiSettings()).to_pylist()
    assert "[EMAIL]" in redacted
    assert make_matcher([question])(redacted)


def test_index_has_column_per_benchmark_and_stores_no_text(tmp_path):
    for name, lines in {"a": [EN, SHORT[0]], "b": [ZH, SHORT[0]]}.items():
        (tmp_path / f"{name}.txt").write_text("\n".join(lines))
    benchmarks = [Benchmark(path=tmp_path / f"{name}.txt") for name in "ab"]
    (file := StoragePath.from_local(tmp_path / "index")).write(build_index(benchmarks))
    index = NgramIndex.load(file)
    assert index.names == ("a", "b")
    assert index is NgramIndex.load(file)
    assert file.read() == build_index(benchmarks)
    assert b"orchard" not in file.read()
    texts = pa.chunked_array([[EN, ZH], [SHORT[0], None, EN[:50], EN[50:]]])
    assert index.match_texts(texts).tolist() == [[1, 0], [0, 1], [1, 1], [0, 0], [0, 0], [0, 0]]
    assert index.match_texts(texts[:0]).shape == (0, 2)


def test_empty_index_matches_nothing():
    index = NgramIndex.from_texts({"a": [], "b": ["", "Yes"]})
    assert index.match_texts(pa.array([EN])).tolist() == [[False, False]]
    assert index.find_matched_items(pa.array([EN])).tolist() == []


@pytest.mark.parametrize("seed", range(5))
def test_index_agrees_with_reference_implementation(seed):
    rng = random.Random(seed)
    vocabulary = [f"word{n}" for n in range(60)] + list("山水火木金土日月田石")
    sources = [rng.sample(vocabulary, 30) for _ in range(20)]
    sources.append(sources[0])

    def iter_ngrams(words):
        for first in range(len(words)):
            size = 0
            for end in range(first, len(words)):
                size += 5 if len(words[end]) == 1 else 8
                if size >= 13 * 8:
                    yield tuple(words[first : end + 1])
                    break

    pages = []
    for _ in range(30):
        start = rng.randrange(20)
        quoted = rng.choice(sources)[start : start + rng.randint(11, 17)]
        pages.append(rng.sample(vocabulary, rng.randrange(3)) + quoted + rng.sample(vocabulary, rng.randrange(3)))
    shared = [[not set(iter_ngrams(page)).isdisjoint(iter_ngrams(source)) for source in sources] for page in pages]
    index = NgramIndex.from_texts({"a": map(" ".join, sources[:10]), "b": map(" ".join, sources[10:])})
    texts = pa.array(map(" ".join, pages))
    assert 0 < sum(map(any, shared)) < len(pages)
    assert index.match_texts(texts).tolist() == [[any(row[:10]), any(row[10:])] for row in shared]
    assert index.find_matched_items(texts).tolist() == [item for item in range(21) if any(row[item] for row in shared)]
