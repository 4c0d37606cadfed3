"""The rows that `fit` is given, checked and coded once."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from condens._input.arrays import numbers, varies
from condens._input.scalars import read_bounds
from condens._input.schema import Categorical, Circular, Schema
from condens._input.tables import ValueType, split, vector
from condens._types import Floats, Integers

MIN_ROWS = 2
MAX_ROWS = 2**31 - 1
# A row lighter than this share of the heaviest counts as absent, so that no product underflows.
LIGHTEST = 1e-150


@dataclass(frozen=True)
class Training:
    """The rows that have weight."""

    schema: Schema
    predictors: list[Floats]
    """A coded column for each of `schema.used`. `schema.expansion` makes the core's from them."""
    y: Floats
    y_name: Hashable | None
    y_type: ValueType
    y_bounds: tuple[float, float]
    sample_weight: Floats | None
    """Scaled so that the largest is 1."""
    groups: Integers | None
    """A code from 0 for each row. Cross-validation hides the rows of a group together."""
    kept: Integers | None
    """The rows' numbers in the input, unless all were kept."""
    given: int
    """The number of rows in the input."""

    @property
    def size(self) -> float:
        """Kish's effective number of rows."""
        return effective_size(self.sample_weight, len(self.y))

    @property
    def full_size(self) -> float:
        """The size that bandwidths are for. It is larger if these rows are a subsample."""
        return self.size

    def take(self, rows: Integers | slice) -> Training:
        """Some of the rows, with the same schema."""
        numbers = np.arange(len(self.y)) if self.kept is None else self.kept
        return replace(
            self,
            predictors=[values[rows] for values in self.predictors],
            y=self.y[rows],
            sample_weight=None if self.sample_weight is None else self.sample_weight[rows],
            groups=None if self.groups is None else self.groups[rows],
            kept=numbers[rows],
        )

    @property
    def times(self) -> Floats:
        return np.arange(len(self.y), dtype=float) if self.kept is None else self.kept.astype(float)


def effective_size(sample_weight: Floats | None, rows: int) -> float:
    return (
        rows
        if sample_weight is None
        else float(sample_weight.sum() ** 2 / np.square(sample_weight).sum())
    )


def read_training(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    *,
    categorical: Categorical = None,
    circular: Circular = None,
    y_bounds: Any = None,
) -> Training:
    raws = split(X, "X")
    rows = len(raws[0].values)
    response, y_name = read_response(y, rows)
    sample_weight = read_weights(sample_weight, rows)
    kept = None
    if sample_weight is not None and sample_weight.min() < LIGHTEST:
        kept = np.flatnonzero(sample_weight >= LIGHTEST)
        sample_weight, response = sample_weight[kept], response[kept]
    if not MIN_ROWS <= len(response) <= MAX_ROWS:
        raise ValueError(
            f"too {'few' if len(response) < MIN_ROWS else 'many'} rows: got {len(response)} "
            f"sample(s) with weight, and a fit takes from {MIN_ROWS} to {MAX_ROWS:,}"
        )
    schema, predictors = Schema.learn(raws, categorical, kept)
    if not varies(response, "y"):
        raise ValueError(f"y is constant ({response[0]:g}), so it has no density")
    bounds = _read_bounds(y_bounds, response)
    return Training(
        schema=schema,
        predictors=predictors,
        y=response,
        y_name=y_name,
        y_type="number",
        y_bounds=bounds,
        sample_weight=sample_weight,
        groups=None if groups is None else _read_groups(groups, rows, kept),
        kept=kept,
        given=rows,
    )


def _read_groups(groups: Any, rows: int, kept: Integers | None) -> Integers:
    labels = vector(groups, "groups").values
    if len(labels) != rows:
        raise ValueError(f"X and groups differ in length: {rows} and {len(labels)} rows")
    codes = np.unique(labels if kept is None else labels[kept], return_inverse=True)[1]
    if not codes.any():
        raise ValueError("groups must have at least 2 groups, so that one can be left out")
    return codes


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
