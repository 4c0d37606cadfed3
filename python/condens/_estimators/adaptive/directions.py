"""A kernel ridge regression that learns the directions in which y changes.

f(x) = Σⱼ aⱼ exp(-|(x - cⱼ)L|²/2), with some rows as centres cⱼ. The matrix L turns and stretches
the columns, so f can follow a slanted ridge that neither a product kernel nor a tree can. It comes
from a few steps of descent on the squared error (Poggio and Girosi 1990, "Networks for
approximation and learning"), and the aⱼ from a Nyström ridge regression (Rudi, Camoriano and
Rosasco 2015).

Invariant: L has many entries and would flatter the rows that chose it. So each half of the rows is
scored under an L that the other half chose, and the prediction is the mean of the two fits.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from condens._backend.regression import RadialBasis
from condens._backend.threads import map_on_threads
from condens._bandwidth.search import Axis, Space, minimise
from condens._estimators.adaptive.features import FittedRegression
from condens._estimators.adaptive.normal_equations import weighted_grams
from condens._estimators.adaptive.sample import Fold, Sample
from condens._runtime.progress import Progress
from condens._types import ONE_THREAD, Floats, Integers, State, Threads

MIN_ROWS = 200
MAX_COLUMNS = 32
# The search for L has at most this many rows and centres, and takes about this many steps.
SEARCH_ROWS, SEARCH_CENTRES, SEARCH_STEPS = 3000, 200, 15
# It starts where two rows are typically about twice this far apart.
START_SPREAD = 1.5
SEARCH_RIDGE = 1e-3
# The cost, in log likelihood, of each squared entry of L.
STRETCH_PENALTY = 3.0
MAX_ROWS, MAX_CENTRES = 50_000, 1000
FOLDS = 10
RIDGES = np.geomspace(1e-5, 10, 7)


@dataclass(frozen=True)
class Bumps:
    """Σⱼ coefficients[j] exp(-|x metric - centres[j]|²/2)."""

    metric: Floats
    centres: Floats
    coefficients: Floats

    def __call__(self, inputs: Floats, threads: Threads) -> Floats:
        # Unlike a matrix product, this rounds each row in the same way in any batch.
        return self._basis.predict(np.einsum("ij,jk", inputs, self.metric), threads)

    @cached_property
    def _basis(self) -> RadialBasis:
        return RadialBasis(self.centres, self.coefficients)


@dataclass(frozen=True)
class Directions:
    kind: ClassVar[str] = "directions"

    columns: Integers
    halves: list[Bumps]

    def predict(self, points: Floats, n_jobs: int | None) -> Floats:
        inputs = points.take(self.columns, axis=1)
        with Progress("directions", n_jobs) as threads:
            return np.mean([half(inputs, threads) for half in self.halves], axis=0)

    def save(self) -> State:
        halves = [(half.metric, half.centres, half.coefficients) for half in self.halves]
        return {"columns": self.columns, "halves": halves}

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(state["columns"], [Bumps(*half) for half in state["halves"]])


def fit_directions(
    sample: Sample,
    target: Floats,
    *,
    columns: Integers,
    relevances: Floats,
    is_promising: Callable[[Integers, Floats], bool],
    n_jobs: int | None,
) -> FittedRegression | None:
    """The search starts with each column stretched by its relevance.

    It gives up unless the search's own held-out predictions, at some rows, are promising.
    """
    if len(sample) < MIN_ROWS:
        return None
    halves = sample.folds(2)
    if len(halves) < 2 or max(len(half.hidden) for half in halves) > len(sample) - MIN_ROWS // 4:
        return None
    problem = _Problem(sample.points.take(columns, axis=1), target, sample.sample_weight)
    start = np.diag(START_SPREAD * np.sqrt(relevances / relevances.sum()))
    shuffled = np.random.default_rng(0).permutation(len(sample))

    def search(half: Fold) -> Bumps:
        visible = shuffled[~np.isin(shuffled, half.hidden)]
        return _learn_metric(problem.take(visible[:SEARCH_ROWS]), start)

    pilots = map_on_threads(search, halves, n_jobs)
    probes = [half.scored[:: len(half.scored) // SEARCH_ROWS + 1] for half in halves]
    predictions = [
        pilot(problem.inputs[rows], ONE_THREAD) for pilot, rows in zip(pilots, probes, strict=True)
    ]
    if not is_promising(np.concatenate(probes), np.concatenate(predictions)):
        return None

    folds = sample.folds(FOLDS)
    held_out = np.empty(len(sample))

    def refit(index: int) -> Bumps:
        rows = np.roll(shuffled, index * len(sample) // 2)[:MAX_ROWS]
        # This metric may score only the half of each fold that had no part in choosing it.
        unseen = halves[index].scored
        own = [Fold(np.intersect1d(unseen, fold.scored), fold.hidden) for fold in folds]
        own = [fold for fold in own if len(fold.scored)]
        whole, by_fold = _fit_ridge(problem, pilots[index].metric, rows, own)
        for fold, bumps in zip(own, by_fold, strict=True):
            held_out[fold.scored] = bumps(problem.inputs[fold.scored], ONE_THREAD)
        return whole

    return FittedRegression(Directions(columns, map_on_threads(refit, range(2), n_jobs)), held_out)


class _Problem(NamedTuple):
    inputs: Floats
    target: Floats
    weights: Floats

    def take(self, rows: Integers) -> _Problem:
        return _Problem(self.inputs[rows], self.target[rows], self.weights[rows])


def _gaussians(points: Floats, centres: Floats) -> Floats:
    """Shape (points, centres)."""
    # Two more columns make one product of p·c - |p|²/2 - |c|²/2.
    left = np.column_stack([points, np.sum(points**2, axis=1), np.full(len(points), -0.5)])
    right = np.column_stack([centres, np.full(len(centres), -0.5), np.sum(centres**2, axis=1)])
    logs = left @ right.T
    # Products of smaller values would be subnormal, and slow.
    return np.exp(logs.clip(-100, 0, out=logs), out=logs)


def _learn_metric(problem: _Problem, start: Floats) -> Bumps:
    """L is `start` times a matrix that begins as the identity. The first rows are the centres."""
    inputs, width = problem.inputs @ start, len(start)
    count = min(SEARCH_CENTRES, len(inputs) // 4)
    roots = np.sqrt(problem.weights / problem.weights.mean())
    target = roots * problem.target
    penalty = STRETCH_PENALTY / len(target)

    def solve(turn: Floats) -> tuple[Floats, Floats, Floats]:
        points = inputs @ turn
        design = _gaussians(points, points[:count])
        design *= roots[:, None]
        system = design.T @ design + SEARCH_RIDGE * np.eye(count)
        return points, design, np.linalg.solve(system, target @ design)

    def objective(entries: Floats) -> tuple[float, Floats]:
        points, design, coefficients = solve(entries.reshape(width, width))
        residuals = target - design @ coefficients
        squares = residuals @ residuals + SEARCH_RIDGE * coefficients @ coefficients + 1e-12
        # The coefficients are optimal, so the gradient need not follow their change.
        # Row i and centre j pull on each other by residual × design × coefficient.
        with_ones = np.column_stack([points, np.ones(len(points))])
        on_rows = residuals[:, None] * (design @ (coefficients[:, None] * with_ones[:count]))
        on_centres = coefficients[:, None] * (design.T @ (residuals[:, None] * with_ones))
        by_point = on_rows[:, -1:] * points - on_rows[:, :-1]
        by_point[:count] += on_centres[:, -1:] * points[:count] - on_centres[:, :-1]
        loss = (np.log(squares) + penalty * entries @ entries) / 2
        return loss, (inputs.T @ by_point).ravel() / squares + penalty * entries

    # Stopping early is part of the regularisation, so it calls for no warning.
    space = Space.of([Axis(-np.inf, np.inf)] * width**2)
    minimum = minimise(
        objective, np.eye(width).ravel(), space, gtol=1e-4, max_evaluations=SEARCH_STEPS
    )
    turn = minimum.parameters.reshape(width, width)
    points, _, coefficients = solve(turn)
    return Bumps(start @ turn, points[:count], coefficients)


def _fit_ridge(
    problem: _Problem, metric: Floats, rows: Integers, folds: list[Fold]
) -> tuple[Bumps, list[Bumps]]:
    """The fit to `rows`, of which the first are the centres, and the fit that each fold sees."""
    inputs, target, weights = problem.take(rows)
    points = inputs @ metric
    centres = points[: min(MAX_CENTRES, len(rows) // 3, int(7 * len(rows) ** 0.5))]

    def design(some: Integers) -> Floats:
        """With the target as one more column, the Gram matrix holds all of the equations."""
        return np.column_stack([_gaussians(points[some], centres), target[some]])

    hidden = [np.flatnonzero(np.isin(rows, fold.hidden)) for fold in folds]
    grams = weighted_grams(design, weights, hidden)
    roughness = _gaussians(centres, centres) + 1e-4 * np.eye(len(centres))

    def solve(gram: Floats, ridge: float) -> Floats:
        return cho_solve(cho_factor(gram[:-1, :-1] + ridge * roughness), gram[:-1, -1])

    def held_out_error(ridge: float) -> float:
        total = 0.0
        for gram in grams.hidden[: max(1, SEARCH_ROWS * FOLDS // len(rows))]:
            residual = np.append(solve(grams.whole - gram, ridge), -1)
            total += residual @ gram @ residual
        return total

    ridge = min(RIDGES, key=held_out_error)
    by_fold = [Bumps(metric, centres, solve(grams.whole - gram, ridge)) for gram in grams.hidden]
    return Bumps(metric, centres, solve(grams.whole, ridge)), by_fold
