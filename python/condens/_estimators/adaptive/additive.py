"""Additive regression on broken lines, each as smooth as the evidence says."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag
from scipy.special import expit

from condens._estimators.adaptive.sample import Sample
from condens._types import Floats

FOLDS = 20
MOST_KNOTS = 24
# How much closer, in rank, the knots are at the ends of a column than on average.
CROWDING = 0.7
# Wide tables get fewer knots and levels in each column, to stay near this many in all.
COEFFICIENTS = 400
# Each penalty has a prior worth this many coefficients, which keeps it finite.
PRIOR = 0.2


@dataclass(frozen=True)
class Term:
    """One column's effect is `shapes @ coefficients` at its knots, or at its commonest levels."""

    knots: Floats
    unordered: bool

    @classmethod
    def choose(cls, column: Floats, unordered: bool, budget: int) -> "Term":
        if unordered:
            levels, counts = np.unique(column, return_counts=True)
            return cls(np.sort(levels[np.argsort(-counts, kind="stable")[:budget]]), True)
        count = min(int(np.clip(len(column) ** 0.5 / 1.5, 6, MOST_KNOTS)), budget)
        # Evenly spaced levels would leave each long tail a single straight piece.
        even = np.linspace(0, 1, count)
        levels = even - CROWDING * np.sin(2 * np.pi * even) / (2 * np.pi)
        knots = np.unique(np.quantile(column, levels))
        return cls(knots if len(knots) > 1 else knots + np.arange(2), False)

    def shapes(self) -> list[Floats]:
        """Blocks that share a penalty: the levels, or a straight line and its bends."""
        if self.unordered:
            return [np.eye(len(self.knots))]
        knots, inner = self.knots[:, None], self.knots[1:-1]
        along = (knots - knots[0]) / (knots[-1] - knots[0])
        chords = (1 - along) * (inner - knots[0]) + along * (knots[-1] - inner)
        bends = (abs(knots - inner) - chords) * np.sqrt((self.knots[2:] - self.knots[:-2]) / 8)
        return [knots, bends] if len(inner) else [knots]

    def basis(self, column: Floats) -> sparse.csr_array:
        """The weights that take values at the knots to values at `column`."""
        knots, count = self.knots, len(column)
        left = (np.searchsorted(knots, column, side="right") - 1).clip(0, len(knots) - 1)
        if self.unordered:
            found = (knots[left] == column).astype(float)
            return sparse.csr_array((found, left, np.arange(count + 1)), (count, len(knots)))
        left = np.minimum(left, len(knots) - 2)
        inside = column.clip(knots[0], knots[-1])
        share = (inside - knots[left]) / (knots[left + 1] - knots[left])
        # Beyond its ends the line follows their chord, which is steadier than its last piece.
        beyond = (column - inside) / (knots[-1] - knots[0])
        weights = np.column_stack([1 - share, share, -beyond, beyond])
        places = np.column_stack([left, left + 1, 0 * left, 0 * left + len(knots) - 1])
        starts = np.arange(0, 4 * count + 1, 4)
        basis = sparse.csr_array((weights.ravel(), places.ravel(), starts), (count, len(knots)))
        basis.eliminate_zeros()
        return basis


def _basis(terms: list[Term], points: Floats) -> sparse.csr_array:
    blocks = [term.basis(column) for term, column in zip(terms, points.T, strict=True)]
    return sparse.hstack([sparse.csr_array(np.ones((len(points), 1))), *blocks], format="csr")


@dataclass(frozen=True)
class Additive:
    """A constant plus one function of each column."""

    terms: list[Term]
    values: Floats

    def __call__(self, points: Floats) -> Floats:
        return _basis(self.terms, points) @ self.values

    def spreads(self, points: Floats) -> Floats:
        """The standard deviation of each column's function over `points`."""
        ends = np.cumsum([1] + [len(term.knots) for term in self.terms])
        parts = zip(self.terms, points.T, np.split(self.values, ends)[1:-1], strict=True)
        return np.array([(term.basis(column) @ values).std() for term, column, values in parts])


class AdditiveFitter:
    """Fits additive models to one sample. Each fit comes with its cross-validated predictions."""

    def __init__(self, sample: Sample) -> None:
        budget = max(2, COEFFICIENTS // max(sample.points.shape[1], 1))
        self._terms = [
            Term.choose(column, j >= sample.continuous, budget)
            for j, column in enumerate(sample.points.T)
        ]
        blocks = [np.ones((1, 1))] + [block for term in self._terms for block in term.shapes()]
        self._penalty_of = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        self._shapes = block_diag(1.0, *(np.hstack(term.shapes()) for term in self._terms))
        self._basis, self._masses = _basis(self._terms, sample.points), sample.masses
        self._folds = sample.folds(FOLDS)
        self._parts = [self._basis[rows] for rows in self._folds]
        self._grams = self._weighted_grams(self._masses)

    def mean(self, response: Floats) -> tuple[Additive, Floats]:
        """Least squares."""
        return self._solve(response, self._masses, self._grams)

    def misfit(self, response: Floats) -> float:
        """Minus the held-out Laplace log likelihood about an additive location and log scale."""
        sizes = abs(response - self.mean(response)[1]) + 1e-9
        logs = self.mean(np.log(sizes + 0.3 * np.average(sizes, weights=self._masses)))[1]
        excess, typical = np.average([sizes / np.exp(logs), logs], axis=1, weights=self._masses)
        return float(np.log(excess) + typical)

    def log_odds(self, outcome: Floats) -> tuple[Additive, Floats]:
        """Logistic regression, by reweighted least squares."""
        fitted = np.zeros(len(outcome))
        for _ in range(8):
            chance = expit(fitted)
            variance = np.maximum(chance * (1 - chance), 1e-4)
            working, weights = fitted + (outcome - chance) / variance, self._masses * variance
            model, held_out = self._solve(
                working, weights, self._weighted_grams(weights), noise=1.0
            )
            fitted = self._basis @ model.values
        return model, held_out

    def _weighted_grams(self, weights: Floats) -> list[Floats]:
        return [
            self._shapes.T @ ((part.T @ part.multiply(weights[rows, None])) @ self._shapes)
            for rows, part in zip(self._folds, self._parts, strict=True)
        ]

    def _solve(
        self, response: Floats, weights: Floats, grams: list[Floats], noise: float | None = None
    ) -> tuple[Additive, Floats]:
        weighted = weights * response
        folds = list(zip(self._folds, self._parts, strict=True))
        crosses = [self._shapes.T @ (part.T @ weighted[rows]) for rows, part in folds]
        gram, cross = np.sum(grams, axis=0), np.sum(crosses, axis=0)
        system = gram + np.diag(self._penalties(gram, cross, float(weighted @ response), noise))
        held_out = np.empty(len(response))
        for (rows, part), own_gram, own_cross in zip(folds, grams, crosses, strict=True):
            held_out[rows] = part @ (
                self._shapes @ np.linalg.solve(system - own_gram, cross - own_cross)
            )
        return Additive(self._terms, self._shapes @ np.linalg.solve(system, cross)), held_out

    def _penalties(
        self, gram: Floats, cross: Floats, squares: float, noise: float | None
    ) -> Floats:
        """MacKay's fixed point for the ridge penalties that maximise the marginal likelihood."""
        blocks, count = self._penalty_of, self._masses.sum()
        penalties = np.ones(len(blocks))
        for _ in range(20):
            penalties[0] = 1e-6  # The constant is all but free.
            inverse = np.linalg.inv(gram + np.diag(penalties))
            coefficients = inverse @ cross
            freedom = np.bincount(blocks, 1 - penalties * np.diag(inverse))
            unexplained = squares - float(coefficients @ (cross + penalties * coefficients))
            variance = noise or max(unexplained, 1e-12) / max(count - freedom.sum(), 1)
            sizes = np.bincount(blocks, coefficients**2) / variance + 4 * PRIOR / count
            penalties = ((freedom + PRIOR) / sizes).clip(1e-4, 1e7)[blocks]
        penalties[0] = 1e-6
        return penalties
