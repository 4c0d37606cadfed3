"""Kernel smoothers over the core, and the search for their bandwidths."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.optimize import minimize

from condens import _core
from condens._estimators.adaptive.sample import Sample
from condens._runtime.progress import Watch
from condens._types import Floats, Integers

# A search scores this many rows, at first against a reference of at most `REFERENCE_ROWS`.
SCORED_ROWS, REFERENCE_ROWS = 1000, 4096
# More rows within reach of a point add more to the cost of a statistic than to its accuracy.
AMPLE_ROWS = 16_384
# Bandwidths widen until the kernel falls by at most exp(`log_fall`) over this many rows.
NEIGHBOURS = 20
USUAL_LOG_FALL, LOG_FALL_BOUNDS, LOG_FALL_PRECISION = 1.5, (0.7, 2.5), 4.0
# Bandwidths are in standard deviations of the warped columns.
LOG_BANDWIDTH_BOUNDS = (-5.0, 4.0)
# The log likelihood that a narrow bandwidth must gain to shrink by a factor e.
PARSIMONY = 1.5
# A column with a wider bandwidth stays only if the loss rises without it.
WIDE = 0.75
# The squared distance between two levels of an unordered column, as if it were a number.
LEVEL_DISTANCE = 6.0

Statistic = Literal["level", "plane", "density"]
# Takes a smoother's values to a mean loss, and its derivative by each of them.
Loss = Callable[[Floats], tuple[float, Floats]]


@dataclass(frozen=True)
class Smoother:
    """A statistic of the responses near a point, from the rows of `sample` in some columns."""

    statistic: Statistic
    columns: Integers
    sample: Sample
    responses: Floats
    log_bandwidths: Floats
    log_size: float
    """Of the prior weight of a level, the ridge of a plane, or the kernels of a density."""
    shrinkage: float = 0.0
    """How far the kernels of a density move towards zero."""
    log_fall: float = USUAL_LOG_FALL

    @property
    def parameters(self) -> Floats:
        return np.append(self.log_bandwidths, [self.log_fall, self.log_size, self.shrinkage])

    def with_parameters(self, parameters: Floats) -> "Smoother":
        fall, size, shrinkage = parameters[-3:].tolist()
        return replace(
            self, log_bandwidths=parameters[:-3], log_fall=fall, log_size=size, shrinkage=shrinkage
        )

    @property
    def smoothing(self) -> tuple[list[float], list[tuple[float, float]]]:
        """The bandwidths, in the core's terms."""
        bandwidths, count = np.exp(self.log_bandwidths).tolist(), self.sample.continuous
        return bandwidths[:count], [(LEVEL_DISTANCE / (2 * h * h), 0.0) for h in bandwidths[count:]]

    @property
    def widening(self) -> tuple[float, float]:
        visible = self.sample.masses.sum() * max(1 - 2 * self.sample.gap / len(self.sample), 0.1)
        return min(NEIGHBOURS, visible / 2), np.exp(self.log_fall)

    @property
    def predictors(self) -> list[Floats]:
        return list(np.ascontiguousarray(self.sample.points.T))

    @cached_property
    def index(self) -> _core.Smoother:
        sample = self.sample
        columns = [*self.predictors, sample.groups, self.responses]
        return _core.Smoother(columns, sample.masses, sample.times, self.smoothing, (1, None))

    def __call__(
        self, at: Floats | Sample, n_jobs: int | None, responses: Floats | float = 0.0
    ) -> Floats:
        """The statistic at new points, or cross-validated at the rows of a sample."""
        return self.evaluate(self.index, self.queries(at, responses), False, n_jobs)

    def queries(self, at: Floats | Sample, responses: Floats | float) -> Floats:
        points = at.points if isinstance(at, Sample) else at
        queries = np.full((len(points), len(self.columns) + 3), np.nan)
        queries[:, :-3], queries[:, -1] = points[:, self.columns], responses
        if isinstance(at, Sample):
            queries[:, -3], queries[:, -2] = at.groups, at.times
        return queries

    def evaluate(
        self, index: _core.Smoother, queries: Floats, gradient: bool, n_jobs: int | None
    ) -> Floats:
        """With `gradient`, a row for each query: the value, then its derivative by `parameters`."""
        statistic = self.statistic, np.exp(self.log_size), self.shrinkage
        asked = queries, self.sample.gap
        with Watch(self.statistic, n_jobs) as threads:
            values = index.evaluate(
                statistic, self.smoothing, self.widening, asked, gradient, threads
            )
        if not gradient:
            return values
        rows = values.reshape(len(queries), -1)
        rows[:, 1 + self.sample.continuous : -3] *= -2  # A penalty goes as 1/h².
        return rows

    def without(self, column: int) -> "Smoother":
        kept = np.flatnonzero(self.columns != column)
        fewer = replace(self, columns=self.columns[kept], sample=self.sample.only(kept))
        return replace(fewer, log_bandwidths=self.log_bandwidths[kept])

    def grown(self, sample: Sample, responses: Floats) -> "Smoother":
        """The smoother on as many rows as are worth their cost, with narrower bandwidths."""
        activity = np.sum(1 / (1 + np.exp(2 * self.log_bandwidths)))
        is_density = self.statistic == "density"
        rate = 1 / (4 + is_density + activity)
        # The share of the rows that are within reach of a typical point, were the columns normal.
        reaches = 2.5 * np.exp(self.log_bandwidths) * (len(self.sample) / len(sample)) ** rate
        share = np.prod(reaches * np.sqrt(2 + reaches**2) / (1 + reaches**2))
        more, rows = sample.only(self.columns).thin(int(AMPLE_ROWS / max(share, 1 / len(sample))))
        step = rate * np.log(len(more) / len(self.sample))
        narrower = replace(
            self,
            log_bandwidths=self.log_bandwidths - step,
            log_size=self.log_size - step * is_density,
        )
        return replace(narrower, sample=more, responses=responses[rows])


@dataclass(frozen=True)
class Search:
    """Cross-validation on the rows `scored`, at which a density is taken at `responses`."""

    scored: Sample
    loss: Loss
    n_jobs: int | None
    size_bounds: tuple[float, float]
    most_shrinkage: float = 0.0
    responses: Floats | float = 0.0

    def fit(
        self,
        statistic: Statistic,
        sample: Sample,
        responses: Floats,
        columns: Integers,
        start: tuple[float, float],
    ) -> Smoother:
        """`start` has a factor on the usual bandwidths, and a size."""
        reference, rows = sample.only(columns).thin(REFERENCE_ROWS)
        bandwidth = start[0] * reference.masses.sum() ** (-1 / (4 + len(columns)))
        logs = np.full(len(columns), np.log(bandwidth)), np.log(start[1])
        smoother = self.prune(
            self.tune(Smoother(statistic, columns, reference, responses[rows], *logs))
        )
        return smoother.grown(sample, responses) if len(sample) > REFERENCE_ROWS else smoother

    def tune(self, smoother: Smoother) -> Smoother:
        queries = smoother.queries(self.scored, self.responses)

        def objective(parameters: Floats) -> tuple[float, Floats]:
            trial = smoother.with_parameters(parameters)
            values = trial.evaluate(smoother.index, queries, True, self.n_jobs)
            (loss, slopes), (cost, cost_slopes) = self.loss(values[:, 0]), self._prior(trial)
            return loss + cost, np.einsum("i,ij", slopes, values[:, 1:]) + cost_slopes

        bounds = [LOG_BANDWIDTH_BOUNDS] * len(smoother.columns)
        # Residuals of close rows are alike by construction, which would mislead a level's choice.
        falls = (USUAL_LOG_FALL,) * 2 if smoother.statistic == "level" else LOG_FALL_BOUNDS
        bounds += [falls, self.size_bounds, (0.0, self.most_shrinkage)]
        options = {"maxfun": 30, "ftol": 5e-5, "gtol": 5e-4}
        best = minimize(
            objective,
            smoother.parameters,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options=options,
        )
        return smoother.with_parameters(best.x)

    def prune(self, smoother: Smoother) -> Smoother:
        """The smoother without the columns that do not pay for themselves."""
        widths = smoother.log_bandwidths
        wide = smoother.columns[np.argsort(-widths)[: np.count_nonzero(widths > np.log(WIDE))]]
        best = self._score(smoother) if len(wide) else np.inf
        for column in wide:
            fewer = smoother.without(column)
            if (score := self._score(fewer)) < best:
                smoother, best = fewer, score
        return smoother

    def values(self, smoother: Smoother) -> Floats:
        return smoother(self.scored, self.n_jobs, self.responses)

    def _score(self, smoother: Smoother) -> float:
        return self.loss(self.values(smoother))[0] + self._prior(smoother)[0]

    def _prior(self, smoother: Smoother) -> tuple[float, Floats]:
        """A cost, and its gradient, that keeps chance from giving a column a narrow bandwidth."""
        precisions = np.exp(-2 * smoother.log_bandwidths)
        excess, count = smoother.log_fall - USUAL_LOG_FALL, self.scored.masses.sum()
        cost = (PARSIMONY * np.log1p(precisions).sum() + LOG_FALL_PRECISION * excess**2) / 2
        slopes = np.append(
            -PARSIMONY * precisions / (1 + precisions), [LOG_FALL_PRECISION * excess, 0, 0]
        )
        return cost / count, slopes / count
