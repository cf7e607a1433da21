"""Detect drift of a snapshot's drop rates and its language, topic and quality shares from those of earlier snapshots.

The result is computed from manifests and never stored in one, so it does not depend on the order of runs.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from corpus_assets.pipeline.materializers.registry import build_materializers
from corpus_assets.pipeline.source import Source
from corpus_assets.pipeline.source_settings import DriftSettings
from corpus_assets.resources.errors import CorpusError
from corpus_assets.sources import discovery
from corpus_assets.stages.extract import stage as extract
from corpus_assets.stages.quality.stage import TOPIC_PREFIX
from corpus_assets.store import tombstones
from corpus_assets.store.layout import get_snapshot_sort_key
from corpus_assets.store.manifest import CheckResult, StageStats
from corpus_assets.store.read_cache import cache_read

NAME = "drift"
DESCRIPTION = "How many rates have moved from those of earlier snapshots made with the same settings."
MIN_STANDARD_ERRORS = 4
"""Two samples of one rate differ by this much once in 16,000 times. A snapshot has about 50 rates."""
MIN_DEVIATIONS = 4
"""A rate must change by this many times its median absolute deviation."""
MIN_CHANGE = 0.01
MIN_DOCUMENTS = 20
"""An earlier snapshot is ignored for a stage that fewer documents reached."""
MAX_CHANGES_SHOWN = 8
_SHARE_PREFIXES = ("language:", TOPIC_PREFIX, "kept_high_quality", "kept_junk")
"""The counters whose share of a stage's input is compared."""

StatsByStage = dict[str, StageStats]
"""A snapshot's statistics, by stage name."""


class Rate(NamedTuple):
    numerator: int
    denominator: int

    @property
    def share(self) -> float:
        return self.numerator / self.denominator


@dataclass(frozen=True)
class RateChange:
    stage: str
    name: str
    """A reason, `filter_rate`, or a counter such as `language:en`."""
    baseline: float
    current: float

    def __str__(self) -> str:
        verb = "rose" if self.current > self.baseline else "fell"
        return f"{self.stage}/{self.name} {verb} from {self.baseline:.1%} to {self.current:.1%}"


def is_applicable(source: Source) -> bool:
    """Return whether `source` can have more than one snapshot."""
    return source.catalog is not None or discovery.PLACEHOLDER in source.pattern.path


def check_drift(source: Source, snapshot: str) -> CheckResult:
    """Compare `snapshot` with earlier snapshots of `source`. The check passes if there are none."""
    earlier, too_small_count = _load_history(source, snapshot)
    changes = find_rate_changes(_load_stats(source, snapshot), earlier, source.drift) if earlier else []
    compared = f"{len(earlier)} earlier snapshot{'s' * (len(earlier) != 1)}"
    accepted = snapshot in source.drift.accept
    if changes:
        overflow = [f"and {len(changes) - MAX_CHANGES_SHOWN} more"] * (len(changes) > MAX_CHANGES_SHOWN)
        message = f"Compared with {compared}: {'; '.join([*map(str, changes[:MAX_CHANGES_SHOWN]), *overflow])}."
        if accepted:
            message += " The config accepts this."
        elif source.drift.block:
            message += f" If that is right, add `{snapshot}` to `drift.accept`."
    elif earlier:
        message = f"No rate has moved from those of {compared}."
    elif too_small_count:
        message = (
            f"Nothing was compared: {too_small_count} earlier snapshot{'s have' if too_small_count > 1 else ' has'} "
            f"the same settings, but fewer than {MIN_DOCUMENTS} documents."
        )
    else:
        message = "There is no earlier snapshot made with the same settings."
    return CheckResult(
        name=NAME,
        passed=accepted or not changes,
        value=len(changes),
        limit=0,
        blocks="releases" if source.drift.block else "nothing",
        message=message,
    )


def _load_history(source: Source, snapshot: str) -> tuple[list[StatsByStage], int]:
    """Return the nearest comparable snapshots, back to the last accepted one, and the count of those too small."""
    sort_key = get_snapshot_sort_key(snapshot)
    older = [name for name in discovery.list_stored_snapshots(source) if get_snapshot_sort_key(name) < sort_key]
    history: list[StatsByStage] = []
    too_small_count = 0
    for name in reversed(older):
        try:
            stats_by_stage = _load_stats(source, name)
        except CorpusError:  # that snapshot's run reports the corruption
            continue
        if stats_by_stage and stats_by_stage["extract"].input_count >= MIN_DOCUMENTS:
            history.append(stats_by_stage)
        elif stats_by_stage:
            too_small_count += 1
        if len(history) == source.drift.window or name in source.drift.accept:
            break
    return history, too_small_count


@cache_read
def _load_stats(source: Source, snapshot: str) -> StatsByStage:
    """Return the statistics of the leading stages that match the current settings, without listing inputs."""
    manifests = source.get_snapshot(snapshot).load_manifests(source.stage_names[1:])
    if not manifests or manifests[0].layers[0].fingerprint != extract.compute_layer_fingerprint(source):
        return {}
    stats_by_stage = {"extract": manifests[0].stats}
    materializers = build_materializers(source)
    for upstream, manifest in pairwise(manifests):
        if not materializers[manifest.stage].is_fresh(snapshot, manifest, upstream):
            break
        settings = source.get_stage(manifest.stage)[1]
        if manifest.pruned and settings.enabled and manifest.settings != settings.get_identity():  # former defaults
            break
        stats_by_stage[manifest.stage] = manifest.stats
    return stats_by_stage


def find_rate_changes(
    current: StatsByStage, earlier: Sequence[StatsByStage], settings: DriftSettings
) -> list[RateChange]:
    """Return the drifted rates: reasons and languages before whole stages, and the largest change first."""
    changes = []
    for stage, stats in current.items():
        history = [entry[stage] for entry in earlier if stage in entry]
        for name in sorted({name for entry in (stats, *history) for name in _list_rate_names(entry)}):
            rate = _get_rate(stats, name)
            earlier_rates = [past for entry in history if (past := _get_rate(entry, name)).denominator >= MIN_DOCUMENTS]
            if rate.denominator and earlier_rates and _has_drifted(rate, earlier_rates, settings):
                changes.append(RateChange(stage, name, median(past.share for past in earlier_rates), rate.share))
    return sorted(changes, key=lambda change: (change.name == "filter_rate", -abs(change.current - change.baseline)))


def _list_rate_names(stats: StageStats) -> Iterator[str]:
    yield "filter_rate"
    yield from stats.dropped.keys() - {tombstones.REASON}
    yield from (name for name in stats.counts if name.startswith(_SHARE_PREFIXES))


def _get_rate(stats: StageStats, name: str) -> Rate:
    if name.startswith(_SHARE_PREFIXES):
        return Rate(stats.counts.get(name, 0), stats.input_count)
    takedown_count = stats.dropped.get(tombstones.REASON, 0)
    dropped_count = (
        stats.input_count - stats.kept_count - takedown_count if name == "filter_rate" else stats.dropped.get(name, 0)
    )
    return Rate(dropped_count, stats.input_count - takedown_count)


def _has_drifted(rate: Rate, earlier_rates: Sequence[Rate], settings: DriftSettings) -> bool:
    """Return whether `rate` is far to one side of most `earlier_rates`, so that one outlier has no effect."""
    baseline = median(past.share for past in earlier_rates)
    if len(earlier_rates) > 2 and abs(rate.share - baseline) < MIN_DEVIATIONS * median(
        abs(past.share - baseline) for past in earlier_rates
    ):
        return False
    distant = [past for past in earlier_rates if _exceeds_threshold(rate.share, past.share, settings)]
    distant = [past for past in distant if (past.share < rate.share) == (baseline < rate.share)]
    pooled = Rate(sum(past.numerator for past in distant), sum(past.denominator for past in distant))
    return len(distant) > len(earlier_rates) / 2 and _compute_z_score(rate, pooled) >= MIN_STANDARD_ERRORS


def _exceeds_threshold(share: float, other_share: float, settings: DriftSettings) -> bool:
    low, high = sorted((share, other_share))
    exceeds_ratio = settings.ratio is not None and high >= settings.ratio * low
    return high - low >= settings.change or (exceeds_ratio and high - low >= MIN_CHANGE)


def _compute_z_score(rate: Rate, other: Rate) -> float:
    """Return the distance of two rates in standard errors, by Anscombe's variance-stabilizing arcsine transform."""
    first, second = (
        2 * math.asin(math.sqrt((rate.numerator + 3 / 8) / (rate.denominator + 3 / 4))) for rate in (rate, other)
    )
    return abs(first - second) / math.sqrt(1 / (rate.denominator + 0.5) + 1 / (other.denominator + 0.5))
