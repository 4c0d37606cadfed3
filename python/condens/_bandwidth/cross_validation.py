"""Leave-one-out searches, by L-BFGS over log bandwidths in units of each column's spread."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import Bounds, OptimizeResult, minimize
from scipy.special import stdtr

from condens._backend.leave_out import Hidden, LeaveOut, Observations
from condens._backend.statistics import GaussianKernel, LogDensity, Smoothing, SquaredError
from condens._bandwidth.rules import centre_and_spread, reference_factor
from condens._bandwidth.values import Bandwidths, Search, bandwidth_of, exponents
from condens._errors import ConvergenceWarning, warn
from condens._input.training import Training, effective_size
from condens._runtime.blas import serial_blas
from condens._runtime.progress import progress_bar
from condens._types import Floats, Integers

# Responses closer than this many spreads are tied.
TIE = 1e-6
# Bounds on a bandwidth, in spreads. A discrete column's rate is 1/(2 bandwidth²).
NARROWEST, NARROWEST_DISCRETE, WIDEST = 1e-7, 0.1, 1e3
# Values are clipped to this many spreads, where they are beyond the reach of any bandwidth.
FARTHEST = 1e12


def search_rows(rule: str, predictors: int) -> int:
    """A search costs the square of its rows, so beyond this many it takes a sample."""
    return (12_000 if predictors <= 1 else 8000) // (1 if rule == "cv_ml" else 2)


def cross_validate(
    training: Training, rule: str, gap: int, n_jobs: int | None
) -> tuple[Bandwidths, Search]:
    rows = sample_rows(training, search_rows(rule, len(training.predictors)))
    with progress_bar("bandwidths") as bar, serial_blas():
        criterion = Criterion(training, rows, rule, gap, n_jobs, bar.update)
        result = _search(criterion)
    if not result.success:
        message = f"the {rule} search stopped early ({result.message}); see search_"
        warn(message, ConvergenceWarning)
    names = [c.position if c.name is None else c.name for c in training.schema.used]
    ended = (result.x <= criterion.lowest) | (result.x >= criterion.highest)
    at_bound = tuple(name for name, flag in zip([*names, "y"], ended, strict=True) if flag)
    spread = criterion.spreads[-1]
    loss = float(result.fun + math.log(spread) if rule == "cv_ml" else result.fun / spread)
    search = Search(
        rule,
        bool(result.success),
        result.message,
        criterion.evaluations,
        loss,
        at_bound,
        gap,
        criterion.rows,
    )
    return criterion.bandwidths(result.x, training.full_size), search


def sample_rows(training: Training, most: int) -> Integers | slice:
    """At most `most` rows, in a choice that does not depend on their order or units."""
    n = len(training.y)
    if n <= most:
        return slice(None)
    key = np.zeros(n)
    for index, values in enumerate([training.y, *training.predictors]):
        key += (values - values.mean()) * (math.sqrt(2 + index * math.pi) / values.std())
    ranks = np.random.default_rng(0).choice(n, most, replace=False, shuffle=False)
    # Each key carries its row's number in its last bits, since argsort is several times slower.
    bits, mask = key.view(np.int64), (1 << n.bit_length()) - 1
    bits &= ~mask
    bits |= np.arange(n)
    key.sort()
    rows = bits[ranks] & mask
    # A response that is nearly constant must still vary in the sample.
    if np.ptp(training.y[rows]) == 0:
        rows[0] = np.argmax(training.y != training.y[rows[0]])
    return np.sort(rows)


class Criterion:
    """The loss and its gradient, as functions of the log bandwidths of the predictors and of y."""

    def __init__(
        self,
        training: Training,
        rows: Integers | slice,
        rule: str,
        gap: int,
        n_jobs: int | None,
        on_evaluation: Callable[[], object],
    ) -> None:
        self.schema, self.gap, self.threads = training.schema, gap, (n_jobs, None)
        self.d, self.evaluations, self.on_evaluation = len(self.schema.continuous), 0, on_evaluation
        masses = None if training.sample_weight is None else training.sample_weight[rows]
        columns, spreads = [], []
        kinds = [column.kind for column in self.schema.used]
        for kind, whole in zip([*kinds, "y"], [*training.predictors, training.y], strict=True):
            centre, spread = (
                centre_and_spread(whole[rows], masses) if kind != "unordered" else (0, 1)
            )
            spreads.append(spread or float(whole.std()))
            with np.errstate(over="ignore"):
                columns.append(((whole[rows] - centre) / spreads[-1]).clip(-FARTHEST, FARTHEST))
        y, self.spreads = columns[-1], np.array(spreads)
        self.rows, self.size = len(y), effective_size(masses, len(y))
        lower, upper = ((bound - centre) / spreads[-1] for bound in training.y_bounds)
        self.bounds = (
            lower if lower > -FARTHEST else -math.inf,
            upper if upper < FARTHEST else math.inf,
        )
        floors = _floors(y, self.bounds, self.size, training.full_size)
        self.floors = floors if rule == "cv_ml" else None
        self.steps = np.diff(np.sort(y))
        self.has_ties = bool(self.steps.min() < TIE)

        discrete = np.array([kind != "continuous" for kind in kinds] + [False])
        self.lowest = np.log(np.where(discrete, NARROWEST_DISCRETE, NARROWEST))
        self.highest = np.full(len(columns), math.log(WIDEST))
        self.highest[-1] = math.log(min(WIDEST, upper - lower))
        self.start = np.log(np.where(discrete, 0.6, reference_factor(self.size, self.d + 1)))
        smoothing = self._smoothing(np.exp(self.start))
        observations = Observations(
            predictors=columns[:-1], responses=[y], sample_weight=masses, times=training.times[rows]
        )
        self.core = LeaveOut(observations, smoothing=smoothing, threads=self.threads)

    def __call__(self, logs: Floats, tie: float) -> tuple[float, Floats]:
        widths = np.exp(logs)
        smoothing = self._smoothing(widths)
        likelihood = LogDensity(GaussianKernel(widths[-1], self.bounds), self.floors)
        estimates = self.core.evaluate(
            SquaredError(widths[-1], self.bounds) if self.floors is None else likelihood,
            smoothing=smoothing,
            hide=Hidden(self.gap, tie),
            threads=self.threads,
        )
        self.evaluations += 1
        self.on_evaluation()
        sign, by = 1 if self.floors is None else -1, estimates.gradient()
        slopes = [by.log_bandwidths, -2 * by.log_rates(smoothing), by.statistic[:1]]
        return sign * estimates.mean(), sign * np.concatenate(slopes)

    def _smoothing(self, widths: Floats) -> Smoothing:
        discrete = zip(self.schema.discrete, widths[self.d : -1], strict=True)
        rates = [exponents(c, 0.5 / width**2) for c, width in discrete]
        return Smoothing(widths[: self.d].tolist(), rates)

    def bandwidths(self, logs: Floats, size: float) -> Bandwidths:
        """In the data's units, carried from the search's rows to `size` rows at their rate."""
        widths, d = np.exp(logs), self.d
        # A column that is smoothed away adds no dimension, and more rows would not bring it back.
        relevance = 1 / (1 + widths[:-1] ** 4)
        fall = math.log(size / self.size) / (5 + relevance[:d].sum())
        continuous = widths[:d] * np.exp(-fall * relevance[:d]) * self.spreads[:d]
        rates = (0.5 / widths[d:-1] ** 2 + 2 * max(fall, 0) * relevance[d:]) / self.spreads[d:-1]
        discrete = map(bandwidth_of, self.schema.discrete, rates)
        y = widths[-1] * math.exp(-fall)
        if fall > 0 and self.has_ties:
            y = max(y, min(widths[-1], _rounding(self.steps) / 2))
        return Bandwidths.of_used(self.schema, [*continuous, *discrete], y * self.spreads[-1])


def _rounding(steps: Floats) -> float:
    """A typical row's distance to the next different response, which more rows do not shorten."""
    rises = np.flatnonzero(steps >= TIE)
    return float(np.median(steps[rises].repeat(np.diff(rises, prepend=-1)))) if rises.size else 0.0


def _floors(y: Floats, bounds: tuple[float, float], size: float, full_size: float) -> Floats:
    """Student's t with three degrees of freedom, within the bounds, at a weight of one row."""
    mass = stdtr(3, bounds[1]) - stdtr(3, bounds[0])
    # Tails that are sparse in a sample are dense in the whole, so there they should count for less.
    rows = max(1, min(2 * full_size / size - 1, size / 40))
    return rows * 6 * math.sqrt(3) / (math.pi * mass * max(size - 1, 1)) / (3 + y * y) ** 2


def _search(criterion: Criterion) -> OptimizeResult:
    # Ties would drive y's bandwidth to 0, so they are left out at first.
    result = _minimise(criterion, criterion.start, criterion.lowest, criterion.highest, TIE)
    # Structure much finer than the start leaves no slope to follow, so look for it in each column.
    narrow = -math.log(criterion.size) / 2
    for column in np.flatnonzero(result.x[: criterion.d] > narrow + math.log(2)):
        start = np.where(np.arange(len(result.x)) == column, narrow, result.x)
        if criterion(start, TIE)[0] < result.fun:
            result = _minimise(criterion, start, criterion.lowest, criterion.highest, TIE)
    if criterion.has_ties:
        lowest = np.append(result.x[:-1], result.x[-1] - math.log(2))
        refit = _minimise(criterion, result.x, lowest, result.x, 0.0)
        result.x, result.fun = refit.x, refit.fun
    return result


def _minimise(
    criterion: Criterion, start: Floats, lowest: Floats, highest: Floats, tie: float
) -> OptimizeResult:
    # In log bandwidths the loss would flatten as a column is smoothed away. In ln(1 + 1/h²) it
    # keeps a slope, so the search reaches the bound in a step or two. y needs no such help.
    offsets = np.append(np.ones(len(start) - 1), 0)

    def to_steps(logs: Floats) -> Floats:
        return np.log(offsets + np.exp(-2 * logs)) / 2

    def to_logs(steps: Floats) -> Floats:
        return np.log(np.exp(2 * steps) - offsets) / -2

    def loss(steps: Floats) -> tuple[float, Floats]:
        value, gradient = criterion(logs := to_logs(steps), tie)
        return value, gradient * (-1 - offsets * np.exp(2 * logs))

    # The loss is a mean over rows, and its curvature falls as they grow in number.
    options = {"ftol": 1e-9, "gtol": 4e-3 / math.sqrt(criterion.rows), "maxfun": 300}
    low, high = to_steps(highest), to_steps(lowest)
    result = minimize(
        loss, to_steps(start), (), "L-BFGS-B", True, bounds=Bounds(low, high), options=options
    )
    # A line search that fails on a flat loss has met the rounding in it, which is no failure.
    slope = np.abs(np.clip(result.x - result.jac, low, high) - result.x).max()
    result.success = result.success or slope < 1e-2 * max(1, abs(result.fun))
    result.x = np.where(
        result.x <= low, highest, np.where(result.x >= high, lowest, to_logs(result.x))
    )
    return result
