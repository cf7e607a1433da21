"""A PyTorch dataset over a release's token files. It needs the extra `mixing`, or any other install of PyTorch."""

from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import torch
from torch.utils.data import Dataset

from corpus_assets.release.manifest import KIND, ReleaseManifest
from corpus_assets.release.shards.token_files import read_ids
from corpus_assets.resources.errors import CorpusError, UsageError
from corpus_assets.resources.storage.path import StoragePath
from corpus_assets.settings import fingerprint_values
from corpus_assets.store.snapshot import MANIFEST


class TokenDataset(Dataset[torch.Tensor]):
    """One rank's samples, in training order. A sample is `sequence_length + 1` ids, so it holds inputs and targets.

    The documents are joined end to end, and each sample begins with the last id of the one before. Samples are assigned
    to the ranks round-robin, from `start` or from where `resume` (a result of `state`) left off.
    """

    def __init__(
        self,
        release: str | Path | StoragePath,
        sequence_length: int,
        *,
        rank: int = 0,
        world_size: int = 1,
        split: Literal["train", "validation"] = "train",
        phase: str | int | None = None,
        domain: str | None = None,
        start: int = 0,
        resume: Mapping[str, Any] | None = None,
    ) -> None:
        if sequence_length < 1 or not 0 <= rank < world_size:
            raise UsageError("`sequence_length` must be positive, and `rank` from 0 to `world_size` - 1.")
        if start and resume is not None:
            raise UsageError("Give `start` or `resume`, not both.")
        self.directory = release if isinstance(release, StoragePath) else StoragePath.parse(release)
        self.sequence_length, self.rank, self.world_size = sequence_length, rank, world_size
        manifest = _load_manifest(self.directory)
        if manifest.token_format is None:
            raise CorpusError(
                f"{self.directory} has no token files. Add them with `corpus release {manifest.name} --rebuild`."
            )
        self.token_format = manifest.token_format
        self._dtype = np.dtype(self.token_format.dtype)
        self._files = [(name, manifest.files[name]) for name in _select_token_files(manifest, split, phase, domain)]
        self._file_offsets = [0, *accumulate(entry.bytes // self._dtype.itemsize for _, entry in self._files)]
        self._content_fingerprint = fingerprint_values(*(entry.sha256 for _, entry in self._files))
        self._verified_manifest_mtime: int | None = None
        self._open_shard: tuple[int, pa.NativeFile] | None = None
        self.samples = max(self._file_offsets[-1] - 1, 0) // sequence_length
        """The sample count of all ranks together, regardless of `start`."""
        if self.samples < world_size:
            raise UsageError(
                f"The {self._file_offsets[-1]:,} tokens chosen from {self.directory} are too few to give "
                f"{world_size} rank(s) a sample of {sequence_length:,}."
            )
        self.start = start if resume is None else self._get_resume_index(resume)
        if not 0 <= self.start <= self.samples:
            raise UsageError(f"`start` is {self.start:,}, and there are {self.samples:,} samples.")

    def __len__(self) -> int:
        return (self.samples - self.start) // self.world_size

    def __getitem__(self, index: int) -> torch.Tensor:
        sample = self.start + range(len(self))[index] * self.world_size + self.rank
        offset = sample * self.sequence_length
        ids, filled_count = np.empty(self.sequence_length + 1, np.int64), 0
        while filled_count < len(ids):
            chunk = self._read_tokens(offset + filled_count, len(ids) - filled_count)
            ids[filled_count : filled_count + len(chunk)] = chunk
            filled_count += len(chunk)
        return torch.from_numpy(ids)

    def state(self, consumed: int) -> dict[str, Any]:
        """Return the `resume` state for the point at which each rank has trained on `consumed` samples.

        The caller counts them, because a loader prefetches. The state is the same on all ranks and fits any
        `world_size`.
        """
        if not 0 <= consumed <= len(self):
            raise UsageError(f"`consumed` is {consumed:,}, and this rank has {len(self):,} samples since its start.")
        start = int(self.start + consumed * self.world_size)
        return {"content": self._content_fingerprint, "sequence_length": self.sequence_length, "start": start}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_open_shard": None}

    def _get_resume_index(self, state: Mapping[str, Any]) -> int:
        if state["sequence_length"] != self.sequence_length:
            raise UsageError(
                f"The state was saved with a `sequence_length` of {state['sequence_length']}. To resume with another, "
                f"pass `start={state['start'] * state['sequence_length'] // self.sequence_length}` instead."
            )
        if state["content"] != self._content_fingerprint:
            raise CorpusError(
                f"The state was saved from other tokens than those in {self.directory}: the release was rebuilt "
                "or revised by a takedown, or this is another release, split or phase. To resume anyway, and "
                f"perhaps skip or repeat documents, pass `start={state['start']}` instead."
            )
        return int(state["start"])

    def _read_tokens(self, offset: int, max_count: int) -> np.ndarray:
        """Read up to `max_count` token ids from the global `offset`, stopping at the end of its file."""
        file_index = bisect_right(self._file_offsets, offset) - 1
        if self._open_shard is None or self._open_shard[0] != file_index:
            self._open_shard = file_index, self._open_file(file_index)
        base, end = self._file_offsets[file_index], min(offset + max_count, self._file_offsets[file_index + 1])
        ids = read_ids(self._open_shard[1], self._dtype, offset - base, end - base)
        if len(ids) != end - offset:
            raise self._build_changed_error(file_index)
        return ids

    def _open_file(self, file_index: int) -> pa.NativeFile:
        """Open the file at `file_index`, and verify that it still matches the manifest loaded at construction."""
        name, entry = self._files[file_index]
        try:
            data = (self.directory / name).open()
        except FileNotFoundError as error:
            raise self._build_changed_error(file_index) from error
        modified = (self.directory / MANIFEST).get_info().mtime_ns
        if modified != self._verified_manifest_mtime:
            files = _load_manifest(self.directory).files
            if any(files.get(file_name) != expected_entry for file_name, expected_entry in self._files):
                raise self._build_changed_error(file_index)
            self._verified_manifest_mtime = modified
        if data.size() != entry.bytes:
            raise self._build_changed_error(file_index)
        return data

    def _build_changed_error(self, file_index: int) -> CorpusError:
        return CorpusError(
            f"Cannot read {self.directory / self._files[file_index][0]}: it is missing or corrupt, "
            "or the release was rebuilt or revised after this dataset was made."
        )


def _load_manifest(directory: StoragePath) -> ReleaseManifest:
    manifest = ReleaseManifest.load(directory / MANIFEST)
    if manifest is None or manifest.kind != KIND:
        raise UsageError(f"{directory} is not the directory of a built release: it has no release's {MANIFEST}.")
    return manifest


def _select_token_files(
    manifest: ReleaseManifest, split: str, phase: str | int | None, domain: str | None
) -> list[str]:
    """Return the `.bin` files of `split`, `phase` and `domain`, in reading order."""
    names = sorted(name for name in manifest.files if name.endswith(".bin"))
    if split == "train" and domain is None:
        return [name for name in names if name.startswith(f"tokens/{_get_phase_prefix(manifest, phase)}")]
    if split != "validation" or phase is not None:
        raise UsageError("`split` is `train`, which takes a `phase`, or `validation`, which takes a `domain`.")
    by_domain = {unquote(Path(name).stem): name for name in names if name.startswith("validation/")}
    if not by_domain:
        raise UsageError(f"Release `{manifest.name}` has no validation split.")
    if domain is not None and domain not in by_domain:
        raise UsageError(f"The validation split has no domain `{domain}`. It has: {', '.join(by_domain)}.")
    return list(by_domain.values()) if domain is None else [by_domain[domain]]


def _get_phase_prefix(manifest: ReleaseManifest, phase: str | int | None) -> str:
    if phase is None:
        return ""
    for number, candidate in enumerate(manifest.phases, 1):
        if phase in (number, candidate.name):
            return candidate.prefix
    phase_names = ", ".join(f"{number} (`{candidate.name}`)" for number, candidate in enumerate(manifest.phases, 1))
    raise UsageError(f"Release `{manifest.name}` has no phase `{phase}`. It has: {phase_names or 'none'}.")
