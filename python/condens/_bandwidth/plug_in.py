"""The paper's Remark 4: the bandwidths that minimise Theorem 1's integrated squared error.

The bias is linear in each column's *smoothing*: its squared bandwidth in spreads or, if it is
discrete, the kernel of a neighbouring level. A pilot estimate gives the slopes. The pilot is a
fixed multiple of the answer, so the two are found in turns, from below, where no feature is missed.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.stats import rankdata

from condens._backend.model import Model
from condens._bandwidth.cross_validation import NARROWEST, TIE, WIDEST, sample_rows
from condens._bandwidth.rules import centre_and_spread, reference_factor
from condens._bandwidth.values import Bandwidths, Search, bandwidth_of
from condens._distributions.distribution import Distribution, distribution_at
from condens._errors import ConvergenceWarning, warn
from condens._inference.asymptotics import pilot_method, pilot_ratio
from condens._inference.kernels import overlap
from condens._input.training import Training
from condens._runtime.progress import progress_bar
from condens._types import Floats

# Each column costs a pilot fit in every turn.
MOST_COLUMNS = 20
# The pilot sees this many values. Its error is averaged over the central share of the probe rows.
PILOT_VALUES, PROBE_ROWS, CENTRAL = 40_000, 200, 0.8
# Integrals over y are means over the pilot's quantiles at these levels.
LEVELS = (np.arange(24)[:, None] + 0.5) / 24
# Slopes are differences over a fall in smoothing by this factor.
FALL = 1.5
# A turn moves a log smoothing by at most STRIDE, and the turns end when none moves by SETTLED.
STRIDE, SETTLED, MOST_TURNS = 1.5, 0.02, 60
LEAST_POOLING = 1e-6


def plug_in(
    training: Training, method: str, kernel: str, n_jobs: int | None
) -> tuple[Bandwidths, Search]:
    if len(training.predictors) > MOST_COLUMNS:
        raise ValueError(
            f"bandwidth='plug_in' takes up to {MOST_COLUMNS} columns, and X has "
            f"{len(training.predictors)} that vary; use 'cv_ml'"
        )
    pilot = Pilot(training, method, kernel, n_jobs)
    logs, turns, settled = pilot.start, 0, False
    pace, move = np.ones_like(logs), np.zeros_like(logs)
    with progress_bar("bandwidths") as bar:
        while not settled and turns < MOST_TURNS:
            wanted = pilot.best_near(logs) - logs
            # A column that turns back has overshot, and goes at half the pace from then on.
            pace = np.where(wanted * move < 0, pace / 2, pace)
            move = pace * wanted
            logs, turns = logs + move, turns + 1
            settled = bool((np.abs(move) * pilot.relevance(logs)).max() < SETTLED)
            bar.update()
    message = "the bandwidths " + ("agree with their pilot" if settled else "were still moving")
    if not settled:
        warning = f"the plug_in search stopped early ({message}); see search_"
        warn(warning, ConvergenceWarning)
    names = [c.position if c.name is None else c.name for c in training.schema.used]
    ended = (logs < pilot.lowest + SETTLED) | (logs > pilot.highest - SETTLED)
    at_bound = tuple(name for name, flag in zip([*names, "y"], ended, strict=True) if flag)
    search = Search("plug_in", settled, message, turns, None, at_bound, rows=len(pilot.sample.y))
    return pilot.bandwidths(pilot.carried(logs, training.full_size)), search


class Pilot:
    """Estimates of the squared error, as a function of the log smoothings of the columns and y."""

    def __init__(self, training: Training, method: str, kernel: str, n_jobs: int | None) -> None:
        self.sample = sample = _subset(training, PILOT_VALUES // (len(training.predictors) + 1))
        self.method, self.n_jobs = pilot_method(method), n_jobs
        self.d = d = len(training.schema.continuous)
        self.probes, self.probe_masses = _probes(sample, d)
        self.discrete = np.array([c.codes is not None for c in sample.schema.used] + [False])
        wholes, parts = [*training.predictors, training.y], [*sample.predictors, sample.y]
        self.spreads = np.array(
            [
                _spacing(whole)
                if flag
                else centre_and_spread(part, sample.sample_weight)[1] or whole.std()
                for whole, part, flag in zip(wholes, parts, self.discrete, strict=True)
            ]
        )
        self.widening = np.where(self.discrete, 0, 2 * math.log(pilot_ratio(sample.size, d)))
        self.kernel_cost = float(overlap(kernel, 0) / overlap("gaussian", 0)) ** (d + 1)

        reference = reference_factor(sample.size, d + 1)
        self.lowest = np.log(np.where(self.discrete, LEAST_POOLING, NARROWEST**2))
        self.highest = np.log(np.where(self.discrete, 1, WIDEST**2))
        tied = _tie_width(sample.y, TIE * self.spreads[-1]) / self.spreads[-1]
        self.highest[-1] = 2 * math.log(min(WIDEST, np.ptp(sample.y) / self.spreads[-1]))
        self.lowest[-1] = min(2 * math.log(np.clip(tied, NARROWEST, reference)), self.highest[-1])
        start = np.where(self.discrete, 0.05, reference**2 / 10 ** (2 / (d + 1)))
        self.start = np.log(start).clip(self.lowest, self.highest)

    def bandwidths(self, logs: Floats) -> Bandwidths:
        schema, widths = self.sample.schema, self.spreads * np.exp(logs / 2)
        discrete = map(bandwidth_of, schema.discrete, (-logs / self.spreads)[self.d : -1])
        return Bandwidths.of_used(schema, [*widths[: self.d], *discrete], widths[-1])

    def relevance(self, logs: Floats) -> Floats:
        """From 1, for a column that is smoothed little, to 0 for one that is smoothed away."""
        smoothing = np.exp(logs[:-1])
        return np.append(np.where(self.discrete[:-1], 1 - smoothing, 1 / (1 + smoothing)), 1)

    def carried(self, logs: Floats, size: float) -> Floats:
        """From the pilot's rows to `size` rows, at Theorem 1's rate."""
        relevance = self.relevance(logs)
        fall = 2 * math.log(size / self.sample.size) / (5 + relevance[: self.d].sum())
        return (logs - fall * relevance).clip(self.lowest, self.highest)

    def best_near(self, logs: Floats) -> Floats:
        """The smoothings with the least error, by a pilot that is made from `logs`."""
        centre = logs + self.widening
        products, variance, elasticities = self._measure(centre)

        def log_error(trial: Floats) -> tuple[float, Floats]:
            shares = np.exp(trial - centre)
            squares = shares * (products @ shares)
            scatter = variance * math.exp(-elasticities @ (trial - centre))
            error = squares.sum() + scatter
            return math.log(error), (2 * squares - scatter * elasticities) / error

        box = Bounds(
            np.maximum(logs - STRIDE, self.lowest), np.minimum(logs + STRIDE, self.highest)
        )
        return minimize(log_error, logs, method="L-BFGS-B", jac=True, bounds=box).x

    def _measure(self, logs: Floats) -> tuple[Floats, float, Floats]:
        """The integrated products of the columns' biases, the integrated variance, and how fast
        its logarithm falls with each log smoothing."""
        core, dist = self._fit(logs)
        y = dist.ppf(LEVELS)
        densities, scatter = self.spreads[-1] * dist.pdf(y), self._squared_weights(core)
        biases, elasticities = [], self.relevance(logs) / 2
        for column, fall in enumerate(math.log(FALL) * np.eye(len(logs))):
            core, dist = self._fit(logs - fall)
            biases.append((densities - self.spreads[-1] * dist.pdf(y)).ravel() / (1 - 1 / FALL))
            if self.discrete[column]:
                elasticities[column] = max(math.log(self._squared_weights(core) / scatter, FALL), 0)
        width = math.exp(logs[-1] / 2)
        # A quantile can fall in a gap between rows, where there is no density to divide by.
        floored = densities.clip(1e-2 * densities.mean(axis=0))
        measure = self.probe_masses / len(LEVELS) / np.where(floored > 0, floored, np.inf)
        products = (measure.ravel() * np.array(biases)) @ np.transpose(biases)
        variance = self.kernel_cost * scatter * float(overlap("gaussian", 0)) / width
        return products, variance, elasticities

    def _fit(self, logs: Floats) -> tuple[Model, Distribution]:
        sample = self.sample
        settings = self.bandwidths(logs).settings(sample, self.method, "gaussian", 1e-3)
        columns = [*sample.predictors, sample.y]
        core = Model(
            columns, settings, sample_weight=sample.sample_weight, threads=(self.n_jobs, None)
        )
        return core, distribution_at(core, self.probes, self.n_jobs)

    def _squared_weights(self, core: Model) -> float:
        return float(
            self.probe_masses
            @ (1 / core.diagnostics(self.probes, (self.n_jobs, None)).effective_size)
        )


def _subset(training: Training, most: int) -> Training:
    rows = sample_rows(training, most)
    return replace(
        training,
        predictors=[values[rows] for values in training.predictors],
        y=training.y[rows],
        sample_weight=None if training.sample_weight is None else training.sample_weight[rows],
    )


def _probes(sample: Training, d: int) -> tuple[Floats, Floats]:
    """Rows away from the edges, where the theorem holds, and their shares of the weight."""
    few = _subset(sample, PROBE_ROWS)
    points = np.reshape(few.predictors, (-1, len(few.y))).T
    depths = np.abs(rankdata(points[:, :d], axis=0) - (len(points) + 1) / 2).max(axis=1, initial=0)
    central = depths <= np.quantile(depths, CENTRAL)
    masses = np.ones(central.sum()) if few.sample_weight is None else few.sample_weight[central]
    return np.ascontiguousarray(points[central]), masses / masses.sum()


def _spacing(codes: Floats) -> float:
    return float(np.median(np.diff(np.unique(codes))))


def _tie_width(y: Floats, tie: float) -> float:
    """The bandwidth below which heaps of tied values would pass for peaks of the density.

    A heap of c rows is taken to have come from as far as the c/2 rows on each side of it reach.
    """
    ordered = np.sort(y)
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf) > tie)
    counts = np.diff(starts, append=len(y))
    below = ordered.take(starts - counts // 2, mode="clip")
    above = ordered.take(starts + counts - 1 + counts // 2, mode="clip")
    return float(np.average(above - below, weights=counts * counts)) / 4
