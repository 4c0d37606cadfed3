"""The door: what users pass in, turned into checked arrays."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular

from condens._input.arrays import as_floats, varies
from condens._types import Floats

Function: TypeAlias = Callable[[Floats], ArrayLike]
Range: TypeAlias = tuple[float, float]


def as_finite(values: Any, name: str) -> Floats:
    """Finite real numbers, of any shape."""
    array = as_floats(values, name)
    if count := np.count_nonzero(~np.isfinite(array)):
        raise ValueError(f"{name} must be finite, but has {count} missing or infinite values.")
    return array


def as_vector(values: ArrayLike, name: str, at_least: int = 1) -> Floats:
    """One column of finite numbers."""
    array = as_finite(values, name)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be one column of numbers; got shape {array.shape}.")
    if len(array) < at_least:
        raise ValueError(f"{name} needs at least {at_least} values; got {len(array)}.")
    return array


def as_curve(u: ArrayLike, at_least: int, at_most: int, **columns: ArrayLike) -> list[Floats]:
    """The levels of utility, then each column of values at those levels."""
    checked = [as_vector(u, "u", at_least)]
    if len(checked[0]) > at_most:
        raise ValueError(f"u may have at most {at_most:,} values; got {len(checked[0]):,}.")
    for name, values in columns.items():
        checked.append(as_vector(values, name))
        if len(checked[-1]) != len(checked[0]):
            raise ValueError(f"u has {len(checked[0])} values, but {name} has {len(checked[-1])}.")
    varies(checked[0], "u")
    return checked


def as_number(value: Any, name: str) -> float:
    array = as_finite(value, name)
    if array.ndim or isinstance(value, str):
        raise ValueError(f"{name} must be one number; got {value!r}.")
    return float(array)


def as_range(ends: Any, name: str) -> Range:
    array = as_finite(ends, name)
    if array.shape != (2,) or array[0] >= array[1]:
        raise ValueError(f"{name} must be (lower, upper) with lower < upper; got {ends!r}.")
    return float(array[0]), float(array[1])


def as_count(value: Any, name: str, lowest: int, highest: int) -> int:
    if not isinstance(value, Integral) or not lowest <= int(value) <= highest:
        raise ValueError(f"{name} must be an integer from {lowest} to {highest:,}; got {value!r}.")
    return int(value)


def evaluate(fn: Function, at: Floats, name: str) -> Floats:
    """A user's function at an array of points."""
    if not callable(fn):
        raise ValueError(f"{name} must be a function of an array; got a {type(fn).__name__}.")
    with np.errstate(all="ignore"):
        values = as_finite(fn(at.copy()), f"The result of {name}")
    if values.shape not in (at.shape, ()):
        raise ValueError(
            f"{name} must return one value for each of {at.size} points; got shape {values.shape}."
        )
    return np.broadcast_to(values, at.shape)


def whiten(columns: Floats, sigma: ArrayLike) -> Floats:
    """Rescale rows whose errors have deviations or covariance `sigma` to unit, unrelated errors."""
    count = len(columns)
    sigma = as_finite(sigma, "sigma")
    if sigma.shape == (count, count):
        try:
            return solve_triangular(np.linalg.cholesky(sigma), columns, lower=True)
        except np.linalg.LinAlgError:
            raise ValueError("sigma, as a covariance matrix, must be positive definite.") from None
    if sigma.shape not in ((), (count,), (count, 1)) or np.any(sigma <= 0):
        raise ValueError(
            f"sigma must be one positive standard deviation, {count} of them, "
            f"or a {count} by {count} covariance matrix."
        )
    return columns / sigma.reshape(-1, 1)
