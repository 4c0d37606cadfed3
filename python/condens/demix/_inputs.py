"""The arguments that are particular to demixing: curves, their errors, and functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular

from condens._input.arrays import read_finite, read_vector, varies
from condens._types import Floats

Function: TypeAlias = Callable[[Floats], ArrayLike]
Range: TypeAlias = tuple[float, float]

MAX_OUTCOME = 1e90  # Well under the level at which the investors' curves are cut off.


def check_outcomes(values: Floats, name: str) -> None:
    if (largest := np.abs(values).max()) > MAX_OUTCOME:
        raise ValueError(f"{name} reaches ±{largest:g}, beyond ±{MAX_OUTCOME:g}. Rescale it.")


def read_curve(u: ArrayLike, at_least: int, at_most: int, **columns: ArrayLike) -> list[Floats]:
    """The levels of utility, then each column of values at those levels."""
    checked = [read_vector(u, "u", at_least)]
    if len(checked[0]) > at_most:
        raise ValueError(f"u may have at most {at_most:,} values; got {len(checked[0]):,}.")
    for name, values in columns.items():
        checked.append(read_vector(values, name))
        check_outcomes(checked[-1], name)
        if len(checked[-1]) != len(checked[0]):
            raise ValueError(f"u has {len(checked[0])} values, but {name} has {len(checked[-1])}.")
    varies(checked[0], "u")
    return checked


def require_variation(values: Floats, name: str) -> None:
    if values.min() == values.max():
        raise ValueError(f"{name} must vary, but every value is {values[0]:g}.")


def evaluate(fn: Function, at: Floats, name: str) -> Floats:
    """A user's function at an array of points."""
    if not callable(fn):
        raise ValueError(f"{name} must be a function of an array; got a {type(fn).__name__}.")
    with np.errstate(all="ignore"):
        values = read_finite(fn(at.copy()), f"The result of {name}")
    if values.shape not in (at.shape, ()):
        raise ValueError(
            f"{name} must return one value for each of {at.size} points; got shape {values.shape}."
        )
    return np.broadcast_to(values, at.shape)


def whiten(columns: Floats, sigma: ArrayLike) -> Floats:
    """Rescale rows whose errors have deviations or covariance `sigma` to unit, unrelated errors."""
    count = len(columns)
    sigma = read_finite(sigma, "sigma")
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
