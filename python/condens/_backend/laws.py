"""The law of y at each of m rows, described by pieces that nest.

A parameter of a piece is an array of shape (m,), or one number for all rows. A piece is only a
description: `Evaluator` hands it to the core.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from condens import _core
from condens._backend.binned import BinnedModel
from condens._backend.model import Model
from condens._backend.warps import Asinh
from condens._runtime.memory import require_bytes
from condens._types import Floats, Integers, Threads

PerRow: TypeAlias = Floats | float
UNBOUNDED = (-math.inf, math.inf)


@dataclass(frozen=True, eq=False)
class Law(ABC):
    @abstractmethod
    def build(self) -> _core.Family:
        """The core's copy."""

    @property
    def signed(self) -> bool:
        """Whether the density can be negative."""
        return False

    @property
    def point_masses(self) -> frozenset[float]:
        """Those of a continuous law that lie at the same value at every row."""
        return frozenset()

    def take(self, rows: Integers | slice) -> Self:
        """The law at some of its rows."""
        names = [field.name for field in fields(self)]
        return replace(self, **{name: _take(getattr(self, name), rows) for name in names})


@dataclass(frozen=True, eq=False)
class Fitted(Law):
    """A model's law at `points`, of shape (m, predictors)."""

    model: Model | BinnedModel
    points: Floats
    widening: tuple[float, float] | None = None

    @property
    def signed(self) -> bool:
        return self.model.settings.method == "local_linear"

    def build(self) -> _core.Family:
        points = np.require(self.points, float, ["C", "A"])
        if self.widening is None:
            return _core.Family.fitted(self.model.core, points)
        return _core.Family.widened(self.model.core, points, self.widening)


@dataclass(frozen=True, eq=False)
class Normal(Law):
    """The standard normal law."""

    def build(self) -> _core.Family:
        return _core.Family.normal()


@dataclass(frozen=True, eq=False)
class PointMass(Law):
    value: PerRow

    @property
    def point_masses(self) -> frozenset[float]:
        return frozenset() if isinstance(self.value, np.ndarray) else frozenset([self.value])

    def build(self) -> _core.Family:
        return _core.Family.point_mass(_column(self.value))


@dataclass(frozen=True, eq=False)
class Transformed(Law):
    """warp(Y) = location + scale × E, reflected at the bounds of Y. E has a continuous `law`."""

    law: Law
    location: PerRow = 0.0
    scale: PerRow = 1.0
    warp: Asinh | Literal["log"] | None = None
    bounds: tuple[PerRow, PerRow] = UNBOUNDED

    def build(self) -> _core.Family:
        return self.law.build().transformed(
            location=_column(self.location),
            scale=_column(self.scale),
            warp=self.warp,
            lower=_column(self.bounds[0]),
            upper=_column(self.bounds[1]),
        )


@dataclass(frozen=True, eq=False)
class Mixture(Law):
    """The shares are rescaled to add up to 1. A law costs nothing at a row where its share is 0.

    Either all of the laws are on the whole numbers, or none is.
    """

    laws: Sequence[Law]
    shares: Sequence[PerRow]

    @property
    def point_masses(self) -> frozenset[float]:
        return frozenset().union(*(law.point_masses for law in self.laws))

    def build(self) -> _core.Family:
        families = [law.build() for law in self.laws]
        return _core.Family.mixture(families, [_column(share) for share in self.shares])


@dataclass(frozen=True, eq=False)
class Pooled(Law):
    """At row i, the equal mixture of the next `counts[i]` rows of `law`."""

    law: Law
    counts: Integers

    @property
    def point_masses(self) -> frozenset[float]:
        return self.law.point_masses

    def build(self) -> _core.Family:
        return self.law.build().pooled([0, *np.cumsum(self.counts).tolist()])

    def take(self, rows: Integers | slice) -> Self:
        counts = self.counts[rows]
        shifts = np.cumsum(self.counts)[rows] - np.cumsum(counts)
        pooled_rows = np.arange(counts.sum()) + np.repeat(shifts, counts)
        return replace(self, law=self.law.take(pooled_rows), counts=counts)


@dataclass(frozen=True, eq=False)
class Row(Law):
    """One row of a `law` that is `built` already, which is quicker than to take it apart."""

    law: Law
    built: Evaluator
    row: int

    @property
    def point_masses(self) -> frozenset[float]:
        return self.law.point_masses

    def build(self) -> _core.Family:
        return self.built.family.pooled([self.row, self.row + 1])

    def take(self, rows: Integers | slice) -> Any:
        return self.law.take(np.array([self.row])[rows])


@dataclass(frozen=True, eq=False)
class Cells(Law):
    """A continuous `law`, rounded to the nearest whole number.

    With `limits`, it must be a kernel estimate from whole numbers within them. Each kernel is then
    absorbed at the limits, which keeps its mean.
    """

    law: Law
    limits: tuple[float, float] = UNBOUNDED

    def build(self) -> _core.Family:
        return self.law.build().cells(self.limits)


class Moments(NamedTuple):
    mean: Floats
    variance: Floats


class Ragged(NamedTuple):
    """Rows of unequal length: row i is `values[offsets[i]:offsets[i + 1]]`."""

    values: Floats
    offsets: Integers

    @classmethod
    def of(cls, flat: tuple[Floats, Integers], width: int) -> Ragged:
        """From the core's arrays, in which each entry is `width` numbers."""
        return cls(flat[0].reshape(-1, width), flat[1] // width)

    @property
    def rows(self) -> Integers:
        """The row of each entry."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))


class Measures(NamedTuple):
    atoms: Ragged
    """An entry is a value and its probability."""
    panels: Ragged
    """An entry is the two ends of a panel, then its length times the density at some points."""


class Evaluator:
    """The core's answers about a law with this many `rows`."""

    def __init__(self, law: Law, rows: int) -> None:
        self.family = law.build()
        self._rows = rows

    def evaluate(self, function: str, arguments: Floats, threads: Threads) -> Floats:
        """Shape (rows, k), for `arguments` of shape (rows, k) or (1, k)."""
        require_bytes(function, self._rows, 8 * self._rows * arguments.shape[1])
        results = np.empty((self._rows, arguments.shape[1]))
        self.family.evaluate(function, np.require(arguments, float, ["C", "A"]), results, threads)
        return results

    def moments(self, threads: Threads) -> Moments:
        return Moments(*self.family.moments(self._rows, threads))

    def entropy(self, threads: Threads) -> Floats:
        return self.family.entropies(self._rows, threads)

    def mode(self, threads: Threads) -> Floats:
        return self.family.highest_modes(self._rows, threads)

    def modes(self, threads: Threads) -> Ragged:
        return Ragged(*self.family.modes(self._rows, threads))

    def regions(self, level: float, threads: Threads) -> Ragged:
        return Ragged.of(self.family.regions(self._rows, level, threads), 2)

    def measures(self, fractions: Floats, threads: Threads) -> Measures:
        """The density is taken at these ascending `fractions` of the way across each panel."""
        atoms, panels = self.family.measures(self._rows, fractions.tolist(), threads)
        return Measures(Ragged.of(atoms, 2), Ragged.of(panels, 2 + len(fractions)))


def _column(values: PerRow) -> Floats:
    return np.ascontiguousarray(values, dtype=float)


def _take(value: Any, rows: Integers | slice) -> Any:
    if isinstance(value, Law):
        return value.take(rows)
    if isinstance(value, list | tuple):
        return tuple(_take(item, rows) for item in value)
    return value[rows] if isinstance(value, np.ndarray) and value.ndim else value
