"""Caps: repeated values of y that bound it at some x only, as a policy's limit bounds its claims.

The rows at the value mark out a region of x, by their range or their levels in each column that
sets them apart. The value is a cap if y hardly ever passes it there, though it does elsewhere. A
floor, such as a minimum wage that differs by state, is a cap from below.
"""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import NamedTuple, Self

import numpy as np

from condens._input.training import Training
from condens._saving.saved import with_parts
from condens._types import Booleans, Floats, State

# A cap needs this many rows at it, and as many short of it.
MIN_ROWS = 10
# This share of the rows at a cap may be there by chance, and as many others may pass it.
EXCEPTIONS = 0.02
# A column sets the rows at a cap apart if it excludes this share of the rows that pass it.
MIN_EXCLUDED = 0.25
# A column counts as levels if the rows at a cap have each of its values this often on average.
ROWS_PER_LEVEL = 5


class Condition(NamedTuple):
    """A coded column has one of `values` or, if they are a range, lies between the two."""

    column: int
    values: Floats
    is_range: bool

    def holds(self, x: Floats) -> Booleans:
        if self.is_range:
            return (self.values[0] <= x) & (x <= self.values[1])
        return np.isin(x, self.values)


@dataclass(frozen=True, kw_only=True)
class Cap:
    value: float
    is_upper: bool
    conditions: list[Condition]
    is_strict: bool
    """Whether no row in its region passes it."""

    def applies(self, coded: Floats) -> Booleans:
        """At rows of shape (m, columns). It does not apply where a value is missing."""
        return np.all([rule.holds(coded[:, rule.column]) for rule in self.conditions], axis=0)

    def save(self) -> State:
        return asdict(self) | {"conditions": [rule._asdict() for rule in self.conditions]}

    @classmethod
    def restore(cls, state: State) -> Self:
        conditions = [Condition(**rule) for rule in state["conditions"]]
        return cls(**with_parts(state, conditions=conditions))


def find_cap(training: Training, value: float) -> Cap | None:
    y = training.y
    at_value = y == value
    if at_value.sum() < MIN_ROWS:
        return None
    conditions = [
        _condition(position, x[at_value], is_unordered=column.kind == "unordered")
        for position, (column, x) in enumerate(
            zip(training.schema.used, training.predictors, strict=True)
        )
        if not np.isnan(x[at_value]).all()
    ]
    holds = [rule.holds(training.predictors[rule.column]) for rule in conditions]
    for is_upper, passes in (True, y > value), (False, y < value):
        telling = [k for k, inside in enumerate(holds) if inside[passes].mean() <= 1 - MIN_EXCLUDED]
        if not telling:
            continue
        region = np.all([holds[k] for k in telling], axis=0)
        passed = np.count_nonzero(region & passes)
        short = np.count_nonzero(region & ~passes & ~at_value)
        if passed <= EXCEPTIONS * at_value.sum() and short >= MIN_ROWS:
            # The fewest conditions give the widest region in which the cap holds.
            sufficient = [k for k in telling if np.count_nonzero(holds[k] & passes) == passed]
            kept = [conditions[k] for k in sufficient[:1] or telling]
            return Cap(value=value, is_upper=is_upper, conditions=kept, is_strict=not passed)
    return None


def _condition(column: int, x: Floats, *, is_unordered: bool) -> Condition:
    """What nearly all of the values `x` have in common."""
    x = x[~np.isnan(x)]
    levels, counts = np.unique(x, return_counts=True)
    if is_unordered or len(x) >= ROWS_PER_LEVEL * len(levels):
        return Condition(column, levels[counts >= EXCEPTIONS * counts.max()], is_range=False)
    return Condition(column, np.quantile(x, [EXCEPTIONS / 2, 1 - EXCEPTIONS / 2]), is_range=True)
