"""The domains' weights over the course of training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from corpus_assets.release.weights.record import PhaseSpec

_POINTS_PER_PHASE = 64
"""The number of evenly spaced points at which a phase's weights are evaluated."""


def normalize_weights(weights: Mapping[str, float]) -> dict[str, float]:
    total = sum(weights.values())
    return {name: weight / total for name, weight in sorted(weights.items()) if weight}


@dataclass(frozen=True)
class Schedule:
    phases: Sequence[PhaseSpec]
    blend: bool

    @property
    def domains(self) -> list[str]:
        return sorted({domain for phase in self.phases for domain in phase.weights})

    def compute_weight_curve(self, domain: str) -> np.ndarray:
        """Return the weight of `domain`, indexed by phase and evaluation point."""
        weights = np.array([phase.weights.get(domain, 0.0) for phase in self.phases])
        if not self.blend:
            return np.repeat(weights[:, None], _POINTS_PER_PHASE, axis=1)
        lengths = np.array([phase.share for phase in self.phases])
        starts = np.cumsum(lengths) - lengths
        points = starts[:, None] + lengths[:, None] * (np.arange(_POINTS_PER_PHASE) + 0.5) / _POINTS_PER_PHASE
        return np.interp(points, starts + lengths / 2, weights)

    def compute_phase_shares(self, domain: str) -> np.ndarray:
        """Return the share of the release that `domain` fills in each phase."""
        return self.compute_weight_curve(domain).mean(axis=1) * [phase.share for phase in self.phases]

    def compute_progress(self, domain: str, phase: int, consumed_shares: np.ndarray) -> np.ndarray:
        """Return the progress of `phase`, from 0 to 1, at each of the `consumed_shares` of the tokens of `domain`."""
        if not self.blend:
            return consumed_shares
        total = np.append(0, np.cumsum(self.compute_weight_curve(domain)[phase]))
        return np.interp(consumed_shares * total[-1], total, np.linspace(0, 1, _POINTS_PER_PHASE + 1))
