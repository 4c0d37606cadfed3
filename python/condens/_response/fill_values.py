"""Fill values: numbers such as -9999, 65535 or 1e20, which files use in place of a missing one.

Distance alone cannot tell them from real values, since a steep trend or a rare group also puts a
few rows far from all others. So they must also look like one, and not continue a trend.
"""

from __future__ import annotations

import numpy as np
from scipy.stats import linregress, spearmanr

from condens._bandwidth.rules import VOID, median
from condens._input.values import MIN_RANGE
from condens._types import Booleans, Floats

# Any value this large may be one. A smaller one must be next to a power of ten or of two.
HUGE = 1e15
MIN_SIZE = 99
MAX_FILL_VALUES = 3
# y follows a predictor if they have this rank correlation.
MIN_CORRELATION = 0.5
# A row lies beyond the others if it passes them by this share of their range.
BEYOND = 0.25


def find_fill_values(y: Floats) -> Floats:
    """Those that lie across a void from the other values, ascending."""
    sizes = np.maximum(abs(y), 1)
    is_candidate = sizes >= HUGE
    for base in 2.0, 10.0:
        powers = base ** np.round(np.log(sizes) / np.log(base))
        is_candidate |= (sizes >= MIN_SIZE) & (abs(sizes - powers) <= 1)
    candidates, others = np.unique(y[is_candidate]), y[~is_candidate]
    if not (len(candidates) and len(others) and np.ptp(others) >= MIN_RANGE):
        return np.empty(0)
    centre = median(others)
    found = candidates[abs(candidates - centre) > VOID * abs(others - centre).max()]
    return found if len(found) <= MAX_FILL_VALUES else np.empty(0)


def at_fill_values(y: Floats, predictors: list[Floats]) -> Booleans:
    """The rows that have one. `predictors` are the ordered ones, in their own units."""
    candidates = find_fill_values(y)
    is_other = ~np.isin(y, candidates)
    is_fill = ~is_other
    for value in candidates:
        if any(_continues_trend(x, y, y == value, is_other) for x in predictors):
            is_fill &= y != value
    return is_fill


def _continues_trend(x: Floats, y: Floats, is_own: Booleans, is_other: Booleans) -> bool:
    """Whether a value's rows lie beyond the others in x, where the others' trend heads for it."""
    own_x, value = x[is_own], y[is_own][0]
    x, y = x[is_other], y[is_other]
    room = BEYOND * np.ptp(x)
    is_beyond = own_x.min() > x.max() + room or own_x.max() < x.min() - room
    if not (room and is_beyond and abs(spearmanr(x, y).statistic) >= MIN_CORRELATION):
        return False
    # Distances from the median are in units of the others' range, and positive towards the value.
    centre = median(y)
    unit = np.copysign(np.ptp(y), value - centre)
    reach = _line_at(own_x.mean(), x, (y - centre) / unit)
    # Growth is read from the rows of the value's sign, since zeros and noise may hide it in others.
    signs = np.sign(y) * np.sign(value)
    x, sizes = x[signs > 0], abs(y[signs > 0])
    if signs.sum() > 0 and np.ptp(x):
        log_size = min(_line_at(own_x.mean(), x, np.log(sizes)), np.log(abs(value)))
        reach = max(reach, (np.copysign(np.exp(log_size), value) - centre) / unit)
    # A straight or an exponential trend must get halfway there, in orders of magnitude.
    return bool(reach >= np.sqrt(abs(value - centre)) / np.sqrt(abs(unit)))


def _line_at(place: float, x: Floats, y: Floats) -> float:
    line = linregress(x, y)
    return float(line.intercept + line.slope * place)
