"""How much too sure a stack is, if it was chosen on few rows for its columns.

The rows that chose the columns and bandwidths also set the spread, so it comes out too small
(Varma and Simon 2006, "Bias in error estimation when using cross-validation for model selection").
Here the whole fit is repeated without each of five folds. The held-out errors give the scale of a
normal law about the stack's location, and the held-out likelihood gives that law's share.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from condens._backend.laws import Mixture, Transformed
from condens._distributions.distribution import Distribution
from condens._estimators.adaptive.features import Features
from condens._estimators.adaptive.member import Target, local_trend
from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.shares import best_shares
from condens._estimators.adaptive.stack import Stack
from condens._types import Floats

FOLDS = 5
# The check is made below this many rows for each column, where it is also cheap.
ROWS_PER_COLUMN = 15
MIN_ROWS, MAX_ROWS = 5, 2000


class Overfit(NamedTuple):
    share: float = 0.0
    scale: float = 0.0
    """In units of the warped response."""


def measure_overfit(
    sample: Sample,
    target: Target,
    fit_stack: Callable[[Sample, Target], tuple[Stack, Features]],
    n_jobs: int | None,
) -> Overfit:
    rows, columns = sample.points.shape
    if not MIN_ROWS <= rows < min(ROWS_PER_COLUMN * columns, MAX_ROWS):
        return Overfit()
    errors, densities = np.full((2, rows), np.nan)
    for scored, hidden in sample.folds(FOLDS):
        visible = np.setdiff1d(np.arange(rows), hidden)
        if len(visible) >= rows / 2 and np.ptp(target.values[visible]):
            stack, _ = fit_stack(sample.take(visible), target.take(visible))
            errors[scored], densities[scored] = _held_out(
                stack, sample.points[scored], target.take(scored), n_jobs
            )
    is_scored = ~np.isnan(errors)
    if not is_scored.any():
        return Overfit()
    errors, weights = errors[is_scored], sample.sample_weight[is_scored]
    scale = float(np.sqrt(np.average(errors**2, weights=weights)))
    normal = np.exp(-0.5 * (errors / scale) ** 2) / (scale * np.sqrt(2 * np.pi))
    return Overfit(float(best_shares(np.array([normal, densities[is_scored]]), weights)[0]), scale)


def _held_out(
    stack: Stack, points: Floats, target: Target, n_jobs: int | None
) -> tuple[Floats, Floats]:
    """The stack's errors and densities at rows that it has not seen."""
    components = stack.components(stack.predictions(points, n_jobs))
    laws = [Transformed(residual, location, scale) for location, scale, residual in components]
    dist = Distribution(Mixture(laws, stack.shares.tolist()), rows=len(points), n_jobs=n_jobs)
    errors = target.values - local_trend(components, stack.shares)[0]
    return errors, dist.pdf(target.values) + target.floors
