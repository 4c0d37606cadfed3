"""statsmodels' kernels in the core's terms.

A discrete kernel is exp(-penalty - decay |difference|) between different levels, on a scale where
a match is 1. Slopes are by log h for a continuous column, and by λ for a discrete one.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from condens._types import Floats
from condens.compat._inputs import Column

# These stand for log 0. A predictor's is mild, so that where no row matches a point, the other
# columns still decide the weights.
LOG_ZERO, PREDICTOR_LOG_ZERO = -1e200, -1e6
TINY = 1e-100


class Discrete(NamedTuple):
    penalty: float
    decay: float
    log_peak: float
    slopes: tuple[float, float, float]
    """Of the penalty, the decay and the log of a match. NaN where the core leaves a part out."""


def _log(value: float, column: Column) -> float:
    if value > 0:
        return math.log(value)
    return LOG_ZERO if column.is_response else PREDICTOR_LOG_ZERO


def rivals(column: Column) -> int:
    """How many other levels share the λ of an unordered column."""
    return max(len(column.levels) - 1, 1)


def _wang_ryzin(column: Column, share: float, convolved: bool) -> Discrete:
    decay, log_own = -_log(share, column), _log(1 - share, column)
    if convolved:
        return Discrete(0.0, decay, 2 * (log_own - math.log(2)), (math.nan,) * 3)
    slopes = (0.0, -1 / max(share, TINY), -1 / max(1 - share, TINY))
    return Discrete(math.log(2), decay, log_own, slopes)


def _aitchison_aitken(column: Column, share: float, convolved: bool) -> Discrete:
    own, other, own_slope = 1 - share, share / rivals(column), -1.0
    if convolved:
        others, own_slope = len(column.levels) - 1, 2 * (other - own)
        own, other = own**2 + others * other**2, 2 * own * other + (others - 1) * other**2
    log_own, log_other = _log(own, column), _log(other, column)
    by_own, by_other = own_slope / max(own, TINY), -own_slope / rivals(column) / max(other, TINY)
    return Discrete(
        log_own - log_other, 0.0, max(log_own, log_other), (by_own - by_other, 0, by_own)
    )


def in_core_order(columns: Iterable[Column]) -> list[Column]:
    return sorted((c for c in columns if not c.is_ignored), key=lambda c: c.kind != "c")


class Product:
    """The product kernel of columns in the core's order, or its convolution with itself."""

    def __init__(self, columns: list[Column], bw: Sequence[float], convolved: bool = False) -> None:
        self.columns, self._size = columns, len(bw)
        stretch = math.sqrt(2) if convolved else 1.0
        widths = [min(stretch * bw[c.position], 1e300) for c in columns if c.kind == "c"]
        self.discrete = [
            (_wang_ryzin if c.kind == "o" else _aitchison_aitken)(c, bw[c.position], convolved)
            for c in columns[len(widths) :]
        ]
        self.smoothing = widths, [kernel[:2] for kernel in self.discrete]

    @property
    def ordered(self) -> list[int]:
        """The places of the ordered columns among the discrete ones."""
        discrete = self.columns[len(self.smoothing[0]) :]
        return [place for place, column in enumerate(discrete) if column.kind == "o"]

    def log_peak(self) -> tuple[float, Floats]:
        """The log of the factor that makes the responses' kernel a density, and its slopes."""
        (widths, _), total, slopes = self.smoothing, 0.0, np.zeros(self._size)
        for column, width in zip(self.columns, widths, strict=False):
            if column.is_response:
                total -= math.log(width * math.sqrt(math.tau))
                slopes[column.position] = -1
        for column, kernel in zip(self.columns[len(widths) :], self.discrete, strict=True):
            if column.is_response:
                total += kernel.log_peak
                slopes[column.position] = kernel.slopes[2]
        return total, slopes

    def slopes(self, gradient: Iterator[float]) -> Floats:
        """Takes this kernel's part of the core's gradient, and gives a slope for each of `bw`."""
        slopes = np.zeros(self._size)
        kernels = iter(self.discrete)
        for column in self.columns:
            slope = next(gradient)
            if column.kind != "c":
                by_penalty, by_decay, _ = next(kernels).slopes
                slope = slope * by_penalty + next(gradient) * by_decay
            slopes[column.position] = slope
        return slopes
