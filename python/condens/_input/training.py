"""The door of `fit`: rows and options, checked once."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from condens._input.columns import Categorical, Schema
from condens._input.scalars import read_bounds
from condens._input.tables import numbers, split, varies, vector
from condens._types import Floats, Integers

FEWEST_ROWS = 2
MOST_ROWS = 2**31 - 1
# A row lighter than this share of the heaviest counts as absent, so that no product underflows.
LIGHTEST = 1e-150


@dataclass(frozen=True)
class Training:
    """The rows that have weight."""

    schema: Schema
    predictors: list[Floats]
    """In the order of `schema.used`."""
    y: Floats
    y_name: Hashable | None
    y_bounds: tuple[float, float]
    masses: Floats | None
    """Sample weights, of which the largest is 1."""
    kept: Integers | None
    """Their numbers in the input, unless all were kept."""
    given: int
    """The number of rows in the input."""

    @property
    def size(self) -> float:
        """Kish's effective number of rows."""
        return effective_size(self.masses, len(self.y))

    @property
    def full_size(self) -> float:
        """The size that bandwidths are for. It is larger if these rows are a subsample."""
        return self.size

    @property
    def times(self) -> Floats:
        return np.arange(len(self.y), dtype=float) if self.kept is None else self.kept.astype(float)


def effective_size(masses: Floats | None, rows: int) -> float:
    return rows if masses is None else float(masses.sum() ** 2 / np.square(masses).sum())


def read_training(
    X: Any, y: Any, sample_weight: Any, categorical: Categorical, y_bounds: Any
) -> Training:
    raws = split(X, "X")
    rows = len(raws[0].values)
    response, y_name = read_response(y, rows)
    masses, kept = read_weights(sample_weight, rows), None
    if masses is not None and masses.min() < LIGHTEST:
        kept = np.flatnonzero(masses >= LIGHTEST)
        masses, response = masses[kept], response[kept]
    if not FEWEST_ROWS <= len(response) <= MOST_ROWS:
        raise ValueError(
            f"too {'few' if len(response) < FEWEST_ROWS else 'many'} rows: got {len(response)} "
            f"sample(s) with weight, and a fit takes from {FEWEST_ROWS} to {MOST_ROWS:,}"
        )
    schema, predictors = Schema.learn(raws, categorical, kept)
    if not varies(response, "y"):
        raise ValueError(f"y is constant ({response[0]:g}), so it has no density")
    bounds = _read_bounds(y_bounds, response)
    return Training(schema, predictors, response, y_name, bounds, masses, kept, rows)


def read_response(y: Any, rows: int) -> tuple[Floats, Hashable | None]:
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")
    column = vector(y, "y")
    if len(column.values) != rows:
        raise ValueError(f"X and y differ in length: {rows} and {len(column.values)} rows")
    label = "y" if column.name is None else f"y ({column.name!r})"
    return numbers(column.values, label), column.name


def read_weights(sample_weight: Any, rows: int) -> Floats | None:
    """The weights, divided by the largest."""
    if sample_weight is None:
        return None
    weights = weights_as_given(sample_weight, rows)
    if not weights.any():
        raise ValueError("every sample_weight is zero")
    return weights / weights.max()


def weights_as_given(sample_weight: Any, rows: int) -> Floats:
    values = vector(sample_weight, "sample_weight").values
    if len(values) != rows:
        raise ValueError(f"X and sample_weight differ in length: {rows} and {len(values)} rows")
    weights = numbers(values, "sample_weight")
    if (weights < 0).any():
        raise ValueError(f"sample_weight is negative ({weights.min():g}) in row {weights.argmin()}")
    return weights


def _read_bounds(y_bounds: Any, y: Floats) -> tuple[float, float]:
    lower, upper = read_bounds("y_bounds", y_bounds)
    if y.min() < lower or y.max() > upper:
        raise ValueError(f"y runs from {y.min():g} to {y.max():g}, outside y_bounds {y_bounds!r}")
    return lower, upper
