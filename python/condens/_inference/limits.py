"""Confidence limits for the density.

The estimate with narrower bandwidths, divided by its dispersion, behaves like a Poisson count, so
limits are set on counts: Wilson's (1927) score interval for a point, and Hotelling's (1939) tube
about the square root for a band. Each limit then moves out by the bias that a kink would leave.

Invariant: a band holds the intervals at the same level.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erfcx, ndtri

from condens._bandwidth.overlap import overlap
from condens._inference.refit import Refit
from condens._input.arrays import numbers
from condens._input.scalars import check_level
from condens._input.tables import vector
from condens._runtime.memory import require_bytes
from condens._types import Floats

# Narrower kernels halve the bias where the density is smooth.
UNDERSMOOTHING = 0.7
# At a kink the bias is proportional to the bandwidth, and so this multiple of the change in it.
KINK = UNDERSMOOTHING / (1 - UNDERSMOOTHING)
# At a sharp peak the bias grows a little more slowly than that, so the change understates it.
PEAK = 3.0
# With this added, a count's square root is close to normal with variance 1/4.
ANSCOMBE = 3 / 8
# Where full bandwidths raise the estimate by this share, all of it may have leaked from nearby.
LEAK = 0.4


class Limits(NamedTuple):
    lower: Floats
    upper: Floats


class Counts(NamedTuple):
    """The undersmoothed estimate as a count of rows."""

    values: Floats
    blur: Floats
    """How much the full bandwidths raise it, which shows its bias."""
    unit: Floats
    """The density that one count stands for."""
    highest: float

    @classmethod
    def of(cls, refit: Refit, y: Floats) -> Counts:
        narrow = refit.scaled(UNDERSMOOTHING, discrete=UNDERSMOOTHING**-2)
        unit = refit.dispersion(narrow, y)
        values = _ratio(refit.pdf(narrow, y).clip(0), unit)
        return cls(
            values, _ratio(refit.pdf(refit.model, y).clip(0), unit) - values, unit, refit.highest
        )

    def unbiased(self) -> Limits:
        """The fewest and the most that there would be without bias."""
        raised, blunted = self.blur.clip(min=0), -self.blur.clip(max=0)
        return Limits((self.values - KINK * raised).clip(0), self.values + PEAK * blunted)

    def as_densities(self, limits: Limits) -> Limits:
        finite = np.where(np.isinf(self.unit), 0, self.unit)
        return Limits(limits.lower * finite, np.minimum(limits.upper * self.unit, self.highest))


def interval(refit: Refit, y: ArrayLike, level: float) -> Limits:
    check_level(level)
    counts = Counts.of(refit, np.asarray(y, dtype=float))
    return counts.as_densities(_pointwise(counts, level))


def band(refit: Refit, y: ArrayLike, level: float) -> Limits:
    check_level(level)
    ascending, places = np.unique(numbers(vector(y, "y").values, "y"), return_inverse=True)
    require_bytes("a band", len(refit.points), 16 * len(refit.points) * len(places))
    counts = Counts.of(refit, ascending[:, None])
    lengths = _path_lengths(refit, ascending, counts.values)
    tube = _tube(counts, _critical_values(lengths, len(ascending), level))
    pointwise = _pointwise(counts, level)
    both = Limits(np.minimum(tube.lower, pointwise.lower), np.maximum(tube.upper, pointwise.upper))
    shape = np.shape(y) if len(refit.points) == 1 else (len(places), len(refit.points))
    return Limits(*(ends[places].reshape(shape) for ends in counts.as_densities(both)))


def _normal_quantile(level: float) -> float:
    return -ndtri((1 - float(level)) / 2)


def _ratio(values: Floats, unit: Floats) -> Floats:
    return values / np.where(unit > 0, unit, np.inf)


def _pointwise(counts: Counts, level: float) -> Limits:
    """The means μ with (count - μ)² = z² μ. The two roots multiply to count²."""
    z = _normal_quantile(level)

    def larger_root(count: Floats) -> Floats:
        return (z / 2 + np.sqrt(z * z / 4 + count)) ** 2

    fewest, most = counts.unbiased()
    return Limits(_ratio(fewest * fewest, larger_root(fewest)), larger_root(most))


def _tube(counts: Counts, critical: Floats) -> Limits:
    # A band fails at its worst point, which may lie just past an edge of the density.
    leaked = _ratio((counts.blur.clip(0) / LEAK) ** 2, counts.values)
    fewest, most = (counts.values - leaked).clip(0), counts.unbiased().upper
    lower = (np.sqrt(fewest + ANSCOMBE) - critical / 2).clip(0) ** 2 - ANSCOMBE
    upper = (np.sqrt(most + ANSCOMBE) + critical / 2) ** 2 - ANSCOMBE
    return Limits(lower.clip(0), upper)


def _path_lengths(refit: Refit, y: Floats, counts: Floats) -> Floats:
    """For each x, the summed angles between the errors at successive y, where there are rows."""
    kernel = refit.settings.kernel
    steps = np.diff(y) / (UNDERSMOOTHING * refit.settings.y_bandwidth)
    angles = np.arccos(overlap(kernel, steps) / overlap(kernel, 0))
    return angles @ -np.expm1(-np.maximum(counts[1:], counts[:-1]))


def _critical_values(lengths: Floats, values: int, level: float) -> Floats:
    """The z at which 2Φ(-z) + length exp(-z²/2)/π, Hotelling's tube formula, is 1 - level.

    It is at most Šidák's z for this many values, which is the smaller where they are far apart.
    """
    z = np.full_like(lengths, _normal_quantile(level))
    for _ in range(20):
        z = np.sqrt(2 * np.log((lengths / np.pi + erfcx(z / np.sqrt(2))) / (1 - level)).clip(0))
    return np.minimum(z, -ndtri(-np.expm1(np.log(level) / max(values, 1)) / 2))
