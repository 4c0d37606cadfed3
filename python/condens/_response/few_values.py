"""A y that keeps to a few values, such as a list of prices, has no density: each is a point mass.

Values in even steps are the midpoints of classes instead, and are smoothed over, unless they end as
prices do, or only stray rows keep y from being discrete.
"""

from __future__ import annotations

import numpy as np

from condens._bandwidth.ties import Ties
from condens._input.training import Training
from condens._response.whole_numbers import find_step, frequencies, looks_discrete
from condens._types import Floats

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
    # Among rare classes, one may be empty.
    are_classes = strays and _are_steps(values, [1, 2])
    if not are_classes and _are_steps(common, [1]):
        are_classes = not _is_discrete(training.take(np.flatnonzero(is_common[ties.of_row])))
    if are_classes and not (_end_as_prices(common) or _end_as_prices(np.diff(common))):
        return np.empty(0)
    if values[0] == common[0] == 0:
        return common  # Both estimators keep the mean of a few amounts among zeros.
    # Far strays would get kernels that the limits reflect, which moves the mean.
    is_far = abs(values - values.clip(common[0], common[-1])) > FAR * np.ptp(common)
    return values[is_common | is_far]


def _is_discrete(training: Training) -> bool:
    step = find_step(training)
    return step is not None and looks_discrete(training, step)


def _end_as_prices(values: Floats) -> bool:
    """Whether each is free, or ends in nine or in 95 cents."""
    cents = np.round(100 * values[values != 0], 1)
    return bool(((cents % 10 == 9) | (cents % 100 == 95)).all())


def _are_steps(values: Floats, multiples: list[int]) -> bool:
    """Whether three or more ascending values are apart by these multiples of their least step."""
    if len(values) < 3:
        return False
    steps = np.diff(values)[:, None]
    matches = np.isclose(steps, np.multiply(multiples, steps.min()), rtol=1e-3, atol=0)
    return bool(matches.any(axis=1).all())
