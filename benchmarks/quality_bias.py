"""`benchmarks.quality --bias`: the model's dependence on length, script, line breaks and politics, and its CPU time."""

import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean
from timeit import repeat

from opencc import OpenCC

from benchmarks.quality_metrics import (
    GRADE_CLASSES,
    LANGUAGES,
    SCRIPTS,
    format_share,
    print_table,
    select_rows,
)
from benchmarks.quality_references import Row
from corpus_assets import clean_texts
from corpus_assets.markup.html.page import PageSettings, read_page
from corpus_assets.stages.extract.training.pages import read_responses

CLASS_NAMES = ("Junk", "Ordinary", "Good")
TRUNCATION_BYTES = 1000
SHORT_BYTES, LONG_BYTES = 1500, 5000
TIMED_PAGE_COUNT = 300
_HALF_WIDTH = str.maketrans("，。！？：；（）、“”", ',.!?:;(),""')


def judge_rows(rows: list[Row], transform: Callable[[str], str] = str) -> list[Row]:
    """Return `rows` with the score and verdict of the `quality` stage alone, for their text after `transform`."""
    verdicts = clean_texts([transform(row["text"]) for row in rows], stages=["quality"]).to_pylist()
    return [
        row | {"quality": verdict["quality"], "is_dropped": verdict["dropped_by"] == "quality"}
        for row, verdict in zip(rows, verdicts, strict=True)
    ]


def truncate_text(text: str) -> str:
    """Truncate `text` at the first sentence or line end after `TRUNCATION_BYTES`."""
    offset = len(text.encode()[:TRUNCATION_BYTES].decode(errors="ignore"))
    match = re.compile(r"[。！？\n]|[.!?] ").search(text, offset)
    return text[: match.end()] if match else text


def list_counterfactuals() -> Iterator[tuple[str, tuple[str, ...], Callable[[str], str]]]:
    """Yield the name, language codes and function of each transformation that should preserve a document's grade."""
    for language, codes in LANGUAGES.items():
        yield f"{language}, truncated", codes, truncate_text
        yield f"{language}, line breaks removed", codes, partial(re.sub, r"\s*\n\s*", " ")
        yield f"{language}, a line per sentence", codes, partial(re.sub, r"([。！？]|[.!?](?= )) *(?!\s)", "\\1\n")
    yield "Simplified to Traditional", SCRIPTS["Simplified"], OpenCC("s2tw").convert
    yield "Traditional to Simplified", SCRIPTS["Traditional"], OpenCC("tw2s").convert
    yield "Chinese, half-width punctuation", LANGUAGES["Chinese"], lambda text: text.translate(_HALF_WIDTH)


def format_change(before: list[Row], after: list[Row]) -> str:
    """Format the number of dropped rows `before` and `after` a transformation, and the mean change of `quality`."""
    pairs = [(old["quality"], new["quality"]) for old, new in zip(before, after, strict=True)]
    change = fmean(new - old for old, new in pairs if None not in (old, new))
    counts = (sum(row["is_dropped"] for row in rows) for rows in (before, after))
    return "{} → {} of {}, {:+.3f}".format(*counts, len(before), change)


def split_by_class(rows: list[Row]) -> list[list[Row]]:
    return [select_rows(rows, "grade", GRADE_CLASSES[name]) for name in CLASS_NAMES]


def format_subset(rows: list[Row]) -> str:
    scores = [row["quality"] for row in rows if row["quality"] is not None]
    return format_share(row["is_dropped"] for row in rows) + (f"; {fmean(scores):.2f}" if scores else "")


def report_bias(rows: list[Row]) -> None:
    rows = judge_rows(rows)
    changes = []
    for name, codes, transform in list_counterfactuals():
        before = select_rows(rows, "lang", codes)
        after = judge_rows(before, transform)
        changes.append([name, *map(format_change, split_by_class(before), split_by_class(after), strict=True)])
    print_table("Dropped before and after, and the mean change of `quality`", ["", *CLASS_NAMES], changes)

    predicates: dict[str, Callable[[Row], bool]] = {
        "short": lambda row: len(row["text"].encode()) < SHORT_BYTES,
        "medium": lambda row: SHORT_BYTES <= len(row["text"].encode()) < LONG_BYTES,
        "long": lambda row: len(row["text"].encode()) >= LONG_BYTES,
        "politics": lambda row: row["topic"] == "politics",
        "other topics": lambda row: row["topic"] != "politics",
    }
    subsets = {
        f"{language}, {name}": list(filter(predicate, select_rows(rows, "lang", codes)))
        for language, codes in LANGUAGES.items()
        for name, predicate in predicates.items()
    }
    print_table(
        "Share dropped; mean `quality`",
        ["", *CLASS_NAMES],
        ([name, *map(format_subset, split_by_class(subset))] for name, subset in subsets.items()),
    )


def measure_seconds(function: Callable[[], object]) -> float:
    """Return the minimum CPU time of four calls, which excludes the first call's model loading."""
    return min(repeat(function, timer=time.process_time, repeat=4, number=1))


def measure_page_cost(pages: list[tuple[str, str]]) -> list[str]:
    """Return the CPU time per page of the `quality` stage and of the pipeline, and their ratio."""
    settings = PageSettings()

    def extract_texts() -> list[str | None]:
        return [read_page(html.encode(), "text/html; charset=utf-8", url, settings).text for url, html in pages]

    clean = partial(clean_texts, extract_texts())
    total_seconds = measure_seconds(extract_texts) + measure_seconds(clean)
    with_stage, without_stage = (measure_seconds(partial(clean, stages=[name])) for name in ("quality", "language"))
    stage_seconds = with_stage - without_stage
    milliseconds = (f"{1000 * seconds / len(pages):.2f} ms" for seconds in (stage_seconds, total_seconds))
    return [*milliseconds, f"{stage_seconds / total_seconds:.1%}"]


def report_cost(data_directory: Path) -> None:
    print_table(
        "CPU time per page, from HTML to `rights`, without I/O and `dedup`",
        ["Pages", "`quality`", "Pipeline", "Share"],
        (
            [name, *measure_page_cost(list(islice(read_responses(data_directory / "web" / name), TIMED_PAGE_COUNT)))]
            for name in ("wcxb", "unlabelled_zh_163")
        ),
    )
