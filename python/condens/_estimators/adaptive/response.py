"""The response's side of the adaptive estimator: from y to the members' target, and back.

The members see only the rows that are at no point mass, with their ties spread out, on a warped
scale. On the way back each member is unwarped and reflected at the limits, a heavy tail joins them,
and `Support` adds the masses. For a discrete y each whole number gets what lies in its cell.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Self

import numpy as np

from condens._backend.laws import (
    UNBOUNDED,
    Cells,
    Evaluator,
    Fitted,
    Law,
    Mixture,
    PerRow,
    Transformed,
)
from condens._bandwidth.ties import Ties
from condens._estimators.adaptive.hurdles import Hurdles, find_hurdles
from condens._estimators.adaptive.member import Component, Target, local_trend
from condens._estimators.adaptive.probability import Probability
from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.stack import Stack
from condens._estimators.adaptive.straightening import straightened
from condens._estimators.adaptive.warp import Warp
from condens._estimators.adaptive.warp_choice import choose_warp
from condens._response.masses import bump_width
from condens._response.rounding import Unrounded, unround, unround_whole_numbers
from condens._response.support import Support, cell_edges
from condens._response.tail import Tail, sinh_normal
from condens._types import ONE_THREAD, Floats, State

# The heavy tail about the trend has the weight of this share of a row.
TAIL_ROWS = 0.3
# In tuning, its density on the warped scale is at least this, or a far row would widen all kernels.
MIN_TAIL_DENSITY = 1e-3
# The search for bandwidths reflects kernels at a limit that is this near a row, in deviations.
MAX_MIRROR_DISTANCE = 0.5
# A member reaches at least this many scales from its location, however far out that lies.
ROOM = 3.0


@dataclass(frozen=True, kw_only=True)
class Response:
    support: Support
    hurdles: Hurdles
    probabilities: list[Probability]
    """Of each hurdle, given that y is at none of those before it."""
    warp: Warp
    tail_share: float
    """Of the heavy tail that follows the members' location and scale."""
    outer_tail: Tail | None = None
    """The far fainter one that passes the inferred limits."""
    reach: tuple[float, float] = UNBOUNDED
    """On the warped scale, how far the members go towards a long tail."""

    @classmethod
    def fit(
        cls, support: Support, sample: Sample, y: Floats, n_jobs: int | None
    ) -> tuple[Self, Sample, Target]:
        """The response's side, and the rows and the target that it leaves to the members."""
        probabilities = []
        hurdles = find_hurdles(support, sample, y)
        if not support.is_discrete:
            support = replace(support, point_masses=np.sort(hurdles.values))
        for value in hurdles.values:
            if (y == value).all():
                break  # This last mass takes what remains, and its rows stand in for the rest.
            probabilities.append(Probability.fit(sample, (y == value).astype(float), n_jobs))
            others = np.flatnonzero(y != value)
            # The members need two rows, and one may stand for both.
            others = np.resize(others, max(len(others), 2))
            sample, y = sample.take(others), y[others]

        limits = cell_edges(hurdles.limits) if support.is_discrete else support.limits
        spread_out, half_widths = (
            unround_whole_numbers(y) if support.is_discrete else _unround(y, limits)
        )
        warp = straightened(choose_warp(sample, spread_out), sample, spread_out)
        values, slopes = warp(spread_out), warp.slope(spread_out)
        tail_share = TAIL_ROWS / sample.sample_weight.sum()
        # The trend is not known yet, so the search for it is floored by a tail about the median.
        tail_densities = Tail.fit(spread_out, sample.sample_weight).density(spread_out)
        mirrors = warp(np.array(limits))
        is_near = np.abs(mirrors - [values.min(), values.max()]) <= MAX_MIRROR_DISTANCE
        target = Target(
            values=values,
            half_widths=half_widths * slopes,
            floors=tail_share * np.maximum(tail_densities / slopes, MIN_TAIL_DENSITY),
            mirrors=mirrors[is_near],
            y=y,
            is_discrete=support.is_discrete,
        )
        response = cls(
            support=support,
            hurdles=hurdles,
            probabilities=probabilities,
            warp=warp,
            tail_share=tail_share,
            reach=warp.reach(spread_out),
        )
        return response, sample, target

    def completed(self, stack: Stack, held_out: Sample, target: Target) -> Self:
        """With what needs the fitted members. `held_out` has their regressions' predictions."""
        _, scales = local_trend(stack.components(held_out.points), stack.shares)
        narrowest = float(np.quantile(scales / self.warp.slope(target.y), 0.01))
        tail = Tail.fit(target.y, held_out.sample_weight, narrowest=narrowest)
        return replace(self, outer_tail=tail)

    @property
    def has_rest(self) -> bool:
        """Whether some row is at no point mass. If none is, the last mass has no regression."""
        return len(self.probabilities) == len(self.hurdles.values)

    def keeping_mean(self, components: list[Component], shares: Floats, mean: float) -> Self:
        """With y rescaled, so that the members' means at their rows average to this `mean`."""
        law = self._unwarped(components, shares, self._limits(self.support.limits))
        means = Evaluator(law, rows=len(components[0].location)).moments(ONE_THREAD).mean
        factor = mean / float(means.mean())
        warp = replace(self.warp, origin=factor * self.warp.origin, unit=factor * self.warp.unit)
        return replace(self, warp=warp)

    def warped(self, y: Floats) -> Floats:
        """From y as it was given to the members' scale."""
        return self.warp(self.support.step.counts(y))

    def law(
        self,
        components: list[Component],
        shares: Floats,
        *,
        coded: Floats,
        points: Floats,
        n_jobs: int | None,
    ) -> Law:
        """The law of y at some rows, which are given as `coded` and as embedded `points`."""
        support = self.support
        rest = self._unwarped(components, shares, self._limits(support.limits_at(coded)))
        return support.law(
            Cells(rest) if support.is_discrete else rest,
            coded=coded,
            masses=self.masses(points, n_jobs),
            tail=self.outer_tail,
        )

    def masses(self, points: Floats, n_jobs: int | None) -> dict[float, Floats]:
        """The probability of each hurdle."""
        masses = {}
        remaining = np.ones(len(points))
        for value, probability in zip_longest(self.hurdles.values, self.probabilities):
            masses[value] = remaining * (
                probability(points, n_jobs).clip(0, 1) if probability else 1
            )
            remaining = remaining - masses[value]
        return masses

    def _limits(self, if_continuous: tuple[PerRow, PerRow]) -> tuple[PerRow, PerRow]:
        return cell_edges(self.hurdles.limits) if self.support.is_discrete else if_continuous

    def _unwarped(
        self, components: list[Component], shares: Floats, limits: tuple[PerRow, PerRow]
    ) -> Law:
        """The mixture of the members and the heavy tail, on the scale of y."""
        laws = [self._member_law(component, limits) for component in components]
        laws.append(self._local_tail(*local_trend(components, shares), limits))
        return Mixture(laws, [*((1 - self.tail_share) * s for s in shares), self.tail_share])

    def _member_law(self, component: Component, limits: tuple[PerRow, PerRow]) -> Law:
        """It is reflected at the limits, and at its reach.

        A wide scale times another row's large residual lands far beyond all rows, and unwarping
        would let that rare value set the variance.
        """
        location, scale, residual = component
        location = location.clip(*(self.warp(np.atleast_1d(limit)) for limit in limits))
        lower, upper = limits
        room = ROOM * np.minimum(scale, 1)
        if isinstance(residual, Fitted) and np.isfinite(self.reach[0]):
            lower = np.maximum(lower, self.warp.inverse(np.minimum(self.reach[0], location - room)))
        if isinstance(residual, Fitted) and np.isfinite(self.reach[1]):
            upper = np.minimum(upper, self.warp.inverse(np.maximum(self.reach[1], location + room)))
        # Between two limits a wider law would be no flatter, and take ever more reflections.
        scale = np.minimum(scale, self.warp(np.atleast_1d(upper)) - self.warp(np.atleast_1d(lower)))
        return Transformed(residual, location, scale, self.warp, (lower, upper))

    def _local_tail(self, location: Floats, scale: Floats, limits: tuple[PerRow, PerRow]) -> Law:
        """It is heavy on the scale of y. Unwarping it as well would make its moments huge."""
        warped = [location, location - scale, location + scale]
        centre, below, above = (self.warp.inverse(t) for t in warped)
        centre = centre.clip(*limits)
        spread = np.minimum((above - below) / 2, limits[1] - limits[0])
        spread = np.maximum(spread, np.spacing(np.abs(centre)))
        lower, upper = ((limit - centre) / spread for limit in limits)
        return Transformed(sinh_normal(0.0, 1.0, (lower, upper)), centre, spread, bounds=limits)

    def save(self) -> State:
        return {
            "support": self.support.save(),
            "hurdles": self.hurdles._asdict(),
            "probabilities": [probability.save() for probability in self.probabilities],
            "warp": self.warp.save(),
            "tail_share": self.tail_share,
            "outer_tail": self.outer_tail and self.outer_tail.save(),
            "reach": self.reach,
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(
            support=Support.restore(state["support"]),
            hurdles=Hurdles(**state["hurdles"]),
            probabilities=list(map(Probability.restore, state["probabilities"])),
            warp=Warp.restore(state["warp"]),
            tail_share=state["tail_share"],
            outer_tail=state["outer_tail"] and Tail.restore(state["outer_tail"]),
            reach=state["reach"],
        )


def _unround(y: Floats, limits: tuple[float, float]) -> Unrounded:
    """Ties are found on a warped scale, on which the small values of a skewed y stay apart."""
    if not np.ptp(y):
        offsets, half_widths = unround_whole_numbers(np.zeros(len(y)))
        width = bump_width(float(y[0]), limits)
        return Unrounded(y + width * offsets, width * half_widths)
    ties = Ties.find(Warp.candidates(y)[0].standardising(y)(y), spread=1.0)
    if not ties.any:
        return Unrounded(y, np.zeros(len(y)))
    values = np.full(len(ties.values), np.inf)
    np.minimum.at(values, ties.of_row, y)
    return unround(replace(ties, values=values), limits)
