"""The index of protected works: their anchors sorted by hash, and where each work starts."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from corpus_assets.resources.errors import UsageError
from corpus_assets.settings import fingerprint_values
from corpus_assets.stages.rights.cache import get_or_build_index, map_array
from corpus_assets.stages.rights.kernels import MAX_GAP_WORDS, Anchors, compute_anchors, find_longest_passages
from corpus_assets.stages.rights.works import Work, read_works
from corpus_assets.text.normalize import normalize_texts
from corpus_assets.text.utf8 import view_texts
from corpus_assets.text.words import split_words

_VERSION = 1
"""Increment it when the index of the same works changes."""
_BATCH_CHARACTERS = 4 << 20
_BUCKET_BITS = 6
_SPILL_DTYPE = np.dtype([("hash", np.uint64), ("position", np.int64)])


class WorkIndex(NamedTuple):
    anchors: Anchors
    starts: np.ndarray
    """The position of each work's first word. Works are padded apart, so that no passage spans two."""
    names: pa.Array

    def match_texts(self, texts: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
        """Return the word count of the longest passage that each of `texts` copies, and its work's name or null."""
        lengths, positions = find_longest_passages(split_words(view_texts(texts)), self.anchors)
        works = np.searchsorted(self.starts, positions, "right") - 1
        return lengths.round().astype(np.int32), self.names.take(pa.array(works, mask=lengths == 0))


@lru_cache(8)
def load_work_index(paths: tuple[Path, ...], digests: tuple[str, ...]) -> WorkIndex:
    """Memory-map the cached index of `paths`, building it if needed. `digests` are their content hashes."""
    key = fingerprint_values(_VERSION, digests, [path.name for path in paths])
    directory = get_or_build_index(f"works-{key}", partial(_build_index, paths))
    anchors = Anchors(map_array(directory / "hashes", np.uint64), map_array(directory / "places", np.int64))
    works = pa.ipc.open_file(pa.py_buffer(map_array(directory / "works", np.uint8))).get_batch(0)
    return WorkIndex(anchors, works["start"].to_numpy(), works["name"])


def _build_index(paths: Sequence[Path], directory: Path) -> None:
    tables, end = [], 0
    for path in paths:
        anchor_count = 0
        for batch in _batch_works(path):
            words = split_words(
                view_texts(normalize_texts(pa.array([work.text for work in batch], pa.string()), False))
            )
            hashes, positions = compute_anchors(words)
            shifts = end + MAX_GAP_WORDS * np.arange(len(batch))
            _spill_anchors(
                hashes, positions + shifts[np.searchsorted(words.offsets, positions, "right") - 1], directory
            )
            names = pa.array([work.name for work in batch], pa.large_string())
            tables.append(pa.table({"start": words.offsets[:-1] + shifts, "name": names}))
            end += len(words.hashes) + MAX_GAP_WORDS * len(batch)
            anchor_count += len(hashes)
        if not anchor_count:
            raise UsageError(f"{path} holds no protected work with a sentence of text.")
    _sort_buckets(directory)
    works = pa.concat_tables(tables).combine_chunks()
    with pa.ipc.new_file(str(directory / "works"), works.schema) as writer:
        writer.write_batch(works.to_batches()[0])


def _batch_works(path: Path) -> Iterator[list[Work]]:
    batch, size = [], 0
    for work in read_works(path):
        batch.append(work)
        size += len(work.text) + len(work.name)
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _spill_anchors(hashes: np.ndarray, positions: np.ndarray, directory: Path) -> None:
    """Append anchors to bucket files by hash prefix, so that sorting loads one bucket at a time."""
    rows = np.empty(len(hashes), _SPILL_DTYPE)
    rows["hash"], rows["position"] = hashes, positions
    buckets = (hashes >> np.uint64(64 - _BUCKET_BITS)).astype(np.uint8)
    ends = np.cumsum(np.bincount(buckets))
    for bucket, part in enumerate(np.split(rows[np.argsort(buckets, kind="stable")], ends[:-1])):
        with (directory / f"{bucket:03}.bucket").open("ab") as file:
            file.write(part.tobytes())


def _sort_buckets(directory: Path) -> None:
    with (directory / "hashes").open("wb") as hashes, (directory / "places").open("wb") as positions:
        for bucket in sorted(directory.glob("*.bucket")):
            rows = np.fromfile(bucket, _SPILL_DTYPE)
            rows = rows[np.argsort(rows["hash"], kind="stable")]
            hashes.write(rows["hash"].tobytes())
            positions.write(rows["position"].tobytes())
            bucket.unlink()
