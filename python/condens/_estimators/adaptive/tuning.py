"""The choice of a smoother's bandwidths and columns, by cross-validation.

The search minimises a held-out loss plus a prior, Σⱼ ln(1 + 1/hⱼ²) PARSIMONY/2n, which keeps chance
from giving a column a narrow bandwidth. An irrelevant column is smoothed away (Hall, Racine and Li
2004), and then dropped. Invariant: all searches of one fit score the same rows.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from condens._bandwidth.rules import reference_factor
from condens._bandwidth.search import Axis, Space, minimise, warn_if_stalled
from condens._bandwidth.subsample import rescale
from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.smoother import (
    LEVEL_DISTANCE,
    USUAL_LOG_EXPONENT,
    Smoother,
    Statistic,
    neighbours_for,
)
from condens._types import Floats, Integers

# A search scores this many rows, against a reference of this many.
SCORED_ROWS, REFERENCE_ROWS = 1000, 4096
# More rows within reach of a point add more to the cost of a statistic than to its accuracy.
MAX_ACTIVE_ROWS = 4096
# Bandwidths are in standard deviations of the warped columns.
LOG_BANDWIDTH = Axis(-5.0, 4.0, "predictor")
LOG_EXPONENT, LOG_EXPONENT_PRECISION = Axis(0.7, 2.5), 4.0
# The log likelihood that a narrow bandwidth must gain to shrink by a factor e.
PARSIMONY = 1.5
# A column with a wider bandwidth stays only if the loss rises without it.
WIDE = 0.75

# Takes a smoother's values at the scored rows to a mean loss, and its derivative by each of them.
Loss: TypeAlias = Callable[[Floats], tuple[float, Floats]]


@dataclass(frozen=True)
class Search:
    """Cross-validation on the rows `scored`, at which a density is taken at `responses`."""

    scored: Sample
    loss: Loss
    n_jobs: int | None
    log_size: Axis
    max_shrinkage: float = 0.0
    responses: Floats | float = 0.0
    reference_rows: int = REFERENCE_ROWS

    def fit(
        self,
        statistic: Statistic,
        sample: Sample,
        responses: Floats,
        *,
        columns: Integers,
        bandwidth_factor: float,
        size: float,
    ) -> Smoother:
        """The search starts from `size`, and from `bandwidth_factor` times the usual bandwidths."""
        columns = columns[np.argsort(sample.unordered[columns], kind="stable")]
        reference, rows = sample.thin(self.reference_rows)
        count = reference.sample_weight.sum()
        bandwidth = reference_factor(count, len(columns), bandwidth_factor)
        start = Smoother(
            statistic=statistic,
            columns=columns,
            sample=reference.only(columns),
            responses=responses[rows],
            neighbours=neighbours_for(reference),
            log_bandwidths=np.full(len(columns), np.log(bandwidth)),
            log_size=np.log(size),
        )
        smoother = self.prune(self.tune(start))
        return _grow(smoother, sample, responses) if len(sample) > self.reference_rows else smoother

    def tune(self, smoother: Smoother) -> Smoother:
        queries = smoother.queries(self.scored, self.responses)

        def objective(parameters: Floats) -> tuple[float, Floats]:
            trial = smoother.with_parameters(parameters)
            estimates = trial.evaluate(smoother.index, queries, True, self.n_jobs)
            loss, slopes = self.loss(trial.values(estimates))
            cost, cost_gradient = self._prior(trial)
            return loss + cost, trial.gradient(estimates, slopes) + cost_gradient

        # Residuals of close rows are alike by construction, which would mislead a mean's choice.
        usual_exponent = Axis(USUAL_LOG_EXPONENT, USUAL_LOG_EXPONENT)
        axes = [
            *[LOG_BANDWIDTH] * len(smoother.columns),
            usual_exponent if smoother.statistic == "mean" else LOG_EXPONENT,
            self.log_size,
            Axis(0.0, self.max_shrinkage),
        ]
        # The loss has a kink wherever another row becomes the one that sets a point's widening.
        minimum = minimise(
            objective, smoother.parameters, Space.of(axes), gtol=5e-4, ftol=5e-5, has_kinks=True
        )
        warn_if_stalled(minimum, "adaptive bandwidth")
        return smoother.with_parameters(minimum.parameters)

    def prune(self, smoother: Smoother) -> Smoother:
        """The smoother without the columns that do not pay for themselves."""
        widest_first = np.argsort(-smoother.log_bandwidths, kind="stable")
        wide = widest_first[: np.count_nonzero(smoother.log_bandwidths > np.log(WIDE))]
        best = self._score(smoother) if len(wide) else np.inf
        for column in smoother.columns[wide]:
            fewer = smoother.without(column)
            if (score := self._score(fewer)) < best:
                smoother, best = fewer, score
        return smoother

    def values(self, smoother: Smoother) -> Floats:
        return smoother(self.scored, self.n_jobs, self.responses)

    def _score(self, smoother: Smoother) -> float:
        return self.loss(self.values(smoother))[0] + self._prior(smoother)[0]

    def _prior(self, smoother: Smoother) -> tuple[float, Floats]:
        """Its cost, and the gradient of that."""
        precisions = np.exp(-2 * smoother.log_bandwidths)
        excess = smoother.log_exponent - USUAL_LOG_EXPONENT
        cost = (PARSIMONY * np.log1p(precisions).sum() + LOG_EXPONENT_PRECISION * excess**2) / 2
        by_bandwidth = -PARSIMONY * precisions / (1 + precisions)
        gradient = np.append(by_bandwidth, [LOG_EXPONENT_PRECISION * excess, 0, 0])
        count = self.scored.sample_weight.sum()
        return cost / count, gradient / count


def _grow(smoother: Smoother, sample: Sample, responses: Floats) -> Smoother:
    """The smoother on as many rows as are worth their cost, with narrower bandwidths."""
    is_density = smoother.statistic == "density"

    def rescaled(count: int) -> tuple[Floats, float]:
        return rescale(
            smoother.log_bandwidths,
            smoother.sample.unordered,
            growth=count / len(smoother.sample),
            responses=int(is_density),
            level_distance=LEVEL_DISTANCE,
        )

    # The share of the rows that are active at a typical point, were the columns normal.
    radii = 2.5 * np.exp(rescaled(len(sample))[0])
    share = float(np.prod(radii * np.sqrt(2 + radii**2) / (1 + radii**2)))
    more, rows = sample.thin(int(MAX_ACTIVE_ROWS / max(share, 1 / len(sample))))
    log_bandwidths, log_factor = rescaled(len(more))
    return replace(
        smoother.with_rows(more, responses[rows]),
        log_bandwidths=log_bandwidths,
        log_size=smoother.log_size + log_factor * is_density,
    )
