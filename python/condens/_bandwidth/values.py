"""Bandwidths as users see them, and as the core does."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from condens._backend.model import Settings
from condens._bandwidth.dependence import Dependence
from condens._bandwidth.penalties import SEPARATION, bandwidth_of, pooling, rate_of
from condens._input.columns import Column
from condens._input.schema import Schema
from condens._types import Floats

# These keep a bandwidth's square finite.
MIN_BANDWIDTH, MAX_BANDWIDTH = 1e-150, 1e150
# A kernel that is this many times as wide as `y_bounds` needs too many reflections.
MAX_WIDTH_IN_BOUNDS = 100


class Search(NamedTuple):
    """How bandwidths were chosen."""

    rule: str
    """The name of the rule, or "given"."""
    converged: bool = True
    message: str = "no search was needed"
    evaluations: int = 0
    loss: float | None = None
    """The criterion at the end, for y or, on the log scale, for ln y. Lower is better."""
    at_bound: tuple[Hashable, ...] = ()
    """The columns whose bandwidth ended on a bound. An irrelevant column's ends on its upper."""
    gap: int = 0
    """How many rows on each side were hidden with each row."""
    rows: int = 0
    """How many rows the search used."""
    dependence: str = "independent"
    """What the rows were taken for: "independent", a "series" (or a panel in order of subject), a
    "panel" in order of time, "clumps" of near-copies, "clusters" along strands, or the "groups"
    that `fit` was given."""
    groups: int = 0
    """How many groups there were, if each row's group was hidden with it."""


def with_dependence(search: Search, dependence: Dependence) -> Search:
    groups = 0 if dependence.groups is None else int(dependence.groups.max()) + 1
    return search._replace(dependence=dependence.kind, gap=dependence.gap, groups=groups)


@dataclass(frozen=True)
class Bandwidths:
    schema: Schema
    widths: Floats
    """Of the continuous columns."""
    rates: Floats
    """Of the discrete columns. λ cannot stand in for them, since exp(-rate) may underflow."""
    y: float

    @property
    def x(self) -> Floats:
        """One for each column of the input, with λ for a discrete one."""
        discrete = zip(self.schema.discrete, self.rates.tolist(), strict=True)
        shares = [bandwidth_of(rate, column.kind, column.n_levels) for column, rate in discrete]
        x = np.full(len(self.schema.columns), np.inf)
        x[[column.position for column in self.schema.used]] = [*self.widths, *shares]
        return x

    @property
    def lost_rates(self) -> dict[int, float]:
        """By the column's position, the rates whose λ has underflowed to 0."""
        pairs = zip(self.schema.discrete, self.rates.tolist(), strict=True)
        return {column.position: rate for column, rate in pairs if not math.exp(-rate)}

    @classmethod
    def of_columns(
        cls,
        schema: Schema,
        x: Iterable[float],
        y: float,
        lost_rates: dict[int, float] | None = None,
    ) -> Bandwidths:
        """The inverse of `x` and `lost_rates`."""
        x = list(x)
        widths = [x[column.position] for column in schema.continuous]
        rates = [
            rate_of(x[c.position], c.kind, c.n_levels)
            if x[c.position]
            else (lost_rates or {}).get(c.position, SEPARATION / _least_step(c))
            for c in schema.discrete
        ]
        return cls(schema, np.array(widths), np.array(rates), float(y))

    def settings(
        self, y_bounds: tuple[float, float], method: str, kernel: str, tol: float
    ) -> Settings:
        """The core's settings."""
        lower, upper = y_bounds
        widths = [min(width, MAX_BANDWIDTH**2) for width in self.widths.tolist()]
        if (smallest := min([*widths, self.y])) < MIN_BANDWIDTH:
            raise ValueError(f"a bandwidth ({smallest:g}) is too small: under {MIN_BANDWIDTH:g}")
        if self.y > min(MAX_BANDWIDTH, MAX_WIDTH_IN_BOUNDS * (upper - lower)):
            raise ValueError(
                f"the bandwidth of y ({self.y:g}) is over {MAX_BANDWIDTH:g}, or over "
                f"{MAX_WIDTH_IN_BOUNDS} times the distance between y_bounds"
            )
        bandwidths, discrete = self.schema.expansion.smoothing(widths, self.rates.tolist())
        return Settings(
            method=method,
            kernel=kernel,
            bandwidths=bandwidths,
            untilted=len(bandwidths) - self.schema.expansion.n_tilted,
            discrete=discrete,
            y_bandwidth=self.y,
            y_bounds=(lower, upper),
            tolerance=float(tol),
        )


def _least_step(column: Column) -> float:
    """The least distance between two levels, if it is under 1."""
    return float(np.diff(sorted((column.codes or {}).values())).min(initial=1.0))


def read_bandwidths(bandwidth: Any, schema: Schema) -> tuple[Floats, float]:
    """A user's `(h_x, h_y)`, with one `h_x` for each column of the input."""
    columns = schema.columns
    try:
        given_x, given_y = bandwidth
        if hasattr(given_x, "keys"):
            given_x = [given_x[column.key] for column in columns]
        x, y = np.array(given_x, dtype=float), np.array(given_y, dtype=float).item()
    except (TypeError, ValueError, KeyError):
        raise ValueError(
            f"bandwidth must be the name of a rule or (h_x, h_y), not {bandwidth!r}"
        ) from None
    if x.ndim == 0:
        x = np.full(len(columns), x)
    if x.shape != (len(columns),):
        raise ValueError(f"bandwidth has {x.size} values for the {len(columns)} columns of X")
    if not 0 < y < math.inf:
        raise ValueError(f"the bandwidth of y must be positive and finite, not {y}")
    for column, value in zip(columns, x.tolist(), strict=True):
        _check_bandwidth(column, value)
    return x, y


def _check_bandwidth(column: Column, value: float) -> None:
    if column.codes is None or not column.varies:
        valid, wanted = value > 0 or (value == 0 and column.codes is not None), "positive"
    else:
        largest = pooling(column.kind, column.n_levels)
        valid, wanted = 0 <= value <= largest + 1e-12, f"from 0 to {largest:.6g}"
    if not valid:
        raise ValueError(f"the bandwidth of {column.label} must be {wanted}, not {value}")
