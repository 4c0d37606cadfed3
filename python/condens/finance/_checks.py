"""Checks of numeric arguments."""

from __future__ import annotations

import datetime
from collections.abc import Collection
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from condens._types import Floats

DAYS_PER_YEAR = 365
LONGEST_HORIZON = 36_500


def number(name: str, value: object, low: float = -np.inf, high: float = np.inf) -> float:
    """`value` as a finite float from `low` to `high`."""
    if (array := np.asarray(value)).size == 1:  # As the last row of a frame with one column is.
        value = array.item()
    if isinstance(value, Real) and np.isfinite(float(value)) and low <= float(value) <= high:
        return float(value)
    limits = "".join(
        f" {word} {end:g}" for word, end in [("from", low), ("to", high)] if np.isfinite(end)
    )
    raise ValueError(f"{name} must be a finite number{limits}; got {value!r}")


def positive(name: str, values: ArrayLike) -> Floats:
    """`values` as an array of finite floats above 0."""
    array = np.asarray(values, dtype=float)
    bad = ~(np.isfinite(array) & (array > 0))
    if bad.any():
        raise ValueError(f"{name} must be positive and finite; got {array[bad][0]}")
    return array


def horizon(days: object) -> float:
    """A horizon in calendar days, as an int if it is whole."""
    if isinstance(days, datetime.timedelta | np.timedelta64):
        days = np.timedelta64(days) / np.timedelta64(1, "D")
    value = number("days (calendar days, not years)", days, 1, LONGEST_HORIZON)
    return int(value) if value.is_integer() else value


def choice(name: str, value: str, choices: Collection[str]) -> str:
    """`value` in lower case, which must be one of `choices`."""
    if str(value).lower() not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")
    return value.lower()
