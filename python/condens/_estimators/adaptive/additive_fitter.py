"""The fit of an additive model, with each column as smooth as the evidence says.

The coefficients b minimise Σ w (y - Bb)² + Σ λₖ |bₖ|², where a block k is the slope of one column,
its bends, or its levels. The penalties λₖ maximise the marginal likelihood, by the fixed point of
MacKay (1992), "Bayesian interpolation". Columns with very many levels stay out of B, and are
backfitted. Invariant: a fold shares nothing with the rows that it hides but the knots and the λₖ.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag, inv, lu_factor, lu_solve
from scipy.special import expit

from condens._estimators.adaptive.additive import Additive, Term
from condens._estimators.adaptive.features import FittedRegression
from condens._estimators.adaptive.normal_equations import Grams, weighted_grams
from condens._estimators.adaptive.sample import Fold, Sample
from condens._types import Floats, Integers

# Beyond this many rows, it matters little how many of them a fold hides.
FOLDS, FEW_FOLDS, MANY_ROWS = 20, 4, 100_000
MIN_KNOTS, MAX_KNOTS = 6, 24
# The design has about this many knots in all, and this many levels.
MAX_DESIGN_KNOTS, MAX_DESIGN_LEVELS = 400, 200
# Each penalty has a prior worth this many coefficients, which keeps it finite.
PENALTY_PRIOR = 0.2
INTERCEPT_PENALTY = 1e-6
# The penalties that are tried for a backfitted column.
LEVEL_PENALTIES = np.geomspace(1e-3, 1e5, 33)[:, None]
BACKFITTING_SWEEPS = 3
LOGISTIC_STEPS = 8
# Up to these many entries, a sparse matrix costs more in overhead than it saves.
MAX_DENSE, MAX_DENSE_DESIGN = 10_000, 200_000


class Solution(NamedTuple):
    values: Floats
    """The constant, and the design's terms at their knots."""
    level_effects: list[Floats]
    """Of each backfitted column."""
    fitted: Floats


class AdditiveFitter:
    """Fits additive models in all columns of one sample, and shares the work between them.

    With `max_knots` at 2 they are linear.
    """

    def __init__(self, sample: Sample, max_knots: int = MAX_KNOTS) -> None:
        self._terms = _choose_terms(sample, max_knots)
        self._backfitted = {
            j: np.searchsorted(self._terms[j].knots, sample.points[:, j])
            for j in _with_most_levels(self._terms)
        }
        self._designed = [j for j in range(len(self._terms)) if j not in self._backfitted]

        blocks = [self._terms[j].blocks() for j in self._designed]
        sizes = [1] + [block.shape[1] for own in blocks for block in own]
        self._block_of = np.repeat(np.arange(len(sizes)), sizes)
        self._to_knots = block_diag(1.0, *map(np.hstack, blocks))
        if self._to_knots.size > MAX_DENSE:
            self._to_knots = sparse.csr_array(self._to_knots)

        constant = sparse.csr_array(np.ones((len(sample), 1)))
        designs = [self._terms[j].design(sample.points[:, j]) for j in self._designed]
        self._design = sparse.hstack([constant, *designs], format="csr")
        if len(sample) * self._design.shape[1] <= MAX_DENSE_DESIGN:
            self._design = self._design.toarray()
        self._sample_weight = sample.sample_weight
        self._folds = sample.folds(FOLDS if len(sample) <= MANY_ROWS else FEW_FOLDS)
        self._grams = self._weighted_grams(self._sample_weight, self._folds)

    def mean(self, target: Floats) -> FittedRegression:
        """Least squares."""
        solution, held_out = self._fit(target, self._sample_weight, self._grams, self._folds)
        return FittedRegression(self._model(solution, logistic=False), held_out)

    def probability(self, outcome: Floats) -> FittedRegression:
        """Logistic regression, by iteratively reweighted least squares."""
        log_odds = np.zeros(len(outcome))
        for step in range(1, LOGISTIC_STEPS + 1):
            folds = self._folds if step == LOGISTIC_STEPS else []
            probability = expit(log_odds)
            variance = np.maximum(probability * (1 - probability), 1e-4)
            working = log_odds + (outcome - probability) / variance
            weights = self._sample_weight * variance
            grams = self._weighted_grams(weights, folds)
            solution, held_out = self._fit(working, weights, grams, folds, noise=1.0)
            log_odds = solution.fitted
        return FittedRegression(self._model(solution, logistic=True), expit(held_out))

    def _model(self, solution: Solution, logistic: bool) -> Additive:
        ends = np.cumsum([1] + [len(self._terms[j].knots) for j in self._designed])
        values = dict(zip(self._designed, np.split(solution.values, ends)[1:-1], strict=True))
        values |= dict(zip(self._backfitted, solution.level_effects, strict=True))
        return Additive(
            columns=np.arange(len(self._terms)),
            terms=self._terms,
            intercept=float(solution.values[0]),
            values=[values[j] for j in range(len(self._terms))],
            logistic=logistic,
        )

    def _weighted_grams(self, weights: Floats, folds: list[Fold]) -> Grams:
        def of_coefficients(at_knots: Floats) -> Floats:
            return self._to_knots.T @ (self._to_knots.T @ at_knots).T

        def design(rows: Integers) -> Floats:
            some = self._design[rows]
            return some.toarray() if sparse.issparse(some) else some

        grams = weighted_grams(design, weights, [fold.hidden for fold in folds])
        return Grams(of_coefficients(grams.whole), list(map(of_coefficients, grams.hidden)))

    def _fit(
        self,
        target: Floats,
        weights: Floats,
        grams: Grams,
        folds: list[Fold],
        noise: float | None = None,
    ) -> tuple[Solution, Floats]:
        """The fit to all rows, and the held-out predictions at the rows of `folds`."""
        # Neither the design nor the backfitted columns must take the other's effects for noise.
        rest = target
        level_penalties: list[float] = []
        for _ in range(2 if self._backfitted else 1):
            system = grams.whole + np.diag(self._penalties(grams.whole, rest, weights, noise))
            if self._backfitted:
                smooth = self._design @ self._solve(lu_factor(system), weights * rest)
                level_penalties, level_total = self._level_penalties(target - smooth, weights)
                rest = target - level_total

        held_out = np.empty(len(target))
        for fold, hidden_gram in zip(folds, grams.hidden, strict=True):
            visible = weights.copy()
            visible[fold.hidden] = 0
            solution = self._backfit(system - hidden_gram, level_penalties, target, visible)
            held_out[fold.scored] = solution.fitted[fold.scored]
        return self._backfit(system, level_penalties, target, weights), held_out

    def _solve(self, factors: tuple[Floats, Integers], weighted_target: Floats) -> Floats:
        return self._to_knots @ lu_solve(factors, self._cross(weighted_target), check_finite=False)

    def _cross(self, weighted_target: Floats) -> Floats:
        return self._to_knots.T @ (weighted_target @ self._design)

    def _backfit(
        self, system: Floats, level_penalties: list[float], target: Floats, weights: Floats
    ) -> Solution:
        factors = lu_factor(system, check_finite=False)
        effects = [np.zeros(len(self._terms[j].knots)) for j in self._backfitted]
        level_total = np.zeros(len(target))
        for _ in range(BACKFITTING_SWEEPS if self._backfitted else 1):
            values = self._solve(factors, weights * (target - level_total))
            smooth = self._design @ values
            for k, levels in enumerate(self._backfitted.values()):
                level_total -= effects[k][levels]
                sums = np.bincount(levels, weights * (target - smooth - level_total))
                effects[k] = sums / (np.bincount(levels, weights) + level_penalties[k])
                level_total += effects[k][levels]
        return Solution(values, effects, smooth + level_total)

    def _penalties(
        self, gram: Floats, target: Floats, weights: Floats, noise: float | None
    ) -> Floats:
        """One for each coefficient. The variance of the noise is estimated unless it is given."""
        blocks = self._block_of
        count = self._sample_weight.sum()
        cross = self._cross(weights * target)
        squares = float(weights @ target**2)
        penalties, shares = np.ones(len(blocks)), np.zeros(len(blocks))
        for _ in range(20):
            penalties[0] = INTERCEPT_PENALTY
            inverse = inv(gram + np.diag(penalties), assume_a="pos")
            coefficients = inverse @ cross
            # The share of each coefficient that the data, and not its penalty, decide.
            shares, previous = 1 - penalties * np.diag(inverse), shares
            freedom = np.bincount(blocks, shares)
            unexplained = squares - float(coefficients @ (cross + penalties * coefficients))
            variance = noise or max(unexplained, 1e-12) / max(float(count - freedom.sum()), 1)
            sizes = np.bincount(blocks, coefficients**2) / variance + 4 * PENALTY_PRIOR / count
            penalties = ((freedom + PENALTY_PRIOR) / sizes).clip(1e-4, 1e7)[blocks]
            if abs(shares - previous).sum() < 1e-3 * count**0.5:
                break
        penalties[0] = INTERCEPT_PENALTY
        return penalties

    def _level_penalties(self, residuals: Floats, weights: Floats) -> tuple[list[float], Floats]:
        """Of each backfitted column in turn, as a random effect; and the sum of those effects."""
        count = self._sample_weight.sum()
        penalties, rest = [], residuals
        for levels in self._backfitted.values():
            sums, totals = np.bincount(levels, weights * rest), np.bincount(levels, weights)
            explained = np.sum(sums**2 / (totals + LEVEL_PENALTIES), axis=1)
            deviances = count * np.log(np.maximum(weights @ rest**2 - explained, 1e-12))
            deviances += np.log1p(totals / LEVEL_PENALTIES).sum(axis=1)
            penalties.append(float(LEVEL_PENALTIES[deviances.argmin(), 0]))
            rest = rest - (sums / (totals + penalties[-1]))[levels]
        return penalties, residuals - rest


def _choose_terms(sample: Sample, max_knots: int) -> list[Term]:
    numbers = int(np.count_nonzero(~sample.unordered))
    wanted = max(int(len(sample) ** 0.5 / 1.5), MIN_KNOTS)
    count = min(wanted, max_knots, max(2, MAX_DESIGN_KNOTS // max(numbers, 1)))
    return [
        Term.of_levels(column) if unordered else Term.of_numbers(column, count)
        for column, unordered in zip(sample.points.T, sample.unordered, strict=True)
    ]


def _with_most_levels(terms: list[Term]) -> list[int]:
    """The columns whose levels the design has no room for."""
    levels = np.array([len(term.knots) * term.unordered for term in terms])
    order = np.argsort(levels, kind="stable")
    return order[np.cumsum(levels[order]) > MAX_DESIGN_LEVELS].tolist()
