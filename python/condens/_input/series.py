"""A time series as rows for a forecast."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from condens._input.arrays import numbers
from condens._input.tables import vector
from condens._types import Floats


def lagged(series: Any, lags: int | Sequence[int] = 1, horizon: int = 1) -> tuple[Floats, Floats]:
    """Predictors and responses for forecasting `series` from its own past.

    Parameters
    ----------
    series : array of shape (n,)
        Equally spaced values, oldest first.
    lags : int or sequence of int
        How many of the latest values to use, or which: lag 1 is the latest.
    horizon : int
        How many steps after the latest value the response comes.

    Returns
    -------
    X : ndarray of shape (rows, lags)
    y : ndarray of shape (rows,)

    Examples
    --------
    >>> X, y = lagged([1, 2, 3, 4], lags=2)
    >>> X.tolist(), y.tolist()
    ([[2.0, 1.0], [3.0, 2.0]], [3.0, 4.0])
    """
    values = numbers(vector(series, "series").values, "series")
    if not (isinstance(horizon, Integral) and horizon >= 1):
        raise ValueError(f"horizon must be a whole number from 1, not {horizon!r}")
    steps = np.atleast_1d(lags)
    if not (steps.ndim == 1 and steps.size and steps.dtype.kind in "iu" and steps.min() >= 1):
        raise ValueError(f"lags must be a whole number from 1, or a list of them, not {lags!r}")
    longest, horizon = int(steps.max()), int(horizon)
    rows = len(values) - longest - horizon + 1
    if rows < 1:
        raise ValueError(
            f"these lags and horizon need {longest + horizon} values, but series has {len(values)}"
        )
    chosen = steps.tolist() if np.ndim(lags) else range(1, longest + 1)
    X = np.column_stack([values[longest - lag :][:rows] for lag in chosen])
    return X, values[-rows:].copy()
