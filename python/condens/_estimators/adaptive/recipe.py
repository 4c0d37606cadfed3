"""From coded columns to a law at any point.

The law is a mixture of parts: three members, which are kernel densities about different trends; a
heavy tail; and a narrow bump at each point mass. Each part is a kernel estimator of the core, which
is shifted and scaled at each point and then unwarped.
"""

from dataclasses import dataclass

import numpy as np

from condens import _core
from condens._backend.estimator import Estimator
from condens._backend.model import Model, Settings
from condens._bandwidth.rules import centre_and_spread
from condens._estimators.adaptive.additive import AdditiveFitter
from condens._estimators.adaptive.members import Member, Response, fit_members
from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.scales import Embedding, Warp
from condens._estimators.adaptive.smoother import REFERENCE_ROWS
from condens._estimators.adaptive.ties import Ties
from condens._estimators.adaptive.trend import Chance, Regressions, Trend
from condens._input.training import Training
from condens._types import Floats

# The heavy tail has the weight of this share of a row.
TAIL_ROWS = 0.3
# A point mass is a normal bump, this share of the response's spread wide.
BUMP_WIDTH = 0.01
# In log likelihood for each row.
CLEAR_GAIN = 0.05
METHOD = "rnw"
_UNBOUNDED = (-np.inf, np.inf)


@dataclass(frozen=True)
class Tail:
    """The sinh of a normal, which keeps every log density moderate and every moment finite."""

    weight: float
    warp: Warp

    @classmethod
    def fit(cls, y: Floats, masses: Floats) -> "Tail":
        centre, spread = centre_and_spread(y, masses)
        deviations = Warp(centre, spread)(y).clip(-20, 20)
        scale = spread * max(1.0, float(np.sqrt(np.average(deviations**2, weights=masses))))
        return cls(TAIL_ROWS / masses.sum(), Warp(centre, scale, (-1e100, 1e100)))

    def weighted_density(self, y: Floats) -> Floats:
        return (
            self.weight * np.exp(-0.5 * self.warp(y) ** 2) * self.warp.slope(y) / np.sqrt(2 * np.pi)
        )


@dataclass(frozen=True)
class PointMass:
    bump: Warp
    chance: Chance
    """Given that y is at none of the masses before this one."""


@dataclass(frozen=True)
class Recipe:
    embedding: Embedding
    bounds: tuple[float, float]
    point_masses: list[PointMass]
    smooth_bounds: tuple[float, float]
    """The members' bounds. A mass at an end of the range is censoring: nothing lies beyond it."""
    warp: Warp
    span: tuple[float, float]
    """Locations are kept in this range, on the warped scale."""
    tail: Tail
    trend: Trend
    members: list[Member]
    shares: Floats
    tolerance: float

    @classmethod
    def fit(cls, training: Training, gap: int, tolerance: float, n_jobs: int | None) -> "Recipe":
        X = np.reshape(training.predictors, (-1, len(training.y))).T
        unordered = np.array([column.kind == "unordered" for column in training.schema.used])
        embedding, ties = Embedding.choose(X, unordered), Ties.find(training.y)
        masses = np.ones(len(X)) if training.sample_weight is None else training.sample_weight
        sample, y = Sample.arrange(
            embedding(X),
            len(embedding.warps),
            ties.values[ties.of_row],
            masses,
            training.times,
            gap,
        )
        point_masses, (lower, upper) = [], training.y_bounds
        bump_width = BUMP_WIDTH * centre_and_spread(y, None)[1]
        for value in ties.point_masses().tolist():
            chance = Chance.fit(sample, (y == value).astype(float), n_jobs)
            point_masses.append(PointMass(Warp(value, bump_width), chance))
            sample, y = sample.take(np.flatnonzero(y != value)), y[y != value]
            lower = value if value == ties.values[0] else lower
            upper = value if value == ties.values[-1] else upper

        y, half_widths = Ties.find(y).unrounded(lower, upper)
        warp, tail = _choose_warp(sample, y), Tail.fit(y, sample.masses)
        response = _warped_response(y, half_widths, warp, tail, (lower, upper))
        fitter = Regressions(sample, response.values, n_jobs)
        trend, locations, scales = Trend.fit(fitter, response.values)
        members, shares = fit_members(
            sample, response, _with_raw(locations, scales), fitter.columns, n_jobs
        )
        room = np.ptp(response.values) / 2
        span = float(response.values.min() - room), float(response.values.max() + room)
        return cls(
            embedding,
            training.y_bounds,
            point_masses,
            (lower, upper),
            warp,
            span,
            tail,
            trend,
            members,
            shares,
            tolerance,
        )

    def law(self) -> Estimator:
        """The core's estimator, which takes the points that `place` makes."""
        parts = []
        for member in self.members:
            density = member.density
            columns = [*density.predictors, (1 - density.shrinkage) * density.responses]
            model = self._model(
                columns, density.sample.masses, density.smoothing, np.exp(density.log_size)
            )
            parts.append(
                (
                    model.core,
                    density.columns.tolist(),
                    density.widening,
                    self.warp,
                    self.smooth_bounds,
                )
            )
        normal = self._model([np.zeros(1)], np.ones(1), ([], []), 1.0)
        warps = [self.tail.warp, *(mass.bump for mass in self.point_masses)]
        parts += [(normal.core, [], (0.0, 1.0), warp, self.bounds) for warp in warps]
        return Estimator(_core.stack(len(self.embedding.columns), parts))

    def place(self, X: Floats, n_jobs: int | None) -> Floats:
        """For each row: its point, then each part's share, location and scale."""
        points = self.embedding(X)
        locations, scales = self.trend(points, n_jobs)
        # A trend that is followed beyond the data is in doubt by half of what it adds there.
        beyond = locations[0] - self.trend.additive(self.embedding.clip(points))
        trends = _with_raw(locations.clip(*self.span), np.hypot(scales, beyond / 2))

        zeros, remaining, bumps = np.zeros(len(X)), np.ones(len(X)), []
        for mass in self.point_masses:
            chance = mass.chance(points, n_jobs).clip(1e-9, 1 - 1e-9)
            bumps += [remaining * chance, zeros, zeros + 1]
            remaining = remaining * (1 - chance)
        members = []
        for member, share, (location, scale) in zip(self.members, self.shares, trends, strict=True):
            share = share * (1 - self.tail.weight) * remaining
            members += [share, location + member.offset * scale, member.unit * scale]
        tail = [self.tail.weight * remaining, zeros, zeros + 1]
        return np.column_stack([points, *members, *tail, *bumps])

    def _model(
        self, columns: list[Floats], masses: Floats, smoothing: "_core.Smoothing", width: float
    ) -> Model:
        settings = Settings(
            method=METHOD,
            bandwidths=smoothing[0],
            discrete=smoothing[1],
            y_bandwidth=width,
            y_bounds=_UNBOUNDED,
            tolerance=self.tolerance,
        )
        return Model(columns, settings, sample_weight=masses, threads=(1, None))


def _with_raw(locations: Floats, scales: Floats) -> list[tuple[Floats, Floats]]:
    """Each member's location and scale. The first takes the response as it is."""
    count = locations.shape[1]
    return [(np.zeros(count), np.ones(count)), *zip(locations, scales, strict=True)]


def _choose_warp(sample: Sample, y: Floats) -> Warp:
    """The least skewed warp, unless an additive model fits clearly better on another."""
    warps = [warp.standardising(y) for warp in Warp.candidates(y)]
    if len(warps) == 1:
        return warps[0]
    some, rows = sample.thin(REFERENCE_ROWS)
    fitter = AdditiveFitter(some)
    losses = [
        fitter.misfit(warp(y[rows])) - np.average(np.log(warp.slope(y[rows])), weights=some.masses)
        for warp in warps
    ]
    return warps[int(np.argmin(losses)) if min(losses) < losses[0] - CLEAR_GAIN else 0]


def _warped_response(
    y: Floats, half_widths: Floats, warp: Warp, tail: Tail, bounds: tuple[float, float]
) -> Response:
    slopes, mirrors = warp.slope(y), warp(np.array(bounds))
    floors = tail.weighted_density(y) / slopes + 1e-100
    return Response(warp(y), half_widths * slopes, floors, mirrors[np.isfinite(mirrors)])
