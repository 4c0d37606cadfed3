"""Confidence limits for the density.

An estimate divided by its dispersion behaves like a Poisson count, so limits are set on counts.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erfcx, ndtri

from condens._inference.kernels import overlap
from condens._inference.refit import Refit
from condens._input.arrays import numbers
from condens._input.scalars import check_level
from condens._input.tables import vector
from condens._types import Floats

# Narrower kernels halve the bias, which the limits then ignore.
UNDERSMOOTHING = 0.7
# With this added, a count's square root is close to normal with variance 1/4.
ANSCOMBE = 3 / 8
# Where full bandwidths raise the estimate by this share, all of it may have leaked from nearby.
LEAK = 0.4
# At a kink the bias is proportional to the bandwidth, and so this multiple of the change in it.
KINK = UNDERSMOOTHING / (1 - UNDERSMOOTHING)
# Allowances for bias stop where a band is this many times as wide as the pointwise limits.
WIDEST = 1.99


class Limits(NamedTuple):
    lower: Floats
    upper: Floats


def interval(refit: Refit, y: ArrayLike, level: float) -> Limits:
    z = _normal_quantile(level)
    counts, unit = _counts(refit, np.asarray(y, dtype=float))
    return _as_densities(_score_limits(counts, z), unit)


def band(refit: Refit, y: ArrayLike, level: float) -> Limits:
    z = _normal_quantile(level)
    ascending, places = np.unique(numbers(vector(y, "y").values, "y"), return_inverse=True)
    grid = ascending[:, None]
    counts, unit = _counts(refit, grid)
    critical = _critical_values(_path_lengths(refit, ascending, counts), len(grid), level)

    blur = _in_units(refit.pdf(refit.core, grid), unit) - counts
    limits = _band_limits(counts, blur, critical, _score_limits(counts, z))
    shape = np.shape(y) if len(refit.points) == 1 else (len(places), len(refit.points))
    return Limits(*(ends[places].reshape(shape) for ends in _as_densities(limits, unit)))


def _normal_quantile(level: Any) -> float:
    check_level(level)
    return -ndtri((1 - float(level)) / 2)


def _counts(refit: Refit, y: Floats) -> tuple[Floats, Floats]:
    """The undersmoothed estimate as counts, and the density that one count stands for."""
    narrow = refit.scaled(UNDERSMOOTHING, discrete=UNDERSMOOTHING**-2)
    estimate, unit = refit.pdf(narrow, y), refit.dispersion(narrow, UNDERSMOOTHING, y)
    return _in_units(estimate.clip(0), unit), unit


def _in_units(values: Floats, unit: Floats) -> Floats:
    return values / np.where(unit > 0, unit, np.inf)


def _as_densities(limits: Limits, unit: Floats) -> Limits:
    return Limits(limits.lower * np.where(np.isinf(unit), 0, unit), limits.upper * unit)


def _score_limits(counts: Floats, z: float) -> Limits:
    """The two means μ with (count - μ)² = z² μ."""
    upper = (z / 2 + np.sqrt(z * z / 4 + counts)) ** 2
    return Limits(_in_units(counts * counts, upper), upper)


def _band_limits(counts: Floats, blur: Floats, critical: Floats, pointwise: Limits) -> Limits:
    """`blur` is how much the full bandwidths raise the counts, which shows their bias."""

    def root_limits(fewest: Floats, most: Floats) -> Limits:
        lower = (np.sqrt(fewest + ANSCOMBE) - critical / 2).clip(0) ** 2 - ANSCOMBE
        upper = (np.sqrt(most + ANSCOMBE) + critical / 2) ** 2 - ANSCOMBE
        return Limits(lower.clip(0, pointwise.lower), np.maximum(upper, pointwise.upper))

    # A band fails at its worst point, so it allows for the bias at edges and at sharp peaks.
    leaked = _in_units((blur.clip(0) / LEAK) ** 2, counts).clip(max=counts)
    plain = root_limits(counts, counts)
    wary = root_limits(counts - leaked, counts - KINK * blur.clip(max=0))
    room = (WIDEST * (pointwise.upper - pointwise.lower) - (plain.upper - plain.lower)).clip(0)
    return Limits(
        np.maximum(wary.lower, plain.lower - room), np.minimum(wary.upper, plain.upper + room)
    )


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
