"""The rows of a plain density: continuous columns with no response, checked and coded once."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from condens._input.column_options import bounds_by_position
from condens._input.columns import Column
from condens._input.learning import describe_all
from condens._input.schema import Circular, Schema
from condens._input.tables import split
from condens._input.training import LIGHTEST, read_weights, warn_of_other_order
from condens._input.values import MAX_VALUE, require_in_range
from condens._types import Floats


@dataclass(frozen=True)
class Sample:
    """A copy of the rows that have weight. Each list has an entry for each column, in order."""

    schema: Schema
    columns: list[Floats]
    sample_weight: Floats | None
    ranges: list[tuple[float, float]]
    """The least and the greatest value."""
    bounds: list[tuple[float, float]]

    def points(self, X: Any, owner: str) -> Floats:
        """Queries, of shape (m, columns). Angles are left as they were given."""
        return self._unwrapped.encode(X, owner)

    @cached_property
    def _unwrapped(self) -> Schema:
        """Wrapping would turn a whole period, where the cdf is 1, into 0."""
        return Schema([column._replace(period=None) for column in self.schema.columns])


def read_sample(X: Any, sample_weight: Any, *, bounds: Any, circular: Circular) -> Sample:
    raws = split(X, "X")
    if not (rows := len(raws[0].values)):
        raise ValueError("X has 0 sample(s), and a density needs at least one")
    warn_of_other_order(X, sample_weight=sample_weight)
    weights = read_weights(sample_weight, rows)
    if weights is not None and weights.min() < LIGHTEST:
        kept = np.flatnonzero(weights >= LIGHTEST)
        weights = weights[kept]
        raws = [raw.take(kept) for raw in raws]
    described = describe_all(raws, None, circular)
    if labelled := [column.label for column, _ in described if column.codes is not None]:
        raise ValueError(
            f"{labelled[0]} holds labels, and a density needs numbers: drop it, or use "
            "compat.KDEMultivariate, which takes discrete columns"
        )
    schema = Schema([column for column, _ in described])
    columns = [np.array(values) for _, values in described]
    ranges = [(float(values.min()), float(values.max())) for values in columns]
    if not np.max(np.abs(ranges)) <= MAX_VALUE:
        require_in_range({}, complete={column.label: values for column, values in described})
    limits = _read_bounds(bounds, schema.columns)
    for column, (low, high), (lower, upper) in zip(schema.columns, ranges, limits, strict=True):
        if low < lower or high > upper:
            raise ValueError(
                f"{column.label} runs from {low:g} to {high:g}, outside its bounds "
                f"({lower:g}, {upper:g})"
            )
    return Sample(schema, columns, weights, ranges, limits)


def _read_bounds(bounds: Any, columns: Sequence[Column]) -> list[tuple[float, float]]:
    names = [column.name for column in columns]
    pairs = bounds_by_position(bounds, names, [column.period for column in columns])
    limits = [pairs.get(column.position, (-math.inf, math.inf)) for column in columns]
    for column, pair in zip(columns, limits, strict=True):
        if column.period is not None and any(map(math.isfinite, pair)):
            raise ValueError(f"{column.label} is in both bounds and circular")
    return limits
