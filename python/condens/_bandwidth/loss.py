"""The leave-out loss of `ConditionalKDE`, and the space that its search moves in.

Each row is predicted by Nadaraya-Watson from the others, less those that it depends on (Hall,
Racine and Li, 2004). The best of d columns looks useful by chance, by about ln d in log likelihood
(Foster and George, 1994), and the spread then comes out too small. So on few rows the loss also has
a cost, in proportion to ln d Σ ln(1 + 1/h²).
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from condens._backend.leave_out import Hidden, LeaveOut, Observations
from condens._backend.statistics import LogDensity, Mean, Smoothing
from condens._bandwidth.criteria import Criterion
from condens._bandwidth.dependence import Dependence
from condens._bandwidth.rules import reference_factor
from condens._bandwidth.sample import MAX_WIDTH, MIN_WIDTH, SearchSample
from condens._bandwidth.search import Axis, Minimum, Space
from condens._bandwidth.ties import TIE
from condens._types import Floats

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
        self.sample = sample
        self.criterion = criterion
        self.evaluations = 0
        self._gap = dependence.gap
        self._threads = n_jobs, None
        self._on_evaluation = on_evaluation

        training = sample.training
        least = np.where(sample.is_discrete, MIN_DISCRETE_WIDTH, MIN_WIDTH)
        columns = sample.core_columns()
        axes = [
            Axis(math.log(width), math.log(MAX_WIDTH), "predictor", knee)
            for width, knee in zip(least, _knees(sample, columns), strict=True)
        ]
        self.space = Space.of([*axes, criterion.axis])
        reference = reference_factor(training.size, sample.continuous + 1)
        # A kernel that does not reach the next value would leave the search no slope to follow.
        widths = np.full(len(axes), START_DISCRETE_WIDTH)
        widths[: sample.continuous] = np.maximum(reference, START_DISCRETE_WIDTH * sample.steps)
        log_widths = np.log(widths)
        self.start = np.append(log_widths, criterion.start)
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
        by_core_column = slopes.log_bandwidths
        if smoothing.discrete:
            # Penalties and decays go as 1/width².
            by_core_column = np.append(by_core_column, -2 * slopes.log_rates(smoothing))
        by_column = np.bincount(self.sample.training.schema.expansion.sources, by_core_column)
        cost, cost_slopes = self.cost(log_widths)
        sign = self.criterion.sign
        gradient = np.concatenate([sign * by_column + cost_slopes, sign * slopes.statistic[:1]])
        return sign * estimates.mean() + cost, gradient

    def cost(self, log_widths: Floats) -> tuple[float, Floats | float]:
        if not self._parsimony:
            return 0.0, 0.0
        precisions = np.exp(-2 * log_widths)
        cost = self._parsimony * float(np.log1p(precisions).sum()) / 2
        return cost, -self._parsimony * precisions / (1 + precisions)

    def in_units(self, minimum: Minimum) -> float:
        """The loss without its cost, for y as it was given."""
        return self.criterion.loss_in_units(minimum.loss - self.cost(minimum.parameters[:-1])[0])

    def residuals(self, parameters: Floats) -> Floats:
        """Each response less its left-out mean, roughly."""
        means = self._core.evaluate(
            Mean(),
            smoothing=self._smoothing(parameters[:-1]),
            hide=Hidden(gap=self._gap),
            negligible=ROUGH,
            gradient=False,
            threads=self._threads,
        )
        return np.where(np.isnan(means.values), 0.0, self.criterion.y - means.values)

    def _smoothing(self, log_widths: Floats) -> Smoothing:
        expansion = self.sample.training.schema.expansion
        widths = self.sample.core_widths(log_widths).tolist()
        if len(widths) == len(expansion.sources):
            return Smoothing(widths)
        _, discrete = expansion.smoothing(*self.sample.in_units(log_widths), for_search=True)
        return Smoothing(widths, discrete)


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
