"""Parsing numbers as spreadsheets of any locale write them."""

import math
import re
import unicodedata
from contextlib import suppress

_GROUPED = r"[-+]?[1-9]\d{{0,2}}(?:{group}\d{{3}})+(?:{decimal}\d+)?"
_FORMATS = (
    (re.compile(r"[-+]?\d*,\d+(?:[eE][-+]?\d+)?"), ","),
    (re.compile(_GROUPED.format(group="[, '’]", decimal=r"\.")), "."),
    (re.compile(_GROUPED.format(group="[. '’]", decimal=",")), ","),
)
"""Each pattern with its decimal separator."""


def parse_number_candidates(value: object) -> set[float]:
    """Return every number that `value` can denote: one for `4,5`, two for `1,234`, none for a non-number."""
    if not isinstance(value, str):
        return {float(value)} if isinstance(value, int | float) else set()
    text = unicodedata.normalize("NFKC", value).strip().replace("\N{MINUS SIGN}", "-")
    with suppress(ValueError):
        return set() if math.isnan(number := float(text)) else {number}
    return {
        float(re.sub(rf"[^-+\deE{decimal}]", "", text).replace(",", "."))
        for pattern, decimal in _FORMATS
        if pattern.fullmatch(text)
    }
