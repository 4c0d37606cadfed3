"""The smoothing that turns a sample of log returns X into a density, and that q is given too.

    p(x) = Σ w N(x; centre + shrink (X - centre), bandwidth),

where shrink² = 1 - bandwidth² / var X, so that p has the sample's mean and variance (Jones, 1991).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from condens._bandwidth.rules import reference_factor, standard_deviation
from condens._density.linear_binning import bin_linearly
from condens._types import Floats, State
from condens.finance._returns import NormalMixture

BINS_PER_BANDWIDTH = 8
CUT_OFF = 8  # In bandwidths. A normal kernel is below 1e-13 of its peak beyond it.


@dataclass(frozen=True)
class Smoother:
    """A normal kernel on points that are first shrunk to `centre`, so that the variance is kept."""

    centre: float
    shrink: float
    bandwidth: float

    @classmethod
    def of(cls, points: Floats, weights: Floats, effective_size: float) -> Smoother:
        """Silverman's rule, for as many independent points as the sample is worth."""
        ratio = reference_factor(effective_size, dimensions=1, constant=0.9)
        return cls(
            centre=float(weights @ points),
            shrink=float(np.sqrt(1 - ratio**2)),
            bandwidth=ratio * standard_deviation(points, weights),
        )

    def state(self) -> State:
        return {"centre": self.centre, "shrink": self.shrink, "bandwidth": self.bandwidth}

    def shrunk(self, points: Floats) -> Floats:
        return self.centre + self.shrink * (points - self.centre)

    @property
    def step(self) -> float:
        return self.bandwidth / BINS_PER_BANDWIDTH

    @property
    def scale(self) -> float:
        """The kernel's width on binned points: binning itself adds step² / 6 to the variance."""
        return float(np.sqrt(self.bandwidth**2 - self.step**2 / 6))

    def smooth(self, points: Floats, weights: Floats) -> NormalMixture:
        """The smoothed sample, binned so that its cost does not grow with the sample."""
        grid = self.grid(points.min(), points.max())
        masses = self.bin(points, weights, grid)
        return NormalMixture(grid[masses > 0], masses[masses > 0], self.scale)

    def grid(self, low: float, high: float) -> Floats:
        """Evenly spaced centres for the points from `low` to `high`."""
        first, last = np.floor(self.shrink * (np.array([low, high]) - self.centre) / self.step)
        return self.centre + self.step * np.arange(first, last + 2)

    def bin(self, points: Floats, weights: Floats | float, grid: Floats) -> Floats:
        """The shrunk points' weights on the centres of `grid`, for each row of `points`."""
        offset = (self.centre * (1 - self.shrink) - grid[0]) / self.step
        return bin_linearly(self.shrink / self.step * points + offset, weights, len(grid))

    def moved(self, points: Floats, growth: float) -> Floats:
        """Each row of points, shifted until its smoothed gross return averages `growth`."""
        log_means = self.shrunk(points) + self.bandwidth**2 / 2
        return points + np.log(growth / np.exp(log_means).mean(axis=1, keepdims=True)) / self.shrink

    def sources(self, low: float, high: float) -> tuple[float, float]:
        """The range of the points whose kernels reach the interval from `low` to `high`."""
        margin = CUT_OFF * self.bandwidth
        below = low - margin - self.centre
        above = high + margin - self.centre
        return self.centre + below / self.shrink, self.centre + above / self.shrink
