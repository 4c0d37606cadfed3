"""E g(Y) for a user's function g: a sum over the atoms, and an integral over the panels.

The core cuts the density into panels on which a polynomial of degree 11 matches it. Only g is then
evaluated, as finely as it needs. Each panel is mapped to [0, 1], so y's units do not matter.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.polynomial import legendre

from condens._backend.laws import Measures, Ragged
from condens._distributions.quadrature import lobatto, subdivide
from condens._types import Floats, Integers

DEGREE = 11
# The error that a piece may add, as a share of E|g(Y)|.
PRECISION = 1e-12

_NODES = legendre.leggauss(DEGREE + 1)[0]
_TO_SERIES = np.linalg.inv(legendre.legvander(_NODES, DEGREE))
FRACTIONS = (_NODES + 1) / 2
"""Where across each panel the core takes the density."""

RowFunction: TypeAlias = Callable[[Floats, Integers], Floats]
"""From values of y, and the row that each of the last axis belongs to, to g there."""


def integrate(
    function: RowFunction, measures: Measures, numbers: Integers, lower: Floats, upper: Floats
) -> Floats:
    """The integral against each law from `lower` to `upper`. Their rows have these `numbers`."""
    rows = measures.atoms.rows
    values, probabilities = measures.atoms.values.T
    inside = (lower[rows] <= values) & (values <= upper[rows])
    sums = _over_panels(function, measures.panels, numbers, lower, upper)
    if inside.any():
        terms = probabilities[inside] * function(values[inside], numbers[rows[inside]])
        sums = sums + np.bincount(rows[inside], terms, len(lower))
    return sums


def _over_panels(
    function: RowFunction, panels: Ragged, numbers: Integers, lower: Floats, upper: Floats
) -> Floats:
    count, rows = len(lower), panels.rows
    starts, ends = panels.values[:, :2].T
    widths = ends - starts
    series = _TO_SERIES @ panels.values[:, 2:].T
    first = np.maximum(starts, lower[rows])
    last = np.minimum(ends, upper[rows])
    used = np.flatnonzero(first < last)
    if not len(used):
        return np.zeros(count)

    # g may have a pole at a bound of y, onto which rounding must not carry a point.
    inner_first, inner_last = np.nextafter(first, last), np.nextafter(last, first)
    has_inside = inner_first <= inner_last
    least = np.where(has_inside, inner_first, -np.inf)
    greatest = np.where(has_inside, inner_last, np.inf)

    def integrand(panel: Integers, fractions: Floats) -> Floats:
        y = starts[panel] + widths[panel] * fractions
        y = y.clip(least[panel], greatest[panel])
        densities = legendre.legval(2 * fractions - 1, series[:, panel], tensor=False)
        return function(y, numbers[rows[panel]]) * densities

    low = (first[used] - starts[used]) / widths[used]
    high = (last[used] - starts[used]) / widths[used]
    whole = lobatto(integrand, used, low, high)
    negligible = PRECISION * np.bincount(rows[used], np.abs(whole.integral), count)
    # Rounding y makes steps in g of about this relative size, which no halving can mend.
    noise = 16 * np.spacing(np.abs(starts)) / widths
    pieces = subdivide(
        integrand,
        whole,
        lambda open: negligible[rows[open.panel]] + noise[open.panel] * np.abs(open.integral),
    )
    return np.bincount(rows[pieces.panel], pieces.integral, count).astype(float)


def on_arrays(func: Callable[[Any], Any]) -> RowFunction:
    """SciPy passes scalars, so users' functions often take nothing else."""

    def function(y: Floats, _rows: Integers) -> Floats:
        try:
            return np.asarray(func(y), dtype=float).reshape(y.shape)
        except (TypeError, ValueError):
            return np.vectorize(func, otypes=[float])(y)

    return function
