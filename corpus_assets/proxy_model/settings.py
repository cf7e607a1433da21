"""The presets of the proxy model, and the device setting."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field


class Preset(NamedTuple):
    """A transformer's architecture and training hyperparameters."""

    width: int
    layers: int
    heads: int
    context: int
    classes: int | None
    """The maximum number of classes that tokens are mapped to; None keeps the full vocabulary."""
    steps: int
    batch: int
    """The number of sequences in a step."""
    micro_batch: int
    """The micro-batch size on a CPU. Gradients are accumulated over a larger batch."""
    learning_rate: float
    threads: int | None
    """The CPU thread count; None is one for each core. It affects rounding, so it ignores the worker count."""

    @property
    def token_count(self) -> int:
        """The number of tokens in one training run."""
        return self.steps * self.batch * self.context


PresetName = Literal["tiny", "small", "medium", "paper"]

PRESETS: dict[str, Preset] = {
    "tiny": Preset(64, 2, 2, 64, 512, steps=600, batch=16, micro_batch=64, learning_rate=5e-3, threads=1),
    "small": Preset(128, 2, 4, 64, 1024, steps=600, batch=16, micro_batch=64, learning_rate=3e-3, threads=1),
    "medium": Preset(512, 6, 8, 512, None, steps=20_000, batch=64, micro_batch=16, learning_rate=1e-3, threads=None),
    "paper": Preset(768, 12, 12, 1024, None, steps=200_000, batch=512, micro_batch=8, learning_rate=1e-3, threads=None),
}
"""`small` has four times the parameters of `tiny`. `paper` has the shape of DoReMi's 280M model."""

Device = Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")]
