"""Clustering: compares LSH bucket members and assigns each duplicate to a survivor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.stages.dedup.candidates import EDGES_SCHEMA, ShardGroup, build_edges, sort_ascending
from corpus_assets.stages.dedup.signatures import SIGNATURE_BYTES, to_byte_matrix
from corpus_assets.store.layers import Shard
from corpus_assets.store.shuffle import Shuffle

PAIRS_SCHEMA = pa.schema([("doc", pa.int64()), ("survivor", pa.int64()), ("exact", pa.bool_())])
OUTCOMES_SCHEMA = pa.schema(
    [("doc", pa.int64()), ("duplicate_of", pa.string()), ("cluster_size", pa.int64()), PAIRS_SCHEMA[2]]
)


def warm_up_kernels() -> None:
    """Compile the kernels that the search would otherwise compile at its first duplicate."""
    from corpus_assets.stages.dedup.kernels import choose_survivors, match_in_buckets

    rows, keys = np.zeros(0, np.int64), np.zeros(0, np.uint64)
    match_in_buckets(rows, keys, np.zeros((0, SIGNATURE_BYTES), np.uint8), keys, 1)
    choose_survivors(rows, rows, np.zeros(0, bool), np.zeros(1, np.uint8))


def _to_writable_arrays(table: pa.Table, *columns: str) -> list[np.ndarray]:
    """Return `columns` as writable arrays, since numba recompiles for each mix of writable and read-only."""
    return [np.require(table[name].to_numpy(), requirements="W") for name in columns]


def forward_partition(shuffle: Shuffle, partition: int) -> Iterator[pa.Table]:
    yield shuffle.read_partition(partition)


def find_near_edges(
    members: Shuffle, min_matching_bytes: int, dropped_bitmap: StoragePath | None, partition: int
) -> Iterator[pa.Table]:
    """Yield an edge from each member to a similar one of lower rank, skipping those set in `dropped_bitmap`."""
    table = members.read_partition(partition)
    if dropped_bitmap:
        docs = table["doc"].to_numpy()
        table = table.filter(np.frombuffer(dropped_bitmap.read(), np.uint8)[docs >> 3] >> (docs & 7) & 1 == 0)
    if not len(table):
        return
    from corpus_assets.stages.dedup.kernels import match_in_buckets

    keys, numbers = _to_writable_arrays(table, "key", "_numbers")
    order = np.lexsort((table["doc"].to_numpy(), table["rank"].to_numpy(), keys))
    matches = match_in_buckets(order, keys, to_byte_matrix(table["_signature"]), numbers, min_matching_bytes)
    rows = np.flatnonzero(matches >= 0)
    edges = build_edges(table, rows, matches[rows], exact=False)
    yield edges.group_by(EDGES_SCHEMA.names, use_threads=False).aggregate([])  # a pair shares many bands


def assign_survivors(edges: Sequence[Shuffle], document_count: int, bitmap_path: StoragePath) -> Iterator[pa.Table]:
    """Pair each dropped document with its survivor, in one pass over `edges` with one bit per document.

    If a document was kept only because all its matches were dropped, write the bitmap to `bitmap_path`.
    """
    from corpus_assets.stages.dedup.kernels import choose_survivors

    dropped = np.zeros(document_count // 8 + 1, np.uint8)
    unresolved_count = 0
    for partition in edges[0].partitions:
        table = pa.concat_tables(shuffle.read_partition(partition) for shuffle in edges)
        table = sort_ascending(table, *EDGES_SCHEMA.names)
        docs, others, exact = _to_writable_arrays(table, "doc", "other", "exact")
        survivors, partition_unresolved = choose_survivors(docs, others, exact, dropped)
        unresolved_count += partition_unresolved
        yield pa.table([np.where(exact, others, docs), survivors, exact], schema=PAIRS_SCHEMA).filter(survivors >= 0)
    if unresolved_count:
        bitmap_path.write(dropped.tobytes())


def build_outcomes(pairs: Shuffle, group: ShardGroup) -> Iterator[pa.Table]:
    """Yield a row, with the cluster size, for each survivor in `group` and for each of its duplicates."""
    table = pairs.read_partition(group.partition)
    if not len(table):
        return
    kept, cluster, sizes = np.unique(table["survivor"].to_numpy(), return_inverse=True, return_counts=True)
    ids = pa.concat_tables(ranked.shard.read(["id"]) for ranked in group.shards)["id"].take(kept - group.first_row)
    yield pa.table([table["doc"], ids.take(cluster), sizes[cluster] + 1, table["exact"]], schema=OUTCOMES_SCHEMA)
    yield pa.table([kept, pa.nulls(len(kept)), sizes + 1, np.zeros(len(kept), bool)], schema=OUTCOMES_SCHEMA)


@dataclass(frozen=True)
class ClusterLookup:
    outcomes: Shuffle

    def __call__(self, shard: Shard) -> pa.Table:
        """Return `duplicate_of`, `cluster_size` and `exact` for every row of `shard`."""
        table = self.outcomes.read_partition(self.outcomes.get_partition(shard.first_row))
        rows = table["doc"].to_numpy() - shard.first_row
        in_shard = np.flatnonzero((rows >= 0) & (rows < shard.row_count))
        indices = np.full(shard.row_count, -1)
        indices[rows[in_shard]] = in_shard
        table = table.take(pa.array(indices, mask=indices < 0))
        return pa.table(
            {
                "duplicate_of": table["duplicate_of"],
                "cluster_size": table["cluster_size"].fill_null(1),
                "exact": table["exact"].fill_null(False),
            }
        )
