"""Each document's perplexity percentile within its language and snapshot, computed from histograms."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.store.global_context import GlobalContext
from corpus_assets.store.layers import Shard

_BINS_PER_DECADE, _DECADES = 4000, 8
"""Perplexities within 0.06% of each other share a bin, and so a percentile."""
_BIN_COUNT = _BINS_PER_DECADE * _DECADES
_COLUMNS = ["language", "perplexity"]
_GROUPS_PER_BATCH = 64

Histograms = dict[str, np.ndarray]


def compute_percentiles(context: GlobalContext, _settings: object) -> Callable[[Shard], pa.Table]:
    """Return a function that looks up a shard's percentiles. Scored documents count even if dropped."""
    totals: Histograms = {}
    for start in range(0, len(context.groups), _GROUPS_PER_BATCH):
        parts = context.executor.map(_build_histograms, context.groups[start : start + _GROUPS_PER_BATCH])
        totals = _sum_histograms(pair for part in (totals, *parts) for pair in part.items())
    ranks = {code: 100 * (counts.cumsum() - counts / 2) / counts.sum() for code, counts in totals.items()}
    return partial(_look_up_percentiles, {code: percentiles.astype(np.float32) for code, percentiles in ranks.items()})


def _bin_perplexities(shard: Shard) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield each language of `shard`, its scored row indices, and their histogram bins."""
    table = shard.read(_COLUMNS)
    scored = table["perplexity"].is_valid()
    for code in table["language"].filter(scored).unique().to_pylist():
        rows = np.flatnonzero(pc.and_kleene(scored, pc.equal(table["language"], code)).to_numpy())
        bins = np.log10(table["perplexity"].take(rows).to_numpy()) * _BINS_PER_DECADE
        yield code, rows, bins.clip(0, _BIN_COUNT - 1).astype(np.int64)


def _build_histograms(shards: list[Shard]) -> Histograms:
    return _sum_histograms(
        (code, np.bincount(bins, minlength=_BIN_COUNT))
        for shard in shards
        for code, _, bins in _bin_perplexities(shard)
    )


def _sum_histograms(parts: Iterable[tuple[str, np.ndarray]]) -> Histograms:
    totals: Histograms = {}
    for code, counts in parts:
        totals[code] = totals.get(code, 0) + counts
    return totals


def _look_up_percentiles(ranks: Histograms, shard: Shard) -> pa.Table:
    percentiles = np.full(shard.row_count, np.nan, np.float32)
    for code, rows, bins in _bin_perplexities(shard):
        percentiles[rows] = ranks[code][bins]
    return pa.table({"percentile": pa.array(percentiles, mask=np.isnan(percentiles))})
