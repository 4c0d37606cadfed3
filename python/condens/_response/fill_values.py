"""Fill values: numbers such as -9999, 65535 or 1e20, which files use in place of a missing one.

Distance alone cannot tell them from real values, since a steep trend or a rare group also puts a
few rows far from all others.
"""

from __future__ import annotations

import numpy as np

from condens._bandwidth.rules import VOID, median
from condens._input.values import MIN_RANGE
from condens._types import Floats

# Any value this large may be one. A smaller one must be next to a power of ten or of two.
HUGE = 1e15
MIN_SIZE = 99
MAX_FILL_VALUES = 3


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
