"""Parquet tables, of which only the columns in use are read."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from corpus_assets.sources.contract import FileSplit, Format, InputFile, Record, UnreadableFileError
from corpus_assets.sources.io.parquet_batches import open_streaming, read_batches
from corpus_assets.sources.readers.columns import ColumnOptions, RowConverter, drop_if_oversized, require_columns


def is_parquet(file: InputFile) -> bool:
    """Return whether `file` starts with the Parquet magic bytes."""
    try:
        with file.location.open() as stream:
            return bool(stream.read(4) == b"PAR1")
    except OSError as error:
        raise UnreadableFileError(str(error)) from error


def read_records(file: InputFile, options: ColumnOptions) -> Iterator[Record]:
    row_number = file.split.preceding_row_count if file.split else 0
    try:
        for table in _iter_tables(file, options):
            for record in convert_table(table, options, file.max_bytes, row_number):
                row_number += 1
                yield record
    except (OSError, pa.ArrowException, OverflowError) as error:
        raise UnreadableFileError(f"after row {row_number}: cannot be read as Parquet ({error})") from error


def convert_table(table: pa.Table, options: ColumnOptions, max_bytes: int, row_offset: int) -> Iterator[Record]:
    """Yield a record for each row of `table`, which follows `row_offset` earlier rows."""
    table = _flatten_structs(table, options)
    converter = RowConverter(table.column_names, options)
    values = [
        _to_python_values(column) if index in converter.used_indices else [None] * len(table)
        for index, column in enumerate(table.columns)
    ]
    for row_number, row in enumerate(zip(*values, strict=True), row_offset + 1):
        yield drop_if_oversized(converter.build_record(f"row {row_number}", row), max_bytes)


def require_schema(schema: pa.Schema, options: ColumnOptions) -> None:
    """Raise `UnreadableFileError` if `schema` lacks a column that `options` requires."""
    require_columns(_flatten_structs(schema.empty_table(), options).column_names, options)


def read_rows(file: InputFile) -> Iterator[dict[str, Any]]:
    """Yield every row of `file`, or of its split, with all columns."""
    with file.location.open() as stream:
        parquet = open_streaming(stream)
        for index in _get_row_groups(file, parquet):
            for batch in read_batches(stream, parquet, index):
                yield from batch.to_pylist()


def _get_row_groups(file: InputFile, parquet: Any) -> range:
    return range(file.split.start, file.split.end) if file.split else range(parquet.num_row_groups)


def _iter_tables(file: InputFile, options: ColumnOptions) -> Iterator[pa.Table]:
    """Yield the used columns of `file` in tables of a few megabytes."""
    with file.location.open() as stream:
        parquet = open_streaming(stream)
        schema = parquet.schema_arrow
        require_schema(schema, options)
        used_names = [schema.names[index] for index in sorted(RowConverter(schema.names, options).used_indices)]
        for index in _get_row_groups(file, parquet):
            for batch in read_batches(stream, parquet, index, used_names):
                yield pa.Table.from_batches([batch])


def _flatten_structs(table: pa.Table, options: ColumnOptions) -> pa.Table:
    """Flatten struct fields into columns with dotted names, keeping each struct that `options.carry` names."""
    carried_structs: dict[str, pa.ChunkedArray] = {}
    while structs := [field.name for field in table.schema if pa.types.is_struct(field.type)]:
        carried_structs |= {name: table[name] for name in structs if name in options.carry}
        table = table.flatten()
    for name, column in carried_structs.items():
        table = table.append_column(name, column)
    return table


def _to_python_values(column: pa.ChunkedArray) -> list[Any]:
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
    try:
        return column.to_pylist(maps_as_pydicts="lossy" if pa.types.is_map(column.type) else None)
    except UnicodeDecodeError:  # as bytes, one invalid string costs only its own row
        return column.cast(pa.large_binary()).to_pylist()


def split_file(file: InputFile, options: ColumnOptions, split_bytes: int) -> list[FileSplit]:
    """Split `file` into runs of row groups of about `split_bytes`."""
    import pyarrow.parquet as pq

    with file.location.open() as stream:
        metadata = pq.read_metadata(stream)
    splits, start, preceding_count, row_count = [], 0, 0, 0
    rows_per_split = metadata.num_rows * split_bytes / file.location.get_info().size
    for index in range(metadata.num_row_groups):
        row_count += metadata.row_group(index).num_rows
        if row_count - preceding_count >= rows_per_split or index == metadata.num_row_groups - 1:
            splits.append(FileSplit(start, index + 1, preceding_count))
            start, preceding_count = index + 1, row_count
    return splits


PARQUET = Format("parquet", ColumnOptions, read_records, split=split_file)
