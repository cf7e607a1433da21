import tracemalloc
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from corpus_assets.sources.io.parquet_batches import open_streaming, read_batches


def build_parquet(columns, **options):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink, **options)
    return sink.getvalue().to_pybytes()


def test_column_types_are_converted(read_records):
    columns = {
        "Text": pa.array(["a", "b"]).dictionary_encode(),
        "id": [1, 2],
        "date": pa.array([1_000_000_001, None], pa.timestamp("ns")),
        "meta": [{"url": "https://example.org/", "score": 0.5}, None],
        "tags": pa.array([[("k", "v")], []], pa.map_(pa.string(), pa.string())),
    }
    first, second = read_records(
        "parquet", build_parquet(columns, row_group_size=1), carry=["meta.score", "meta", "tags.k"]
    )
    assert (first.text, first.source_id, first.url) == ("a", "1", "https://example.org/")
    assert first.date == datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC)
    assert first.carried == {"meta.score": 0.5, "meta": '{"url":"https://example.org/","score":0.5}', "tags.k": "v"}
    assert (second.position, second.url, set(second.carried.values())) == ("row 2", None, {None})


def test_invalid_row_drops_only_itself(read_records):
    texts = pa.array([None, b"caf\xe9", "船".encode() * 40, b"fine"]).view(pa.string())
    records = read_records("parquet", build_parquet({"text": texts}), max_bytes=100)
    assert [record.reason or record.text for record in records] == ["no_text", "bad_encoding", "too_large", "fine"]


def test_missing_column_error_lists_available_columns(read_until_error):
    assert (
        "'body', 'meta.n'; set `text_column`"
        in read_until_error("parquet", build_parquet({"body": ["a"], "meta": [{"n": 1}]}))[1]
    )


def test_truncated_file_is_rejected(read_until_error):
    assert "Parquet" in read_until_error("parquet", build_parquet({"text": ["a"]})[:-20])[1]


LARGE_VALUE = "x" * (2 << 20)


def repeat_large_value(count, leading=()):
    """Return `count` references to one large value, after the dictionary indices in `leading`."""
    indices = pa.array([*leading, *[1] * count], pa.int32())
    return pa.DictionaryArray.from_arrays(indices, pa.array(["small", LARGE_VALUE]))


@pytest.mark.parametrize(
    ("create_column", "options"),
    [
        (lambda: repeat_large_value(100), {}),
        (lambda: repeat_large_value(100, [0] * 3000), {}),
        (lambda: repeat_large_value(100, [None] * 3), {}),
        (lambda: pa.StructArray.from_arrays([repeat_large_value(100)], ["body"]), {}),
        (lambda: pa.ListArray.from_arrays([0, *range(0, 101, 2)], repeat_large_value(100)), {}),
        (
            lambda: pa.chunked_array([pa.array([LARGE_VALUE])] * 100),
            {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"},
        ),
    ],
    ids=["dictionary", "after small values", "after nulls", "struct", "list", "prefix encoding"],
)
def test_repeated_large_value_does_not_inflate_batch(create_column, options):
    column = create_column()
    stream = pa.BufferReader(build_parquet({"text": column}, store_schema=False, compression="zstd", **options))
    sizes = [(len(batch), batch.nbytes) for batch in read_batches(stream, open_streaming(stream), 0, ["text"])]
    assert sum(row_count for row_count, _ in sizes) == len(column)
    assert max(byte_count for _, byte_count in sizes) < 40 << 20


def test_ordinary_text_is_read_in_full_batches():
    stream = pa.BufferReader(build_parquet({"text": [f"{index:0500}" for index in range(4096)]}))
    assert [len(batch) for batch in read_batches(stream, open_streaming(stream), 0)] == [1024] * 4


def test_oversized_dictionary_values_are_dropped_in_bounded_memory(read_records):
    content = build_parquet({"text": repeat_large_value(100, [0])})
    tracemalloc.start()
    try:
        records = read_records("parquet", content, max_bytes=100)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert [record.reason for record in records] == [None, *["too_large"] * 100]
    assert peak_bytes < 100 << 20
