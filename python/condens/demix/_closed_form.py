"""The switching family's closed form, F(h(u)) = (g2' - ψ')/h', applied to a sample."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.optimize import isotonic_regression
from scipy.special import ndtri

from condens._bandwidth.rules import reference_factor, standard_deviation
from condens._density.sums import KernelSum
from condens._errors import NoEstimateError
from condens._types import Floats
from condens.demix._basis import Triangles
from condens.demix._criteria import Solution
from condens.demix._sample import Binned
from condens.demix._utility import Anchor

BANDWIDTH = 1.6  # Standard deviations, times n^(-1/5): half as wide again as the normal rule.


def closed_form(sample: Binned, basis: Triangles, anchor: Anchor | None) -> Solution:
    """The masses of an isotonic F, with the smoother's degrees of freedom where people switch."""
    family = basis.family
    first, last = basis.support
    x, counts, masses = sample
    # Smooth the weight relative to that of one who never switches: no bias until somebody does.
    unswitched = family.utility(x, np.inf)
    baseline = family.branch_slopes(unswitched)[1]
    expected = masses * baseline
    smooth = _smoother(sample)
    smoothed = np.maximum(smooth(expected), np.finfo(float).tiny)
    # Half a count, spread as q is, keeps the weight positive where there are no data.
    weight = baseline * smooth(counts + 0.5 * expected / expected.sum()) / smoothed

    before_switch = family.gap(unswitched) <= first
    if counts[before_switch].sum() >= 1:
        weight *= expected[before_switch].sum() / counts[before_switch].sum()
        origin, level = x[before_switch][-1], unswitched[before_switch][-1]
    elif anchor is not None and x[0] <= anchor.x <= x[-1]:
        weight /= anchor.slope * np.interp(anchor.x, x, weight)
        origin, level = anchor.x, anchor.utility
    else:
        raise NoEstimateError("The closed form needs data below every switch, or near the anchor.")
    u = cumulative_trapezoid(1 / weight, x, initial=0)
    u += level - np.interp(origin, x, u)

    with np.errstate(invalid="ignore"):
        gap = family.gap(u)
    zone = (gap > first) & (gap < last) & (counts > 0)
    if not zone.any():
        raise NoEstimateError("No data lie where investors switch, so the closed form has none.")
    shares = family.share_switched(u[zone], weight[zone])
    shares = isotonic_regression(shares, weights=counts[zone]).x.clip(0, 1)
    cdf = np.interp((basis.grid[:-1] + basis.grid[1:]) / 2, gap[zone], shares)
    return Solution(np.diff(cdf, prepend=0, append=1), float((expected / smoothed)[zone].sum()))


def _smoother(sample: Binned) -> Callable[[Floats], Floats]:
    """Sums over the nodes under a Gaussian kernel of height 1, on the scale where q is normal."""
    shares = sample.masses / sample.masses.sum()
    scores = ndtri(np.clip(np.cumsum(shares) - shares / 2, 1e-12, 1 - 1e-12))
    factor = reference_factor(sample.counts.sum(), dimensions=1, constant=BANDWIDTH)
    bandwidth = factor * standard_deviation(scores, sample.counts)

    def smooth(weights: Floats) -> Floats:
        density = KernelSum([scores], [bandwidth], sample_weight=weights).pdf(scores[:, None])
        return weights.sum() * math.sqrt(math.tau) * bandwidth * density

    return smooth
