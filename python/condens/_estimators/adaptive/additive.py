"""An additive model: a constant, a broken line in each number, and an effect of each level.

A broken line is a B-spline of degree 1, so it is given by its values at its knots (Hastie and
Tibshirani 1990, Generalized Additive Models). `additive_fitter` finds those values.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.special import expit

from condens._saving.saved import with_parts
from condens._types import Booleans, Floats, Integers, State

# How much closer, in rank, the knots are at the ends of a column than on average.
END_CLUSTERING = 0.7


@dataclass(frozen=True)
class Term:
    """One column's effect is given by its values at some knots, or at its levels."""

    knots: Floats
    unordered: bool

    @classmethod
    def of_levels(cls, column: Floats) -> Self:
        return cls(np.unique(column), unordered=True)

    @classmethod
    def of_numbers(cls, column: Floats, count: int) -> Self:
        """At most `count` knots, at quantiles from the least value to the greatest."""
        # Evenly spaced levels would leave each long tail a single straight piece.
        even = np.linspace(0, 1, count)
        levels = even - END_CLUSTERING * np.sin(2 * np.pi * even) / (2 * np.pi)
        knots = np.unique(np.quantile(np.sort(column), levels.clip(0, 1)))
        return cls(knots if len(knots) > 1 else knots + np.arange(2), unordered=False)

    def blocks(self) -> list[Floats]:
        """Values at the knots that share a penalty: the levels, or a line and its bends."""
        if self.unordered:
            return [np.eye(len(self.knots))]
        knots = self.knots[:, None]
        inner = self.knots[1:-1]
        along = (knots - knots[0]) / (knots[-1] - knots[0])
        chords = (1 - along) * (inner - knots[0]) + along * (knots[-1] - inner)
        bends = (abs(knots - inner) - chords) * np.sqrt((self.knots[2:] - self.knots[:-2]) / 8)
        return [knots, bends] if len(inner) else [knots]

    def design(self, column: Floats) -> sparse.csr_array:
        """The matrix that takes values at the knots to values at the training rows."""
        if self.unordered:
            places, found = self._find(column)
            starts = np.arange(len(column) + 1)
            shape = len(column), len(self.knots)
            return sparse.csr_array((found.astype(float), places, starts), shape)
        # Told to extrapolate, it skips a slow check of the range.
        return BSpline.design_matrix(column, np.pad(self.knots, 1, "edge"), 1, extrapolate=True)

    def effect(self, column: Floats, values: Floats) -> Floats:
        if self.unordered:
            places, found = self._find(column)
            return values[places] * found
        first, last = self.knots[0], self.knots[-1]
        # Beyond its ends the line follows their chord, which is steadier than its last piece.
        beyond = (column - np.minimum(np.maximum(column, first), last)) / (last - first)
        return np.interp(column, self.knots, values) + beyond * (values[-1] - values[0])

    def _find(self, levels: Floats) -> tuple[Integers, Booleans]:
        places = np.minimum(np.searchsorted(self.knots, levels), len(self.knots) - 1)
        return places, self.knots[places] == levels


@dataclass(frozen=True)
class Additive:
    kind: ClassVar[str] = "additive"

    columns: Integers
    terms: list[Term]
    intercept: float
    values: list[Floats]
    """Of each term, at its knots."""
    logistic: bool
    """Whether the sum is a log odds, and the prediction a probability."""

    def effects(self, points: Floats) -> list[Floats]:
        """Of each column."""
        parts = zip(self.columns, self.terms, self.values, strict=True)
        return [term.effect(points[:, column], values) for column, term, values in parts]

    def predict(self, points: Floats, n_jobs: int | None) -> Floats:
        total = sum(self.effects(points), np.full(len(points), self.intercept))
        return expit(total) if self.logistic else total

    def save(self) -> State:
        return {
            "columns": self.columns,
            "terms": [{"knots": term.knots, "unordered": term.unordered} for term in self.terms],
            "intercept": self.intercept,
            "values": self.values,
            "logistic": self.logistic,
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(**with_parts(state, terms=[Term(**term) for term in state["terms"]]))
