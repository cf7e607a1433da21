"""Token files in Megatron's format: `<stem>.bin` holds the ids, and `<stem>.idx` says where each sequence lies."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from corpus_assets.resources.errors import CorpusError
from corpus_assets.resources.storage.path import StoragePath

BLOCK_TOKENS = 1 << 22
"""The maximum number of tokens copied at a time."""

_MAGIC = b"MMIDIDX\0\0"
_VERSION = 1
_HEADER = struct.Struct("<9sQBQQ")
"""The magic, the version, the code of the ids' type, the number of sequences, and the document index's length."""
_DTYPES: dict[int, np.dtype] = {8: np.dtype("<u2"), 4: np.dtype("<i4")}
_CODES = {dtype: code for code, dtype in _DTYPES.items()}
_LENGTH = np.dtype("<i4")
_OFFSET = np.dtype("<i8")


def get_token_paths(stem: StoragePath) -> tuple[StoragePath, StoragePath]:
    """Return the `.bin` and `.idx` paths of `stem`."""
    return stem.parent / f"{stem.name}.bin", stem.parent / f"{stem.name}.idx"


def write_tokens(stem: StoragePath, dtype: DTypeLike, batches: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
    """Write batches of ids and lengths, as `tokenizer.encode` returns them. Each sequence is a document.

    The lengths are spooled to a temporary file, so memory does not grow with the number of sequences.
    """
    data_file, index_file = get_token_paths(stem)
    id_count = length_sum = 0
    with index_file.create() as index, data_file.create() as data, SpooledTemporaryFile(BLOCK_TOKENS) as spool:
        for ids, batch_lengths in batches:
            lengths = np.asarray(batch_lengths, np.int64)
            if lengths.max(initial=0) > np.iinfo(_LENGTH).max:
                raise CorpusError(f"A document of {lengths.max():,} tokens is too long for Megatron's format.")
            data.write(np.ascontiguousarray(ids, dtype).data)
            spool.write(lengths.astype(_LENGTH).tobytes())
            id_count, length_sum = id_count + len(ids), length_sum + int(lengths.sum())
        if length_sum != id_count:
            raise ValueError(f"There are {id_count:,} ids, but the lengths add up to {length_sum:,}.")
        _write_index(index, np.dtype(dtype), spool)


def _write_index(index: pa.NativeFile, dtype: np.dtype, spool: IO[bytes]) -> None:
    """Write the header, lengths, byte offsets and document indices. `spool` holds the lengths and is at its end."""
    sequence_count = spool.tell() // _LENGTH.itemsize
    index.write(_HEADER.pack(_MAGIC, _VERSION, _CODES[dtype], sequence_count, sequence_count + 1))
    for lengths in _read_lengths(spool):
        index.write(lengths.tobytes())
    token_offset = 0
    for lengths in _read_lengths(spool):
        ends = token_offset + np.cumsum(lengths, dtype=_OFFSET)
        index.write(((ends - lengths) * dtype.itemsize).tobytes())
        token_offset = int(ends[-1])
    for start in range(0, sequence_count + 1, BLOCK_TOKENS):
        index.write(np.arange(start, min(start + BLOCK_TOKENS, sequence_count + 1), dtype=_OFFSET).tobytes())


def _read_lengths(spool: IO[bytes]) -> Iterator[np.ndarray]:
    spool.seek(0)
    while block := spool.read(BLOCK_TOKENS * _LENGTH.itemsize):
        yield np.frombuffer(block, _LENGTH)


def read_ids(data: pa.NativeFile, dtype: np.dtype, start: int, end: int) -> np.ndarray:
    """Read the ids from `start` up to `end` from the open `.bin` file `data`, as a read-only array."""
    return np.frombuffer(data.read_at((end - start) * dtype.itemsize, start * dtype.itemsize), dtype)


@dataclass(frozen=True)
class TokenFile:
    """A pair of token files, as `read_tokens` finds it. Indexing gives one sequence."""

    data_file: StoragePath
    dtype: np.dtype
    starts: np.ndarray
    """The first token of each sequence, and then the number of tokens."""

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: int) -> np.ndarray:
        index = range(len(self))[index]
        return self.read_range(self.starts[index], self.starts[index + 1])

    def read_range(self, start: int = 0, end: int | None = None) -> np.ndarray:
        """Read the ids from `start` up to `end`, across sequence boundaries; by default, all."""
        with self.data_file.open() as data:
            return read_ids(data, self.dtype, start, self.starts[-1] if end is None else min(end, self.starts[-1]))


def read_tokens(stem: StoragePath) -> TokenFile:
    """Read and validate the index of `stem`. The ids stay on disk."""
    data_file, index_file = get_token_paths(stem)
    for file in (data_file, index_file):
        if not file.exists():
            raise CorpusError(f"The token file {file} is missing.")
    index_size = index_file.get_info().size
    header = index_file.read_range(0, _HEADER.size) if index_size >= _HEADER.size else bytes(_HEADER.size)
    magic, version, code, sequence_count, documents = _HEADER.unpack(header)
    size = _HEADER.size + sequence_count * _LENGTH.itemsize + (sequence_count + documents) * _OFFSET.itemsize
    if (magic, version, size) != (_MAGIC, _VERSION, index_size) or code not in _DTYPES:
        raise CorpusError(f"{index_file} is corrupt, or is not the index of a release's token file.")
    starts = np.zeros(sequence_count + 1, np.int64)
    starts[1:] = np.frombuffer(index_file.read_range(_HEADER.size, sequence_count * _LENGTH.itemsize), _LENGTH)
    np.cumsum(starts, out=starts)
    if starts[-1] * _DTYPES[code].itemsize != data_file.get_info().size:
        raise CorpusError(f"{data_file} does not have the size that {index_file.name} gives it.")
    return TokenFile(data_file, _DTYPES[code], starts)


def drop_sequences(stem: StoragePath, removed: np.ndarray, target: StoragePath | None = None) -> None:
    """Rewrite the files of `stem` without the sequences in `removed`, a mask or an array of indices.

    Without `target`, the two files are replaced one after the other. A caller that needs atomicity passes another stem
    as `target`, and moves the files itself.
    """
    tokens = read_tokens(stem)
    kept = np.ones(len(tokens), bool)
    if len(removed):
        kept[removed] = False
    write_tokens(target or stem, tokens.dtype, _read_kept_sequences(tokens, kept))


def concatenate_stems(stems: Sequence[StoragePath], output_stem: StoragePath) -> None:
    """Write the sequences of `stems`, which share a dtype, to `output_stem` in order."""
    inputs = [read_tokens(stem) for stem in stems]
    batches = (batch for tokens in inputs for batch in _read_kept_sequences(tokens, np.ones(len(tokens), bool)))
    write_tokens(output_stem, inputs[0].dtype, batches)


def _read_kept_sequences(tokens: TokenFile, kept: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the lengths of the `kept` sequences, and then their ids in blocks."""
    yield np.zeros(0, tokens.dtype), tokens.lengths[kept]
    edges = tokens.starts[np.flatnonzero(np.diff(kept, prepend=False, append=False))]
    with tokens.data_file.open() as data:
        for start, end in edges.reshape(-1, 2):
            for block in range(start, end, BLOCK_TOKENS):
                yield read_ids(data, tokens.dtype, block, min(block + BLOCK_TOKENS, end)), np.zeros(0, np.int64)
