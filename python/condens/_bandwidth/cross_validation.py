"""Bandwidths that minimise a leave-out loss (Hall, Racine and Li, 2004).

Each row is predicted by Nadaraya-Watson from the others, less those that it depends on. The best
of d columns looks useful by chance, by about ln d in log likelihood (Foster and George, 1994), and
the spread then comes out too small. So on few rows the loss has a cost in ln d Σ ln(1 + 1/h²).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from condens._backend.leave_out import Hidden, LeaveOut, Observations
from condens._backend.statistics import LogDensity, Mean, Smoothing
from condens._bandwidth.criteria import ContinuousCriterion, Criterion
from condens._bandwidth.dependence import Dependence, find_clumps
from condens._bandwidth.fine_structure import FineScale, fine_scale, zoom
from condens._bandwidth.rules import reference_factor
from condens._bandwidth.sample import MAX_WIDTH, MIN_WIDTH, SearchSample
from condens._bandwidth.search import Axis, Minimum, Space, minimise, warn_if_stalled
from condens._bandwidth.ties import TIE, minimise_despite_ties
from condens._bandwidth.values import Bandwidths, Search
from condens._input.training import Training
from condens._runtime.progress import progress_bar
from condens._types import Floats, Integers

# The least width of a discrete column, and the first. They are rates of 50 and 1.4.
MIN_DISCRETE_WIDTH, START_DISCRETE_WIDTH = 0.1, 0.6
# The cost of narrow bandwidths, tuned for the coverage of new rows, is halved at this many rows.
PARSIMONY, AMPLE_ROWS_PER_COLUMN = 3.0, 30
# Below this many rows, even one column offers several chances to fit noise.
FEW_ROWS = 40
# The share of the weight that residuals may pass over.
ROUGH = 1e-2
# One outlier can make a standard deviation any number of spreads.
MAX_KNEE = 30.0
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
            return loss, loss.search()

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


def _knees(sample: SearchSample, columns: list[Floats]) -> Floats:
    """A column with long tails is smoothed away only at a width of many spreads."""
    tilted = sample.training.schema.expansion.n_tilted
    deviations = np.ones(len(sample.spreads))
    deviations[:tilted] = [column.std() for column in columns[:tilted]]
    return np.log(deviations.clip(1, MAX_KNEE))


def _parsimony(columns: int, size: float) -> float:
    """What the mean loss must gain for a narrow bandwidth to shrink by a factor e."""
    chances = max(columns, FEW_ROWS / size, 1)
    scarcity = 1 / (1 + size / (AMPLE_ROWS_PER_COLUMN * max(columns, 1)))
    return PARSIMONY * math.log(chances) * scarcity / size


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


class LeaveOutLoss:
    """The loss as a function of the columns' log widths and, last, the criterion's parameter."""

    def __init__(
        self,
        sample: SearchSample,
        criterion: Criterion,
        dependence: Dependence,
        n_jobs: int | None,
        on_evaluation: Callable[[], object],
    ) -> None:
        self.sample, self.criterion, self.evaluations = sample, criterion, 0
        self._gap, self._threads, self._on_evaluation = (
            dependence.gap,
            (n_jobs, None),
            on_evaluation,
        )
        training = sample.training
        least = np.where(sample.is_discrete, MIN_DISCRETE_WIDTH, MIN_WIDTH)
        columns = sample.core_columns()
        axes = [
            Axis(math.log(width), math.log(MAX_WIDTH), "predictor", knee)
            for width, knee in zip(least, _knees(sample, columns), strict=True)
        ]
        self.space = Space.of([*axes, criterion.axis])
        reference = reference_factor(training.size, sample.continuous + 1)
        log_widths = np.log(np.where(sample.is_discrete, START_DISCRETE_WIDTH, reference))
        self._start = np.append(log_widths, criterion.start)
        self._parsimony = _parsimony(len(axes), training.size)
        rows = Observations(
            predictors=columns,
            responses=[criterion.y],
            sample_weight=training.sample_weight,
            times=training.times,
            groups=None if dependence.groups is None else dependence.groups[sample.rows],
        )
        self._scored = sample.scored_rows()
        self._at = None if self._scored is None else rows.take(self._scored)
        self._core = LeaveOut(rows, smoothing=self._smoothing(log_widths), threads=self._threads)

    def search(self) -> Minimum:
        tied = [len(self._start) - 1] if self.criterion.has_ties else []
        return minimise_despite_ties(self._search, self._start, self.space, tied)

    def evaluate(self, parameters: Floats, hide_ties: bool) -> tuple[float, Floats]:
        """The loss with its cost, and their gradient."""
        log_widths = parameters[:-1]
        smoothing = self._smoothing(log_widths)
        statistic = self.criterion.statistic(parameters[-1])
        if self._at and isinstance(statistic, LogDensity) and statistic.floors is not None:
            statistic = statistic._replace(floors=statistic.floors[self._scored])
        estimates = self._core.evaluate(
            statistic,
            smoothing=smoothing,
            at=self._at,
            hide=Hidden(gap=self._gap, tie=TIE if hide_ties and self.criterion.has_ties else 0.0),
            threads=self._threads,
        )
        self.evaluations += 1
        self._on_evaluation()
        slopes = estimates.gradient()
        # Penalties and decays go as 1/width².
        by_discrete = -2 * slopes.log_rates(smoothing)
        by_column = np.bincount(
            self.sample.training.schema.expansion.sources,
            np.append(slopes.log_bandwidths, by_discrete),
        )
        cost, cost_slopes = self.cost(log_widths)
        sign = self.criterion.sign
        gradient = np.append(sign * by_column + cost_slopes, sign * slopes.statistic[0])
        return sign * estimates.mean() + cost, gradient

    def cost(self, log_widths: Floats) -> tuple[float, Floats]:
        precisions = np.exp(-2 * log_widths)
        cost = self._parsimony * float(np.log1p(precisions).sum()) / 2
        return cost, -self._parsimony * precisions / (1 + precisions)

    def _search(self, start: Floats, space: Space, hide_ties: bool) -> Minimum:
        def descend(start: Floats, space: Space) -> Minimum:
            # The loss is a mean over rows, and its curvature falls as they grow in number.
            rows = len(self.sample.rows)
            return minimise(
                lambda at: self.evaluate(at, hide_ties),
                start,
                space,
                gtol=4e-3 / math.sqrt(rows),
                ftol=MIN_GAIN / rows if len(start) > MANY_PARAMETERS else 1e-9,
                max_evaluations=MAX_EVALUATIONS,
            )

        coarse = descend(start, space)
        if not hide_ties or not self.sample.continuous:
            return coarse
        residuals = self._residuals(coarse)
        if not (scales := self._fine_scales(coarse, residuals)):
            return coarse
        start, lower = coarse.parameters.copy(), space.lower.copy()
        for column, scale in scales.items():
            start[column], lower[column] = np.log(np.divide(scale, self.sample.spreads[column]))
        # Without those columns y may look like a comb, and its bandwidth be too narrow to go on.
        start[-1] = max(start[-1], self._start[-1])
        fine = descend(start, space._replace(lower=lower))
        # The comb of a short cycle can even have the better loss, though its mean is flat.
        explains = self._residuals(fine).var() < MAX_UNEXPLAINED * residuals.var()
        return fine if explains or fine.loss < coarse.loss else coarse

    def _residuals(self, minimum: Minimum) -> Floats:
        means = self._core.evaluate(
            Mean(),
            smoothing=self._smoothing(minimum.parameters[:-1]),
            hide=Hidden(gap=self._gap),
            negligible=ROUGH,
            gradient=False,
            threads=self._threads,
        )
        return np.nan_to_num(self.criterion.y - means.values)

    def _fine_scales(self, minimum: Minimum, residuals: Floats) -> dict[int, FineScale]:
        """Of the columns along which the residuals show fine structure."""
        widths, _ = self.sample.in_units(minimum.parameters[:-1])
        scales = (
            fine_scale(x, [residuals, np.abs(residuals)], width)
            for x, width in zip(self.sample.training.predictors, widths, strict=False)
        )
        return {column: scale for column, scale in enumerate(scales) if scale}

    def _smoothing(self, log_widths: Floats) -> Smoothing:
        expansion = self.sample.training.schema.expansion
        _, discrete = expansion.smoothing(*self.sample.in_units(log_widths))
        return Smoothing(self.sample.core_widths(log_widths).tolist(), discrete)
