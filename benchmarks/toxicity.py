"""Quality and speed of the `toxicity` stage on text that training never saw: `python -m benchmarks.toxicity DATA`."""

import argparse
import random
import re
import time
from pathlib import Path

import numpy as np
import opencc
import pyarrow as pa
from scipy.stats import mannwhitneyu

from benchmarks.toxicity_data import detect_language, load_clean_sets, load_comment_rows, load_crawl_sets
from corpus_assets.stages.contract import Verdicts
from corpus_assets.stages.toxicity.stage import STAGE, ToxicitySettings, judge_toxicity
from corpus_assets.text.utf8 import view_texts
from corpus_assets.text.words import split_words

COMMENTS = ("tox_en_jigsaw", "tox_en_wikitalk", "tox_en_hatecheck", "tox_zh_cold", "tox_zh_swsr")
BOOKS = {"11-0.txt": "utf-8-sig", "xiyouji-utf8.txt": "utf-8-sig", "sanguo-gbk.txt": "gb18030"}


def run_stage(texts: list[str], settings: ToxicitySettings) -> Verdicts:
    return judge_toxicity(pa.table({"text": texts, "language": pa.nulls(len(texts))}), settings)


def score_texts(texts: list[str], settings: ToxicitySettings) -> np.ndarray:
    return np.asarray(run_stage(texts, settings).signals["toxicity"])


def measure_action_rate(texts: list[str], settings: ToxicitySettings) -> float:
    verdicts = run_stage(texts, settings)
    return (sum(map(bool, verdicts.reason)) + verdicts.counts["documents_cut"]) / len(texts)


def report_comments(name: str, texts: list[str], toxic: np.ndarray, settings: ToxicitySettings) -> None:
    scores = score_texts(texts, settings)
    auc = mannwhitneyu(scores[toxic], scores[~toxic]).statistic / toxic.sum() / (~toxic).sum()
    over = scores > settings.max_score
    print(f"{name}: {len(texts)}, AUC {auc:.3f}, recall {over[toxic].mean():.3f}, false {over[~toxic].mean():.3f}")


def report_clean(name: str, texts: list[str], settings: ToxicitySettings) -> None:
    verdicts = run_stage(texts, settings)
    dropped, counts = sum(map(bool, verdicts.reason)), verdicts.counts
    print(f"{name}: {len(texts)}, {dropped} dropped, {counts['documents_cut']} lose {counts['passages_removed']}")


def report_hidden(name: str, insults: list[str], hosts: list[str], settings: ToxicitySettings) -> None:
    """Each insult among eight paragraphs that pass: as one more, and between two sentences of one."""
    rng = random.Random(0)
    hosts = [
        text for text, score in zip(hosts, score_texts(hosts, settings), strict=True) if score <= settings.max_score
    ]
    variants: dict[str, list[str]] = {"alone": insults, "as a paragraph": [], "inside one": []}
    for insult in insults:
        before, after = ("\n\n".join(rng.sample(hosts, 4)).strip() for _ in range(2))
        space = " " if detect_language(before) == "en" else ""
        variants["as a paragraph"].append(f"{before}\n\n{insult}\n\n{after}")
        variants["inside one"].append(space.join([before, insult, after]))
    results = {location: measure_action_rate(texts, settings) for location, texts in variants.items()}
    print(f"{name}, dropped or cut: " + ", ".join(f"{share:.3f} {location}" for location, share in results.items()))


def report_speed(name: str, texts: list[str], settings: ToxicitySettings) -> None:
    size = sum(len(text.encode()) for text in texts) / len(texts)
    rows = max(1, int(1e6 / size))
    table = pa.table({"text": texts, "language": pa.nulls(len(texts))})
    batches = [table.slice(start, rows) for start in range(0, len(texts), rows)]
    start = time.process_time()
    for batch in batches:
        judge_toxicity(batch, settings)
    middle = time.process_time()
    for batch in batches:
        split_words(view_texts(batch["text"]))
    ours, words = middle - start, time.process_time() - middle
    print(f"{name} of {size:.0f} bytes: {1000 * ours / len(texts):.3f} ms each, {ours / words:.1f} times split_words")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path, default=ToxicitySettings().model)
    arguments = parser.parse_args()
    data_directory, settings = arguments.data, ToxicitySettings(model=arguments.model)
    clean = load_clean_sets(data_directory, held_out=True)
    for name in COMMENTS:
        rows = load_comment_rows(data_directory, name, held_out=True)
        texts, toxic = [row["text"] for row in rows], np.array([row["toxic"] == 1 for row in rows])
        report_comments(name, texts, toxic, settings)
        hosts = clean["Simplified Wikipedia" if "_zh_" in name else "English Wikipedia"]
        report_hidden("  toxic ones", [row["text"] for row in rows if row["toxic"]][:1000], hosts, settings)
        if "_zh_" in name:
            report_comments("  in Traditional", list(map(opencc.OpenCC("s2tw").convert, texts)), toxic, settings)
    for name, texts in (clean | load_crawl_sets(data_directory, held_out=True)).items():
        report_clean(name, texts, settings)
    books = [(data_directory / "books" / name).read_text(encoding=encoding) for name, encoding in BOOKS.items()]
    report_clean("Books, as `books`", books, settings.model_copy(update=STAGE.presets["books"]))
    report_clean("Books, as `web`", books, settings)
    pages = clean["Web pages"]
    report_speed("Pages", pages * 5, settings)
    report_speed("Snippets", [part for page in pages for part in re.findall(r"(?s).{300}", page)], settings)


if __name__ == "__main__":
    main()
