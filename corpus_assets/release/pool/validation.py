"""Selection of the validation split: documents of each domain that have no copy in the pool."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.release.manifest import Size
from corpus_assets.release.pool.document_index import DocumentIndex, is_held_out
from corpus_assets.resources.compute.executor import Executor

MAX_DOCUMENTS, MAX_TOKENS = 1000, 2_000_000
"""The maximum validation size of one domain."""
SMALL_DOMAIN_SHARE = 0.2
"""A domain too small for the usual share gives one document, if that is at most this share of it."""

_CANDIDATE_COUNT = 3 * MAX_DOCUMENTS


def select_validation_rows(
    indexes: Sequence[Sequence[DocumentIndex]], pool_sizes: Mapping[str, Size], share: float, executor: Executor
) -> pa.Table:
    """Return the index rows to hold out: at most `share` of the pool's documents and of its tokens.

    Documents are taken in digest order, so that releases tend to hold out the same texts.
    """
    fractions = {domain: _CANDIDATE_COUNT / size.documents for domain, size in pool_sizes.items()}
    candidates = pa.concat_tables(executor.map(partial(_find_candidates, fractions), indexes)).sort_by("digest")
    digests = candidates["digest"].to_pylist()
    occurrences = sum(executor.map(partial(_count_occurrences, digests), indexes), Counter[int]())
    unique = candidates.filter(np.array([occurrences[digest] == 1 for digest in digests], bool))
    return unique.filter(_choose_rows(unique["domain"].to_pylist(), unique["tokens"].to_pylist(), pool_sizes, share))


def _find_candidates(fractions: Mapping[str, float], indexes: Sequence[DocumentIndex]) -> pa.Table:
    """Return the rows whose digest is in the lowest `fractions[domain]` of the digest range."""
    candidates = []
    for index in indexes:
        rows = index.read_columns(["digest", "tokens", "bytes", "domain", "language", "has_copies"])
        rows = rows.filter((pc.field("tokens") > 0) & ~pc.field("has_copies"))
        limits = np.array(list(fractions.values()))[pc.index_in(rows["domain"], pa.array(list(fractions))).to_numpy()]
        candidates.append(rows.filter(rows["digest"].to_numpy() / 2.0**64 <= limits))
    return pa.concat_tables(candidates)


def _count_occurrences(digests: Sequence[int], indexes: Sequence[DocumentIndex]) -> Counter[int]:
    counts: Counter[int] = Counter()
    for index in indexes:
        rows = index.read_columns(["digest", "tokens"])
        counts.update(rows["digest"].filter(is_held_out(rows, digests)).to_pylist())
    return counts


def _choose_rows(domains: list[str], tokens: list[int], pool_sizes: Mapping[str, Size], share: float) -> np.ndarray:
    """Choose one document of each domain if `share` allows, then fill each domain up to its `share`."""
    sizes = {domain: np.array([size.documents, size.tokens]) for domain, size in pool_sizes.items()}
    remaining = share * np.sum(list(sizes.values()), axis=0)
    minimum_quotas = {
        name: np.minimum(size * SMALL_DOMAIN_SHARE, (1, min(remaining[1] / len(sizes), MAX_TOKENS)))
        for name, size in sizes.items()
    }
    share_quotas = {name: np.minimum(size * share, (MAX_DOCUMENTS, MAX_TOKENS)) for name, size in sizes.items()}
    taken, chosen = {domain: np.zeros(2) for domain in sizes}, np.zeros(len(tokens), bool)
    for quotas in (minimum_quotas, share_quotas):
        for row, domain in enumerate(domains):
            cost = np.array([1, tokens[row]])
            if not chosen[row] and (cost <= remaining).all() and (taken[domain] + cost <= quotas[domain]).all():
                chosen[row], taken[domain], remaining = True, taken[domain] + cost, remaining - cost
    return chosen
