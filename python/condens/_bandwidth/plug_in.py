"""The paper's Remark 4: the bandwidths that minimise Theorem 1's integrated squared error.

The bias is linear in each column's *smoothing*: its squared bandwidth in spreads or, if it is
discrete, the kernel of a neighbouring level. A pilot estimate gives the slopes. The pilot is a
fixed multiple of the answer, so the two are found in turns, from below, where no feature is missed.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.stats import rankdata

from condens._backend.model import Model
from condens._bandwidth.overlap import overlap
from condens._bandwidth.rules import MANY_OUTLIERS, centre_and_spread, reference_factor
from condens._bandwidth.sample import MAX_WIDTH, MIN_WIDTH, SearchSample
from condens._bandwidth.search import Axis, Minimum, Space, minimise, warn_if_stalled
from condens._bandwidth.subsample import subsample
from condens._bandwidth.ties import Ties
from condens._bandwidth.values import Bandwidths, Search
from condens._distributions.distribution import Distribution, distribution_at
from condens._input.training import Training
from condens._runtime.progress import progress_bar
from condens._types import Floats

# Each column costs a pilot fit in every turn.
MAX_COLUMNS = 20
# The pilot sees this many values. Its error is averaged over the central share of the probe rows.
PILOT_VALUES, PROBE_ROWS, CENTRAL = 40_000, 200, 0.8
# A narrower pilot would take its own noise for curvature.
MIN_PILOT_RATIO = 1.25
# Integrals over y are means over the pilot's quantiles at these levels.
LEVELS = (np.arange(24)[:, None] + 0.5) / 24
# Slopes are differences between smoothings that differ by this factor.
STEP = 1.5
# A turn moves a log smoothing by at most MAX_MOVE, and the turns end when none moves by SETTLED.
MAX_MOVE, SETTLED, MAX_TURNS = 1.5, 0.02, 60
# The least kernel of a neighbouring level, and the first.
MIN_POOLING, START_POOLING = 1e-6, 0.05


def pilot_ratio(size: float, continuous: int) -> float:
    """How much wider a pilot for curvature is than the estimate: Sheather and Jones's rate."""
    return max(size ** (1 / (5 + continuous) - 1 / (7 + continuous)), MIN_PILOT_RATIO)


def pilot_method(method: str) -> str:
    """The steadiest weights that have the asymptotic bias of `method`."""
    return "nw" if method == "nw" else "rnw"


def plug_in(
    training: Training, method: str, kernel: str, n_jobs: int | None
) -> tuple[Bandwidths, Search]:
    columns = len(training.predictors)
    if columns > MAX_COLUMNS:
        raise ValueError(
            f"bandwidth='plug_in' takes up to {MAX_COLUMNS} columns, and X has {columns} that "
            "vary; use 'cv_ml'"
        )
    sample = SearchSample.draw(training, PILOT_VALUES // (columns + 1))
    pilot = Pilot(sample, method, kernel, n_jobs)
    end = pilot.fixed_point()
    warn_if_stalled(end, "plug_in")
    search = Search(
        rule="plug_in",
        converged=end.converged,
        message=end.message,
        evaluations=end.evaluations,
        at_bound=sample.names(pilot.space.on_bound(end.parameters, margin=SETTLED)),
        rows=len(sample.rows),
    )
    return pilot.for_all_rows(end.parameters), search


class Pilot:
    """Estimates of the squared error, as a function of the log smoothings of the columns and y."""

    def __init__(self, sample: SearchSample, method: str, kernel: str, n_jobs: int | None) -> None:
        training, d = sample.training, sample.continuous
        self._sample, self._method, self._n_jobs = sample, pilot_method(method), n_jobs
        predictors = training.schema.expansion.rows(training.predictors)
        self._columns = [*predictors, training.y]
        self._probes, self._probe_weights = _probes(training, predictors)
        self._is_discrete = np.append(sample.is_discrete, False)
        self._y_spread = centre_and_spread(
            training.y, training.sample_weight, outliers=MANY_OUTLIERS
        )[1]
        self._level_steps = np.array([_level_step(codes) for codes in training.predictors[d:]])
        self._kernel_cost = float(overlap(kernel, 0) / overlap("gaussian", 0)) ** (d + 1)

        reference = reference_factor(training.size, d + 1)
        continuous = Axis(2 * math.log(MIN_WIDTH), 2 * math.log(MAX_WIDTH))
        discrete = Axis(math.log(MIN_POOLING), 0.0)
        widest = min(MAX_WIDTH, np.ptp(training.y) / self._y_spread)
        heaps = _heap_width(Ties.find(training.y, self._y_spread)) / self._y_spread
        narrowest = min(max(heaps, MIN_WIDTH), reference, widest)
        response = Axis(2 * math.log(narrowest), 2 * math.log(widest))
        self.space = Space.of([continuous] * d + [discrete] * len(self._level_steps) + [response])
        # The first smoothings leave a tenth of the rule of thumb's rows under the kernel.
        start = np.where(self._is_discrete, START_POOLING, reference**2 / 10 ** (2 / (d + 1)))
        self._start = np.log(start).clip(self.space.lower, self.space.upper)

    def fixed_point(self) -> Minimum:
        """The log smoothings that their own pilot finds best."""
        logs = self._start
        pace, move = np.ones_like(logs), np.zeros_like(logs)
        with progress_bar("bandwidths") as bar:
            for turn in range(1, MAX_TURNS + 1):
                best = self._best_near(logs)
                wanted = best.parameters - logs
                # A column that turns back has overshot, and goes at half the pace from then on.
                pace = np.where(wanted * move < 0, pace / 2, pace)
                move = pace * wanted
                logs = logs + move
                bar.update()
                if (np.abs(move) * self._relevance(logs)).max() < SETTLED:
                    message = "the bandwidths agree with their pilot"
                    return Minimum(logs, best.loss, True, message, turn)
        return Minimum(logs, best.loss, False, "the bandwidths were still moving", MAX_TURNS)

    def for_all_rows(self, logs: Floats) -> Bandwidths:
        widths, rates, log_factor = self._sample.for_all_rows(self._log_widths(logs))
        log_y = max(logs[-1] / 2 + log_factor, self.space.lower[-1] / 2)
        schema = self._sample.training.schema
        return Bandwidths(schema, widths, rates, self._y_spread * math.exp(log_y))

    def _log_widths(self, logs: Floats) -> Floats:
        """The predictors' log smoothings, as the log widths that `SearchSample` takes."""
        d = self._sample.continuous
        rates = -logs[d:-1] / self._level_steps * self._sample.spreads[d:]
        discrete = np.log(2 * rates.clip(0.5 / MAX_WIDTH**2)) / -2
        return np.append(logs[:d] / 2, discrete)

    def _relevance(self, logs: Floats) -> Floats:
        """The share of the rows that each column's kernel keeps out, roughly."""
        smoothing = np.exp(logs[:-1])
        return np.append(np.where(self._is_discrete[:-1], 1 - smoothing, 1 / (1 + smoothing)), 1)

    def _best_near(self, logs: Floats) -> Minimum:
        """The smoothings with the least error, by a pilot that is made from `logs`."""
        ratio = pilot_ratio(self._sample.training.size, self._sample.continuous)
        centre = logs + np.where(self._is_discrete, 0, 2 * math.log(ratio))
        products, variance, elasticities = self._measure(centre)

        def log_error(trial: Floats) -> tuple[float, Floats]:
            shares = np.exp(trial - centre)
            squares = shares * (products @ shares)
            scatter = variance * math.exp(-elasticities @ (trial - centre))
            error = squares.sum() + scatter
            return math.log(error), (2 * squares - scatter * elasticities) / error

        near = self.space._replace(
            lower=np.maximum(logs - MAX_MOVE, self.space.lower),
            upper=np.minimum(logs + MAX_MOVE, self.space.upper),
        )
        return minimise(log_error, logs, near, gtol=1e-5)

    def _measure(self, logs: Floats) -> tuple[Floats, float, Floats]:
        """The integrated products of the columns' biases, the integrated variance, and how fast
        its logarithm falls with each log smoothing."""
        model, dist = self._fit(logs)
        y = dist.ppf(LEVELS)
        densities = self._y_spread * dist.pdf(y)
        scatter = self._squared_weights(model)
        biases, elasticities = [], self._relevance(logs) / 2
        for column, step in enumerate(math.log(STEP) * np.eye(len(logs))):
            model, dist = self._fit(logs - step)
            biases.append((densities - self._y_spread * dist.pdf(y)).ravel() / (1 - 1 / STEP))
            if self._is_discrete[column]:
                rise = self._squared_weights(model) / scatter
                elasticities[column] = max(math.log(rise, STEP), 0)
        # A quantile can fall in a gap between rows, where there is no density to divide by.
        floored = densities.clip(1e-2 * densities.mean(axis=0))
        is_divisor = floored > 1e-150  # Any smaller, and the products could overflow.
        measure = self._probe_weights / len(LEVELS) / np.where(is_divisor, floored, np.inf)
        products = (measure.ravel() * np.array(biases)) @ np.transpose(biases)
        roughness = self._kernel_cost * float(overlap("gaussian", 0)) / math.exp(logs[-1] / 2)
        return products, roughness * scatter, elasticities

    def _fit(self, logs: Floats) -> tuple[Model, Distribution]:
        training = self._sample.training
        widths, rates = self._sample.in_units(self._log_widths(logs))
        y = self._y_spread * math.exp(logs[-1] / 2)
        bandwidths = Bandwidths(training.schema, widths, rates, y)
        model = Model(
            self._columns,
            bandwidths.settings(training.y_bounds, self._method, "gaussian", tol=1e-3),
            sample_weight=training.sample_weight,
            threads=(self._n_jobs, None),
        )
        return model, distribution_at(model, self._probes, self._n_jobs)

    def _squared_weights(self, model: Model) -> float:
        sizes = model.diagnostics(self._probes, (self._n_jobs, None)).effective_size
        return float(self._probe_weights @ (1 / sizes))


def _probes(training: Training, predictors: list[Floats]) -> tuple[Floats, Floats]:
    """Rows away from the edges, where the theorem holds, and their shares of the weight."""
    few = subsample(predictors, PROBE_ROWS, y=training.y, sample_weight=training.sample_weight)
    points = np.reshape(predictors, (-1, len(training.y))).T[few.rows]
    ranks = rankdata(points[:, : training.schema.expansion.n_tilted], axis=0)
    depths = np.abs(ranks - (len(points) + 1) / 2).max(axis=1, initial=0)
    is_central = depths <= np.quantile(depths, CENTRAL)
    weights = (1 if few.sample_weight is None else few.sample_weight) / few.oversampling
    return np.ascontiguousarray(points[is_central]), weights[is_central] / weights[is_central].sum()


def _level_step(codes: Floats) -> float:
    steps = np.diff(np.unique(codes[~np.isnan(codes)]))
    return float(np.median(steps)) if steps.size else 1.0


def _heap_width(ties: Ties) -> float:
    """The bandwidth below which heaps of tied values would pass for peaks of the density.

    A heap of c rows is taken to have come from as far as the c/2 rows on each side of it reach.
    """
    ordered, counts = np.repeat(ties.values, ties.counts), ties.counts
    ends = np.cumsum(counts)
    below = ordered.take(ends - counts - counts // 2, mode="clip")
    above = ordered.take(ends - 1 + counts // 2, mode="clip")
    return float(np.average(above - below, weights=counts * counts)) / 4
