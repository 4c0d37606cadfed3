"""Bandwidths as users see them, and as the core does."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from condens._backend.model import Settings
from condens._input.columns import Column
from condens._input.schema import Schema
from condens._input.training import Training
from condens._types import Floats

# Stands for the infinite penalty of a discrete bandwidth of 0.
SEPARATION = 1e6
# Limits that keep squared bandwidths finite, and reflections few.
SMALLEST, LARGEST, WIDEST_IN_BOUNDS = 1e-150, 1e150, 100


class Search(NamedTuple):
    """How bandwidths were chosen."""

    rule: str
    """The name of the rule, or "given"."""
    converged: bool = True
    message: str = "no search was needed"
    evaluations: int = 0
    loss: float | None = None
    """The criterion at the end, in the units of y. Lower is better."""
    at_bound: tuple[Hashable, ...] = ()
    """The columns whose bandwidth ended on a bound. An irrelevant column's ends on its upper."""
    gap: int = 0
    rows: int = 0
    """How many rows the search used."""


class Bandwidths(NamedTuple):
    x: Floats
    """One for each column of the input."""
    y: float

    @classmethod
    def of_used(cls, schema: Schema, used: Iterable[float], y: float) -> Bandwidths:
        """From those of `schema.used`."""
        x = np.full(len(schema.columns), np.inf)
        x[[column.position for column in schema.used]] = list(used)
        return cls(x, float(y))

    @classmethod
    def given(cls, bandwidth: Any, training: Training) -> Bandwidths:
        columns = training.schema.columns
        try:
            given_x, given_y = bandwidth
            if hasattr(given_x, "keys"):
                given_x = [given_x[c.position if c.name is None else c.name] for c in columns]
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
            if column.codes is None or not column.varies:
                valid, wanted = value > 0 or (value == 0 and column.codes), "positive"
            else:
                largest = pooling(column)
                valid, wanted = 0 <= value <= largest + 1e-12, f"from 0 to {largest:.6g}"
            if not valid:
                raise ValueError(f"the bandwidth of {column.label} must be {wanted}, not {value}")
        return cls(x, y)

    def settings(self, training: Training, method: str, kernel: str, tol: float) -> Settings:
        """The core's settings."""
        schema, (lower, upper) = training.schema, training.y_bounds
        continuous = [float(self.x[column.position]) for column in schema.continuous]
        if (smallest := min([*continuous, self.y])) < SMALLEST:
            raise ValueError(f"a bandwidth ({smallest:g}) is too small: under {SMALLEST:g}")
        if self.y > min(LARGEST, WIDEST_IN_BOUNDS * (upper - lower)):
            raise ValueError(
                f"the bandwidth of y ({self.y:g}) is over {LARGEST:g}, or over {WIDEST_IN_BOUNDS} "
                "times the distance between y_bounds"
            )
        return Settings(
            method=method,
            kernel=kernel,
            bandwidths=[min(width, 1e300) for width in continuous],
            discrete=[exponents(c, rate_of(c, self.x[c.position])) for c in schema.discrete],
            y_bandwidth=self.y,
            y_bounds=(lower, upper),
            tolerance=float(tol),
        )


def pooling(column: Column) -> float:
    """The bandwidth at which a discrete column has no effect."""
    return 1.0 if column.kind == "ordered" else 1 - 1 / column.n_levels


def rate_of(column: Column, bandwidth: float) -> float:
    """How far a discrete column's log kernel falls for a mismatch, or for one unit if ordered."""
    ratio = bandwidth
    if column.kind == "unordered":
        ratio /= (column.n_levels - 1) * (1 - bandwidth)
    return max(-math.log(ratio), 0.0) if ratio > 0 else SEPARATION


def bandwidth_of(column: Column, rate: float) -> float:
    """The inverse of `rate_of`."""
    if column.kind == "ordered":
        return math.exp(-rate)
    odds = (column.n_levels - 1) * math.exp(-rate)
    return odds / (1 + odds)


def exponents(column: Column, rate: float) -> tuple[float, float]:
    """The core's penalty and decay."""
    return (0.0, rate) if column.kind == "ordered" else (rate, 0.0)
