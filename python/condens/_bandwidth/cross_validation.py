"""The bandwidths that minimise the leave-out loss.

One descent is usually all. The search goes on only where its answer shows the need: from narrower
bandwidths if the residuals have fine structure, on slabs of all rows if the sample is too sparse
for that, and with clumps of near-copies hidden if there are any.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from condens._bandwidth.clumps import find_clumps
from condens._bandwidth.criteria import ContinuousCriterion, Criterion
from condens._bandwidth.dependence import Dependence
from condens._bandwidth.fine_structure import fine_scale, zoom
from condens._bandwidth.loss import LeaveOutLoss
from condens._bandwidth.sample import SearchSample
from condens._bandwidth.search import Minimum, Space, minimise, warn_if_stalled
from condens._bandwidth.ties import minimise_despite_ties
from condens._bandwidth.values import Bandwidths, Search
from condens._input.training import Training
from condens._runtime.progress import progress_bar
from condens._types import Floats, Integers

# With more parameters than this a search ends once a step gains this much log likelihood in all.
MANY_PARAMETERS, MIN_GAIN = 8, 0.01
MAX_EVALUATIONS = 600
# Fine structure is kept, whatever its loss, if it leaves this share of the residual variance.
MAX_UNEXPLAINED = 0.5
# Slabs serve for bandwidths up to this share of their width.
MAX_SHARE_OF_SLAB = 0.1


class Choice(NamedTuple):
    bandwidths: Bandwidths
    search: Search
    dependence: Dependence


def search_rows(rule: str, predictors: int) -> int:
    """A search costs the square of its rows, so beyond this many it takes a sample."""
    return (12_000 if predictors <= 1 else 8000) // (1 if rule == "cv_ml" else 2)


def cross_validate(
    training: Training,
    rule: str,
    dependence: Dependence,
    *,
    find_copies: bool,
    n_jobs: int | None,
    criterion_for: Callable[[SearchSample, str], Criterion] = ContinuousCriterion,
) -> Choice:
    """With `find_copies`, rows that come in clumps are hidden together as well."""
    sample = SearchSample.draw(training, search_rows(rule, len(training.predictors)))
    with progress_bar("bandwidths") as bar:

        def search_on(sample: SearchSample) -> tuple[LeaveOutLoss, Minimum]:
            loss = LeaveOutLoss(sample, criterion_for(sample, rule), dependence, n_jobs, bar.update)
            return loss, _minimum(loss)

        loss, minimum = search_on(sample)
        if zoomed := zoom(training, sample):
            close, finer = search_on(zoomed.sample)
            widths, _ = zoomed.sample.in_units(finer.parameters[:-1])
            if widths[zoomed.column] < MAX_SHARE_OF_SLAB * zoomed.width:
                sample, loss, minimum = zoomed.sample, close, finer
        if find_copies and (clumps := _clumps(training, sample, minimum)) is not None:
            dependence = Dependence("clumps", dependence.gap, clumps)
            loss, minimum = search_on(sample)
    warn_if_stalled(minimum, rule)

    log_widths, y_parameter = minimum.parameters[:-1], minimum.parameters[-1]
    widths, rates, log_factor = sample.for_all_rows(log_widths)
    y_bandwidth = loss.criterion.bandwidth(y_parameter, log_factor)
    search = Search(
        rule=rule,
        converged=minimum.converged,
        message=minimum.message,
        evaluations=loss.evaluations,
        loss=loss.criterion.loss_in_units(minimum.loss - loss.cost(log_widths)[0]),
        at_bound=sample.names(loss.space.on_bound(minimum.parameters)),
        rows=len(sample.rows),
    )
    return Choice(Bandwidths(training.schema, widths, rates, y_bandwidth), search, dependence)


def _minimum(loss: LeaveOutLoss) -> Minimum:
    def search(start: Floats, space: Space, hide_ties: bool) -> Minimum:
        minimum = _descend(loss, start, space, hide_ties=hide_ties)
        return _with_fine_structure(loss, minimum) if hide_ties else minimum

    tied = [len(loss.start) - 1] if loss.criterion.has_ties else []
    return minimise_despite_ties(search, loss.start, loss.space, tied)


def _descend(loss: LeaveOutLoss, start: Floats, space: Space, *, hide_ties: bool) -> Minimum:
    rows = len(loss.sample.rows)
    return minimise(
        partial(loss.evaluate, hide_ties=hide_ties),
        start,
        space,
        # The loss is a mean over rows, and its curvature falls as they grow in number.
        gtol=4e-3 / math.sqrt(rows),
        ftol=MIN_GAIN / rows if len(start) > MANY_PARAMETERS else 1e-9,
        max_evaluations=MAX_EVALUATIONS,
    )


def _with_fine_structure(loss: LeaveOutLoss, coarse: Minimum) -> Minimum:
    """A better minimum, if the residuals vary along some columns well within their bandwidths."""
    sample = loss.sample
    if not sample.continuous:
        return coarse
    residuals = loss.residuals(coarse.parameters)
    widths, _ = sample.in_units(coarse.parameters[:-1])
    start, lower = coarse.parameters.copy(), loss.space.lower.copy()
    for column, width in enumerate(widths):
        x, spread = sample.training.predictors[column], sample.spreads[column]
        if scale := fine_scale(x, [residuals, np.abs(residuals)], width):
            start[column] = math.log(scale.start / spread)
            lower[column] = math.log(scale.least / spread)
    if np.array_equal(start, coarse.parameters):
        return coarse
    # Without those columns y may look like a comb, and its bandwidth be too narrow to go on.
    start[-1] = max(start[-1], loss.start[-1])
    fine = _descend(loss, start, loss.space._replace(lower=lower), hide_ties=True)
    # The comb of a short cycle can even have the better loss, though its mean is flat.
    explains = loss.residuals(fine.parameters).var() < MAX_UNEXPLAINED * residuals.var()
    return fine if explains or fine.loss < coarse.loss else coarse


def _clumps(training: Training, sample: SearchSample, minimum: Minimum) -> Integers | None:
    """A clump for every row. One that is not in the sample joins the nearest that is."""
    widths, _ = sample.in_units(minimum.parameters[:-1])
    # Whole hours or months are on a lattice, which their cosines and sines are not.
    columns = [
        np.nan_to_num(values, nan=column.missing.fill) if column.missing else values
        for column, values in zip(training.schema.continuous, training.predictors, strict=False)
    ]
    clumps = find_clumps([values[sample.rows] for values in columns], widths)
    if clumps is None or len(clumps) == len(training.y):
        return clumps
    points = np.column_stack(columns) / widths
    return clumps[KDTree(points[sample.rows]).query(points)[1]]
