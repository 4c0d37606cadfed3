"""How much too sure a stack is, if it was chosen on few rows for its columns.

The rows that chose the columns and bandwidths also set the spread, so it comes out too small
(Varma and Simon 2006, "Bias in error estimation when using cross-validation for model selection").
Here the whole fit is repeated without each of five folds. If s is the root mean square of n normal
errors, the next one over s has Student's t law with n degrees of freedom. The held-out errors give
s, and the held-out likelihood gives that law's share beside the stack.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, polygamma

from condens._backend.laws import Mixture, Transformed
from condens._distributions.distribution import Distribution
from condens._estimators.adaptive.features import Features
from condens._estimators.adaptive.member import Target, local_trend
from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.shares import best_shares
from condens._estimators.adaptive.stack import Stack
from condens._input.training import effective_size
from condens._types import Floats

FOLDS = 5
# The check is made below this many rows for each column, where it is also cheap.
ROWS_PER_COLUMN = 15
MIN_ROWS, MAX_ROWS = 5, 2000
# A series needs up to this many times as many.
MAX_REDUNDANCY = 3.0


class Overfit(NamedTuple):
    share: float = 0.0
    scale: float = 0.0
    """In units of the warped response."""
    degrees: float = math.inf
    """The number of errors that the scale rests on."""

    def normals(self) -> list[tuple[float, float]]:
        """Student's t as a mixture of normal laws: each one's share and its factor on the scale.

        The log of its precision, χ²/n, is near normal, and takes three Gauss-Hermite nodes.
        """
        if self.degrees == math.inf:
            return [(1.0, 1.0)]
        half = self.degrees / 2
        centre, step = digamma(half) - math.log(half), math.sqrt(3 * polygamma(1, half))
        nodes = (1 / 6, centre - step), (2 / 3, centre), (1 / 6, centre + step)
        return [(share, math.exp(-log_precision / 2)) for share, log_precision in nodes]


def measure_overfit(
    sample: Sample,
    target: Target,
    fit_stack: Callable[[Sample, Target], tuple[Stack, Features]],
    n_jobs: int | None,
) -> Overfit:
    rows, columns = sample.points.shape
    # The rows within half a gap of each other tell of the spread about as much as one.
    redundancy = 1 + sample.gap / 2
    needed = ROWS_PER_COLUMN * columns * min(redundancy, MAX_REDUNDANCY)
    if not MIN_ROWS <= rows < min(needed, MAX_ROWS):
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
    degrees = max(effective_size(weights, len(errors)) / redundancy, MIN_ROWS)
    wide = Overfit(scale=scale, degrees=degrees)
    student = sum(
        share * np.exp(-0.5 * (errors / (factor * scale)) ** 2) / (factor * scale)
        for share, factor in wide.normals()
    ) / math.sqrt(math.tau)
    shares = best_shares(np.array([student, densities[is_scored]]), weights)
    return wide._replace(share=float(shares[0]))


def _held_out(
    stack: Stack, points: Floats, target: Target, n_jobs: int | None
) -> tuple[Floats, Floats]:
    """The stack's errors and densities at rows that it has not seen."""
    components = stack.components(stack.predictions(points, n_jobs))
    laws = [Transformed(residual, location, scale) for location, scale, residual in components]
    dist = Distribution(Mixture(laws, stack.shares.tolist()), rows=len(points), n_jobs=n_jobs)
    errors = target.values - local_trend(components, stack.shares)[0]
    return errors, dist.pdf(target.values) + target.floors
