"""The mixture of the members: f(t | x) = Σₖ πₖ fₖ(t | x), for the warped response t.

The shares πₖ maximise the cross-validated likelihood, by EM (Smyth and Wolpert 1999, "Linearly
combining density estimators via stacking"). Each member is then tuned again as a part of the sum.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import compress
from typing import Self, cast

import numpy as np

from condens._estimators.adaptive.additive import Additive
from condens._estimators.adaptive.features import Features, Regression, append_predictions
from condens._estimators.adaptive.kernel_member import KernelMember
from condens._estimators.adaptive.local import Local
from condens._estimators.adaptive.locations import Locations
from condens._estimators.adaptive.member import Candidate, Component, Member, Target
from condens._estimators.adaptive.members import MEMBER_KINDS, MEMBERS, Problem
from condens._estimators.adaptive.regressions import restore_regressions, save_regressions
from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.shares import best_shares
from condens._estimators.adaptive.tuning import SCORED_ROWS
from condens._types import Floats, State

# A member is dropped if its share is under this, or under that of this many rows.
MIN_SHARE, MIN_SHARE_ROWS = 0.02, 0.6
# Members with a share in this range are tuned again.
RETUNED_SHARES = (0.1, 0.95)


@dataclass(frozen=True)
class Stack:
    regressions: list[Regression]
    """The first is the additive model of the location."""
    members: dict[str, Member]
    shares: Floats

    @classmethod
    def fit(
        cls,
        sample: Sample,
        target: Target,
        *,
        tolerance: float,
        n_jobs: int | None,
    ) -> tuple[Self, Features]:
        """The stack, and the training rows with its regressions' held-out predictions."""
        locations = Locations(sample, target.values, n_jobs=n_jobs)
        problem = Problem(locations, target, tolerance)
        candidates = {name: found for name, fit in MEMBERS.items() if (found := fit(problem))}
        sample_weight = sample.thin(SCORED_ROWS)[0].sample_weight
        candidates = _those_that_pay(candidates, sample_weight)
        shares = _tune_together(list(candidates.values()), sample_weight)
        members = {name: candidate.member for name, candidate in candidates.items()}
        # The additive model is always kept, for its slopes and its effects.
        needed = [len(locations.embedded)]
        for member in members.values():
            needed.extend(member.columns)
        regressions = locations.features.regressions_for(needed)
        return cls(regressions, members, shares), locations.features

    @property
    def additive(self) -> Additive:
        """The additive model of the location, in all embedded columns."""
        return cast(Additive, self.regressions[0])

    def named_shares(self) -> dict[str, float]:
        """A member that was not kept has 0."""
        kept = zip(self.members, self.shares.tolist(), strict=True)
        return dict.fromkeys(MEMBERS, 0.0) | dict(kept)

    def narrowest_bandwidths(self) -> Floats:
        """For each embedded column, over all kernels that read it. Infinite if none does."""
        narrowest = np.full(len(self.additive.columns) + len(self.regressions), np.inf)
        smoothers = [part.smoother for part in self.regressions if isinstance(part, Local)]
        smoothers += [m.density for m in self.members.values() if isinstance(m, KernelMember)]
        for smoother in smoothers:
            np.minimum.at(narrowest, smoother.columns, np.exp(smoother.log_bandwidths))
        return narrowest[: len(self.additive.columns)]

    def predictions(self, points: Floats, n_jobs: int | None) -> Floats:
        """The points, with a column for each regression."""
        return append_predictions(self.regressions, points, n_jobs)

    def components(self, predictions: Floats) -> list[Component]:
        return [member.component(predictions) for member in self.members.values()]

    def save(self) -> State:
        members = {name: (member.kind, member.save()) for name, member in self.members.items()}
        regressions = save_regressions(self.regressions)
        return {"regressions": regressions, "members": members, "shares": self.shares}

    @classmethod
    def restore(cls, state: State) -> Self:
        members = {
            name: MEMBER_KINDS[kind].restore(member)
            for name, (kind, member) in state["members"].items()
        }
        return cls(restore_regressions(state["regressions"]), members, state["shares"])


def _those_that_pay(
    candidates: dict[str, Candidate], sample_weight: Floats
) -> dict[str, Candidate]:
    """Without the members whose share is hardly more than the prior gave them."""
    densities = np.array([candidate.densities for candidate in candidates.values()])
    shares = best_shares(densities, sample_weight)
    least = min(max(MIN_SHARE, MIN_SHARE_ROWS / sample_weight.sum()), shares.max())
    return dict(compress(candidates.items(), shares >= least))


def _tune_together(candidates: list[Candidate], sample_weight: Floats) -> Floats:
    densities = np.array([candidate.densities for candidate in candidates])
    shares = best_shares(densities, sample_weight)
    for index, candidate in enumerate(candidates):
        if RETUNED_SHARES[0] < shares[index] < RETUNED_SHARES[1]:
            others = np.delete(shares, index) @ np.delete(densities, index, axis=0)
            # At its true share a member would chase the few rows that the others miss.
            candidate.retune(others / (1 + shares[index]))
            densities[index] = candidate.densities
            shares = best_shares(densities, sample_weight)
    return shares
