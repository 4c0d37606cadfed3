"""The leading terms of the estimate's bias and variance (De Gooijer and Zerom, 2003, Theorem 1).

    bias = (h_x² f_xx + h_y² f_yy) / 2        variance = f Σw² ∫K² / h_y

Nadaraya-Watson's bias has one more term, h_x² f_x g′/g, where g is the density of x.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from condens._bandwidth.plug_in import pilot_method, pilot_ratio
from condens._inference.refit import Refit
from condens._input.training import effective_size
from condens._types import Floats

# The slope at 0 of the parabola through a function's values at 1, 2 and 3.
SLOPE_WEIGHTS = {1: -2.5, 2: 4.0, 3: -1.5}
# The first pilot's t over the square of `pilot_ratio`, which then lies among the three.
FIRST_PILOT = 0.7


class Asymptotics(NamedTuple):
    """Estimates of the leading terms of the density's bias and variance."""

    bias: Floats
    variance: Floats


def asymptotics(refit: Refit, y: ArrayLike) -> Asymptotics:
    y = np.asarray(y, dtype=float)
    estimate = refit.pdf(refit.model, y).clip(0)
    dispersion = refit.dispersion(refit.model, y)
    is_far = np.isinf(dispersion)
    variance = np.where(is_far, np.inf, estimate) * dispersion
    return Asymptotics(_bias(refit, y), variance)


def _bias(refit: Refit, y: Floats) -> Floats:
    """With all squared bandwidths times t, the mean estimate is f + t × bias + O(t²).

    So the bias is a slope in t, whichever terms the method gives it, and needs no derivatives.
    """
    settings = refit.settings
    size = effective_size(refit.sample_weight, len(refit.columns[0]))
    step = FIRST_PILOT * pilot_ratio(size, len(settings.bandwidths)) ** 2
    method = pilot_method(settings.method)
    terms = (
        weight * refit.pdf(refit.scaled(math.sqrt(t * step), method=method, kernel="gaussian"), y)
        for t, weight in SLOPE_WEIGHTS.items()
    )
    return sum(terms, np.zeros(())) / step
