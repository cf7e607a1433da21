"""Recompute the statistics of a release from its files."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.release.manifest import ReleaseManifest
from corpus_assets.release.pool.totals import Totals
from corpus_assets.release.shards.contents import update_manifest_totals
from corpus_assets.resources.compute.executor import Executor
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.store.layers import open_parquet

_COLUMNS = ("domain", "source", "language", "license", "tokens", "text")


def recompute_statistics(manifest: ReleaseManifest, tables: Mapping[str, StoragePath], executor: Executor) -> None:
    """Update the statistics in `manifest`. `tables` maps each of its Parquet files to a path."""
    update_manifest_totals(manifest, dict(zip(tables, executor.map(_compute_totals, tables.values()), strict=True)))


def _compute_totals(file: StoragePath) -> Totals:
    totals = Totals()
    with open_parquet(file) as parquet:
        column_names = [name for name in _COLUMNS if name in parquet.schema_arrow.names]
        for group in range(parquet.num_row_groups):
            rows = parquet.read_row_group(group, column_names, use_threads=False)
            if "license" not in column_names:
                rows = rows.append_column("license", pa.nulls(len(rows), pa.string()))
            totals += Totals.from_rows(rows.append_column("bytes", pc.binary_length(rows["text"])))
    return totals
