"""The mapping from positions in the training order, and from validation documents, to output files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from corpus_assets.store.shuffle import compute_partition_starts

MIN_ORDERED_FILES = 10
"""The minimum file count of an ordered phase, since Megatron keeps order only between files."""
MAX_STEMS = 64
"""The maximum number of training stems. Megatron opens up to 12 files for each; the usual limit is 1,024."""
MIN_STEM_TOKENS = 1 << 20
"""A phase is not cut into smaller stems than this. Megatron cannot blend a stem shorter than one sequence."""

_PROGRESS_BITS = 53
"""A position is the index of a phase (or of a validation domain, after the phases), then this many bits of progress."""


class OutputShard(NamedTuple):
    """The relative paths, without suffixes, of one Parquet file and its token files."""

    documents: str
    tokens: str
    phase: int | None
    """None for validation."""
    partitions: range
    """The partitions of the shuffle that the files hold, in order."""


def build_phase_prefixes(phase_count: int) -> list[str]:
    return [f"phase-{index + 1:02d}-" for index in range(phase_count)] if phase_count > 1 else ["part-"]


def encode_positions(slots: np.ndarray, progress: np.ndarray) -> np.ndarray:
    offsets = np.minimum(progress * 2.0**_PROGRESS_BITS, 2.0**_PROGRESS_BITS - 1).astype(np.uint64)
    return (slots.astype(np.uint64) << np.uint64(_PROGRESS_BITS)) + offsets


def _escape_file_name(domain: str) -> str:
    """Percent-encode `domain`, except letters of any script: encoding triples a Chinese name's length."""
    return re.sub(r"[^\w-]", lambda match: quote(match[0], safe="").replace(".", "%2E"), domain)


@dataclass(frozen=True)
class Layout:
    starts: np.ndarray
    """The first position of each shuffle partition. A partition fits in a worker's memory."""
    targets: list[OutputShard]
    prefixes: list[str]
    """The file name prefix of each phase."""

    @classmethod
    def from_phase_sizes(cls, phase_bytes: Sequence[int], domains: Sequence[str], ordered: bool) -> Layout:
        starts: list[int] = []
        targets, phase_prefixes = [], build_phase_prefixes(len(phase_bytes))
        span = 1 << _PROGRESS_BITS
        min_count = MIN_ORDERED_FILES if ordered else 1
        partition_counts = [len(compute_partition_starts(size, span, min_count)) for size in phase_bytes]
        for phase, stem_count in enumerate(_allocate_stems(partition_counts)):
            per_stem = -(-partition_counts[phase] // stem_count)
            firsts = range(len(starts), len(starts) + stem_count * per_stem, per_stem)
            targets += _name_targets(phase, phase_prefixes[phase], [range(first, first + per_stem) for first in firsts])
            starts += [phase * span + int(start) for start in compute_partition_starts(0, span, stem_count * per_stem)]
        for slot, domain in enumerate(domains, len(phase_bytes)):
            stem = f"validation/{_escape_file_name(domain)}"
            targets.append(OutputShard(stem, stem, None, range(len(starts), len(starts) + 1)))
            starts.append(slot * span)
        return cls(np.array(starts, np.uint64), targets, phase_prefixes)

    @property
    def has_split_phase(self) -> bool:
        return sum(target.phase is not None for target in self.targets) > len(self.prefixes)

    def count_target_tokens(self, use_positions: np.ndarray, use_tokens: np.ndarray) -> np.ndarray:
        """Sum `use_tokens` by the target that contains each of `use_positions`."""
        target_starts = self.starts[[target.partitions.start for target in self.targets]]
        indices = np.searchsorted(target_starts, use_positions, side="right") - 1
        return np.bincount(indices, use_tokens, len(self.targets)).astype(np.int64)

    def merge_small_targets(self, token_counts: Sequence[int]) -> Layout:
        """Merge adjacent targets within each phase until each has `MIN_STEM_TOKENS`, or the phase is one target."""
        targets = []
        for phase, group in groupby(zip(self.targets, token_counts, strict=True), lambda pair: pair[0].phase):
            if phase is None:
                targets += [target for target, _ in group]
                continue
            counted = list(group)
            bounds, pending, remaining = [counted[0][0].partitions.start], 0, sum(count for _, count in counted)
            for target, count in counted:
                pending, remaining = pending + count, remaining - count
                if min(pending, remaining) >= MIN_STEM_TOKENS:
                    bounds.append(target.partitions.stop)
                    pending = 0
            bounds.append(counted[-1][0].partitions.stop)
            targets += _name_targets(phase, self.prefixes[phase], [range(*pair) for pair in pairwise(bounds)])
        return replace(self, targets=targets)


def _allocate_stems(partition_counts: Sequence[int]) -> list[int]:
    """Give each phase one stem, and share the rest of `MAX_STEMS` by size, up to one stem for each partition."""
    requested = sum(partition_counts) - len(partition_counts)
    granted = min(requested, max(MAX_STEMS - len(partition_counts), 0))
    return [1 + (count - 1) * granted // max(requested, 1) for count in partition_counts]


def _name_targets(phase: int, prefix: str, partition_ranges: Sequence[range]) -> list[OutputShard]:
    return [
        OutputShard(f"documents/{prefix}{index:07d}", f"tokens/{prefix}{index:07d}", phase, partitions)
        for index, partitions in enumerate(partition_ranges)
    ]
