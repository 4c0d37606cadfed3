"""A logarithm that turns straight where the rows grow too few to show the tail.

Where residuals are wide on a log scale, the mean of y rests on a tail that few rows show, and a
small error in a local scale multiplies it. Along the warp's tangent such errors only add.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from condens._bandwidth.rules import centre_and_spread, weighted_quantiles
from condens._estimators.adaptive.additive_fitter import AdditiveFitter
from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.tuning import SCORED_ROWS
from condens._estimators.adaptive.warp import Warp
from condens._types import Floats

# A mean absolute residual of this size, on the log scale, is a factor of 2 in y.
WIDE_RESIDUAL = 0.7
# Of n rows, this times √n lie on the tangent. More would lower the mean, and fewer would raise it.
STRAIGHT_ROWS = 0.35
# Logarithms are clipped at this many spreads, so that outliers cannot pass for wide residuals.
CLIPPED_SPREADS = 5
# The furthest row is at most this times √n as far out as the tangent's start. Any further, and that
# row alone would set the spread.
MAX_OVERSHOOT = 10


def straightened(warp: Warp, sample: Sample, y: Floats) -> Warp:
    """`warp` itself, unless it is a logarithm about which the residuals are wide."""
    lower, upper = warp.bend
    # The bend of a logarithm lies on one side of its origin. Its stretch is the spread of ln y.
    if lower * upper <= 0 or warp.stretch < WIDE_RESIDUAL:
        return warp
    some, rows = sample.thin(SCORED_ROWS)
    logs = warp.stretch * warp(y[rows])
    centre, spread = centre_and_spread(logs, some.sample_weight)
    logs = logs.clip(centre - CLIPPED_SPREADS * spread, centre + CLIPPED_SPREADS * spread)
    residuals = logs - AdditiveFitter(some).mean(logs).held_out
    if np.average(np.abs(residuals), weights=some.sample_weight) < WIDE_RESIDUAL:
        return warp
    root_rows = np.sqrt(sample.sample_weight.sum())
    share = STRAIGHT_ROWS / root_rows
    level = 1 - share if lower > 0 else share
    quantile = weighted_quantiles(y, level, sample.sample_weight)
    furthest = abs(y - warp.origin).max()
    end = (
        float(max(abs(quantile - warp.origin), furthest / (MAX_OVERSHOOT * root_rows))) / warp.unit
    )
    bend = (lower, end) if lower > 0 else (-end, upper)
    return replace(warp, bend=bend, shift=0.0, stretch=1.0).standardising(y)
