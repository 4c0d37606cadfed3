"""statsmodels' kernel regression at any bandwidths, and its two criteria.

The sums are in units of each column's standard deviation, with the response centred.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from condens._backend import statistics
from condens._backend.leave_out import OWN_ROW, Estimates, Hidden, LeaveOut, Observations
from condens._types import Floats, Threads
from condens.compat._inputs import Column
from condens.compat._kernels import Product, in_core_order

# The weight that may be passed over. A light row can decide a slope.
NEGLIGIBLE, SEARCH_NEGLIGIBLE = 1e-20, 1e-10
# Added to a squared error, in variances of y, so that a search ignores a perfect fit's rounding.
MIN_ERROR = 1e-16


class Fitted(NamedTuple):
    means: Floats
    effects: Floats
    """Shape (points, columns)."""


class Regression:
    """`typical` bandwidths arrange the rows, and `threads` serve the criteria.

    `matched` is as for `Product`.
    """

    def __init__(
        self,
        x: Floats,
        y: Floats,
        columns: list[Column],
        *,
        is_linear: bool,
        matched: str,
        typical: list[float],
        threads: Threads,
        sample_weight: Floats | None = None,
        negligible: float = NEGLIGIBLE,
    ) -> None:
        self._used = in_core_order(columns)
        self._order = [column.position for column in self._used]
        self._is_linear = is_linear
        self._matched = matched
        self._threads = threads
        self._negligible = negligible
        is_continuous = np.array([column.kind == "c" and column.extent > 0 for column in columns])
        self._units = np.where(is_continuous, x.std(axis=0), 1.0)
        self._centre = float(y.mean())
        self._scale = float(y.std()) or 1.0
        self._y = (y - self._centre) / self._scale
        self._shares = np.full(len(y), 1.0) if sample_weight is None else sample_weight
        self._shares = self._shares / self._shares.sum()
        rows = Observations(
            predictors=self._predictors(x), responses=[self._y], sample_weight=sample_weight
        )
        self._rows = LeaveOut(rows, smoothing=self._kernel(typical).smoothing, threads=threads)

    def fit(self, bw: list[float], points: Floats, threads: Threads) -> Fitted:
        effects = np.zeros(points.shape)
        if not len(points):
            return Fitted(np.empty(0), effects)
        kernel = self._kernel(bw)
        at = Observations(predictors=self._predictors(points), responses=[np.zeros(len(points))])
        estimates = self._rows.evaluate(
            self._statistic if self._is_linear else statistics.MixedMoment(),
            smoothing=kernel.smoothing,
            at=at,
            hide=None,
            negligible=self._negligible,
            gradient=False,
            threads=threads,
        )
        if self._is_linear:
            effects[:, self._order] = estimates.extras / self._units[self._order]
        else:
            # statsmodels multiplies the kernels' derivatives 2 (X - x)/h², and divides by n.
            factors = [2 * self._units[j] / bw[j] / bw[j] for j in kernel.continuous]
            effects[:] = estimates.extras * math.prod(factors) / len(self._y)
        return Fitted(self._centre + self._scale * estimates.values, self._scale * effects)

    def log_error(self, bw: list[float], hide: Hidden | None = OWN_ROW) -> tuple[float, Floats]:
        """The log of the mean squared residual, in variances of the response, and its slopes."""
        kernel = self._kernel(bw)
        fits = self._evaluate(self._statistic, kernel, hide)
        residuals = fits.values - self._y
        error = float(np.sum(self._shares * residuals**2)) + MIN_ERROR
        return math.log(error), kernel.slopes(fits.gradient(2 / error * self._shares * residuals))

    def cv_error(self, bw: list[float]) -> float:
        return max(math.exp(self.log_error(bw)[0]) - MIN_ERROR, 0) * self._scale**2

    def aic(self, bw: list[float]) -> float:
        """Hurvich, Simonoff and Tsai's (1998), with the trace of the local-constant fit."""
        return self._aic(bw, _hurvich)[0] + 2 * math.log(self._scale)

    def search_aic(self, bw: list[float]) -> tuple[float, Floats]:
        """The same less a constant and without its pole, and its slopes."""
        return self._aic(bw, _hurvich_without_pole)

    def _aic(
        self, bw: list[float], penalty: Callable[[float, int], tuple[float, float]]
    ) -> tuple[float, Floats]:
        kernel = self._kernel(bw)
        log_error, error_slopes = self.log_error(bw, hide=None)
        totals = self._evaluate(statistics.LogTotal(), kernel, hide=None)
        # A negative penalty moves the kernel's peak off the match.
        log_match = sum(min(penalty, 0) for penalty, _ in kernel.smoothing.discrete)
        leverages = len(self._y) * self._shares * np.exp(log_match - totals.values)
        value, slope = penalty(float(leverages.sum()), len(self._y))
        return log_error + value, error_slopes - slope * kernel.slopes(totals.gradient(leverages))

    @property
    def _statistic(self) -> statistics.Statistic:
        return statistics.LocalLinear(in_discrete=True) if self._is_linear else statistics.Mean()

    def _evaluate(
        self, statistic: statistics.Statistic, kernel: Product, hide: Hidden | None
    ) -> Estimates:
        return self._rows.evaluate(
            statistic,
            smoothing=kernel.smoothing,
            hide=hide,
            negligible=self._negligible,
            threads=self._threads,
        )

    def _kernel(self, bw: list[float]) -> Product:
        return Product(self._used, (bw / self._units).tolist(), matched=self._matched)

    def _predictors(self, x: Floats) -> list[Floats]:
        return [x[:, position] / self._units[position] for position in self._order]


def _hurvich(trace: float, n: int) -> tuple[float, float]:
    """The penalty, and its derivative by the trace."""
    room = n - trace - 2
    return ((n + trace) / room, (2 * n - 2) / room**2) if room else (math.inf, math.inf)


def _hurvich_without_pole(trace: float, n: int) -> tuple[float, float]:
    """It goes on along its tangent from half a degree of freedom before the pole."""
    held = min(trace, n - 2.5)
    value, slope = _hurvich(held, n)
    return value + slope * (trace - held), slope
