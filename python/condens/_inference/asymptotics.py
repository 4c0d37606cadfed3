"""The leading terms of the estimate's bias and variance."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from condens._inference.refit import Refit
from condens._input.training import effective_size
from condens._types import Floats

# The slope at 0 of the parabola through a function's values at 1, 2 and 3.
SLOPE_WEIGHTS = {1: -2.5, 2: 4.0, 3: -1.5}
# A narrower pilot would take its own noise for curvature.
LEAST_PILOT_RATIO = 1.25


class Asymptotics(NamedTuple):
    """Estimates of the leading terms of the density's bias and variance."""

    bias: Floats
    variance: Floats


def pilot_ratio(size: float, continuous: int) -> float:
    """How much wider a pilot for curvature is than the estimate: Sheather and Jones's rate."""
    return max(size ** (1 / (5 + continuous) - 1 / (7 + continuous)), LEAST_PILOT_RATIO)


def pilot_method(method: str) -> str:
    """The steadiest weights that have the asymptotic bias of `method`."""
    return "nw" if method == "nw" else "rnw"


def asymptotics(refit: Refit, y: ArrayLike) -> Asymptotics:
    y = np.asarray(y, dtype=float)
    estimate, dispersion = refit.pdf(refit.core, y).clip(0), refit.dispersion(refit.core, 1.0, y)
    is_far = np.isinf(dispersion)
    variance = np.where(is_far, np.inf, estimate) * dispersion
    return Asymptotics(_bias(refit, y), variance)


def _bias(refit: Refit, y: Floats) -> Floats:
    """With all squared bandwidths times t, the mean estimate is f + t × bias + O(t²).

    So the bias is a slope in t, whichever terms the method gives it, and needs no derivatives.
    """
    settings = refit.settings
    size = effective_size(refit.masses, len(refit.columns[0]))
    step = 0.7 * pilot_ratio(size, len(settings.bandwidths)) ** 2
    method = pilot_method(settings.method)
    terms = (
        weight * refit.pdf(refit.scaled(math.sqrt(t * step), method=method, kernel="gaussian"), y)
        for t, weight in SLOPE_WEIGHTS.items()
    )
    return sum(terms, np.zeros(())) / step
