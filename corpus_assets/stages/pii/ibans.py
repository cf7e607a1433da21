"""Detection of IBANs by their country's layout and their checksum."""

import re
from collections.abc import Iterator
from functools import cache

from stdnum import iban, numdb

from corpus_assets.stages.pii.spans import IBAN, Span

CHECK_DIGITS = re.compile(r"[0-9](?<=[A-Za-z]{2}.)(?<![A-Za-z0-9].{3})[0-9](?=(?:[ -]?[A-Za-z0-9]){11})")
_COUNTRY_CODE_LENGTH = 2


def find_ibans(text: str) -> Iterator[Span]:
    for digits in CHECK_DIGITS.finditer(text):
        start = digits.start() - _COUNTRY_CODE_LENGTH
        layout = _compile_account_pattern(text[start : digits.start()].upper())
        account = layout.match(text, digits.end()) if layout else None
        if account and iban.is_valid(text[start : account.end()], check_country=False):
            yield Span(start, account.end(), IBAN)


@cache
def _compile_account_pattern(country: str) -> re.Pattern[str] | None:
    fields = numdb.get("iban").info(country)[0][1].get("bban", "")  # such as 4!a6!n8!n
    length = sum(map(int, re.findall(r"[0-9]+", fields)))
    return re.compile(rf"(?:[ -]?[A-Za-z0-9]){{{length}}}(?![A-Za-z0-9])") if length else None
