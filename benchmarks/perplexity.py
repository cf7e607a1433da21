"""Quality and speed of the `perplexity` stage on unseen text: `python -m benchmarks.perplexity DATA`."""

import argparse
import random
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.perplexity_data import load_book, load_rows
from corpus_assets.stages.language import stage as language
from corpus_assets.stages.perplexity import stage as perplexity

MISREADINGS = (("utf-8", "gbk"), ("utf-8", "big5"), ("gbk", "big5"), ("big5", "gbk"), ("utf-8", "cp1252"))
RANDOM = random.Random(0)


def split_passages(text: str, size: int) -> list[str]:
    return [text[start : start + size] for start in range(0, len(text) - size, size)]


def shuffle_characters(text: str) -> str:
    return "".join(RANDOM.sample(text, len(text)))


def shuffle_word_interior(word: str) -> str:
    return word[0] + shuffle_characters(word[1:-1]) + word[-1]


def corrupt_texts(
    texts: list[str], pattern: str, share: float, spoil: Callable[[str], str] = shuffle_characters
) -> list[str]:
    return [re.sub(pattern, lambda run: spoil(run[0]) if RANDOM.random() < share else run[0], text) for text in texts]


def load_clean_sets(data_directory: Path) -> dict[str, list[str]]:
    xquad, books = load_rows(data_directory / "text/lid_xquad.jsonl.gz"), data_directory / "books"
    return {
        "English news": [row["text"] for row in load_rows(data_directory / "text/rewrites_en_onestop.jsonl.gz")],
        "English encyclopedia": [row["text"] for row in xquad if row["lang"] == "en"],
        "Chinese encyclopedia": [row["text"] for row in xquad if row["lang"] == "zh"],
        "English books": split_passages(
            load_book(books / "11-0.txt", "en") + load_book(books / "972.txt", "en", "latin-1"), 800
        ),
        "Old Chinese novel, Simplified": split_passages(load_book(books / "sanguo-gbk.txt", "zh", "gb18030"), 300),
        "Old Chinese novel, Traditional": split_passages(load_book(books / "25328-0.txt", "zh"), 300),
        "Maths problems": [row["text"] for row in load_rows(data_directory / "text/bench_gsm8k.jsonl.gz")],
        "Web pages": [
            row["text"] for file in sorted(data_directory.glob("web/*/gold.jsonl.gz")) for row in load_rows(file)
        ],
    }


def generate_garbled_sets(english: list[str], chinese: list[str]) -> Iterator[tuple[str, list[str]]]:
    for share in (0.1, 0.2, 0.3, 0.5):
        yield f"English, {share:.0%} of words shuffled", corrupt_texts(english, "[A-Za-z]+", share)
    yield (
        "English, 30% of long words shuffled inside",
        corrupt_texts(english, "[A-Za-z]{4,}", 0.3, shuffle_word_interior),
    )
    yield "Chinese, each clause shuffled", corrupt_texts(chinese, "[一-鿿]+", 1)
    yield "Chinese, shuffled in fours", corrupt_texts(chinese, "[一-鿿]{2,4}", 1)
    yield "Chinese, half of the clauses shuffled", corrupt_texts(chinese, "[一-鿿]+", 0.5)
    yield "English, read as UTF-16", [text.encode().decode("utf-16-le", "ignore") for text in english]
    for written, read in MISREADINGS:
        yield (
            f"Chinese, {written} read as {read}",
            [t.encode(written, "ignore").decode(read, "ignore") for t in chinese],
        )


def filter_by_language(texts: list[str]) -> pa.Table:
    """Return the rows that `language` keeps."""
    table = pa.table({"text": texts, "url": pa.nulls(len(texts), pa.string())})
    verdicts = language.judge_language(table, language.LanguageSettings())
    return table.append_column("language", [verdicts.signals["language"]]).filter([not r for r in verdicts.reason])


def print_row(name: str, texts: list[str]) -> None:
    table = filter_by_language(texts)
    verdicts = perplexity.judge_perplexity(table, perplexity.PerplexitySettings())
    median = np.median([value for value in verdicts.signals["perplexity"] if value] or [np.nan])
    print(f"| {name} | {len(texts):,} | {len(table):,} | {Counter(verdicts.reason)[None]:,} | {median:,.1f} |")


def seconds(stage: Callable[[], object]) -> float:
    start = time.process_time()
    stage()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    clean = load_clean_sets(parser.parse_args().data)
    print("| Set | Texts | After `language` | After `perplexity` | Median perplexity |\n|---|---|---|---|---|")
    english = clean["English news"] + clean["English encyclopedia"]
    for name, texts in (*clean.items(), *generate_garbled_sets(english, clean["Chinese encyclopedia"])):
        print_row(name, texts)
    pages = filter_by_language(clean["Web pages"])
    ours = min(seconds(lambda: perplexity.judge_perplexity(pages, perplexity.PerplexitySettings())) for _ in range(3))
    base = min(seconds(lambda: language.judge_language(pages, language.LanguageSettings())) for _ in range(3))
    size = pages["text"].nbytes / len(pages) / 1000
    print(f"\n{1000 * ours / len(pages):.2f} ms a page of {size:.1f} kB, {ours / base:.2f} times `language`.")


if __name__ == "__main__":
    main()
