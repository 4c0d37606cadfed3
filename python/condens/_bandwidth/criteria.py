"""What cross-validation scores a left-out response by.

The likelihood is -ln(f̂ + floor), where the floor is Student's t₃ at the weight of one row, so that
no outlier can set the bandwidth (Hall, 1987). The squared error is ∫f̂² - 2 f̂ (Fan and Yim, 2004).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from scipy.special import stdtr

from condens._backend.statistics import GaussianKernel, LogDensity, SquaredError, Statistic
from condens._bandwidth.rules import (
    MANY_OUTLIERS,
    MAX_SPREADS,
    centre_and_spread,
    in_spreads,
    reference_factor,
)
from condens._bandwidth.sample import MAX_WIDTH, MIN_WIDTH, SearchSample
from condens._bandwidth.search import Axis
from condens._bandwidth.ties import Ties
from condens._types import Floats


class Criterion(Protocol):
    """A kernel on y with one parameter, and a loss. Another kind of response needs only this."""

    rule: str
    y: Floats
    """The sample's responses, as `statistic` reads them."""
    axis: Axis
    start: float
    has_ties: bool
    """Whether equal responses must be hidden from each other, lest the kernel shrink to 0."""
    sign: float
    """The loss is this times the mean of the statistic."""

    def statistic(self, parameter: float) -> Statistic:
        """Its first slope must be that by `parameter`."""

    def loss_in_units(self, loss: float) -> float:
        """The loss for y as it was given."""

    def bandwidth(self, parameter: float, log_factor: float) -> float:
        """In y's units and for all rows, for which theory adds `log_factor` to its log."""


class ContinuousCriterion:
    """A Gaussian kernel, reflected at the bounds. Its parameter is the log bandwidth in spreads."""

    def __init__(self, sample: SearchSample, rule: str) -> None:
        training = sample.training
        centre, self._spread = centre_and_spread(
            training.y, training.sample_weight, outliers=MANY_OUTLIERS
        )
        self.rule = rule
        self.y = in_spreads(training.y, centre, self._spread)
        lower, upper = ((bound - centre) / self._spread for bound in training.y_bounds)
        self._bounds = (
            lower if lower > -MAX_SPREADS else -math.inf,
            upper if upper < MAX_SPREADS else math.inf,
        )
        self.axis = Axis(math.log(MIN_WIDTH), math.log(min(MAX_WIDTH, upper - lower)))
        self.start = math.log(reference_factor(training.size, sample.continuous + 1))
        self._ties = Ties.find(self.y, spread=1.0)
        self.has_ties = self._ties.can_mislead
        self.sign = -1.0 if rule == "cv_ml" else 1.0
        self._floors = outlier_floors([self.y], [self._bounds], training.size, sample.growth)

    def statistic(self, parameter: float) -> Statistic:
        if self.rule == "cv_ls":
            return SquaredError(math.exp(parameter), self._bounds)
        return LogDensity(GaussianKernel(math.exp(parameter), self._bounds), self._floors)

    def loss_in_units(self, loss: float) -> float:
        return loss + math.log(self._spread) if self.rule == "cv_ml" else loss / self._spread

    def bandwidth(self, parameter: float, log_factor: float) -> float:
        width = math.exp(parameter + log_factor)
        if self.has_ties:
            # More rows do not fill the steps of a rounded response.
            width = max(width, min(math.exp(parameter), self._ties.resolution() / 2))
        return width * self._spread


def outlier_floors(
    columns: Sequence[Floats], bounds: Sequence[tuple[float, float]], size: float, growth: float
) -> Floats:
    """The floor at each of `size` rows, for columns in spreads and `growth` times as many rows."""
    density = np.ones(len(columns[0]))
    for y, (lower, upper) in zip(columns, bounds, strict=True):
        mass = stdtr(3, upper) - stdtr(3, lower)
        density *= 6 * math.sqrt(3) / (math.pi * mass) / np.square(3 + y * y)
    # Tails that are sparse in a sample are dense in the whole, so there they should count for less.
    rows = max(1, min(2 * growth - 1, size / 40))
    return density * rows / max(size - 1, 1)
