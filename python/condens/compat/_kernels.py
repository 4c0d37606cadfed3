"""statsmodels' kernels in the core's terms.

An ordered column has Wang and van Ryzin's kernel, 1 - λ on a match and (1 - λ) λ^distance / 2
elsewhere. An unordered one has Aitchison and Aitken's, 1 - λ on a match and λ shared equally among
the other levels. The core takes both as a peak times exp(-penalty - decay × distance).

For regressions either may be 1 on a match instead, and λ^distance or λ elsewhere.

Slopes are by ln h for a continuous column, and by λ for a discrete one.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from condens._backend import statistics
from condens._backend.leave_out import Gradient
from condens._types import Floats
from condens.compat._inputs import Column

# These stand for ln 0. A predictor's is mild, so that where no row matches a point, the other
# columns still decide the weights.
LOG_ZERO, PREDICTOR_LOG_ZERO = -1e200, -1e6
# Stands for 0 in a divisor.
TINY = 1e-100
LOG_ROOT_TAU = math.log(math.tau) / 2
NO_SLOPES = np.empty(0)


class DiscreteKernel(NamedTuple):
    """A slope by λ is NaN if the core leaves a part of it out."""

    penalty: float
    decay: float
    log_peak: float
    penalty_slope: float = math.nan
    decay_slope: float = math.nan
    log_match_slope: float = math.nan


def _log(value: float, column: Column) -> float:
    if value > 0:
        return math.log(value)
    return LOG_ZERO if column.is_response else PREDICTOR_LOG_ZERO


def _other_levels(column: Column) -> int:
    return max(len(column.levels) - 1, 1)


def _wang_ryzin(column: Column, share: float, convolved: bool) -> DiscreteKernel:
    decay = -_log(share, column)
    log_match = _log(1 - share, column)
    if convolved:
        return DiscreteKernel(penalty=0.0, decay=decay, log_peak=2 * (log_match - math.log(2)))
    return DiscreteKernel(
        penalty=math.log(2),
        decay=decay,
        log_peak=log_match,
        penalty_slope=0.0,
        decay_slope=-1 / max(share, TINY),
        log_match_slope=-1 / max(1 - share, TINY),
    )


def _aitchison_aitken(column: Column, share: float, convolved: bool) -> DiscreteKernel:
    sharers = _other_levels(column)
    match, other = 1 - share, share / sharers
    match_slope = -1.0
    if convolved:
        others = len(column.levels) - 1
        match_slope = 2 * (other - match)
        match, other = match**2 + others * other**2, 2 * match * other + (others - 1) * other**2
    log_match, log_other = _log(match, column), _log(other, column)
    log_match_slope = match_slope / max(match, TINY)
    log_other_slope = -match_slope / sharers / max(other, TINY)
    return DiscreteKernel(
        penalty=log_match - log_other,
        decay=0.0,
        log_peak=max(log_match, log_other),
        penalty_slope=log_match_slope - log_other_slope,
        decay_slope=0.0,
        log_match_slope=log_match_slope,
    )


def _one_on_a_match(column: Column, share: float, convolved: bool) -> DiscreteKernel:
    rate, slope = -_log(share, column), -1 / max(share, TINY)
    if column.kind == "o":
        return DiscreteKernel(0.0, rate, log_peak=0.0, penalty_slope=0.0, decay_slope=slope)
    return DiscreteKernel(rate, 0.0, log_peak=0.0, penalty_slope=slope, decay_slope=0.0)


_KERNELS = {"o": _wang_ryzin, "u": _aitchison_aitken}


def in_core_order(columns: Iterable[Column]) -> list[Column]:
    """The columns that matter, with the continuous ones first."""
    return sorted((c for c in columns if not c.is_ignored), key=lambda c: c.kind != "c")


class Product:
    """The product kernel of columns in the core's order, or its convolution with itself.

    `matched` has the kinds of discrete column whose kernel is 1 on a match.
    """

    def __init__(
        self,
        columns: list[Column],
        bw: Sequence[float],
        *,
        convolved: bool = False,
        matched: str = "",
    ) -> None:
        self.columns = columns
        self.continuous: list[int] = []
        """The positions of the continuous columns."""
        self.log_peak = 0.0
        """The log of the factor that makes it a density."""
        self._bw = bw
        self._discrete: dict[Column, DiscreteKernel] = {}
        widths, exponents = [], []
        for column in columns:
            width = bw[column.position]
            if column.kind == "c":
                widths.append(min(math.sqrt(2) * width if convolved else width, 1e300))
                self.continuous.append(column.position)
                self.log_peak -= math.log(widths[-1]) + LOG_ROOT_TAU
            else:
                build = _one_on_a_match if column.kind in matched else _KERNELS[column.kind]
                kernel = self._discrete[column] = build(column, width, convolved)
                exponents.append((kernel.penalty, kernel.decay))
                self.log_peak += kernel.log_peak
        self.smoothing = statistics.Smoothing(widths, exponents)

    @property
    def on_responses(self) -> statistics.ProductDensity:
        return statistics.ProductDensity(self.smoothing, self.log_peak)

    @property
    def cdf(self) -> statistics.ProductCdf:
        def discrete(column: Column) -> statistics.OrderedCdf | statistics.UnorderedCdf:
            if column.kind == "o":
                return statistics.OrderedCdf(self._discrete[column].decay)
            share = self._bw[column.position]
            return statistics.UnorderedCdf(column.levels, 1 - share, share / _other_levels(column))

        continuous = map(statistics.NormalCdf, self.smoothing.bandwidths)
        return statistics.ProductCdf([*continuous, *map(discrete, self._discrete)])

    @property
    def ordered(self) -> list[int]:
        """The places of the ordered columns among the discrete ones."""
        return [place for place, column in enumerate(self._discrete) if column.kind == "o"]

    def slopes(self, gradient: Gradient) -> Floats:
        """A slope for each of `bw`, from the core's gradient by this kernel."""
        slopes = np.zeros(len(self._bw))
        slopes.put(self.continuous, gradient.log_bandwidths)
        for place, (column, kernel) in enumerate(self._discrete.items()):
            by_penalty = gradient.penalties[place] * kernel.penalty_slope
            slopes[column.position] = by_penalty + gradient.decays[place] * kernel.decay_slope
        return slopes

    def peak_slopes(self) -> Floats:
        """Those of the log density of a match, which the core's gradient leaves out."""
        slopes = np.zeros(len(self._bw))
        slopes.put(self.continuous, -1)
        for column, kernel in self._discrete.items():
            slopes[column.position] = kernel.log_match_slope
        return slopes
