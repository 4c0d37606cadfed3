"""A discrete column's kernel as a penalty, and a product of kernels as a search's parameters.

Between two different levels the log kernel is -penalty - decay |difference|. A column has one
*rate*, which is its penalty if it is unordered (Aitchison and Aitken, 1976) and its decay if it is
ordered (Li and Racine, 2007, section 4.5). Users give a bandwidth λ in its place, and searches a
width h, as if the levels were numbers under a Gaussian kernel: rate = distance / 2h².
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from condens._types import Floats, Integers

# Stands for the infinite rate of a bandwidth of 0. It is finite so that, where no row has a
# point's level, the other columns still decide the weights.
SEPARATION = 1e6


def pooling(kind: str, levels: int) -> float:
    """The bandwidth λ at which a discrete column has no effect."""
    return 1.0 if kind == "ordered" else 1 - 1 / levels


def rate_of(bandwidth: float, kind: str, levels: int) -> float:
    """The rate of a bandwidth λ from 0 to `pooling`."""
    ratio = bandwidth if kind == "ordered" else bandwidth / ((levels - 1) * (1 - bandwidth))
    return max(-math.log(ratio), 0.0) if ratio > 0 else SEPARATION


def bandwidth_of(rate: float, kind: str, levels: int) -> float:
    """The inverse of `rate_of`."""
    if kind == "ordered":
        return math.exp(-rate)
    odds = (levels - 1) * math.exp(-rate)
    return odds / (1 + odds)


def exponents(rate: float, kind: str) -> tuple[float, float]:
    """The core's penalty and decay."""
    return (0.0, rate) if kind == "ordered" else (rate, 0.0)


class ProductKernel:
    """The core's kernel on x, as a function of log widths.

    `kinds` has the kind of each of the core's columns, continuous ones first. `parameters` says
    which log width each takes, and several may share one; by default each has its own.
    `level_distance` is the squared distance between two levels.
    """

    def __init__(
        self,
        kinds: Sequence[str],
        parameters: Sequence[int] | Integers | None = None,
        level_distance: float = 1.0,
    ) -> None:
        self.kinds = list(kinds)
        self.parameters = np.array(range(len(kinds)) if parameters is None else parameters, np.intp)
        self.level_distance = level_distance
        self.continuous = self.kinds.count("continuous")

    def rates(self, log_widths: Floats) -> Floats:
        """Of the discrete columns."""
        return self.level_distance / 2 * np.exp(-2 * log_widths[self.parameters[self.continuous :]])

    def smoothing(self, log_widths: Floats) -> tuple[list[float], list[tuple[float, float]]]:
        """The continuous columns' bandwidths, and the discrete columns' exponents."""
        bandwidths = np.exp(log_widths[self.parameters[: self.continuous]])
        rates = self.rates(log_widths).tolist()
        return bandwidths.tolist(), list(map(exponents, rates, self.kinds[self.continuous :]))

    def gradient(self, log_widths: Floats, by_column: Floats) -> Floats:
        """Slopes by `log_widths`, from those by each column's log bandwidth or log rate.

        Both are along the last axis.
        """
        columns = np.arange(len(self.kinds))
        jacobian = np.zeros((len(columns), len(log_widths)))
        jacobian[columns, self.parameters] = np.where(columns < self.continuous, 1, -2)
        return by_column @ jacobian
