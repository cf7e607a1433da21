"""The checks that all stages share."""

from collections.abc import Iterable
from typing import Any

from corpus_assets.sources.contract import Format
from corpus_assets.stages.contract import Check, Stage

FILES_READ = Check(
    "files_read",
    "Share of the files that could not be read to their end. Above the source's `tolerance`, releases fail.",
    lambda stats: len(stats.read_errors) / max(stats.counts.get("files", 0), 1),
    limit=0,
    integrity=True,
)
NOT_EMPTY = Check(
    "not_empty", "1 if the snapshot holds no document.", lambda stats: float(stats.input_count == 0), limit=0
)
COUNTS_RECONCILE = Check(
    "counts_reconcile",
    "Documents that reached the stage and are neither kept nor dropped for a reason.",
    lambda stats: abs(stats.input_count - stats.kept_count - sum(stats.dropped.values())),
    limit=0,
    integrity=True,
)


def _make_filter_rate_check(limit: float) -> Check:
    return Check("filter_rate", "Share of the documents that the stage drops.", lambda stats: stats.filter_rate, limit)


def build_checks(
    stages: Iterable[Stage[Any]], extract_rate: float = Format.max_filter_rate
) -> dict[str, tuple[Check, ...]]:
    """Return the checks of `collect`, `extract` and `stages`, by stage name."""
    checks = {
        "collect": (),
        "extract": (_make_filter_rate_check(extract_rate), NOT_EMPTY, FILES_READ, COUNTS_RECONCILE),
    }
    for stage in stages:
        rate = () if stage.max_filter_rate is None else (_make_filter_rate_check(stage.max_filter_rate),)
        checks[stage.name] = (*rate, *stage.checks, COUNTS_RECONCILE)
    return checks
