"""Regressions for the location and the scale of the response, and for its point masses."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit

from condens._estimators.adaptive.additive import Additive, AdditiveFitter
from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.smoother import SCORED_ROWS, Loss, Search, Smoother
from condens._types import Floats, Integers

# The kernel smoothers see at most this many columns. The additive models see them all.
MOST_COLUMNS = 20
# A level is drawn to the overall mean by this share of a row.
LEVEL_PRIOR = 0.05
# In a blend, each side starts with this share of a row.
BLEND_PRIOR = 0.3
# Scales are in standard deviations of the warped response.
LEAST_SCALE, LARGEST_LOG_SCALE = 1e-6, 3.0


def _robust_loss(targets: Floats, masses: Floats, corner: float) -> Loss:
    """The Laplace likelihood at its best scale, with its kink rounded off."""

    def loss(values: Floats) -> tuple[float, Floats]:
        errors = np.hypot(values - targets, corner)
        total = np.sum(masses * errors)
        return np.log(total / masses.sum()), masses * (values - targets) / (errors * total)

    return loss


def _scale_loss(sizes: Floats, masses: Floats, mean: float) -> Loss:
    """The Laplace likelihood of absolute residuals, for scales measured from `mean`."""
    shares = masses / masses.sum()

    def loss(values: Floats) -> tuple[float, Floats]:
        scales = np.maximum(values + mean, LEAST_SCALE)
        return shares @ (np.log(scales) + sizes / scales), shares * (scales - sizes) / scales**2

    return loss


def _bernoulli_loss(outcomes: Floats, masses: Floats, mean: float) -> Loss:
    """For probabilities measured from `mean`."""
    shares = masses / masses.sum()

    def loss(values: Floats) -> tuple[float, Floats]:
        chances = np.where(outcomes, values + mean, 1 - values - mean).clip(1e-12)
        return -np.sum(shares * np.log(chances)), shares * (1 - 2 * outcomes) / chances

    return loss


def _best_blend(loss: Loss, first: Floats, second: Floats, count: float) -> float:
    """The share of `first`."""

    def objective(share: float) -> float:
        blend = second + share * (first - second)
        return count * loss(blend)[0] - BLEND_PRIOR * np.log(share * (1 - share))

    return float(minimize_scalar(objective, bounds=(0, 1), options={"xatol": 0.01}).x)


class Regressions:
    """Fits regressions to one sample. Each fit comes with its cross-validated predictions."""

    def __init__(self, sample: Sample, response: Floats, n_jobs: int | None) -> None:
        self.sample, self.n_jobs = sample, n_jobs
        self.additive = AdditiveFitter(sample)
        self.columns = self._screen(response)

    def plane(self, response: Floats, corner: float) -> tuple[Smoother, Floats]:
        """The local-linear mean."""
        scored, rows = self.sample.thin(SCORED_ROWS)
        loss = _robust_loss(response[rows], scored.masses, corner)
        search = Search(scored, loss, self.n_jobs, size_bounds=(-10.0, 6.0))
        plane = search.fit("plane", self.sample, response, self.columns, start=(1.5, 0.05))
        return plane, plane(self.sample, self.n_jobs)

    def level(
        self, response: Floats, loss_of: Callable[[Floats, Floats, float], Loss]
    ) -> tuple["Level", Floats]:
        """The local mean."""
        scored, rows = self.sample.thin(SCORED_ROWS)
        mean = float(np.average(response, weights=self.sample.masses))
        loss = loss_of(response[rows], scored.masses, mean)
        search = Search(scored, loss, self.n_jobs, size_bounds=(np.log(LEVEL_PRIOR),) * 2)
        start = 1.65, LEVEL_PRIOR
        level = Level(mean, search.fit("level", self.sample, response - mean, self.columns, start))
        return level, level(self.sample, self.n_jobs)

    def _screen(self, response: Floats) -> Integers:
        """The columns with the most additive effect on the location and the scale."""
        points = self.sample.points
        if points.shape[1] <= MOST_COLUMNS:
            return np.arange(points.shape[1])
        location, held_out = self.additive.mean(response)
        scale, _ = self.additive.mean(abs(response - held_out))
        effects = np.hypot(location.spreads(points), scale.spreads(points))
        return np.sort(np.argsort(-effects)[:MOST_COLUMNS])


@dataclass(frozen=True)
class Level:
    mean: float
    deviation: Smoother

    def __call__(self, at: Floats | Sample, n_jobs: int | None) -> Floats:
        return self.mean + self.deviation(at, n_jobs)


@dataclass(frozen=True)
class Trend:
    """Two estimates of the location and the scale: an additive one, and one with interactions."""

    additive: Additive
    additive_log_scale: Additive
    plane: Smoother
    plane_share: float
    local_scale: Level

    @classmethod
    def fit(cls, fitter: Regressions, response: Floats) -> tuple["Trend", Floats, Floats]:
        """The trend, and its cross-validated locations and scales, each of shape (2, rows)."""
        masses = fitter.sample.masses
        additive, smooth = fitter.additive.mean(response)
        corner = 0.2 * float(np.median(abs(response - smooth))) + LEAST_SCALE
        plane, planar = fitter.plane(response, corner)
        share = _best_blend(
            _robust_loss(response, masses, 3 * corner), planar, smooth, masses.sum()
        )
        locations = _locations(smooth, planar, share)

        sizes = abs(response - locations) + LEAST_SCALE
        local_scale, local = fitter.level(sizes[1], _scale_loss)
        # The offset keeps a residual that is nearly zero from being an outlier in its logarithm.
        log_scale, logs = fitter.additive.mean(np.log(sizes[0] + 0.3 * local.clip(0)))
        return cls(additive, log_scale, plane, share, local_scale), locations, _scales(logs, local)

    def __call__(self, points: Floats, n_jobs: int | None) -> tuple[Floats, Floats]:
        return (
            _locations(self.additive(points), self.plane(points, n_jobs), self.plane_share),
            _scales(self.additive_log_scale(points), self.local_scale(points, n_jobs)),
        )


def _locations(additive: Floats, planar: Floats, plane_share: float) -> Floats:
    return np.array([additive, additive + plane_share * (planar - additive)])


def _scales(additive_logs: Floats, local: Floats) -> Floats:
    return np.array([np.exp(additive_logs.clip(max=LARGEST_LOG_SCALE)), local]).clip(LEAST_SCALE)


@dataclass(frozen=True)
class Chance:
    """The probability of an outcome: a blend of an additive logistic model and a local share."""

    log_odds: Additive
    local: Level
    additive_share: float

    @classmethod
    def fit(cls, sample: Sample, outcomes: Floats, n_jobs: int | None) -> "Chance":
        fitter = Regressions(sample, outcomes, n_jobs)
        log_odds, held_out = fitter.additive.log_odds(outcomes)
        local, shares = fitter.level(outcomes, _bernoulli_loss)
        loss = _bernoulli_loss(outcomes, sample.masses, 0.0)
        return cls(log_odds, local, _best_blend(loss, expit(held_out), shares, sample.masses.sum()))

    def __call__(self, points: Floats, n_jobs: int | None) -> Floats:
        local = self.local(points, n_jobs)
        return local + self.additive_share * (expit(self.log_odds(points)) - local)
