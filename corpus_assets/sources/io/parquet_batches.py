"""Reading a Parquet row group in batches of bounded decoded size.

The footer gives only encoded sizes. Dictionary and prefix encoding store a repeated value once, so a batch can decode
to many times the size of its whole column chunk.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_BUFFER_BYTES = 1 << 20
_MAX_BATCH_ROWS = 1024
_TARGET_BATCH_BYTES = 1 << 22
"""The encoded size of an average batch."""
_MAX_EXPANDED_BYTES = 1 << 25
"""The limit on what repeated values add to a batch, if each of its rows holds the largest one."""
_MIN_PREFIX_ENCODED_ROWS = 8
"""Prefix encoding's bound is the whole chunk's size, which alone would make ordinary files slow to read."""


def open_streaming(stream: pa.NativeFile, **options: Any) -> Any:
    """Return a `ParquetFile` that reads a little at a time and verifies page checksums."""
    import pyarrow.parquet as pq

    return pq.ParquetFile(
        stream, buffer_size=_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True, **options
    )


def read_batches(
    stream: pa.NativeFile, parquet: Any, group_index: int, columns: Sequence[str] | None = None
) -> Iterator[pa.RecordBatch]:
    """Yield `columns` (by default, all) of one row group. `parquet` is `open_streaming(stored)`."""
    group = parquet.metadata.row_group(group_index)
    row_count = min(_MAX_BATCH_ROWS, 1 + _TARGET_BATCH_BYTES * group.num_rows // (1 + group.total_byte_size))
    prefixes = ("",) if columns is None else tuple(f"{name}." for name in columns)
    for index, chunk in enumerate(map(group.column, range(group.num_columns))):
        if f"{chunk.path_in_schema}.".startswith(prefixes) and chunk.physical_type.endswith("BYTE_ARRAY"):
            row_count = _limit_rows(stream, parquet.metadata, group_index, index, row_count)
    yield from parquet.iter_batches(row_count, [group_index], columns, use_threads=False)


def _limit_rows(stream: pa.NativeFile, metadata: Any, group_index: int, column_index: int, row_count: int) -> int:
    """Lower `row_count` until that many rows of the column cannot expand beyond `_MAX_EXPANDED_BYTES`."""
    group = metadata.row_group(group_index)
    chunk = group.column(column_index)
    values_per_row = max(1, chunk.num_values / max(1, group.num_rows))

    def count_rows(value_bytes: int) -> int:
        return min(row_count, 1 + int(_MAX_EXPANDED_BYTES / (1 + value_bytes * values_per_row)))

    if chunk.physical_type == "FIXED_LEN_BYTE_ARRAY":
        return count_rows(metadata.schema.column(column_index).length)
    safe_row_count = count_rows(chunk.total_uncompressed_size)
    if "DELTA_BYTE_ARRAY" in chunk.encodings:
        return max(safe_row_count, min(row_count, _MIN_PREFIX_ENCODED_ROWS))
    if safe_row_count == row_count or not any(encoding.endswith("DICTIONARY") for encoding in chunk.encodings):
        return row_count
    largest = _measure_largest_entry(stream, metadata, group_index, column_index)
    return safe_row_count if largest is None else count_rows(largest)


def _measure_largest_entry(stream: pa.NativeFile, metadata: Any, group_index: int, column_index: int) -> int | None:
    """Return the byte length of the largest value in the chunk's dictionary, or None if Arrow does not expose it."""
    reader = open_streaming(
        stream, metadata=metadata, read_dictionary=[metadata.schema.column(column_index).path]
    ).reader
    for batch in reader.iter_batches(1, [group_index], [column_index], use_threads=False):
        array = batch.column(0)
        while pa.types.is_nested(array.type):
            array = array.field(0) if pa.types.is_struct(array.type) else array.values
        return pc.max(pc.binary_length(array.dictionary)).as_py() if pa.types.is_dictionary(array.type) else None
    return None
