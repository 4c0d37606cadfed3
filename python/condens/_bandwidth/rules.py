"""Rules of thumb, h = c σ n^(-1/(4 + d)), and the spread σ (Silverman, 1986, chapters 3 and 4)."""

from __future__ import annotations

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from condens._input.training import effective_size
from condens._types import Booleans, Floats

# Values are clipped to this many spreads, where they are beyond the reach of any bandwidth.
MAX_SPREADS = 1e12
# A sentinel lies this many interquartile ranges from the others, which number at least this many.
VOID, MIN_OTHERS = 50, 10
# A heap's spread is under this share of the spread that the outermost quantiles give.
HEAP = 1e-4
# Shares of the rows that may count as outliers. A plain density gives up only a few. A conditional
# one must resolve all between the quartiles, or its search would see ties and lose the predictors.
FEW_OUTLIERS, MANY_OUTLIERS = 0.05, 0.5
# A spread under this share of the outermost one may be nothing but rounding errors.
ROUNDING = 1e-13


def weighted_quantiles(
    values: Floats, levels: ArrayLike, sample_weight: Floats | None = None
) -> Floats:
    """The least of `values` at which their cdf reaches each level."""
    if sample_weight is None:
        # A sort is several times faster than NumPy's selection of a few quantiles.
        places = np.ceil(np.multiply(levels, len(values))).astype(np.intp) - 1
        return np.sort(values)[np.maximum(places, 0)]
    return np.quantile(values, np.asarray(levels), weights=sample_weight, method="inverted_cdf")


def median(values: Floats) -> float:
    """Of values with no NaN. It is `np.median`, at a fraction of that function's cost per call."""
    ordered = np.sort(values)
    return float(ordered[(len(values) - 1) // 2] / 2 + ordered[len(values) // 2] / 2)


def mean(values: Floats | Booleans, sample_weight: Floats | None) -> float:
    """It is `np.average`, which costs more for each call."""
    if sample_weight is None:
        return float(values.sum()) / len(values)
    return float(np.average(values, weights=sample_weight))


def standard_deviation(values: Floats, sample_weight: Floats | None = None) -> float:
    centred = values - mean(values, sample_weight)
    # Squares of the values themselves could overflow.
    unit = float(np.abs(centred).max()) or 1.0
    return unit * math.sqrt(mean(np.square(centred / unit), sample_weight))


def centre_and_spread(
    values: Floats, sample_weight: Floats | None = None, *, outliers: float = 0.0
) -> tuple[float, float]:
    """The median, and a standard deviation that neither outliers nor a heap of ties can set.

    The spread is the smaller of σ and IQR/1.349. If a heap fills the quartiles, quantiles that lie
    further out take their place. A sentinel, such as -999, counts for neither. The spread is 0 only
    if the values are constant.

    Many distinct values on a tiny scale, beside a few on a huge one, can be read two ways: as noise
    about one value, or as a sample and its outliers. The second holds if the huge ones are at most
    the share `outliers` of the rows. It is 0 where the spread must span them, as for a predictor.
    """
    outermost = min(max(0.01, 1.5 / effective_size(sample_weight, len(values))), 0.25)
    tails = [0.25, max(0.05, outermost), outermost]
    levels = [0.5, *tails, *(1 - tail for tail in tails)]
    centre, *ends = weighted_quantiles(values, levels, sample_weight).tolist()
    least, greatest = float(values.min()), float(values.max())
    for end in {least, greatest} & {ends[2], ends[5]}:
        if _is_sentinel(end, values):
            kept = values != end
            weights = None if sample_weight is None else sample_weight[kept]
            return centre_and_spread(values[kept], weights, outliers=outliers)
    spreads = [
        (lower - upper) / (2 * NormalDist().inv_cdf(tail))
        for tail, lower, upper in zip(tails, ends[:3], ends[3:], strict=True)
    ]
    plain = standard_deviation(values, sample_weight)
    robust = next((spread for spread in spreads if spread > HEAP * spreads[-1]), plain)
    if outliers and 0 < spreads[0] < robust:
        is_far = abs(values - centre) > VOID * spreads[0]
        allowed = outliers if spreads[0] > ROUNDING * robust else FEW_OUTLIERS
        if mean(is_far, sample_weight) <= allowed and len(np.unique(values[~is_far])) > MIN_OTHERS:
            robust = spreads[0]
    # Where one row has nearly all the weight, the deviation can be less than its rounding.
    spread = float(min(robust, plain))
    if not (extent := greatest - least):
        return centre, 0.0
    return centre, max(spread, math.ulp(centre)) if spread else extent


def _is_sentinel(end: float, values: Floats) -> bool:
    """Whether the least or the greatest value lies across a void from enough others."""
    others = values[values != end]
    if len(others) < MIN_OTHERS:
        return False
    lower, upper = weighted_quantiles(others, [0.25, 0.75])
    return bool(0 < VOID * (upper - lower) < abs(others - end).min())


def in_spreads(values: Floats, centre: float, spread: float) -> Floats:
    with np.errstate(over="ignore"):
        return ((values - centre) / spread).clip(-MAX_SPREADS, MAX_SPREADS)


def reference_factor(size: float, dimensions: int, constant: float = 1.06) -> float:
    """The bandwidth, in spreads, for `size` rows of this many continuous columns."""
    return constant * size ** (-1 / (4 + dimensions))


def silverman_factor(size: float, dimensions: int) -> float:
    """`reference_factor` with the constant that is best for normal columns."""
    return reference_factor(size * (dimensions + 2) / 4, dimensions, constant=1.0)
