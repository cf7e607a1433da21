"""Recall, false drops and speed of the `rights` stage: `python -m benchmarks.rights DATA [--entries N]`."""

import argparse
import os
import random
import re
import tempfile
import time
from pathlib import Path

import pyarrow as pa

from corpus_assets.stages.rights.stage import STAGE, RightsSettings, judge_origin, judge_text
from corpus_assets.stages.rights.works import read_works
from corpus_assets.stages.training_data import read_examples

BOOKS = {"English": ("1342-0.txt", "972.txt", "11-0.txt"), "Chinese": ("24264-0.txt", "xiyouji-utf8.txt")}
UNIT = {"English": r"\S+\s*", "Chinese": r"[\u4e00-\u9fff][^\u4e00-\u9fff]*"}
PASSAGE = {"English": 200, "Chinese": 300}
"""Words, or Han characters."""
TRIALS = 1000


def mutate_units(units: list[str], spare: list[str], every: int, rng: random.Random) -> list[str]:
    """Replace, delete or insert one unit in `every`, at random."""
    return [
        rng.choice([rng.choice(spare), "", unit + rng.choice(spare)]) if rng.random() < 1 / every else unit
        for unit in units
    ]


def build_cases(protected: list[str], free: list[str], size: int, rng: random.Random) -> dict[str, list[str]]:
    """Build test cases, each between two passages of the same book's unprotected half."""

    def cut(units: list[str], length: int) -> list[str]:
        start = rng.randrange(len(units) - length)
        return units[start : start + length]

    return {
        "Passage": cut(protected, size),
        **{f"Passage, 1 in {n} edited": mutate_units(cut(protected, size), free, n, rng) for n in (20, 15, 10, 5)},
        "Quotation, half as long": cut(protected, size // 2),
        "Ten quotations, a fifth as long": [u for _ in range(10) for u in cut(protected, size // 5) + cut(free, 20)],
        "Unprotected half": cut(free, size * 5),
    }


def report_books(data_directory: Path, directory: Path) -> RightsSettings:
    """Protect the first half of each book, so that the second is the hardest kind of innocent text."""
    halves: dict[str, list[tuple[list[str], list[str]]]] = {language: [] for language in BOOKS}
    directory.mkdir()
    for language, names in BOOKS.items():
        for name in names:
            units = re.findall(UNIT[language], next(read_works(data_directory / "books" / name)).text)
            halves[language].append((units[: len(units) // 2], units[len(units) // 2 :]))
            (directory / name).write_text("".join(halves[language][-1][0]), encoding="utf-8")
    settings, rng = RightsSettings(works=(directory,)), random.Random(0)
    for language, books in halves.items():
        texts: dict[str, list[str]] = {}
        for trial in range(TRIALS):
            protected, free = books[trial % len(books)]
            for name, units in build_cases(protected, free, PASSAGE[language], rng).items():
                start = rng.randrange(len(free) - 200)
                around = free[start : start + 100], free[start + 100 : start + 200]
                texts.setdefault(name, []).append("".join(around[0] + units + around[1]))
        for name, batch in texts.items():
            verdicts = judge_text(pa.table({"text": batch}), settings)
            dropped = 1 - verdicts.reason.null_count / TRIALS
            print(f"{language}, {name}: {dropped:.1%} dropped, longest {verdicts.signals['copied_words'].max()}")
    return settings


def report_pages(pages: pa.Table, title: str, judge, settings: RightsSettings) -> None:
    judge(pages.slice(0, 1), settings)
    start = time.process_time()
    reasons = [judge(pages.slice(first, 256), settings).reason for first in range(0, len(pages), 256)]
    item = 1000 * (time.process_time() - start) / len(pages)
    print(f"{title}: {item:.3f} ms a page, {sum(len(r) - r.null_count for r in reasons)} of {len(pages)} dropped")


def report_list(file: Path, line: str, entries: int) -> RightsSettings:
    with file.open("w") as lines:
        lines.writelines(line.format(number) + "\n" for number in range(entries))
    settings, start = RightsSettings(blocklists=(file,)), time.process_time()
    STAGE.verify(settings)
    print(f"{entries:,} lines like {line.format(1)}: indexed in {time.process_time() - start:.1f} s")
    return settings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--entries", type=int, default=5_000_000)
    arguments = parser.parse_args()
    rows = [row for _, row in read_examples(sorted(arguments.data.glob("web/*/gold.jsonl.gz")), ["url"])]
    empty = pa.nulls(len(rows), pa.string())
    columns = {name: [row[name] for row in rows] for name in ("url", "text")}
    pages = pa.table(columns | {"robots": ["index, follow"] * len(rows), "tdm_reservation": empty})
    with tempfile.TemporaryDirectory() as name:
        os.environ["CORPUS_CACHE"] = name
        report_pages(pages, "Default settings", judge_origin, RightsSettings())
        report_pages(pages, "Fingerprints", judge_text, report_books(arguments.data, Path(name, "works")))
        for line in ("site-{}.example.com", "0.0.0.0 site-{}.example.com", "https://www.example.com/user/{}/"):
            settings = report_list(Path(name, "list.txt"), line, arguments.entries)
        report_pages(pages, "With that list", judge_origin, settings)


if __name__ == "__main__":
    main()
