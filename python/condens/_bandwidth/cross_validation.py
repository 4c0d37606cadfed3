"""The bandwidths that minimise the leave-out loss.

One descent is usually all. The search goes on only where its answer shows the need: from narrower
bandwidths if the residuals have fine structure, on slabs of all rows if the sample is too sparse
for that, and with twins hidden if there are any.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from condens._bandwidth.criteria import ContinuousCriterion, Criterion
from condens._bandwidth.dependence import Dependence
from condens._bandwidth.fine_structure import fine_scale, zoom
from condens._bandwidth.loss import LeaveOutLoss
from condens._bandwidth.sample import SearchSample
from condens._bandwidth.search import Minimum, Space, minimise, warn_if_stalled
from condens._bandwidth.surface import explains_groups
from condens._bandwidth.ties import minimise_despite_ties
from condens._bandwidth.twins import find_twins
from condens._bandwidth.values import Bandwidths, Search
from condens._input.training import Training
from condens._runtime.progress import progress_bar
from condens._types import Floats

# A search ends once a step promises this much log likelihood in all. With more parameters than
# this, it also ends once a step has gained no more.
MIN_GAIN, MANY_PARAMETERS = 0.01, 8
# The loss of n rows curves by about this over √n, and log bandwidths are sought to this precision.
CURVATURE, PRECISION = 2.5, 1.6e-3
# A trial's loss need only be this close to its least.
TRIAL_ERROR = 1e-3
MAX_EVALUATIONS = 600
# Fine structure is kept, whatever its loss, if it leaves this share of the residual variance.
MAX_UNEXPLAINED = 0.5
# Slabs serve for bandwidths up to this share of their width.
MAX_SHARE_OF_SLAB = 0.1
# Clusters are weaker evidence than clumps. They count only if a row loses this much log density
# when its cluster is hidden, and so keeps under a sixth of its density.
MAX_LEANING = 1.8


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
    """With `find_copies`, rows that come in clumps or strands are hidden together as well."""
    sample = SearchSample.draw(training, search_rows(rule, len(training.predictors)))
    with progress_bar("bandwidths") as bar:

        def loss_on(sample: SearchSample, dependence: Dependence, rule: str = rule) -> LeaveOutLoss:
            return LeaveOutLoss(sample, criterion_for(sample, rule), dependence, n_jobs, bar.update)

        loss = loss_on(sample, dependence)
        minimum = _minimum(loss)
        if zoomed := zoom(training, sample):
            close = loss_on(zoomed.sample, dependence)
            finer = _minimum(close)
            widths, _ = zoomed.sample.in_units(finer.parameters[:-1])
            if widths[zoomed.column] < MAX_SHARE_OF_SLAB * zoomed.width:
                sample, loss, minimum = zoomed.sample, close, finer
        log_widths = minimum.parameters[:-1]
        if find_copies and (twins := find_twins(training, sample, log_widths, dependence)):
            likelihoods = (loss_on(sample, hidden, "cv_ml") for hidden in (dependence, twins))
            if twins.kind == "clumps" or (
                _leans_on_twins(minimum, *likelihoods) and _has_own_effects(minimum, loss, twins)
            ):
                dependence, loss = twins, loss_on(sample, twins)
                minimum = _minimum(loss)
    warn_if_stalled(minimum, rule)

    log_widths, y_parameter = minimum.parameters[:-1], minimum.parameters[-1]
    widths, rates, log_factor = sample.for_all_rows(log_widths)
    y_bandwidth = loss.criterion.bandwidth(y_parameter, log_factor)
    search = Search(
        rule=rule,
        converged=minimum.converged,
        message=minimum.message,
        evaluations=loss.evaluations,
        loss=loss.in_units(minimum),
        at_bound=sample.names(loss.space.on_bound(minimum.parameters)),
        rows=len(sample.rows),
    )
    return Choice(Bandwidths(training.schema, widths, rates, y_bandwidth), search, dependence)


class Trial(NamedTuple):
    """A rough answer of "cv_ml" for independent rows, by which to compare two forms of y."""

    loss: float
    y_bandwidth: float
    parameters: Floats


def trial(sample: SearchSample, n_jobs: int | None, like: Trial | None = None) -> Trial:
    """`like` is a trial on the same predictors, from whose bandwidths this one starts."""
    criterion = ContinuousCriterion(sample, "cv_ml")
    loss = LeaveOutLoss(sample, criterion, Dependence(), n_jobs, on_evaluation=lambda: None)
    start = loss.start if like is None else like.parameters
    slack = math.sqrt(TRIAL_ERROR * len(sample.rows) / MIN_GAIN)
    minimum = _descend(loss, start, loss.space, hide_ties=True, slack=slack)
    *_, y_parameter = minimum.parameters
    return Trial(loss.in_units(minimum), criterion.bandwidth(y_parameter, 0.0), minimum.parameters)


def _minimum(loss: LeaveOutLoss) -> Minimum:
    def search(start: Floats, space: Space, hide_ties: bool) -> Minimum:
        minimum = _descend(loss, start, space, hide_ties=hide_ties)
        return _with_fine_structure(loss, minimum) if hide_ties else minimum

    tied = [len(loss.start) - 1] if loss.criterion.has_ties else []
    return minimise_despite_ties(search, loss.start, loss.space, tied)


def _descend(
    loss: LeaveOutLoss, start: Floats, space: Space, *, hide_ties: bool, slack: float = 1.0
) -> Minimum:
    """`slack` multiplies the error that is allowed in the bandwidths."""
    rows = len(loss.sample.rows)
    min_gain = slack**2 * MIN_GAIN / rows
    # The loss is a mean over rows, and its curvature falls as they grow in number.
    curvature = CURVATURE / math.sqrt(rows)
    return minimise(
        partial(loss.evaluate, hide_ties=hide_ties),
        start,
        space,
        gtol=slack * PRECISION * curvature,
        ftol=min_gain if len(start) > MANY_PARAMETERS else 1e-9,
        max_evaluations=MAX_EVALUATIONS,
        curvature=curvature,
        min_gain=min_gain,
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


def _leans_on_twins(minimum: Minimum, seeing: LeaveOutLoss, hiding: LeaveOutLoss) -> bool:
    """Whether the fit at `minimum` gets much worse when each row's twins are hidden."""
    seen, unseen = (
        loss.evaluate(minimum.parameters, hide_ties=True)[0] for loss in (seeing, hiding)
    )
    return unseen - seen > MAX_LEANING


def _has_own_effects(minimum: Minimum, seeing: LeaveOutLoss, twins: Dependence) -> bool:
    """Whether the groups of `twins` differ in a way that no smooth mean accounts for."""
    assert twins.groups is not None
    sample = seeing.sample
    widths = sample.core_widths(minimum.parameters[:-1])
    points = np.column_stack(sample.core_columns()[: len(widths)]) / widths
    residuals = seeing.residuals(minimum.parameters)
    return not explains_groups(points, seeing.criterion.y, twins.groups[sample.rows], residuals)
