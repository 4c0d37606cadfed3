"""Limits and asymptotics for `pdf(y)`, whatever was decided about y.

On the log scale they are those of ln y, divided by y. Beside point masses they are those of the
rest, times its probability. At a mass, and for a discrete y, they are those of a proportion.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from condens._inference.asymptotics import Asymptotics, asymptotics
from condens._inference.limits import Limits, band, interval
from condens._inference.refit import ProportionRefit, Refit
from condens._response.support import Support
from condens._types import Floats


@dataclass(frozen=True, kw_only=True)
class Inference:
    """At some points, for a y that is already an array of numbers."""

    support: Support
    rest: Refit
    log_shift: float | None
    labels: ProportionRefit | None
    """Of the number of the point mass that y is at."""

    def asymptotics(self, y: Floats) -> Asymptotics:
        bias, variance = self._combine(asymptotics, y, y, powers=(1, 2))
        if self.log_shift is not None:
            # The kernels that predict are moved down, which adds to the bias.
            t, factor = self._response(y), self._factor(y)
            moved = self.rest.pdf(self.rest.model, t + self.log_shift)
            bias = bias + factor * (moved - self.rest.pdf(self.rest.model, t))
        return Asymptotics(bias, variance)

    def interval(self, y: Floats, level: float) -> Limits:
        return Limits(*self._combine(lambda refit, t: interval(refit, t, level), y, y))

    def band(self, y: Floats, level: float) -> Limits:
        if self.labels is not None and np.isin(y, self.support.point_masses).any():
            # The masses and the density each have half of the chance to fail.
            level = 1 - (1 - level) / 2 if 0 < level < 1 else level
        grid = y if len(self.rest.points) == 1 else y.reshape(-1, 1)
        return Limits(*self._combine(lambda refit, t: band(refit, t, level), y, grid))

    def _combine(
        self,
        compute: Callable[[Refit, Floats], tuple[Floats, Floats]],
        y: Floats,
        grid: Floats,
        powers: tuple[int, int] = (1, 1),
    ) -> list[Floats]:
        """`grid` is y in a shape that broadcasts with the results, which scale by these powers."""
        results = list(compute(self.rest, self._response(y)))
        if self.log_shift is None and self.labels is None and self.support.step.size == 1:
            return results
        factor = self._factor(grid)
        results = [
            np.where(factor > 0, values, 0.0) * factor**power
            for values, power in zip(results, powers, strict=True)
        ]
        at_mass = np.isin(grid, self.support.point_masses)
        if self.labels is not None and at_mass.any():
            labels = self.support.labels(y.ravel()).reshape(y.shape).astype(float)
            pairs = zip(compute(self.labels, labels), results, strict=True)
            results = [np.where(at_mass, of_mass, of_rest) for of_mass, of_rest in pairs]
        return [values[()] for values in results]

    def _response(self, y: Floats) -> Floats:
        """Where the model of the rest estimates the density at y without its shift."""
        if self.log_shift is None:
            return self.support.step.counts(y)
        logs = np.log(np.maximum(y, np.finfo(float).tiny))
        return np.clip(logs - self.log_shift, *self.rest.settings.y_bounds)

    def _factor(self, y: Floats) -> Floats:
        """From the density of that model's response to the density of y."""
        factor = np.full(y.shape, 1 / self.support.step.size)
        if self.log_shift is not None:
            lower, upper = self.support.limits
            is_outside = (y <= 0) | (y < lower) | (y > upper)
            factor = 1 / np.where(is_outside, np.inf, y)
        if self.labels is not None:
            label = np.array(float(len(self.support.point_masses)))
            factor = factor * self.labels.pdf(self.labels.model, label)
        return factor
