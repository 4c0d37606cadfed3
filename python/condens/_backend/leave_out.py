"""The leave-out driver: a statistic of the rows near each point, with some rows hidden from it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from condens import _core
from condens._backend.statistics import Smoothing, Statistic
from condens._types import ALL_CORES, Floats, Integers, Threads


@dataclass(frozen=True, kw_only=True)
class Observations:
    """Rows, by column."""

    predictors: Sequence[Floats]
    """The continuous ones, then the discrete ones."""
    responses: Sequence[Floats] = ()
    sample_weight: Floats | None = None
    times: Floats | None = None
    """Each row's place in time. By default, its number."""
    groups: Floats | Integers | None = None

    @property
    def columns(self) -> list[Floats]:
        return [*self.predictors, *self.responses]

    def keys(self) -> list[Floats]:
        """The times, the groups and the first response. One that is absent is NaN."""
        count = len(self.columns[0])
        absent = np.full(count, np.nan)
        keys = (
            np.arange(count) if self.times is None else self.times,
            absent if self.groups is None else self.groups,
            self.responses[0] if len(self.responses) else absent,
        )
        return [np.ascontiguousarray(key, dtype=float) for key in keys]


class Hidden(NamedTuple):
    """The rows that a point does not see. They always include those of its group."""

    gap: float = 0
    """Those this close to it in time, which include itself."""
    tie: float = 0.0
    """Those whose first response is closer than this to its own."""


OWN_ROW = Hidden()


class Widening(NamedTuple):
    """Bandwidths widen until the log kernel falls by at most `fall` over `neighbours` rows."""

    neighbours: float
    fall: float


class Weighting(NamedTuple):
    smoothing: Smoothing
    negligible: float
    """The weight that may be passed over, as a share of the heaviest row's."""
    widening: Widening | None = None
    reweighted: bool = False


class Gradient(NamedTuple):
    log_bandwidths: Floats
    penalties: Floats
    decays: Floats
    log_fall: float
    statistic: Floats
    """By the statistic's own parameters."""

    def log_rates(self, smoothing: Smoothing) -> Floats:
        """By the log of a factor on both the penalty and the decay of each discrete column."""
        penalties, decays = np.reshape(smoothing.discrete, (-1, 2)).T
        return self.penalties * penalties + self.decays * decays

    def of_responses(self, smoothing: Smoothing) -> Gradient:
        """By the responses' smoothing, if the statistic's kernel is a `ProductKernel`."""
        return _gradient(smoothing, self.statistic, 0.0, np.empty(0))


def _gradient(smoothing: Smoothing, by_kernel: Floats, log_fall: float, own: Floats) -> Gradient:
    """The core gives each log bandwidth's slope, then each penalty's and decay's in turn."""
    continuous = len(smoothing.bandwidths)
    return Gradient(
        log_bandwidths=by_kernel[:continuous],
        penalties=by_kernel[continuous::2],
        decays=by_kernel[continuous + 1 :: 2],
        log_fall=log_fall,
        statistic=own,
    )


@dataclass(frozen=True)
class Estimates:
    """A statistic at each point."""

    values: Floats
    extras: Floats
    """Shape (points, further results)."""
    log_nearest: Floats
    """The log kernel of the nearest row that each point could see."""
    _gradients: Floats
    _smoothing: Smoothing
    _shares: Floats

    def mean(self) -> float:
        """The mean value, under the points' sample weights."""
        return float(np.einsum("i,i", self._shares, self.values))

    def gradient(self, factors: Floats | None = None) -> Gradient:
        """Of the sum of the values times `factors`. By default, that of their mean."""
        # Not a matrix product, whose BLAS threads would spin on the cores that the sums need.
        total = np.einsum("i,ij", self._shares if factors is None else factors, self._gradients)
        count = len(self._smoothing.bandwidths) + 2 * len(self._smoothing.discrete)
        return _gradient(self._smoothing, total[:count], float(total[count]), total[count + 1 :])


class LeaveOut:
    """A copy of some rows, ready to be weighed. `smoothing` arranges them, so it may be rough."""

    def __init__(
        self, rows: Observations, *, smoothing: Smoothing, threads: Threads = ALL_CORES
    ) -> None:
        columns = [np.ascontiguousarray(column, dtype=float) for column in rows.columns]
        self._core = _core.LeaveOut(columns, rows.sample_weight, rows.keys(), smoothing, threads)
        self._has_groups = rows.groups is not None
        self._shares = _shares(rows)

    def evaluate(
        self,
        statistic: Statistic,
        *,
        smoothing: Smoothing,
        at: Observations | None = None,
        hide: Hidden | None = OWN_ROW,
        widening: Widening | None = None,
        negligible: float = 1e-5,
        gradient: bool = True,
        threads: Threads = ALL_CORES,
    ) -> Estimates:
        """The statistic under Nadaraya-Watson's weights at each of the rows, or at each of `at`."""
        points = None if at is None else (np.stack(at.columns, axis=1, dtype=float), at.keys())
        shares = self._shares if at is None else _shares(at)
        weighting = Weighting(smoothing, negligible, widening)
        values, log_nearest, gradients = self._core.evaluate(
            statistic, weighting, points, self._radii(hide), gradient, threads
        )
        values = values.reshape(len(shares), -1)
        gradients = gradients.reshape(len(shares), -1)
        return Estimates(values[:, 0], values[:, 1:], log_nearest, gradients, smoothing, shares)

    def predict(
        self, statistic: Statistic, weighting: Weighting, points: Floats, threads: Threads
    ) -> Floats:
        """The values alone, with nothing hidden, for a statistic that has no extras.

        `points` has a row of predictors and responses for each, in C order. NaN gives NaN.
        """
        return self._core.evaluate(statistic, weighting, (points, ()), (), False, threads)[0]

    def _radii(self, hide: Hidden | None) -> list[tuple[int, float]]:
        """The number of each of `Observations.keys` that hides rows, and within what radius."""
        if hide is None:
            return []
        radii = [hide.gap, 0 if self._has_groups else -1, math.nextafter(hide.tie, -1)]
        return [(key, radius) for key, radius in enumerate(radii) if radius >= 0]


def _shares(rows: Observations) -> Floats:
    weights = np.ones(len(rows.columns[0])) if rows.sample_weight is None else rows.sample_weight
    return weights / weights.sum()
