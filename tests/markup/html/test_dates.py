from datetime import UTC, date, datetime

import pytest

from corpus_assets.markup.html.dates import parse_date, parse_date_candidates

SPELLINGS = ["2024-01-02", "2024-01-02T08:00:00+08:00", "2024/1/2 0:00", "2024年1月2日", "20240102", "2 Jan 2024"]
SPELLINGS += ["January 2, 2024", "Tue, 02 Jan 2024 00:00:00 GMT", 1704153600, "1704153600000", date(2024, 1, 2)]


@pytest.mark.parametrize("value", SPELLINGS)
def test_parse_date_accepts_common_formats(value):
    assert parse_date(value) == datetime(2024, 1, 2, tzinfo=UTC)


@pytest.mark.parametrize("value", ["01/02/2024", "1.2.24", "2024", 45293, "", None, True, [], "0001-01-01T00:00+08:00"])
def test_parse_date_rejects_ambiguous_values(value):
    assert parse_date(value) is None


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("25/03/2010", ["2010-03-25"]),
        ("3/25/2010 1:05:00 PM", ["2010-03-25T13:05"]),
        ("25.03.2010 12:30 am", ["2010-03-25T00:30"]),
        ("04-04-2010", ["2010-04-04"]),
        ("01/02/2024", ["2024-01-02", "2024-02-01"]),
        ("25/25/2010", []),
        ("25/03/10", []),
    ],
)
def test_parse_date_candidates_returns_every_valid_field_order(value, expected):
    assert parse_date_candidates(value) == set(map(parse_date, expected))
