"""Point masses: values of y that are too common to come from rounding.

Rounding makes neighbouring values about equally common, so a mass must stand out from its
neighbours. It must also be where a mass is expected (at zero, at an end of the range, or at a cap),
or else be so common that no heaping explains it. The exception is a common zero below all other
values, as in a count with a long tail: a density that starts there would miss all of those rows.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from condens._bandwidth.ties import Ties
from condens._input.training import Training
from condens._response.caps import Cap, find_cap
from condens._response.few_values import MAX_STRAYS, few_values
from condens._types import Floats

# A value stands out if it has this many times the weight of the values next to it.
PROMINENCE = 4
# The share of the weight that makes a point mass: where one is expected, and elsewhere.
MIN_EXPECTED_SHARE, MIN_SHARE = 0.01, 0.25
# With this share, a zero that is the least y need not stand out.
COMMON_ZERO_SHARE = 0.1
MAX_MASSES = 8
# So many other values must remain for a density: but 2 beside a majority, and 1 beside zeros.
MIN_OTHER_VALUES = 5
# If only one value remains, its density is a bump whose width is this share of it.
BUMP_WIDTH = 1e-3
# A value with the least share is all but sure to repeat among this many rows.
PROBE_ROWS = 20_000


class Masses(NamedTuple):
    values: Floats
    """Ascending."""
    caps: list[Cap]


def starts_at_common_zero(training: Training) -> bool:
    if training.y.min() != 0:
        return False
    is_zero = training.y == 0
    share = np.average(is_zero, weights=training.sample_weight)
    return bool(is_zero.sum() > PROMINENCE and share >= COMMON_ZERO_SHARE)


def find_masses(training: Training, *, need_not_stand_out: bool) -> Masses:
    """With `need_not_stand_out`, a common zero or each of a few values is a mass regardless."""
    y = training.y
    if training.sample_weight is None and not _repeats(y[:: max(len(y) // PROBE_ROWS, 1)]):
        return Masses(np.empty(0), [])
    # Only equal values count, since a score asks for the probability at exactly that y.
    # Adding 0 turns a negative zero into the usual one.
    ties = Ties.find(y + 0.0, spread=0.0)
    if need_not_stand_out and len(few := few_values(training, ties, at_most=MAX_MASSES)):
        return with_caps(training, few)
    with_zero = need_not_stand_out and starts_at_common_zero(training)
    weights = np.bincount(ties.of_row, training.sample_weight)
    shares = weights / weights.sum()
    padded = np.pad(weights, 1)
    usual = 1.0 if training.sample_weight is None else np.median(training.sample_weight)
    rivals = np.maximum(padded[:-2], padded[2:]).clip(min=usual)
    stands_out = (weights > PROMINENCE * rivals) & (ties.counts > 1)
    stands_out[0] |= with_zero
    candidates = np.flatnonzero(stands_out & (shares >= MIN_EXPECTED_SHARE))

    values: list[float] = []
    for index in candidates[np.argsort(-shares[candidates], kind="stable")]:
        value = float(ties.values[index])
        is_expected = index in (0, len(shares) - 1) or value == 0
        if is_expected or shares[index] >= MIN_SHARE or find_cap(training, value):
            values.append(value)
        if len(values) == MAX_MASSES:
            break
    if with_zero and len(values) == len(shares):
        values = [0.0]
    needed = 1 if with_zero else 2 if shares.max() > 0.5 else MIN_OTHER_VALUES
    enough_remain = len(shares) - len(values) >= needed
    return with_caps(training, np.sort(values if enough_remain else []))


def bump_width(value: float, limits: tuple[float, float]) -> float:
    """Of the density of the rest, if all of its rows have this `value`."""
    width = BUMP_WIDTH * min(abs(value) or 1.0, limits[1] - limits[0])
    # A narrower bump would be lost in rounding.
    return max(width, 8 * math.ulp(value))


def with_caps(training: Training, values: Floats) -> Masses:
    """Only a cap that no row passes is kept as a limit."""
    inner = [value for value in values.tolist() if training.y.min() < value < training.y.max()]
    # The kernels of so few other rows can be so wide that two caps would reflect them without end.
    if np.count_nonzero(~np.isin(training.y, values)) <= MAX_STRAYS:
        return Masses(values, [])
    caps = [find_cap(training, value) for value in inner]
    return Masses(values, [cap for cap in caps if cap and cap.is_strict])


def _repeats(values: Floats) -> bool:
    return not np.diff(np.sort(values)).all()
