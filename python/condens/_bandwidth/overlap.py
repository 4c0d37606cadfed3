"""How much two copies of a kernel overlap, which sets the variance of a sum of kernels."""

from __future__ import annotations

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from condens._backend.model import Model, Settings
from condens._distributions.distribution import distribution_at
from condens._types import Floats

# The kernel is tabulated in this many cells, out to at most this many standard deviations.
CELLS, MAX_RADIUS = 4000, 7.0


def overlap(kernel: str, shift: ArrayLike) -> Floats:
    """∫K(u) K(u + shift) du, for a kernel of unit variance. At 0 it is the paper's k₂."""
    return np.interp(np.abs(shift), *_table(kernel))


def roughness(kernel: str, bandwidth: float, bounds: tuple[float, float], y: Floats) -> Floats:
    """The integral of the squared kernel at y, with its reflections. It doubles at a bound."""
    lower, upper = bounds
    inside = np.nan_to_num(y, posinf=0, neginf=0).clip(lower, upper)
    total = overlap(kernel, np.zeros(y.shape))
    mirrors = [2 * np.abs(inside - bound) / bandwidth for bound in bounds]
    period, reach = 2 * (upper - lower) / bandwidth, _table(kernel)[0][-1]
    passed = 0.0
    while passed < reach:
        total = total + sum(overlap(kernel, mirror + passed) for mirror in mirrors)
        passed += period
        total = total + 2 * overlap(kernel, passed)
    return np.where((y < lower) | (y > upper), 0.0, total / bandwidth)


@cache
def _table(kernel: str) -> tuple[Floats, Floats]:
    # The estimate from one row at 0 is the kernel itself.
    core = Model([np.zeros(1)], Settings(kernel=kernel, y_bandwidth=1.0))
    law = distribution_at(core, np.empty((1, 0)), 1)[0]
    radius = min(float(law.support()[1]), MAX_RADIUS)
    step = 2 * radius / CELLS
    heights = law.pdf(step * (np.arange(CELLS) + 0.5) - radius)
    overlaps = step * np.correlate(heights, heights, "full")[CELLS - 1 :]
    return np.linspace(0, 2 * radius, CELLS + 1), np.append(overlaps, 0.0)
