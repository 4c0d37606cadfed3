"""The smoothing that turns a sample of log returns into a density, and that q is given too."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from condens._types import Floats
from condens.finance._laws import NormalMixture

BINS_PER_BANDWIDTH = 8
REACH = 8  # In bandwidths. A normal kernel is below 1e-13 of its peak beyond it.


@dataclass(frozen=True)
class Smoother:
    """A normal kernel on points that are first shrunk to `centre`, so that the variance is kept."""

    centre: float
    shrink: float
    bandwidth: float

    @classmethod
    def of(cls, points: Floats, weights: Floats, effective_size: float) -> Smoother:
        """Silverman's rule, for as many independent points as the sample is worth."""
        centre = float(weights @ points)
        deviation = float(np.sqrt(weights @ (points - centre) ** 2))
        ratio = 0.9 * effective_size**-0.2
        return cls(centre, float(np.sqrt(1 - ratio**2)), ratio * deviation)

    @property
    def step(self) -> float:
        return self.bandwidth / BINS_PER_BANDWIDTH

    def smooth(self, points: Floats, weights: Floats) -> NormalMixture:
        """The smoothed sample, binned linearly so that its cost does not grow with the sample."""
        position = self.shrink * (points - self.centre) / self.step
        left = np.floor(position)
        first, to_right = left.min(), (position - left) * weights
        cell = (left - first).astype(np.intp)
        size = int(cell.max()) + 2
        masses = np.bincount(cell, weights - to_right, size) + np.bincount(cell + 1, to_right, size)
        occupied = np.flatnonzero(masses)
        # Binning adds step² / 6 to the variance, so the kernel gives that much up.
        scale = float(np.sqrt(self.bandwidth**2 - self.step**2 / 6))
        centres = self.centre + self.step * (first + occupied)
        return NormalMixture(centres, masses[occupied].astype(float), scale)

    def moved(self, points: Floats, growth: float) -> Floats:
        """Equally weighted points, shifted until their smoothed gross return averages `growth`."""
        log_means = self.centre + self.shrink * (points - self.centre) + self.bandwidth**2 / 2
        return points + np.log(growth / np.exp(log_means).mean()) / self.shrink

    def reaching(self, low: float, high: float) -> tuple[float, float]:
        """The range of the points whose kernels reach the interval from `low` to `high`."""
        margin = REACH * self.bandwidth
        below, above = low - margin - self.centre, high + margin - self.centre
        return self.centre + below / self.shrink, self.centre + above / self.shrink
