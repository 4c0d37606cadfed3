"""What is decided about y: its point masses, its warp and a heavy tail.

The law is a mixture of the members, each unwarped and reflected at the bounds; a heavy tail; and a
narrow bump at each point mass. The members see only the rows that are at no mass.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from condens._backend.laws import Law, Mixture, Normal, Transformed
from condens._bandwidth.rules import centre_and_spread
from condens._estimators.adaptive.member import Component, Target
from condens._estimators.adaptive.probability import Probability
from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.ties import Ties
from condens._estimators.adaptive.warp import Warp
from condens._saving.saved import State
from condens._types import Floats

# The heavy tail has the weight of this share of a row.
TAIL_ROWS = 0.3
# A point mass is a normal bump, this share of the response's spread wide.
BUMP_WIDTH = 0.01


@dataclass(frozen=True)
class Tail:
    """The sinh of a normal, which keeps every log density moderate and every moment finite."""

    weight: float
    warp: Warp

    @classmethod
    def fit(cls, y: Floats, sample_weight: Floats) -> Self:
        centre, spread = centre_and_spread(y, sample_weight)
        deviations = Warp(centre, spread)(y).clip(-20, 20)
        scale = spread * max(1.0, float(np.sqrt(np.average(deviations**2, weights=sample_weight))))
        return cls(TAIL_ROWS / sample_weight.sum(), Warp(centre, scale, (-1e100, 1e100)))

    def weighted_density(self, y: Floats) -> Floats:
        normal = np.exp(-0.5 * self.warp(y) ** 2) / np.sqrt(2 * np.pi)
        return self.weight * normal * self.warp.slope(y)


@dataclass(frozen=True)
class PointMass:
    bump: Warp
    probability: Probability
    """Given that y is at none of the masses before this one."""


@dataclass(frozen=True, kw_only=True)
class Response:
    bounds: tuple[float, float]
    point_masses: list[PointMass]
    smooth_bounds: tuple[float, float]
    """The members' bounds. A mass at an end of the range is censoring: nothing lies beyond it."""
    warp: Warp
    tail: Tail

    @classmethod
    def fit(
        cls, sample: Sample, y: Floats, bounds: tuple[float, float], n_jobs: int | None
    ) -> tuple[Self, Sample, Target]:
        """The response's side, and the rows and the target that it leaves to the members."""
        ties = Ties.find(y)
        y = ties.values[ties.of_row]
        lower, upper = bounds
        bump_width = BUMP_WIDTH * centre_and_spread(y)[1]
        point_masses = []
        for value in ties.point_masses().tolist():
            probability = Probability.fit(sample, (y == value).astype(float), n_jobs)
            point_masses.append(PointMass(Warp(value, bump_width), probability))
            sample, y = sample.take(np.flatnonzero(y != value)), y[y != value]
            lower = value if value == ties.values[0] else lower
            upper = value if value == ties.values[-1] else upper

        y, half_widths = Ties.find(y).unrounded(lower, upper)
        warp = Warp.candidates(y)[0].standardising(y)
        tail = Tail.fit(y, sample.sample_weight)
        slopes = warp.slope(y)
        mirrors = warp(np.array([lower, upper]))
        target = Target(
            values=warp(y),
            half_widths=half_widths * slopes,
            floors=tail.weighted_density(y) / slopes + 1e-100,
            mirrors=mirrors[np.isfinite(mirrors)],
        )
        response = cls(
            bounds=bounds,
            point_masses=point_masses,
            smooth_bounds=(lower, upper),
            warp=warp,
            tail=tail,
        )
        return response, sample, target

    def law(
        self, points: Floats, components: list[Component], shares: Floats, n_jobs: int | None
    ) -> Law:
        """The law of y at embedded `points`, from the members' components and their shares."""
        lower, upper = self.warp(np.array(self.smooth_bounds))
        members = [
            Transformed(residual, location.clip(lower, upper), scale, self.warp, self.smooth_bounds)
            for location, scale, residual in components
        ]
        tail = Transformed(Normal(), warp=self.tail.warp, bounds=self.bounds)
        law = Mixture([*members, tail], [*(1 - self.tail.weight) * shares, self.tail.weight])
        for mass in reversed(self.point_masses):
            probability = mass.probability(points, n_jobs).clip(1e-9, 1 - 1e-9)
            bump = Transformed(Normal(), warp=mass.bump, bounds=self.bounds)
            law = Mixture([bump, law], [probability, 1 - probability])
        return law

    def save(self) -> State:
        masses = [(mass.bump.save(), mass.probability.save()) for mass in self.point_masses]
        return {
            "bounds": self.bounds,
            "point_masses": masses,
            "smooth_bounds": self.smooth_bounds,
            "warp": self.warp.save(),
            "tail": (self.tail.weight, self.tail.warp.save()),
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        tail_weight, tail_warp = state["tail"]
        return cls(
            bounds=state["bounds"],
            point_masses=[
                PointMass(Warp.restore(bump), Probability.restore(probability))
                for bump, probability in state["point_masses"]
            ],
            smooth_bounds=state["smooth_bounds"],
            warp=Warp.restore(state["warp"]),
            tail=Tail(tail_weight, Warp.restore(tail_warp)),
        )
