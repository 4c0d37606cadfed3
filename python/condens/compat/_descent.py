"""Local minima of a criterion over some of the bandwidths, each kept within its range."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from condens._types import Floats
from condens.compat._inputs import Column

# From the bandwidths, and whether a rough value will do, to the value and its slopes.
Criterion: TypeAlias = Callable[[list[float], bool], tuple[float, Floats]]

# Bounds on a continuous bandwidth in standard deviations, and on how near λ comes to 0 or 1.
NARROWEST, WIDEST, EDGE = 1e-10, 1e8, 1e-12
# The step of a finite difference.
STEP = 1e-7
# A distance in the coordinates, which is about a relative one in the bandwidths.
SAME_BASIN = 0.05


class Axis(NamedTuple):
    """A coordinate for one bandwidth, in which an optimum on a bound is an ordinary minimum.

    The bounds are 0 and 1 for λ, infinity for a predictor, and `floor` for a response.
    """

    column: Column
    floor: float = NARROWEST

    def clip(self, width: float) -> float:
        if self.column.kind != "c":
            return min(max(width, EDGE), 1 - EDGE)
        return min(max(width if self.column.is_response else abs(width), self.floor), WIDEST)

    def coordinate(self, width: float) -> float:
        """Of a bandwidth, moved off any bound, where the slope would be zero."""
        if self.column.kind != "c":
            return math.asin(math.sqrt(min(max(width, 1e-6), 1 - 1e-6)))
        if self.column.is_response:
            return math.acosh(max(width / self.floor, 1.001))
        return math.asinh(1 / width)

    def width(self, coordinate: float) -> tuple[float, float]:
        """The bandwidth, and the derivative of log h or of λ."""
        if self.column.kind != "c":
            return EDGE + (1 - 2 * EDGE) * math.sin(coordinate) ** 2, math.sin(2 * coordinate)
        size = min(max(abs(coordinate), 1 / WIDEST), 100)
        if self.column.is_response:
            width, rate = self.floor * math.cosh(size), math.tanh(size)
        else:
            width, rate = 1 / math.sinh(size), -1 / math.tanh(size)
        inside = self.floor <= width < WIDEST
        return self.clip(width), inside * rate * math.copysign(1, coordinate)


def _placed(bw: list[float], axes: list[Axis], widths: list[float]) -> list[float]:
    bw = list(bw)
    for axis, width in zip(axes, widths, strict=True):
        bw[axis.column.position] = axis.clip(width)
    return bw


def explore(
    criterion: Criterion, bw: list[float], axes: list[Axis], known: list[float]
) -> list[float] | None:
    """Follows statsmodels' simplex into its basin. None if that is the `known` minimum's."""
    start = np.array([bw[axis.column.position] for axis in axes])
    target = [axis.coordinate(known[axis.column.position]) for axis in axes]

    def objective(shares: Floats) -> float:
        return criterion(_placed(bw, axes, (shares * start).tolist()), True)[0]

    def is_known(shares: Floats) -> bool:
        widths = map(Axis.clip, axes, (shares * start).tolist())
        return math.dist(list(map(Axis.coordinate, axes, widths)), target) < SAME_BASIN

    def stop_if_known(shares: Floats) -> None:
        if is_known(shares):
            raise StopIteration

    options = {"xatol": 0.01, "fatol": math.inf, "maxfev": 1000}
    shares = minimize(
        objective, np.ones(len(axes)), method="Nelder-Mead", callback=stop_if_known, options=options
    ).x
    return None if is_known(shares) else _placed(bw, axes, (shares * start).tolist())


def descend(
    criterion: Criterion, bw: list[float], axes: list[Axis]
) -> tuple[list[float], OptimizeResult]:
    def evaluate(point: list[float]) -> tuple[float, Floats]:
        widths, rates = zip(*map(Axis.width, axes, point), strict=True)
        value, slopes = criterion(_placed(bw, axes, list(widths)), False)
        return value, slopes[positions] * rates

    def objective(point: Floats) -> tuple[float, Floats]:
        value, gradient = evaluate(point.tolist())
        for index in np.flatnonzero(np.isnan(gradient)):
            moved = point.tolist()
            moved[index] += STEP
            gradient[index] = (evaluate(moved)[0] - value) / STEP
        return value, gradient

    positions = [axis.column.position for axis in axes]
    start = [axis.coordinate(bw[axis.column.position]) for axis in axes]
    # Not L-BFGS-B, whose LAPACK calls wake threads that then spin on the cores that the sums need.
    options = {"gtol": 1e-5, "maxiter": 500, "hess_inv0": 3 * np.eye(len(axes))}
    result = minimize(objective, start, method="BFGS", jac=True, options=options)
    # A line search that fails on a flat criterion has met its rounding, which is no failure.
    result.success = result.success or np.abs(result.jac).max() < 1e-2
    widths = [axis.width(place)[0] for axis, place in zip(axes, result.x.tolist(), strict=True)]
    return _placed(bw, axes, widths), result
