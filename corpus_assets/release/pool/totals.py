"""Aggregation of document, token and byte counts by domain, source, language and license."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.release.manifest import Size
from corpus_assets.release.settings import MULTILINGUAL

_NOT_PROSE = ("code", MULTILINGUAL)


def get_prose_languages(domains: pa.Array, languages: pa.Array) -> pa.Array:
    """Return each row's language, or an empty string if language shares do not apply to its domain."""
    return pc.if_else(pc.is_in(domains, pa.array(_NOT_PROSE)), "", languages.cast(pa.string())).fill_null("")


def aggregate_sizes(rows: pa.Table, *keys: str) -> dict[Any, Size]:
    """Sum the `tokens` and `bytes` of `rows` by the column in `keys`, or by tuples of several."""
    groups = rows.group_by(list(keys), use_threads=False)
    sums = groups.aggregate([("tokens", "sum"), ("bytes", "sum"), ([], "count_all")])
    return {
        tuple(row[key] for key in keys) if keys[1:] else row[keys[0]]: Size(
            documents=row["count_all"], tokens=row["tokens_sum"], bytes=row["bytes_sum"]
        )
        for row in sums.to_pylist()
    }


def merge_sizes[K](mappings: Iterable[Mapping[K, Size]]) -> dict[K, Size]:
    """Add up `mappings` by key, and return the result sorted by key."""
    total: dict[Any, Size] = {}
    for mapping in mappings:
        for key, size in mapping.items():
            total[key] = total[key] + size if key in total else size
    return {key: total[key] for key in sorted(total)}


@dataclass(frozen=True)
class Totals:
    domains: dict[str, Size] = field(default_factory=dict)
    sources: dict[str, Size] = field(default_factory=dict)
    languages: dict[str, Size] = field(default_factory=dict)
    """The sizes of the prose, by language."""
    licenses: dict[str, int] = field(default_factory=dict)

    @classmethod
    def from_rows(cls, rows: pa.Table) -> Totals:
        """Aggregate the columns `domain`, `source`, `language`, `license`, `tokens` and `bytes` of `rows`."""
        rows = rows.append_column("prose", get_prose_languages(rows["domain"], rows["language"]))
        return cls(
            aggregate_sizes(rows, "domain"),
            aggregate_sizes(rows, "source"),
            {code: size for code, size in aggregate_sizes(rows, "prose").items() if code},
            {name: size.documents for name, size in aggregate_sizes(rows, "license").items() if name},
        )

    def __add__(self, other: Totals) -> Totals:
        return Totals(
            merge_sizes([self.domains, other.domains]),
            merge_sizes([self.sources, other.sources]),
            merge_sizes([self.languages, other.languages]),
            dict(sorted((Counter(self.licenses) + Counter(other.licenses)).items())),
        )
