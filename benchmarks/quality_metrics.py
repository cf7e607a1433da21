"""The held-out crawl sample, and the statistics and tables that the quality benchmarks share."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.perplexity_data import load_rows
from benchmarks.quality_references import Row, compute_hash, get_host

GRADE_CLASSES = {"Spam": (0,), "Junk": (0, 1), "Ordinary": (2,), "Good": (3, 4)}
LANGUAGES = {"English": ("en",), "Chinese": ("zh-Hans", "zh-Hant")}
SCRIPTS = {"Simplified": ("zh-Hans",), "Traditional": ("zh-Hant",)}
MISSING = "n/a"


def load_held_out_rows(data_directory: Path) -> list[Row]:
    """Return the graded HPLT v3 documents of the quarter of hosts that training excludes."""
    rows = load_rows(data_directory / "quality/graded.jsonl.gz")
    return [row for row in rows if row["source"] == "hplt3" and compute_hash(get_host(row["url"])) % 4 == 0]


def select_rows(rows: Iterable[Row], field: str, values: Sequence[object]) -> list[Row]:
    return [row for row in rows if row[field] in values]


def format_share(flags: Iterable[bool]) -> str:
    """Format the share of true `flags` with its 95% Wilson interval and the counts."""
    if not (values := list(flags)):
        return MISSING
    low, high = stats.binomtest(sum(values), len(values)).proportion_ci(method="wilson")
    return f"{np.mean(values):.1%} ({100 * low:.0f}-{100 * high:.0f}), {sum(values)}/{len(values)}"


def compute_auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    return (np.sign(positives[:, None] - negatives).mean() + 1) / 2


def format_auc(positives: Sequence[float], negatives: Sequence[float]) -> str:
    """Format the AUC of the scores of `positives` against `negatives`, with its 95% bootstrap interval."""
    if min(len(positives), len(negatives)) < 2:
        return MISSING
    samples = np.array(positives), np.array(negatives)
    low, high = stats.bootstrap(samples, compute_auc, n_resamples=2000, method="percentile", rng=0).confidence_interval
    return f"{compute_auc(*samples):.3f} ({low:.2f}-{high:.2f})"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table."""
    print(f"\n{title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
