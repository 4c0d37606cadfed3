"""Values of y whose probability has a regression of its own, one after another.

These are the point masses of a continuous y. Of a discrete y they are the values at either end that
are too common for kernels, which would spill them into the next cell and so move the mean: the
zeros of a rare count, then perhaps its ones. This is Mullahy's (1986) hurdle model, repeated.

A fill value is a hurdle too, since even one row of it would pull every member's location and scale.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from condens._estimators.adaptive.sample import Sample
from condens._response.fill_values import at_fill_values
from condens._response.support import Support
from condens._types import Floats

# A whole number at a limit is a hurdle if it has this share of the rows that remain.
MIN_SHARE = 0.4
# Zero needs less, since a small count's mean is small beside what would spill.
MIN_ZERO_SHARE = 0.2
MAX_HURDLES = 4


class Hurdles(NamedTuple):
    values: list[float]
    limits: tuple[float, float]
    """Of the values that remain."""


def find_hurdles(support: Support, sample: Sample, y: Floats) -> Hurdles:
    # A warp draws in a far x, so a trend along it would fall short of that row's y.
    predictors = [warp.inverse(sample.points[:, j]) for j, warp in enumerate(sample.warps)]
    is_fill = at_fill_values(support.step.value(y), predictors)
    fill_values = np.unique(y[is_fill])
    if not support.is_discrete:
        masses = np.union1d(support.point_masses, fill_values).tolist()
        # If all rows are at masses, the last takes the probability that the others leave. Their
        # errors would swamp that of a lone row, so such masses come first.
        lone = [mass for mass in masses if np.count_nonzero(y == mass) == 1]
        return Hurdles(lone + [mass for mass in masses if mass not in lone], support.limits)
    y, sample_weight = y[~is_fill], sample.sample_weight[~is_fill]
    values: list[float] = []
    lower, upper = support.limits
    while len(values) < MAX_HURDLES:
        remains = (lower <= y) & (y <= upper)
        total = sample_weight[remains].sum()
        at_lower, at_upper = (sample_weight[y == end].sum() / total for end in (lower, upper))
        needed = MIN_ZERO_SHARE if lower == 0 and at_lower >= at_upper else MIN_SHARE
        if max(at_lower, at_upper) < needed or np.ptp(y[remains]) == 0:
            break
        if at_lower >= at_upper:
            values.append(lower)
            lower += 1
        else:
            values.append(upper)
            upper -= 1
    return Hurdles([*fill_values.tolist(), *values], (lower, upper))
