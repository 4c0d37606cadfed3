"""What every fitted model of the core can compute."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from condens import _core
from condens._types import Floats, Integers, Threads


class Moments(NamedTuple):
    mean: Floats
    variance: Floats


class Ragged(NamedTuple):
    """Rows of unequal length: row i is `values[offsets[i]:offsets[i + 1]]`."""

    values: Floats
    offsets: Integers


class Estimator:
    """The laws of y at `points`, a C-ordered array with one row for each query."""

    def __init__(self, core: _core.Estimator) -> None:
        self.core = core

    def evaluate(
        self, function: str, points: Floats, values: Floats, results: Floats, threads: Threads
    ) -> None:
        """Fill a row of `results` for each point. `values` has one row for each, or one for all."""
        self.core.evaluate(function, points, values, results, threads)

    def moments(self, points: Floats, threads: Threads) -> Moments:
        return Moments(*self.core.moments(points, threads))

    def regions(self, points: Floats, level: float, threads: Threads) -> Ragged:
        return Ragged(*self.core.regions(points, level, threads))

    def modes(self, points: Floats, threads: Threads) -> Ragged:
        return Ragged(*self.core.modes(points, threads))

    def panels(self, points: Floats, shares: Sequence[float], threads: Threads) -> Ragged:
        return Ragged(*self.core.panels(points, shares, threads))
