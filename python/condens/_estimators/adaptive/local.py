"""Local regressions: a local-linear location, and local means for a scale or a probability.

Each is a `Smoother` whose bandwidths minimise the held-out likelihood that suits it (Fan and
Gijbels 1996, Local Polynomial Modelling and Its Applications).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from condens._bandwidth.search import Axis
from condens._estimators.adaptive.features import FittedRegression
from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.smoother import Smoother
from condens._estimators.adaptive.tuning import SCORED_ROWS, Loss, Search
from condens._saving.saved import with_parts
from condens._types import Floats, Integers, State

# A local mean is drawn to the overall mean by this share of a row.
MEAN_PRIOR = 0.05
# A search for fine structure takes this many rows as its reference.
FINE_ROWS = 16_384
# In standard deviations of the warped response.
MIN_SCALE = 1e-6


@dataclass(frozen=True)
class Local:
    kind: ClassVar[str] = "local"

    smoother: Smoother
    """Of the target less `centre`."""
    centre: float = 0.0
    logarithm: bool = False
    """Whether the prediction is the logarithm of the smoothed target, as for a scale."""
    baseline: int | None = None
    """A column that is added to the smoothed target."""

    @property
    def columns(self) -> Integers:
        own = self.smoother.columns
        return own if self.baseline is None else np.append(own, self.baseline)

    def predict(self, points: Floats, n_jobs: int | None) -> Floats:
        return self._finish(self.smoother(points, n_jobs), points)

    def held_out(self, sample: Sample, n_jobs: int | None) -> Floats:
        """At some of the training rows."""
        return self._finish(self.smoother(sample, n_jobs), sample.points)

    def _finish(self, smoothed: Floats, points: Floats) -> Floats:
        values = self.centre + smoothed
        if self.baseline is not None:
            values += points[:, self.baseline]
        return np.log(np.maximum(values, MIN_SCALE)) if self.logarithm else values

    def save(self) -> State:
        return {
            "smoother": self.smoother.save(),
            "centre": self.centre,
            "logarithm": self.logarithm,
            "baseline": self.baseline,
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(**with_parts(state, smoother=Smoother.restore(state["smoother"])))


def local_plane(
    sample: Sample, target: Floats, *, columns: Integers, noise: float, n_jobs: int | None
) -> Local:
    """A local-linear ridge regression. `noise` is the size of a typical residual."""
    search = _location_search(sample, target, noise, n_jobs)
    return Local(
        search.fit("plane", sample, target, columns=columns, bandwidth_factor=1.5, size=0.05)
    )


def local_correction(
    sample: Sample,
    target: Floats,
    *,
    baseline: int,
    columns: Integers,
    noise: float,
    n_jobs: int | None,
) -> Local:
    """The column `baseline`, plus the mean of its residuals at the very nearest rows.

    It finds what a street or a day has in common, which is too fine for a subsample to show.
    """
    residuals = target - sample.points[:, baseline]
    search = replace(_location_search(sample, residuals, noise, n_jobs), reference_rows=FINE_ROWS)
    mean = search.fit("mean", sample, residuals, columns=columns, bandwidth_factor=0.3, size=1.0)
    return Local(mean, baseline=baseline)


def _location_search(sample: Sample, target: Floats, noise: float, n_jobs: int | None) -> Search:
    scored, rows = sample.thin(SCORED_ROWS)
    loss = location_loss(target[rows], scored.sample_weight, corner=0.2 * noise)
    return Search(scored, loss, n_jobs, log_size=Axis(-10.0, 6.0))


def local_log_scale(
    sample: Sample, sizes: Floats, *, columns: Integers, n_jobs: int | None
) -> FittedRegression:
    """The logarithm of the local mean of absolute residuals."""
    regression = replace(_local_mean(sample, sizes, scale_loss, columns, n_jobs), logarithm=True)
    return FittedRegression(regression, regression.held_out(sample, n_jobs))


def local_probability(
    sample: Sample, outcomes: Floats, *, columns: Integers, n_jobs: int | None
) -> FittedRegression:
    regression = _local_mean(sample, outcomes, probability_loss, columns, n_jobs)
    return FittedRegression(regression, regression.held_out(sample, n_jobs))


def _local_mean(
    sample: Sample,
    target: Floats,
    loss_for: Callable[[Floats, Floats], Loss],
    columns: Integers,
    n_jobs: int | None,
) -> Local:
    scored, rows = sample.thin(SCORED_ROWS)
    loss = loss_for(target[rows], scored.sample_weight)
    centre = float(np.average(target, weights=sample.sample_weight))
    prior = Axis(np.log(MEAN_PRIOR), np.log(MEAN_PRIOR))
    search = Search(scored, lambda values: loss(centre + values), n_jobs, log_size=prior)
    smoother = search.fit(
        "mean", sample, target - centre, columns=columns, bandwidth_factor=1.65, size=MEAN_PRIOR
    )
    return Local(smoother, centre)


def location_loss(targets: Floats, sample_weight: Floats, corner: float) -> Loss:
    """The Laplace likelihood at its best scale, with its kink rounded off over `corner`."""
    shares = sample_weight / sample_weight.sum()

    def loss(locations: Floats) -> tuple[float, Floats]:
        errors = np.hypot(locations - targets, corner)
        scale = shares @ errors
        return np.log(scale), shares * (locations - targets) / (errors * scale)

    return loss


def scale_loss(sizes: Floats, sample_weight: Floats) -> Loss:
    """The Laplace likelihood of absolute residuals."""
    shares = sample_weight / sample_weight.sum()

    def loss(scales: Floats) -> tuple[float, Floats]:
        scales = np.maximum(scales, MIN_SCALE)
        return shares @ (np.log(scales) + sizes / scales), shares * (scales - sizes) / scales**2

    return loss


def probability_loss(outcomes: Floats, sample_weight: Floats) -> Loss:
    """The Bernoulli likelihood."""
    shares = sample_weight / sample_weight.sum()

    def loss(probabilities: Floats) -> tuple[float, Floats]:
        of_outcome = np.where(outcomes, probabilities, 1 - probabilities).clip(1e-12)
        return -shares @ np.log(of_outcome), shares * (1 - 2 * outcomes) / of_outcome

    return loss
