import bz2
import gzip
import lzma
import random
from datetime import UTC, datetime

import pyarrow as pa
import pytest

CLEAN = '{"text": "one\u2028line", "id": 7}\n{"text": "船闸", "url": "https://example.org/"}\n'


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n  \r\n"),
        CLEAN.rstrip(),
        CLEAN.replace('"text"', '"Text"'),
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode()[:9]) + gzip.compress(CLEAN.encode()[9:]) + bytes(100),
        pa.compress(CLEAN.encode(), "zstd", asbytes=True),
        bz2.compress(CLEAN.encode()),
        lzma.compress(CLEAN.encode()),
    ],
    ids=["windows", "unended", "capital", "utf-16", "gzip", "zstd", "bzip2", "xz"],
)
def test_encodings_and_codecs_yield_same_records(read_records, content):
    actual = [(record.text, record.source_id, record.url) for record in read_records("jsonl", content)]
    assert actual == [("one\u2028line", "7", None), ("船闸", None, "https://example.org/")]


def test_malformed_row_drops_only_itself(read_records):
    rows = [
        (b'{"text": "cut', "bad_row"),
        (b"[1]", "bad_row"),
        (b"[" * 5000, "bad_row"),
        (b'{"text": null}', "no_text"),
        (b'{"text": ["a"]}', "no_text"),
        (b"{}", "no_text"),
        (b'{"text": "caf\xe9"}', "bad_encoding"),
        (b'{"text": "%s"}' % (b"a" * 1_000_000), "too_large"),
        (b'{"text": "a\\ud83d\tb", "title": "\\udc00", "score": NaN}', None),
    ]
    records = read_records("jsonl", b"\n".join(line for line, _ in rows), max_bytes=10_000, carry="score")
    assert [(r.position, r.reason) for r in records] == [(f"line {n}", row[1]) for n, row in enumerate(rows, 1)]
    assert (records[-1].text, records[-1].title, records[-1].carried) == ("a\ufffd\tb", "\ufffd", {"score": None})


def test_dotted_paths_select_nested_values(read_records):
    row = '{"d": {"body": "a", "on": "02/01/2024"}, "meta": "{\\"score\\": 0.5}", "tags": [1], "a.b": true}'
    options = {"text_column": "d.body", "date_column": "d.on", "date_format": "%d/%m/%Y"}
    (record,) = read_records("jsonl", row, carry=["meta.score", "tags", "a.b"], **options)
    assert (record.text, record.date) == ("a", datetime(2024, 1, 2, tzinfo=UTC))
    assert record.carried == {"meta.score": 0.5, "tags": "[1]", "a.b": True}


@pytest.mark.parametrize(
    "content, options, words",
    [
        ('{"body": "a", "meta": {"n": 1}}', {}, ["'body'", "'meta.n'", "text_column"]),
        ('{"text": "a", "score": 1}', {"carry": "scroe"}, ["'scroe'", "'score'", "carry"]),
        ('[{"text": "a"}]', {}, ["JSON array"]),
        ("id,text\n1,a\n", {}, ["no line holds a JSON object"]),
    ],
)
def test_schema_mismatch_reports_cause(read_until_error, content, options, words):
    message = read_until_error("jsonl", content, **options)[1]
    assert all(word in message for word in words)


def test_truncated_file_yields_complete_rows_before_error(read_until_error):
    texts = [str(random.Random(n).random()) for n in range(1000)]
    compressed = gzip.compress("".join(f'{{"text": "{text}"}}\n' for text in texts).encode())
    records, message = read_until_error("jsonl", compressed[:-200])
    assert len(records) > 950 and [record.text for record in records] == texts[: len(records)]
    assert f"after line {len(records)}" in message and "cut short" in message


def test_real_tables_yield_text(read_records, data_directory):
    for path in (data_directory / "tables").iterdir():
        records = read_records("parquet" if path.suffix == ".parquet" else "jsonl", path)
        assert records and all(record.text for record in records)
