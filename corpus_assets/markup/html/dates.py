"""Parsing of the date formats in web pages and tables."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import lru_cache

_YEAR_FIRST = re.compile(r"(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?)日?(?:[ T]*(\d\d?)(:.*))?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4})(?:[ ,T]+(\d\d?)(:.*?))? ?([AP]M)?", re.IGNORECASE)
_WITH_MONTH_NAME = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
UNREADABLE_DATE = "unreadable date"
"""Prefix of a record's `detail` when its date column has a value that is ambiguous or is not a date."""
_MAX_CHARS = 64
# Unix times from 1973 to 2286, in seconds and in milliseconds. The ranges do not meet, so the size tells the unit.
_UNIX_UNITS = ((1e8, 1e10, 1), (1e11, 1e13, 1000))


def parse_date(value: object, pattern: str | None = None) -> datetime | None:
    """Parse `value` as a UTC datetime. A value without a time zone is taken as UTC.

    Return None if `value` is not a date or is ambiguous, such as `01/02/2024` without a `strptime` `pattern`.
    """
    if isinstance(value, str | int | float):
        text = str(value).strip()
        return _parse_text(text, pattern) if 0 < len(text) <= _MAX_CHARS else None
    if isinstance(value, datetime):
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
    return datetime(value.year, value.month, value.day, tzinfo=UTC) if isinstance(value, date) else None


def parse_date_candidates(value: object, pattern: str | None = None) -> set[datetime]:
    """Return every date that `value` can denote: one for `25/03/2010`, two for `01/02/2024`, none for a non-date."""
    if parsed := parse_date(value, pattern):
        return {parsed}
    if not isinstance(value, str) or len(value) > _MAX_CHARS or not (match := _YEAR_LAST.fullmatch(value.strip())):
        return set()
    first, _, second, year, hour, rest, meridiem = match.groups("")
    shift = timedelta(hours=12 * (meridiem.upper() == "PM"))
    time = f" {int(hour) % 12 if meridiem else hour}{rest}" if hour else ""
    candidates = (parse_date(f"{year}-{month}-{day}{time}") for month, day in ((first, second), (second, first)))
    return {candidate + shift for candidate in candidates if candidate}


@lru_cache(maxsize=4096)
def _parse_text(text: str, pattern: str | None) -> datetime | None:
    if pattern:
        with suppress(ValueError, OverflowError):
            return parse_date(datetime.strptime(text, pattern))
    for parser in (
        _parse_unix_time,
        datetime.fromisoformat,
        _parse_year_first,
        parsedate_to_datetime,
        _parse_with_month_name,
    ):
        with suppress(ValueError, OverflowError):
            if parsed := parser(text):
                return parse_date(parsed)
    return None


def _parse_unix_time(text: str) -> datetime | None:
    if not text.replace(".", "", 1).isdigit():
        return None
    number = float(text)
    return next(
        (datetime.fromtimestamp(number / unit, UTC) for low, high, unit in _UNIX_UNITS if low <= number < high), None
    )


def _parse_year_first(text: str) -> datetime | None:
    if not (match := _YEAR_FIRST.fullmatch(text.removesuffix(" UTC"))):
        return None
    year, month, day, hour, rest = match.groups("")
    return datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}{rest}")


def _parse_with_month_name(text: str) -> datetime | None:
    if any(map(str.isalpha, text)):
        for pattern in _WITH_MONTH_NAME:
            with suppress(ValueError):
                return datetime.strptime(re.sub(r"[-,. ]+", " ", text), pattern)
    return None
