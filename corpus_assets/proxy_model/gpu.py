"""GPU capability detection and micro-batch sizing."""

import torch

from corpus_assets.proxy_model.settings import Preset

MEMORY_SHARE = 0.5
"""The fraction of GPU memory for activations. The rest holds parameters, optimizer state and the reference."""
_BYTES_PER_LOGIT, _BYTES_PER_STATE = 16, 48
"""The activation memory per token: bytes for each class, and for each hidden unit of each layer."""


def has_bfloat16(device: torch.device) -> bool:
    """Return whether `device` is a GPU of the Ampere generation or later."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8


def compute_micro_batch_size(preset: Preset, class_count: int, memory: int) -> int:
    """Return the number of sequences that fit in `memory` bytes, rounded down to a power of two."""
    row_bytes = preset.context * (_BYTES_PER_LOGIT * class_count + _BYTES_PER_STATE * preset.width * preset.layers)
    return 1 << (max(1, int(MEMORY_SHARE * memory / row_bytes)).bit_length() - 1)
