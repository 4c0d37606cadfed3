"""The leave-out driver: a statistic of the rows near each point, with some rows hidden from it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from condens import _core
from condens._backend.statistics import LogDensity, LogTotal, Smoothing, Statistic
from condens._types import ALL_CORES, Floats, Integers, Threads


@dataclass(frozen=True, kw_only=True)
class Observations:
    """Rows, by column."""

    predictors: Sequence[Floats]
    """The continuous ones, then the discrete ones."""
    responses: Sequence[Floats] = ()
    sample_weight: Floats | None = None
    times: Floats | None = None
    """By default, each row's number."""
    groups: Floats | Integers | None = None
    ties: Sequence[Floats] | None = None
    """The values in which rows can tie. By default, the first response."""

    def __len__(self) -> int:
        return len([*self.predictors, *self.responses][0])

    @property
    def columns(self) -> list[Floats]:
        columns = [*self.predictors, *self.responses]
        return [np.ascontiguousarray(column, dtype=float) for column in columns]

    def take(self, rows: Integers) -> Observations:
        """Some of the rows, which keep their times."""
        return Observations(
            predictors=[values[rows] for values in self.predictors],
            responses=[values[rows] for values in self.responses],
            sample_weight=None if self.sample_weight is None else self.sample_weight[rows],
            times=self.keys()[0][rows],
            groups=None if self.groups is None else self.groups[rows],
            ties=None if self.ties is None else [values[rows] for values in self.ties],
        )

    def keys(self) -> list[Floats]:
        """The times, the groups (or NaN), and each column of ties."""
        times = np.arange(len(self)) if self.times is None else self.times
        groups = np.full(len(self), np.nan) if self.groups is None else self.groups
        keys = [times, groups, *(self.responses[:1] if self.ties is None else self.ties)]
        return [np.ascontiguousarray(key, dtype=float) for key in keys]


class Hidden(NamedTuple):
    """The rows that a point does not see. They always include those of its group."""

    gap: float = 0
    """Those this close to it in time, which include itself."""
    tie: float = 0.0
    """Those that are closer to it than this in any column of `Observations.ties`."""


OWN_ROW = Hidden()


class Widening(NamedTuple):
    """Bandwidths widen until the kernel is at least exp(-`exponent`) at `neighbours` rows."""

    neighbours: float
    exponent: float


class Gradient(NamedTuple):
    log_bandwidths: Floats
    penalties: Floats
    decays: Floats
    log_exponent: float
    statistic: Floats
    """By the statistic's own parameters."""

    def log_rates(self, smoothing: Smoothing) -> Floats:
        """By the log of a factor on both the penalty and the decay of each discrete column."""
        penalties, decays = np.reshape(smoothing.discrete, (-1, 2)).T
        return self.penalties * penalties + self.decays * decays

    def of_responses(self, smoothing: Smoothing) -> Gradient:
        """By the responses' smoothing, if the statistic's kernel is a `ProductDensity`."""
        return _gradient(smoothing, self.statistic, 0.0, np.empty(0))


def _gradient(
    smoothing: Smoothing, by_kernel: Floats, log_exponent: float, own: Floats
) -> Gradient:
    """The core gives each log bandwidth's slope, then each penalty's and decay's in turn."""
    continuous = len(smoothing.bandwidths)
    return Gradient(
        log_bandwidths=by_kernel[:continuous],
        penalties=by_kernel[continuous::2],
        decays=by_kernel[continuous + 1 :: 2],
        log_exponent=log_exponent,
        statistic=own,
    )


@dataclass(slots=True)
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
        return float(np.add.reduce(self._shares * self.values))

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
        keys = rows.keys()
        self._core = _core.LeaveOut(rows.columns, rows.sample_weight, keys, smoothing, threads)
        self._tie_keys = range(2, len(keys))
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
        """The statistic under Nadaraya-Watson's weights at each of the rows, or at each of `at`.

        `negligible` is the weight that may be passed over, as a share of the heaviest row's.
        """
        points = None if at is None else (np.stack(at.columns, axis=1), at.keys())
        shares = self._shares if at is None else _shares(at)
        smoother = _core.Smoother(self._core, statistic, smoothing, False, widening, negligible)
        values, log_nearest, gradients = smoother.evaluate(
            points, self._radii(hide), gradient, threads
        )
        values = values.reshape(len(shares), -1)
        gradients = gradients.reshape(len(shares), -1)
        return Estimates(values[:, 0], values[:, 1:], log_nearest, gradients, smoothing, shares)

    def _radii(self, hide: Hidden | None) -> list[tuple[int, float]]:
        """The number of each of `Observations.keys` that hides rows, and within what radius."""
        if hide is None:
            return []
        radii = [(0, hide.gap)]
        if self._has_groups:
            radii.append((1, 0))
        if hide.tie > 0:
            radii.extend((key, math.nextafter(hide.tie, 0)) for key in self._tie_keys)
        return radii


class LogSmoother:
    """A statistic that is a logarithm, at new points. It costs a microsecond or two a call.

    `points` has a row of predictors and responses for each, in C order. NaN gives NaN.
    """

    def __init__(
        self,
        rows: Observations,
        statistic: LogDensity | LogTotal,
        *,
        smoothing: Smoothing,
        negligible: float,
        reweighted: bool = False,
        threads: Threads = ALL_CORES,
    ) -> None:
        index = _core.LeaveOut(rows.columns, rows.sample_weight, [], smoothing, threads)
        self._core = _core.Smoother(index, statistic, smoothing, reweighted, None, negligible)

    def logs(self, points: Floats, threads: Threads) -> Floats:
        return self._core.predict(points, False, threads)

    def exponentials(self, points: Floats, threads: Threads) -> Floats:
        return self._core.predict(points, True, threads)


def _shares(rows: Observations) -> Floats:
    weights = np.ones(len(rows)) if rows.sample_weight is None else rows.sample_weight
    return weights / weights.sum()
