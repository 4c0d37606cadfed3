"""Integrals of a user's function against densities that are polynomials on panels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from condens._types import Floats, Integers

_DEGREE = 11
_NODES = legendre.leggauss(_DEGREE + 1)[0]
SHARES = (_NODES + 1) / 2
_TO_SERIES = np.linalg.inv(legendre.legvander(_NODES, _DEGREE))
# Lobatto's rule includes the ends, so that no jump of the function can hide beside one.
_RULE = np.concatenate([[-1], legendre.Legendre.basis(8).deriv().roots().real, [1]])
_WEIGHTS = 2 / (72 * legendre.Legendre.basis(8)(_RULE) ** 2)
_MOST_HALVINGS, _MOST_PIECES = 45, 200_000


def integrate(
    func: Callable[[Any], Any] | None,
    panels: Floats,
    offsets: Integers,
    lower: Floats,
    upper: Floats,
    conditional: bool,
) -> Floats:
    """For each row, ∫ func × density. A panel is its two ends, then the density at `SHARES`."""
    count, panels = len(lower), panels.reshape(-1, 2 + len(SHARES))
    rows = np.repeat(np.arange(count), np.diff(offsets) // panels.shape[1])
    series = _TO_SERIES @ panels[:, 2:].T
    starts, widths = panels[:, 0], panels[:, 1] - panels[:, 0]

    def rule(
        function: Callable[[Floats], Floats], panel: Integers, low: Floats, high: Floats
    ) -> Floats:
        y = low + (high - low) * (_RULE[:, None] + 1) / 2
        # The function may be singular at a bound of y, so stay just inside.
        y = y.clip(np.nextafter(low, high), np.nextafter(high, low))
        places = 2 * (y - starts[panel]) / widths[panel] - 1
        densities = legendre.legval(places, series[:, panel], tensor=False)
        return _WEIGHTS @ (function(y) * densities) * (high - low) / 2

    low, high = np.maximum(starts, lower[rows]), np.minimum(panels[:, 1], upper[rows])
    panel = np.flatnonzero(low < high)
    low, high, function = low[panel], high[panel], _on_arrays(func)
    masses = np.bincount(rows[panel], rule(np.ones_like, panel, low, high), count)
    whole, sums = rule(function, panel, low, high), np.zeros(count)
    allowed = 1e-12 * np.bincount(rows[panel], np.abs(whole), count)
    # Rounding y moves the density by this share, which no halving can mend.
    noise = 16 * np.spacing(np.abs(starts)) / widths
    for _ in range(_MOST_HALVINGS):
        middle = (low + high) / 2
        left, right = rule(function, panel, low, middle), rule(function, panel, middle, high)
        rough = np.abs(left + right - whole) > allowed[rows[panel]] + noise[panel] * np.abs(whole)
        sums += np.bincount(rows[panel], np.where(rough, 0, left + right), count)
        panel, whole = np.tile(panel[rough], 2), np.append(left[rough], right[rough])
        low, high = np.append(low[rough], middle[rough]), np.append(middle[rough], high[rough])
        if not 0 < len(panel) < _MOST_PIECES:
            break
    sums += np.bincount(rows[panel], whole, count)
    return (
        np.divide(sums, masses, out=np.full(count, np.nan), where=masses > 0)
        if conditional
        else sums
    )


def _on_arrays(func: Callable[[Any], Any] | None) -> Callable[[Floats], Floats]:
    """SciPy passes scalars, so users' functions often take nothing else."""

    def function(y: Floats) -> Floats:
        if func is None:
            return y
        try:
            return np.asarray(func(y), dtype=float).reshape(y.shape)
        except (TypeError, ValueError):
            return np.vectorize(func, otypes=[float])(y)

    return function
