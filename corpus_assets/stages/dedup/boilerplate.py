"""Counts the lines that many documents of a snapshot share, and removes them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.store.global_context import GlobalContext
from corpus_assets.store.layers import Shard
from corpus_assets.store.shuffle import Shuffle, compute_partition_starts

LINE_KEYS_TYPE = pa.list_(pa.uint64())
COUNTS_SCHEMA = pa.schema([("key", pa.uint64()), ("shard", pa.int64()), ("documents", pa.int32())])
"""The document count of each line in each shard. A shard is identified by its first row index."""
FREQUENT_SCHEMA = pa.schema([COUNTS_SCHEMA[0], COUNTS_SCHEMA[1], ("frequency", pa.int64())])
"""`frequency` is the number of documents of the snapshot that contain the line."""

MIN_CONTENT_BYTES = 50
"""A document with fewer remaining bytes, excluding headings, is dropped as `only_boilerplate`."""
TEMPLATE_BYTES = 1000
"""Shared lines that exceed this, and make up most of a document, are its body: a template or a syndicated text."""
MIN_BODY_BYTES = 200
"""In a document that has only frequent lines, the least size of its rarer lines for which they are kept as its body."""
_COUNT_ROW_BYTES = 20


def compute_distinct_line_keys(strings: pa.ChunkedArray) -> pa.Array:
    """Return, for each of `strings`, the distinct hashes of its lines that could be boilerplate."""
    from corpus_assets.stages.dedup.line_keys import compute_line_keys
    from corpus_assets.text.lines import split_lines
    from corpus_assets.text.repeats import flag_duplicates
    from corpus_assets.text.utf8 import view_texts

    texts = view_texts(strings)
    lines = split_lines(texts)
    keys = compute_line_keys(texts, lines)
    return _filter_lists(keys, lines.offsets, (keys != 0) & (flag_duplicates(keys, lines.offsets) == 0))


def _filter_lists(keys: np.ndarray, offsets: np.ndarray, mask: np.ndarray) -> pa.Array:
    """Return a list array of the `keys` selected by `mask`, split at `offsets`."""
    indices = np.flatnonzero(mask)
    return pa.ListArray.from_arrays(pa.array(np.searchsorted(indices, offsets), pa.int32()), keys[indices])


def _read_line_keys(shard: Shard, row_mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the flattened line keys of the rows in `row_mask`, and each row's offset."""
    lists = pc.if_else(row_mask, shard.read(["_lines"])["_lines"], pa.scalar(None, LINE_KEYS_TYPE))
    sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
    return pc.list_flatten(lists).to_numpy(), np.append(0, np.cumsum(sizes))


def _count_lines(find_clusters: Callable[[Shard], pa.Table], shards: list[Shard]) -> Iterator[pa.Table]:
    """Yield document counts per line and shard, so that a ubiquitous line cannot skew its partition."""
    for shard in shards:
        is_distinct = shard.read_kept_mask() & find_clusters(shard)["duplicate_of"].is_null().to_numpy()
        keys, document_counts = np.unique(_read_line_keys(shard, is_distinct)[0], return_counts=True)
        yield pa.table([keys, np.full(len(keys), shard.first_row), document_counts], schema=COUNTS_SCHEMA)


def _count_keys(shards: list[Shard]) -> int:
    return sum(len(_read_line_keys(shard, shard.read_kept_mask())[0]) for shard in shards)


def _select_frequent_lines(counts: Shuffle, min_documents: int, partition: int) -> Iterator[pa.Table]:
    table = counts.read_partition(partition)
    line_index = np.unique(table["key"].to_numpy(), return_inverse=True)[1]
    frequencies = np.bincount(line_index, table["documents"].to_numpy())[line_index].astype(np.int64)
    yield table.append_column("frequency", pa.array(frequencies)).filter(frequencies >= min_documents)


@dataclass(frozen=True)
class BoilerplateLookup:
    frequent: Shuffle

    def __call__(self, shard: Shard) -> pa.Table:
        """Return the keys (`boilerplate`) and `frequencies` of the frequent lines in each row of `shard`."""
        frequent = self.frequent.read_partition(self.frequent.get_partition(shard.first_row))
        keys, offsets = _read_line_keys(shard, shard.read_kept_mask())
        frequencies = _get_frequencies(keys, frequent["key"], frequent["frequency"])
        is_frequent = frequencies > 0
        return pa.table(
            {
                "boilerplate": _filter_lists(keys, offsets, is_frequent),
                "frequencies": _filter_lists(frequencies, offsets, is_frequent),
            }
        )


def _get_frequencies(keys: np.ndarray, frequent_keys: pa.ChunkedArray, frequencies: pa.ChunkedArray) -> np.ndarray:
    """Return the frequency of each of `keys`, or 0 if it is not in `frequent_keys`."""
    return frequencies.take(pc.index_in(pa.array(keys), frequent_keys)).fill_null(0).to_numpy()


def find_boilerplate(
    context: GlobalContext, min_documents: int, find_clusters: Callable[[Shard], pa.Table]
) -> BoilerplateLookup:
    """Find the lines that at least `min_documents` kept documents contain. A duplicate cluster counts once."""
    key_starts = compute_partition_starts(sum(context.executor.map(_count_keys, context.groups)) * _COUNT_ROW_BYTES)
    counts = context.shuffle(partial(_count_lines, find_clusters), context.groups, COUNTS_SCHEMA, "key", key_starts)
    select_frequent = partial(_select_frequent_lines, counts, min_documents)
    frequent = context.shuffle(select_frequent, counts.partitions, FREQUENT_SCHEMA, "shard", context.group_starts)
    return BoilerplateLookup(frequent)


class RemovalResult(NamedTuple):
    """The result of boilerplate removal, with one value per document."""

    texts: list[str | None]
    """The edited text, or None if the document is unchanged."""
    removed_counts: np.ndarray
    """The number of removed lines."""
    is_only_boilerplate: np.ndarray
    """Whether fewer than `MIN_CONTENT_BYTES` would remain."""
    removed_lines: list[str | None]
    """The distinct removed lines, joined by newlines; None where `texts` is None."""


def remove_boilerplate(
    strings: pa.ChunkedArray, boilerplate: pa.ChunkedArray, frequencies: pa.ChunkedArray
) -> RemovalResult:
    """Remove from each of `strings` the lines whose keys are in its `boilerplate` list."""
    from corpus_assets.stages.dedup.line_keys import compute_line_keys
    from corpus_assets.text.lines import HEADING, remove_lines, split_lines
    from corpus_assets.text.utf8 import view_texts

    row_count = len(strings)
    result = RemovalResult(
        [None] * row_count, np.zeros(row_count, np.int32), np.zeros(row_count, bool), [None] * row_count
    )
    rows = np.flatnonzero(pc.list_value_length(boilerplate).to_numpy())
    if not len(rows):
        return result
    texts = view_texts(strings.take(rows))
    lines = split_lines(texts)
    # A frequent line is among the keys of every text that has it, so one lookup table serves the batch.
    keys = compute_line_keys(texts, lines)
    frequency = _get_frequencies(keys, pc.list_flatten(boilerplate), pc.list_flatten(frequencies))
    sizes, first_lines, line_counts = lines.ends - lines.starts, lines.offsets[:-1], np.diff(lines.offsets)
    is_shared = frequency > 0
    unique_bytes = np.add.reduceat(sizes * (~is_shared & (lines.kinds != HEADING)), first_lines)
    # An article on many sites has only frequent lines, but they are much rarer than each site's own lines.
    is_rarer = is_shared & (2 * frequency <= np.repeat(np.maximum.reduceat(frequency, first_lines), line_counts))
    rarer_bytes = np.add.reduceat(sizes * is_rarer, first_lines)
    is_syndicated = (unique_bytes < MIN_CONTENT_BYTES) & (rarer_bytes >= MIN_BODY_BYTES)
    is_shared &= ~(is_rarer & np.repeat(is_syndicated, line_counts))
    unique_bytes += rarer_bytes * is_syndicated
    shared_bytes = np.add.reduceat(sizes * is_shared, first_lines)
    for index in np.flatnonzero(shared_bytes <= np.maximum(unique_bytes, TEMPLATE_BYTES)).tolist():
        start, end = texts.offsets[index : index + 2].tolist()
        line_range = slice(*lines.offsets[index : index + 2])
        positions = (lines.starts[line_range][is_shared[line_range]] - start).tolist()
        content = texts.data[start:end].tobytes()
        remainder = remove_lines(content, positions).decode()
        is_only_boilerplate = unique_bytes[index] < MIN_CONTENT_BYTES
        if is_only_boilerplate and any(map(str.isdigit, remainder)):
            continue  # a record that differs from others in its numbers
        result.removed_counts[rows[index]] = len(positions)
        result.is_only_boilerplate[rows[index]] = is_only_boilerplate
        if not is_only_boilerplate:
            spans = zip(positions, (lines.ends[line_range][is_shared[line_range]] - start).tolist(), strict=True)
            removed = dict.fromkeys(content[first:last] for first, last in spans)
            result.texts[rows[index]], result.removed_lines[rows[index]] = remainder, b"\n".join(removed).decode()
    return result
