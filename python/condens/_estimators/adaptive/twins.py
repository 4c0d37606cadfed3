"""One fit for queries that have twins among the training rows, and one for those that have none.

    f(y | x) = (1 - p(x)) f₀(y | x) + p(x) f₁(y | x)

f₀ is tuned by leaving out one row, so it leans on twins. f₁ is tuned with each row's twins hidden,
so it holds for a new subject or a later time. p is the chance that the query is new: see `gate`.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from condens._bandwidth.clumps import find_clumps, is_gridded, unrounded
from condens._bandwidth.clusters import find_clusters, has_steep_variogram
from condens._bandwidth.dependence import Dependence, find_dependence
from condens._estimators.adaptive.fit import AdaptiveFit
from condens._estimators.adaptive.gate import Gate
from condens._input.training import Training
from condens._response.support import Support
from condens._types import Floats

# The odds on a new query, before its distance is seen. Being too sure costs more than being wide.
ODDS_WITH_TWINS, ODDS_WITH_CLUSTERS = 3.0, 1.0
# Twins that neither `groups` nor the order shows are sought by distance, up to these many rows.
MAX_CLUMPED_ROWS, MAX_CLUSTERED_ROWS = 50_000, 5000
# A cluster can hold many subjects, and a new one lies nearer to the rows than a whole new cluster.
# So the gate learns its distances from pieces of this many rows.
PIECE_ROWS = 10
# A kernel that is narrower than this many deviations of a column may be leaning on twins.
NARROW = 0.35
# Distances are in the bandwidths of f₀. A column that no kernel reads has this bandwidth.
WIDE = 3.0


def fit_with_and_without_twins(
    training: Training, support: Support, *, gap: int | str, tolerance: float, n_jobs: int | None
) -> AdaptiveFit:
    dependence = find_dependence(training, gap)
    fit = partial(AdaptiveFit.of, training, support, tolerance=tolerance, n_jobs=n_jobs)
    leaning = fit(Dependence())
    is_sought = gap == "auto" and len(training.y) <= MAX_CLUMPED_ROWS
    if not len(leaning.embedding.columns) or (dependence.kind == "independent" and not is_sought):
        return leaning

    points = leaning.embedding(np.column_stack(training.predictors), training=True)
    unordered = leaning.embedding.unordered
    widths = np.minimum(leaning.stack.narrowest_bandwidths(), WIDE)
    if dependence.kind == "independent":
        complete = np.nan_to_num(points)
        locations = leaning.stack.additive.predict(complete, 1)
        residuals = leaning.response.warped(training.y) - locations
        dependence = _twins_by_distance(complete[:, ~unordered], widths[~unordered], residuals)
    if dependence.kind == "independent":
        return leaning

    twins = dependence
    if dependence.kind == "clusters":
        pieces = find_clusters(np.nan_to_num(points / widths)[:, ~unordered], PIECE_ROWS)
        twins = dependence._replace(groups=pieces)
    gate = Gate.fit(
        points,
        unordered,
        precisions=widths**-2,
        times=training.times,
        dependence=twins,
        prior_odds=ODDS_WITH_CLUSTERS if dependence.kind == "clusters" else ODDS_WITH_TWINS,
        n_jobs=n_jobs,
    )
    return replace(fit(dependence), twins=(gate, leaning))


def _twins_by_distance(numbers: Floats, widths: Floats, residuals: Floats) -> Dependence:
    """Clumps of near-copies or, since a subject that drifts leaves no clump, small clusters."""
    if is_gridded(list(numbers.T)):
        return Dependence()
    if (clumps := find_clumps(unrounded(list(numbers.T), widths))) is not None:
        return Dependence("clumps", groups=clumps)
    # In one column, subjects overlap, and none can be told from its neighbours.
    if np.count_nonzero(widths < NARROW) < 2 or len(numbers) > MAX_CLUSTERED_ROWS:
        return Dependence()
    if not has_steep_variogram(numbers / widths, residuals):
        return Dependence()
    return Dependence("clusters", groups=find_clusters(numbers / widths))
