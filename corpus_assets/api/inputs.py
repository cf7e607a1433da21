"""Conversion of the `texts` argument of `clean_texts` to records."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from corpus_assets.resources.errors import UsageError
from corpus_assets.sources.contract import Record, UnreadableFileError
from corpus_assets.sources.io.decoding import replace_surrogates
from corpus_assets.sources.readers import parquet
from corpus_assets.sources.readers.columns import ColumnOptions, RowConverter, drop_if_oversized

_BATCH_ROWS = 1024
_OPTIONS = ColumnOptions()


def iter_records(texts: Any, max_bytes: int) -> Iterator[Record]:
    """Return a record for each value or row of `texts`, as the `parquet` format reads them."""
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        texts = {"text": texts}
    # A pandas or Polars Series exports an Arrow stream too, but has no columns.
    is_data_frame = hasattr(texts, "__arrow_c_stream__") and hasattr(texts, "columns")
    if is_data_frame or isinstance(texts, Mapping):
        try:
            texts = pa.table(texts).to_reader(_BATCH_ROWS)
        except (pa.ArrowException, TypeError) as error:
            raise UsageError(f"`texts` cannot be converted to an Arrow table ({type(error).__name__}).") from error
    if isinstance(texts, pa.RecordBatchReader):
        return _convert_batches(texts, max_bytes)
    if not isinstance(texts, Iterable):
        raise UsageError(f"`texts` must be an iterable of strings or an Arrow table, not `{type(texts).__name__}`.")
    return _convert_values([texts] if isinstance(texts, str | bytes) else texts, max_bytes)


def _convert_batches(reader: pa.RecordBatchReader, max_bytes: int) -> Iterator[Record]:
    try:
        parquet.require_schema(reader.schema, _OPTIONS)
    except UnreadableFileError:
        raise UsageError(f"`texts` has no column `text`, only: {', '.join(reader.schema.names) or 'none'}.") from None
    row_offset = 0
    for batch in reader:
        yield from parquet.convert_table(pa.Table.from_batches([batch]), _OPTIONS, max_bytes, row_offset)
        row_offset += len(batch)


def _convert_values(values: Iterable[Any], max_bytes: int) -> Iterator[Record]:
    converter = RowConverter(["text"], _OPTIONS)
    for row_number, value in enumerate(values, 1):
        if isinstance(value, str):
            value = replace_surrogates(str(value))  # `str` converts subclasses, such as NumPy's
        yield drop_if_oversized(converter.build_record(f"row {row_number}", [value]), max_bytes)
