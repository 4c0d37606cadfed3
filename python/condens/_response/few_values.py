"""A y that keeps to a few values, such as a list of prices, has no density: each is a point mass.

Values in even steps are the midpoints of classes instead, and are smoothed over, unless they end as
prices do, or only stray rows keep y from being discrete.
"""

from __future__ import annotations

import numpy as np

from condens._bandwidth.ties import Ties
from condens._input.training import Training
from condens._response.whole_numbers import find_step, frequencies, looks_discrete
from condens._types import Booleans, Floats

# A value is common if it repeats, and its rows or their frequencies add up to this.
MIN_FREQUENCY = 5
# So many rows may have other values.
MAX_STRAYS = 4
# A stray is far if it passes the common values by this many times their range.
FAR = 3


def few_values(training: Training, ties: Ties, *, at_most: int) -> Floats:
    """The masses, if two or more values are common and too few other rows remain for a density."""
    values = ties.values
    if len(values) > at_most + MAX_STRAYS:
        return np.empty(0)
    # A light value still has its own rows.
    frequency = np.maximum(ties.counts, np.bincount(ties.of_row, frequencies(training)))
    is_common = (frequency >= MIN_FREQUENCY) & (ties.counts > 1)
    common, strays = values[is_common], ties.counts[~is_common].sum()
    if not 2 <= len(common) <= at_most or strays > MAX_STRAYS:
        return np.empty(0)
    if _look_like_classes(training, ties, is_common) and not _look_like_prices(common):
        return np.empty(0)
    if values[0] == common[0] == 0:
        return common  # Both estimators keep the mean of a few amounts among zeros.
    # Far strays would get kernels that the limits reflect, which moves the mean.
    is_far = abs(values - values.clip(common[0], common[-1])) > FAR * np.ptp(common)
    return values[is_common | is_far]


def _look_like_classes(training: Training, ties: Ties, is_common: Booleans) -> bool:
    # Among rare classes, one may be empty.
    if not is_common.all() and _are_steps(ties.values, [1, 2]):
        return True
    if not _are_steps(ties.values[is_common], [1]):
        return False
    # Values that would be discrete but for a stray row keep their probabilities.
    common_rows = training.take(np.flatnonzero(is_common[ties.of_row]))
    step = find_step(common_rows)
    return step is None or not looks_discrete(common_rows, step)


def _look_like_prices(values: Floats) -> bool:
    """Whether they are in cents, and they or their steps (a unit price) end in nine or in 95."""
    cents = np.round(100 * values)
    if not np.allclose(100 * values, cents, rtol=1e-7, atol=0):
        return False
    endings = (own % 100 for own in (cents[cents != 0], np.diff(cents)))
    return any(((ending % 10 == 9) | (ending == 95)).all() for ending in endings)


def _are_steps(values: Floats, multiples: list[int]) -> bool:
    """Whether three or more ascending values are apart by these multiples of their least step."""
    if len(values) < 3:
        return False
    steps = np.diff(values)[:, None]
    matches = np.isclose(steps, np.multiply(multiples, steps.min()), rtol=1e-3, atol=0)
    return bool(matches.any(axis=1).all())
