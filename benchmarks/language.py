"""Quality and speed of the `language` stage: `python -m benchmarks.language DATA [--peer lid.176.ftz] [--held-out]`."""

import argparse
import re
import tempfile
import time
from collections import Counter, defaultdict
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.stages.language.stage import LanguageSettings, judge_language
from corpus_assets.stages.language.train import train_model
from corpus_assets.stages.training_data import read_examples

Labelled = list[tuple[str, str]]

SHORT = 40
"""Bytes, below which a sentence is short."""
HELD_OUT = 200
"""Sentences from the end of each source. NTREX keeps its articles in order, so these are whole articles."""
NTREX_SENTENCES = 1997
UNSEEN = {"ner_en_uner": "en", "ner_en_wnut17": "en", "tox_en_wikitalk": "en", "tox_zh_cold": "zh"}


def load_rows(file: Path) -> list[dict]:
    return [row for _, row in read_examples([file], ["text"])]


def get_verdicts(texts: list[str], settings: LanguageSettings) -> list[str]:
    """Return each text's language if it is kept, or else the drop reason."""
    verdicts = judge_language(pa.table({"text": texts}), settings)
    reasons, codes = (pa.array(column, pa.string()) for column in (verdicts.reason, verdicts.signals["language"]))
    return pc.coalesce(reasons, codes).to_pylist()


def report_f1(title: str, sentences: Labelled, settings: LanguageSettings) -> None:
    for name, rows in ((title, sentences), ("  short ones", [s for s in sentences if len(s[0].encode()) < SHORT])):
        pairs = Counter(
            zip((code for _, code in rows), get_verdicts([text for text, _ in rows], settings), strict=True)
        )
        figures = []
        for code in ("en", "zh"):
            true, results = (sum(count for pair, count in pairs.items() if pair[side] == code) for side in (0, 1))
            figures.append(f"{code} F1 {2 * pairs[code, code] / max(true + results, 1):.3f} (of {true})")
        print(f"{name}: {len(rows)} sentences, {', '.join(figures)}")


def split_training_data(file: Path) -> tuple[dict[str, list[str]], Labelled]:
    """Hold out the end of every source, and of every translation of NTREX that a language has."""
    training, held_out = defaultdict(list), []
    for (code, source), group in groupby(load_rows(file), lambda row: (row["lang"], row["source"])):
        texts = [row["text"] for row in group]
        size = len(texts) / (max(1, round(len(texts) / NTREX_SENTENCES)) if source == "ntrex" else 1)
        for number, text in enumerate(texts):
            if number % size >= size - min(HELD_OUT, size / 5):
                held_out.append((text, code))
            else:
                training[code].append(text)
    return training, held_out


def report_speed(title: str, texts: list[str], settings: LanguageSettings) -> None:
    """Compare the stage's speed with plain fastText prediction on the whole text."""
    model, batch = settings.model_ref.load(), pa.table({"text": texts})
    start = time.process_time()
    judge_language(batch, settings)
    middle = time.process_time()
    for text in texts:
        model.predict(text.lower().replace("\n", " "))
    ours, plain = middle - start, time.process_time() - middle
    size = batch.nbytes / len(texts)
    print(
        f"{title} of {size:.0f} bytes: {1000 * ours / len(texts):.3f} ms each, {plain / ours:.1f} times the plain way"
    )


def print_report(data_directory: Path, settings: LanguageSettings) -> None:
    print(f"\n{settings.model.name}")
    sentences = [
        (sentence, row["lang"])
        for row in load_rows(data_directory / "text/lid_xquad.jsonl.gz")
        for sentence in re.split(r"(?<=[。！？।])|(?<=\w{3}[.?!])\s", row["text"])
        if any(map(str.isalpha, sentence))
    ]
    report_f1("XQuAD", sentences, settings)
    for name, code in UNSEEN.items():
        texts = [row["text"] for row in load_rows(data_directory / f"text/{name}.jsonl.gz")][:5000]
        print(f"{name}: {get_verdicts(texts, settings).count(code) / len(texts):.1%} of {len(texts)} kept as {code}")
    pages = [
        row["text"]
        for file in sorted(data_directory.glob("web/*/gold.jsonl.gz"))
        for row in load_rows(file)
        if row["text"]
    ]
    print(f"{len(pages)} web pages: {dict(Counter(get_verdicts(pages, settings)).most_common())}")
    report_speed("Pages", pages, settings)
    report_speed("Snippets", [page[at : at + 300] for page in pages for at in range(0, len(page), 900)], settings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer", type=Path, help="another fastText model to run through the stage")
    parser.add_argument("--held-out", action="store_true", help="also train without part of the data, and test on it")
    arguments = parser.parse_args()
    peers = [LanguageSettings(model=arguments.peer)] if arguments.peer else []
    for settings in (LanguageSettings(), *peers):
        print_report(arguments.data, settings)
    if arguments.held_out:
        training, held_out = split_training_data(arguments.data / "text/language_train.jsonl.xz")
        with tempfile.TemporaryDirectory() as directory:
            train_model(training, model := Path(directory, "retrained.bin"))
            print()
            for settings in (LanguageSettings(model=model), *peers):
                report_f1(f"Held out, {settings.model.name}", held_out, settings)


if __name__ == "__main__":
    main()
