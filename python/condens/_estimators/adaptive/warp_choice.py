"""The choice of the response's warp g, by the likelihood of an additive model (Box and Cox 1964).

A skewed y may owe its skewness to x alone, and is then best left as it is. So each warp is scored
by the held-out Laplace likelihood of g(y) about an additive or a linear location, whichever is
better, times the slope of g.
"""

from __future__ import annotations

import numpy as np

from condens._estimators.adaptive.additive_fitter import AdditiveFitter
from condens._estimators.adaptive.least_squares import LeastSquaresFitter
from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.tuning import REFERENCE_ROWS
from condens._estimators.adaptive.warp import Warp
from condens._types import Floats

# The least skewed warp is kept unless another gains this much log likelihood for each row.
CLEAR_GAIN = 0.05


def choose_warp(sample: Sample, y: Floats) -> Warp:
    warps = [warp.standardising(y) for warp in Warp.candidates(y)]
    if len(warps) == 1:
        return warps[0]
    some, rows = sample.thin(REFERENCE_ROWS)
    fitters = AdditiveFitter(some), LeastSquaresFitter(some)

    def loss(warp: Warp) -> float:
        warped = warp(y[rows])
        sizes = [abs(warped - fitter.mean(warped).held_out) + 1e-9 for fitter in fitters]
        scale = np.average(sizes, axis=1, weights=some.sample_weight).min()
        log_slope = np.average(np.log(warp.slope(y[rows])), weights=some.sample_weight)
        return float(np.log(scale) - log_slope)

    losses = np.array([loss(warp) for warp in warps])
    return warps[losses.argmin() if losses.min() < losses[0] - CLEAR_GAIN else 0]
