"""Minimises one of statsmodels' criteria from statsmodels' starting point.

A search's parameters are ln h for a continuous column, in units of its standard deviation, and λ
for a discrete one. A constant column has none.

The criteria have no floor, so one isolated row can give them several minima. After the first
descent, a rough search looks for another, and is dropped as soon as it nears the known one.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from scipy.optimize import minimize

from condens._bandwidth.penalties import bandwidth_of, rate_of
from condens._bandwidth.search import Axis, Minimum, Space, minimise, warn_if_stalled
from condens._bandwidth.subsample import rescale, subsample
from condens._bandwidth.ties import Ties, minimise_despite_ties
from condens._runtime.progress import Progress
from condens._types import Floats, Integers, Threads
from condens.compat._inputs import Column
from condens.compat._rules import normal_reference, within_range

# Bounds on a continuous bandwidth in standard deviations, and on how near λ comes to 0 or 1.
MIN_WIDTH, MAX_WIDTH, EDGE = 1e-10, 1e8, 1e-12
# Under this share of the least gap between tied values, a density is a row of separate spikes.
COLLAPSED = 0.25
# On few rows a criterion is cheap enough to follow statsmodels' simplex. On more, a second descent
# starts from this share of statsmodels' continuous bandwidths.
MAX_SIMPLEX_ROWS, NARROW_START = 400, 0.22
# Distances in the search's coordinates, which are about relative ones in the bandwidths. Within
# them, a simplex and a descent are taken to be in the known minimum's basin.
SIMPLEX_BASIN, DESCENT_BASIN = 0.05, 0.15
# The step of a finite difference, on a precise criterion and on a rough one.
STEP, ROUGH_STEP = 1e-7, 1e-3
# The curvature of a typical criterion, and how far above its minimum a rough descent may end.
CURVATURE, ROUGH_ERROR = 0.3, 1e-3


class SearchRows(NamedTuple):
    """What a criterion is computed on."""

    data: Floats
    """With the continuous columns in units of their standard deviations."""
    numbers: Integers
    """Of these rows, among all."""
    sample_weight: Floats | None
    """Their mean is 1."""
    groups: Integers | None = None
    """The rows of one group are left out together."""


class Criterion(Protocol):
    def __call__(self, bw: list[float], rough: bool, slopes: bool) -> tuple[float, Floats]:
        """The loss at a bandwidth for each column and, if asked, its slopes by each ln h or λ.

        A slope that is NaN will be found by a difference.
        """


# From the rows, typical bandwidths and the threads.
MakeCriterion: TypeAlias = Callable[[SearchRows, list[float], Threads], Criterion]


def cross_validate(
    data: Floats,
    columns: list[Column],
    make_criterion: MakeCriterion,
    *,
    name: str,
    max_rows: int,
    n_jobs: int | None,
) -> tuple[Floats, dict[str, Any]]:
    """The bandwidths, and a record of how the search ended."""
    is_continuous = np.array([column.kind == "c" and column.extent > 0 for column in columns])
    units = np.where(is_continuous, data.std(axis=0), 1.0)
    start = normal_reference(data, columns) / units
    numbers, weights = np.arange(len(data)), None
    if len(data) > max_rows:
        drawn = subsample(list(data.T), max_rows)
        numbers = drawn.rows
        weights = (1 if drawn.sample_weight is None else drawn.sample_weight) / drawn.oversampling
        weights /= weights.mean()
    rows = SearchRows(data[numbers] / units, numbers, weights)
    with Progress("bandwidths", n_jobs) as threads:
        search = _Search(rows, columns, start, make_criterion, threads)
        minimum = search.run()
    warn_if_stalled(minimum, name)
    widths = np.array(search.bandwidths(minimum.parameters))
    if weights is not None:
        _rescale(widths, search.varying, growth=len(data) / len(weights))
    return widths * units, {
        "converged": minimum.converged,
        "message": minimum.message,
        "evaluations": search.evaluations,
        "rows": len(numbers),
        "tied": [search.varying[place].position for place in search.collapsed],
    }


def _rescale(widths: Floats, columns: list[Column], growth: float) -> None:
    """Carries `widths` over to `growth` times as many rows."""
    responses = [c.position for c in columns if c.kind == "c" and c.is_response]
    predictors = [c.position for c in columns if c.kind == "c" and not c.is_response]
    discrete = {
        c.position: ("ordered" if c.kind == "o" else "unordered", len(c.levels))
        for c in columns
        if c.kind != "c"
    }
    rates = np.array([rate_of(widths[position], *kind) for position, kind in discrete.items()])
    # A discrete column's width is h in rate = 1/2h².
    logs = np.log(np.append(widths[predictors], (2 * rates.clip(EDGE)) ** -0.5))
    is_discrete = np.arange(len(logs)) >= len(predictors)
    logs, log_factor = rescale(logs, is_discrete, growth=growth, responses=len(responses))
    widths[responses] *= math.exp(log_factor)
    widths[predictors] = np.exp(logs[~is_discrete])
    for (position, kind), log in zip(discrete.items(), logs[is_discrete], strict=True):
        widths[position] = min(bandwidth_of(math.exp(-2 * log) / 2, *kind), 1 - EDGE)


class _Search:
    def __init__(
        self,
        rows: SearchRows,
        columns: list[Column],
        start: Floats,
        make_criterion: MakeCriterion,
        threads: Threads,
    ) -> None:
        self.varying = [column for column in columns if column.extent]
        self.collapsed: list[int] = []
        """The places among `varying` of the responses whose ties had to be hidden."""
        self.evaluations = 0
        self._rows = rows
        self._start = [
            width if c.kind == "c" or width < 1 else min(within_range(c, width), 0.9)
            for c, width in zip(columns, start.tolist(), strict=True)
        ]
        self._make_criterion = lambda rows: make_criterion(rows, self._start, threads)
        self._positions = np.array([column.position for column in self.varying], dtype=np.intp)
        self._is_log = np.array([column.kind == "c" for column in self.varying])

    def run(self) -> Minimum:
        """The criterion's own minimum, unless ties draw a response's bandwidth to 0."""
        if not self.varying:
            return Minimum(np.empty(0), 0.0, True, "no column varies", 0)
        ties = {
            place: Ties.find(self._rows.data[:, column.position], spread=1.0)
            for place, column in enumerate(self.varying)
            if column.is_response and column.kind == "c"
        }
        space = Space.of(self._axis(c, ties.get(place)) for place, c in enumerate(self.varying))
        start = self._parameters(np.take(self._start, self._positions))
        whole = self._make_criterion(self._rows)
        minimum = self._descend(whole, start, space)
        explore = (
            self._follow_simplex if len(self._rows.data) <= MAX_SIMPLEX_ROWS else self._restart
        )
        if (other := explore(whole, space, minimum)) is not None:
            minimum = min(minimum, self._descend(whole, other, space), key=lambda end: end.loss)

        def search(start: Floats, space: Space, hide_ties: bool) -> Minimum:
            if not hide_ties:
                return self._descend(whole, start, space)
            # To hide the ties of several columns at once would smooth far too much.
            for place in self.collapsed:
                held = np.isin(range(len(start)), list(set(self.collapsed) - {place}))
                lower, upper = (np.where(held, start, end) for end in (space.lower, space.upper))
                criterion = self._make_criterion(self._rows._replace(groups=ties[place].of_row))
                end = self._descend(criterion, start, space._replace(lower=lower, upper=upper))
                start = end.parameters
            return end

        while fallen := [
            place
            for place in ties.keys() - set(self.collapsed)
            if ties[place].any and minimum.parameters[place] < space.lower[place] + 0.01
        ]:
            self.collapsed = sorted(self.collapsed + fallen)
            minimum = minimise_despite_ties(search, start, space, self.collapsed)
        return minimum

    def bandwidths(self, parameters: Floats) -> list[float]:
        """One for each column."""
        bw = list(self._start)
        for column, parameter in zip(self.varying, parameters.tolist(), strict=True):
            bw[column.position] = math.exp(parameter) if column.kind == "c" else parameter
        return bw

    def _parameters(self, widths: Floats) -> Floats:
        return np.where(self._is_log, np.log(np.abs(widths) + 1e-300), widths)

    def _axis(self, column: Column, ties: Ties | None) -> Axis:
        if column.kind != "c":
            return Axis(EDGE, 1 - EDGE, "share")
        least = MIN_WIDTH
        if ties is not None and ties.any and len(ties.values) > 1:
            least = min(COLLAPSED * np.diff(ties.values).min(), self._start[column.position])
        ends = math.log(least), math.log(MAX_WIDTH)
        return Axis(*ends, "plain" if column.is_response else "predictor")

    def _evaluate(
        self, criterion: Criterion, parameters: Floats, *, rough: bool = False, slopes: bool = False
    ) -> tuple[float, Floats]:
        self.evaluations += 1
        return criterion(self.bandwidths(parameters), rough, slopes)

    def _objective(
        self, criterion: Criterion, parameters: Floats, *, rough: bool = False
    ) -> tuple[float, Floats]:
        loss, slopes = self._evaluate(criterion, parameters, rough=rough, slopes=True)
        slopes = slopes[self._positions]
        for place in np.isnan(slopes).nonzero()[0]:
            # Towards the middle, since λ must stay between 0 and 1.
            step = math.copysign(ROUGH_STEP if rough else STEP, 0.5 - parameters[place])
            moved = parameters.copy()
            moved[place] += step
            slopes[place] = (self._evaluate(criterion, moved, rough=rough)[0] - loss) / step
        return loss, slopes

    def _descend(self, criterion: Criterion, start: Floats, space: Space) -> Minimum:
        return minimise(
            partial(self._objective, criterion),
            self._off_the_ends(start),
            space,
            gtol=1e-5,
            ftol=1e-12,
            max_evaluations=1000,
            curvature=CURVATURE,
            min_gain=1e-8,
        )

    def _follow_simplex(self, criterion: Criterion, space: Space, known: Minimum) -> Floats | None:
        """Where statsmodels' simplex ends, roughly. None if it nears the `known` minimum."""
        start = np.take(self._start, self._positions)
        target = space.coordinates(known.parameters)

        def parameters(multiples: Floats) -> Floats:
            inside = np.maximum(self._parameters(multiples * start), space.lower)
            return np.minimum(inside, space.upper)

        def loss(multiples: Floats) -> float:
            return self._evaluate(criterion, parameters(multiples), rough=True)[0]

        def stop_if_known(multiples: Floats) -> None:
            if math.dist(space.coordinates(parameters(multiples)), target) < SIMPLEX_BASIN:
                raise _KnownBasin

        options = {"xatol": 0.01, "fatol": math.inf, "maxfev": 1000}
        with suppress(_KnownBasin):
            end = minimize(
                loss,
                np.ones(len(start)),
                method="Nelder-Mead",
                callback=stop_if_known,
                options=options,
            )
            return parameters(end.x)
        return None

    def _restart(self, criterion: Criterion, space: Space, known: Minimum) -> Floats | None:
        """The same for a descent from narrow bandwidths, and None too if it ends higher."""
        target = space.coordinates(known.parameters)

        def objective(parameters: Floats) -> tuple[float, Floats]:
            if math.dist(space.coordinates(parameters), target) < DESCENT_BASIN:
                raise _KnownBasin
            return self._objective(criterion, parameters, rough=True)

        start = self._parameters(np.take(self._start, self._positions))
        start = self._off_the_ends(start + math.log(NARROW_START) * self._is_log)
        with suppress(_KnownBasin):
            end = minimise(objective, start, space, gtol=2e-3, curvature=CURVATURE, min_gain=1e-4)
            return end.parameters if end.loss < known.loss + ROUGH_ERROR else None
        return None

    def _off_the_ends(self, start: Floats) -> Floats:
        """At either end of λ, the slope in the search's coordinates is zero."""
        return np.where(self._is_log, start, start.clip(1e-6, 1 - 1e-6))


class _KnownBasin(Exception):
    """Ends a search that is on its way to a minimum that was found before."""
