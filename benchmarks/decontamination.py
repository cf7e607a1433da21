"""Recall, false drops and speed of decontamination: `python -m benchmarks.decontamination DATA`."""

import argparse
import json
import random
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import opencc
import pyarrow as pa

from corpus_assets.release.pool.decontamination.index import NgramIndex, build_index
from corpus_assets.release.settings.benchmarks import Benchmark
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.stages.training_data import read_examples
from corpus_assets.text.utf8 import view_texts
from corpus_assets.text.words import split_words

CLEAN = {
    "English": ("ref_en_wikitext2", "rewrites_en_onestop", "tox_en_wikitalk", "tox_en_jigsaw", "ner_en_uner"),
    "Chinese": ("tox_zh_cold", "ner_zh_uner"),
}
ITEMS = 1300
FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}


def load_texts(data_directory: Path, name: str) -> list[str]:
    return [row["text"] for _, row in read_examples([data_directory / "text" / f"{name}.jsonl.gz"], ["text"])]


def sample_sentences(texts: list[str], shortest: int, longest: int, rng: random.Random) -> list[str]:
    """Sample one Chinese sentence of the given length from each of `texts` that has one."""
    results = []
    for text in texts:
        fitting = [s for s in text.split("。") if shortest <= len(re.findall("[\u4e00-\u9fff]", s)) <= longest]
        results += rng.sample(fitting, min(1, len(fitting)))
    return results[:ITEMS]


def load_benchmark_index(paths: list[Path], directory: Path) -> NgramIndex:
    file = StoragePath.from_local(directory / f"{paths[0].name}.index")
    file.write(build_index([Benchmark(path=path) for path in paths]))
    return NgramIndex.load(file)


def build_edit_functions(rng: random.Random) -> dict[str, Callable[[str], str]]:
    def one_changed(text: str) -> str:
        unit = rng.choice(list(re.finditer(r"[A-Za-z0-9]+|[\u4e00-\u9fff]", text)))
        return f"{text[: unit.start()]} other {text[unit.end() :]}"

    return {
        "Copy": str,
        "Case, width, spacing": lambda text: text.upper().translate(FULL_WIDTH).replace(" ", " \n"),
        "No punctuation": lambda text: re.sub(r"[^\w\s]", "", text),
        "Simplified": opencc.OpenCC("t2s").convert,
        "Traditional": opencc.OpenCC("s2tw").convert,
        "One word changed": one_changed,
    }


def report_quality(data_directory: Path, directory: Path, clean: dict[str, list[str]]) -> None:
    """Report recall and false positives. Chinese items come from the first half of a set"""
    rng = random.Random(0)
    questions = load_texts(data_directory, "bench_gsm8k")
    last = [re.split(r"(?<=[.?]) +", question)[-1] for question in questions]
    sets = {
        "GSM8K": ("English", questions, []),
        "GSM8K, last sentence if 5-12 words": ("English", [s for s in last if 5 <= len(s.split()) <= 12], []),
    }
    for name in ("ref_zh_cmrc", "ref_zh_drcd"):
        texts = load_texts(data_directory, name)
        own, rest = texts[: len(texts) // 2], texts[-len(texts) // 3 :]
        sets[f"{name}, 21+ characters"] = ("Chinese", sample_sentences(own, 21, 200, rng), rest)
        sets[f"{name}, 13-20 characters"] = ("Chinese", sample_sentences(own, 13, 20, rng), rest)
    print("Items", "Count", *build_edit_functions(rng), "Clean texts dropped", sep=" | ")
    for number, (name, (language, items, rest)) in enumerate(sets.items()):
        path = data_directory / "text/bench_gsm8k.jsonl.gz" if items is questions else directory / f"{number}.json"
        if items is not questions:
            path.write_text(json.dumps(items))
        index, pages = load_benchmark_index([path], directory), clean[language]
        dropped = index.match_texts(pa.array(pages + rest))[:, 0]
        hosts = [page for page, gone in zip(pages, dropped, strict=False) if not gone]
        recalls = [
            index.match_texts(
                pa.array([f"{rng.choice(hosts)} {edit(item)} {rng.choice(hosts)}" for item in items])
            ).mean()
            for edit in build_edit_functions(rng).values()
        ]
        print(name, len(items), *(f"{r:.1%}" for r in recalls), f"{dropped.sum()} of {len(dropped)}", sep=" | ")


def measure_throughput(work: Callable[[pa.Array], object], texts: pa.Array) -> float:
    """Return megabytes per CPU second, the best of three runs."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        for first in range(0, len(texts), 4096):
            work(texts[first : first + 4096])
        seconds.append(time.process_time() - start)
    return texts.nbytes / min(seconds) / 1e6


def report_speed(data_directory: Path, directory: Path, clean: dict[str, list[str]]) -> None:
    names = ("ref_en_wiki", "ref_en_squad_sents", "ref_zh_cmrc", "ref_zh_drcd", "bench_gsm8k")
    start = time.process_time()
    index = load_benchmark_index([data_directory / "text" / f"{name}.jsonl.gz" for name in names], directory)
    size = sum(array.nbytes for array in index.table[:3]) / 1e6
    print(f"{len(index.table.hashes):,} n-grams, {size:.0f} MB, built in {time.process_time() - start:.1f} s")
    for language, texts in clean.items():
        matching = measure_throughput(index.match_texts, pa.array(texts))
        splitting = measure_throughput(lambda batch: split_words(view_texts(batch)), pa.array(texts))
        print(f"{language}: {matching:.0f} MB/s, {splitting / matching:.1f} times as long as splitting into words")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data_directory = parser.parse_args().data.resolve()
    clean = {
        language: [text for name in names for text in load_texts(data_directory, name)]
        for language, names in CLEAN.items()
    }
    with tempfile.TemporaryDirectory() as directory:
        report_quality(data_directory, Path(directory), clean)
        report_speed(data_directory, Path(directory), clean)


if __name__ == "__main__":
    main()
