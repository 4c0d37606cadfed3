"""Bandwidths from the spread of each column."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import ndtri

from condens._bandwidth.values import Bandwidths, pooling
from condens._input.training import Training, effective_size
from condens._types import Floats


def deviation(values: Floats, masses: Floats | None) -> float:
    """The standard deviation."""
    if masses is None:
        return float(values.std())
    centred = values - np.average(values, weights=masses)
    return math.sqrt(np.average(centred * centred, weights=masses))


def centre_and_spread(values: Floats, masses: Floats | None) -> tuple[float, float]:
    """The median, and a standard deviation that neither outliers nor a heap of ties can set."""
    outer = min(max(0.01, 1.5 / effective_size(masses, len(values))), 0.25)
    tails = np.array([0.25, max(0.05, outer), outer])
    levels = np.concatenate([tails, 1 - tails, [0.5]])
    if masses is None:
        ordered, places = np.sort(values), (levels * len(values)).astype(int)
    else:
        order = np.argsort(values)
        ordered, cumulative = values[order], masses[order].cumsum()
        places = cumulative.searchsorted(levels * cumulative[-1], side="right")
    quantiles = ordered[places]
    spreads = (quantiles[:3] - quantiles[3:6]) / (2 * ndtri(tails))
    plain = deviation(values, masses)
    robust = next((spread for spread in spreads if spread > 1e-4 * spreads[2]), plain)
    # Where one row has nearly all the weight, the deviation can be less than its rounding.
    centre, spread = float(quantiles[6]), float(min(robust, plain))
    return centre, max(spread, math.ulp(centre)) if spread else float(np.ptp(values))


def reference_factor(size: float, continuous: int) -> float:
    return 1.06 * size ** (-1 / (5 + continuous))


def normal_reference(training: Training) -> Bandwidths:
    """1.06 σ n^(-1/(5 + d)). A discrete column gets that rate squared, as a share of pooling."""
    schema, masses = training.schema, training.masses
    d = len(schema.continuous)
    factor = reference_factor(training.full_size, d)
    continuous = [factor * deviation(values, masses) for values in training.predictors[:d]]
    discrete = [
        pooling(column) * training.full_size ** (-2 / (5 + d)) for column in schema.discrete
    ]
    return Bandwidths.of_used(schema, continuous + discrete, factor * deviation(training.y, masses))
