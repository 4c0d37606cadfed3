"""Additive regression: a constant plus a broken line in each number and an effect of each level.

The coefficients b minimise Σ w (y - Bb)² + Σ λₖ |bₖ|², where a block k is the slope of one column,
its bends, or its levels. The penalties λₖ maximise the marginal likelihood, by the fixed point of
MacKay (1992), "Bayesian interpolation". Invariant: a fold's normal equations are those of all rows
less those of the rows that it hides, so cross-validation costs one more solve for each fold.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.linalg import block_diag
from scipy.special import expit

from condens._estimators.adaptive.features import FittedRegression
from condens._estimators.adaptive.sample import Sample
from condens._saving.saved import State
from condens._types import Floats, Integers

FOLDS = 20
MIN_KNOTS, MAX_KNOTS = 6, 24
# How much closer, in rank, the knots are at the ends of a column than on average.
END_CLUSTERING = 0.7
# Wide tables get fewer knots and levels in each column, to stay near this many in all.
MAX_COEFFICIENTS = 400
# Each penalty has a prior worth this many coefficients, which keeps it finite.
PENALTY_PRIOR = 0.2
INTERCEPT_PENALTY = 1e-6


@dataclass(frozen=True)
class Term:
    """One column's effect is given by its values at some knots, or at the commonest levels."""

    knots: Floats
    unordered: bool

    @classmethod
    def choose(cls, column: Floats, unordered: bool, max_knots: int) -> Self:
        if unordered:
            levels, counts = np.unique(column, return_counts=True)
            commonest = np.argsort(-counts, kind="stable")[:max_knots]
            return cls(np.sort(levels[commonest]), unordered=True)
        count = min(int(np.clip(len(column) ** 0.5 / 1.5, MIN_KNOTS, MAX_KNOTS)), max_knots)
        # Evenly spaced levels would leave each long tail a single straight piece.
        even = np.linspace(0, 1, count)
        levels = even - END_CLUSTERING * np.sin(2 * np.pi * even) / (2 * np.pi)
        knots = np.unique(np.quantile(column, levels.clip(0, 1)))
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

    def _find(self, levels: Floats) -> tuple[Integers, Floats]:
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
        return cls(**state | {"terms": [Term(**term) for term in state["terms"]]})


class AdditiveFitter:
    """Fits additive models in some columns of one sample, and shares the work between them."""

    def __init__(self, sample: Sample, columns: Integers) -> None:
        max_knots = max(2, MAX_COEFFICIENTS // max(len(columns), 1))
        self._columns = columns
        self._terms = [
            Term.choose(sample.points[:, j], sample.unordered[j], max_knots) for j in columns
        ]
        blocks = [term.blocks() for term in self._terms]
        sizes = [1] + [block.shape[1] for own in blocks for block in own]
        self._block_of = np.repeat(np.arange(len(sizes)), sizes)
        self._to_knots = block_diag(1.0, *map(np.hstack, blocks))

        constant = sparse.csr_array(np.ones((len(sample), 1)))
        terms = zip(self._terms, columns, strict=True)
        designs = [term.design(sample.points[:, j]) for term, j in terms]
        self._design = sparse.hstack([constant, *designs], format="csr")
        self._sample_weight = sample.sample_weight
        self._folds = sample.folds(FOLDS)
        self._grams = self._weighted_grams(self._sample_weight)

    def mean(self, target: Floats) -> FittedRegression:
        """Least squares."""
        values, held_out = self._solve(target, self._sample_weight, self._grams)
        return FittedRegression(self._model(values, logistic=False), held_out)

    def probability(self, outcome: Floats) -> FittedRegression:
        """Logistic regression, by iteratively reweighted least squares."""
        log_odds = np.zeros(len(outcome))
        for _ in range(8):
            probability = expit(log_odds)
            variance = np.maximum(probability * (1 - probability), 1e-4)
            working = log_odds + (outcome - probability) / variance
            weights = self._sample_weight * variance
            grams = self._weighted_grams(weights)
            values, held_out = self._solve(working, weights, grams, noise=1.0)
            log_odds = self._design @ values
        return FittedRegression(self._model(values, logistic=True), expit(held_out))

    def _model(self, values: Floats, logistic: bool) -> Additive:
        ends = np.cumsum([1] + [len(term.knots) for term in self._terms])
        by_term = np.split(values, ends)[1:-1]
        return Additive(self._columns, self._terms, float(values[0]), by_term, logistic)

    def _weighted_grams(self, weights: Floats) -> tuple[Floats, list[Floats]]:
        """BᵀWB over all rows, and over the rows that each fold hides."""

        def gram(rows: Integers) -> Floats:
            design = self._design[rows]
            at_knots = design.T @ design.multiply(weights[rows, None])
            return self._to_knots.T @ (at_knots @ self._to_knots)

        hidden = [gram(fold.hidden) for fold in self._folds]
        overlap = sum(len(fold.hidden) for fold in self._folds) > len(weights)
        return gram(np.arange(len(weights))) if overlap else np.sum(hidden, axis=0), hidden

    def _solve(
        self,
        target: Floats,
        weights: Floats,
        grams: tuple[Floats, list[Floats]],
        noise: float | None = None,
    ) -> tuple[Floats, Floats]:
        """The values at the knots, and the held-out predictions."""
        gram, hidden_grams = grams
        weighted = weights * target
        cross = self._to_knots.T @ (self._design.T @ weighted)
        system = gram + np.diag(self._penalties(gram, cross, float(weighted @ target), noise))
        held_out = np.empty(len(target))
        for fold, hidden_gram in zip(self._folds, hidden_grams, strict=True):
            hidden_cross = self._to_knots.T @ (self._design[fold.hidden].T @ weighted[fold.hidden])
            coefficients = np.linalg.solve(system - hidden_gram, cross - hidden_cross)
            held_out[fold.scored] = self._design[fold.scored] @ (self._to_knots @ coefficients)
        return self._to_knots @ np.linalg.solve(system, cross), held_out

    def _penalties(
        self, gram: Floats, cross: Floats, squares: float, noise: float | None
    ) -> Floats:
        """One for each coefficient. The variance of the noise is estimated unless it is given."""
        blocks = self._block_of
        count = self._sample_weight.sum()
        penalties = np.ones(len(blocks))
        for _ in range(20):
            penalties[0] = INTERCEPT_PENALTY
            inverse = np.linalg.inv(gram + np.diag(penalties))
            coefficients = inverse @ cross
            freedom = np.bincount(blocks, 1 - penalties * np.diag(inverse))
            unexplained = squares - float(coefficients @ (cross + penalties * coefficients))
            variance = noise or max(unexplained, 1e-12) / max(count - freedom.sum(), 1)
            sizes = np.bincount(blocks, coefficients**2) / variance + 4 * PENALTY_PRIOR / count
            penalties = ((freedom + PENALTY_PRIOR) / sizes).clip(1e-4, 1e7)[blocks]
        penalties[0] = INTERCEPT_PENALTY
        return penalties
