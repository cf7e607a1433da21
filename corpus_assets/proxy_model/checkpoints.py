"""Training checkpoints in the safetensors format, which executes no code on load."""

import time
from collections.abc import Mapping

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from corpus_assets.resources.storage.path import StoragePath

MIN_INTERVAL_SECONDS = 5.0
"""The minimum interval between two saves."""
_WORK_PER_SAVE = 50
"""The minimum ratio of training time to the duration of the last save."""


class Checkpoint:
    """A checkpoint in `file`, whose path must change with every input of the training."""

    def __init__(self, file: StoragePath) -> None:
        self.file = file
        self._next_save_time = time.monotonic() + MIN_INTERVAL_SECONDS

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next_save_time

    def save(self, tensors: Mapping[str, Tensor]) -> None:
        start = time.monotonic()
        self.file.write(safetensors.torch.save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}))
        end = time.monotonic()
        self._next_save_time = end + max(MIN_INTERVAL_SECONDS, _WORK_PER_SAVE * (end - start))

    def load(self) -> dict[str, Tensor]:
        """Load the tensors. Return none if the file is missing or truncated, since training is deterministic."""
        try:
            return safetensors.torch.load(self.file.read())
        except FileNotFoundError, SafetensorError:
            return {}


def select_by_prefix(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return the `tensors` whose names start with `prefix`, with the prefix removed."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
