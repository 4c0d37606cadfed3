"""The list of members. To add one, write a function here and name it in `MEMBERS`."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from condens._estimators.adaptive.kernel_member import KernelCandidate, KernelMember, Trend
from condens._estimators.adaptive.local import MIN_SCALE, local_location, local_log_scale
from condens._estimators.adaptive.member import Candidate, Member, Target
from condens._estimators.adaptive.regressions import Regressions
from condens._estimators.adaptive.sample import Sample


class Problem(Regressions):
    """What the members are fitted to, and the regressions that they share."""

    def __init__(
        self, sample: Sample, target: Target, *, tolerance: float, n_jobs: int | None
    ) -> None:
        super().__init__(sample, target.values, n_jobs)
        self.response = target
        self.tolerance = tolerance
        self.additive_location = self.features.add(self.additive.mean(target.values))

    def residual_sizes(self, location: int) -> np.ndarray:
        return abs(self.target - self.sample.points[:, location]) + MIN_SCALE

    def trend(self, location: int, log_scale: int) -> Trend:
        room = np.ptp(self.target) / 2
        span = float(self.target.min() - room), float(self.target.max() + room)
        return Trend(location, log_scale, span)

    def kernel_candidate(self, trend: Trend | None) -> Candidate:
        return KernelCandidate(
            self.sample,
            self.response,
            trend,
            columns=self.kernel_columns,
            tolerance=self.tolerance,
            n_jobs=self.n_jobs,
        )


def raw(problem: Problem) -> Candidate:
    """No trend. It suits several modes whose weights change with x."""
    return problem.kernel_candidate(None)


def additive(problem: Problem) -> Candidate:
    """An additive location and log scale. It suits many columns, or few rows."""
    sizes = problem.residual_sizes(problem.additive_location)
    # The offset keeps a residual that is nearly zero from being an outlier in its logarithm.
    offset = 0.3 * np.average(sizes, weights=problem.sample.sample_weight)
    log_scale = problem.features.add(problem.additive.mean(np.log(sizes + offset)))
    return problem.kernel_candidate(problem.trend(problem.additive_location, log_scale))


def local(problem: Problem) -> Candidate:
    """A local-linear location and a local scale. It suits interactions."""
    columns, n_jobs = problem.kernel_columns, problem.n_jobs
    noise = float(np.median(problem.residual_sizes(problem.additive_location)))
    location = problem.features.add(
        local_location(problem.sample, problem.target, columns=columns, noise=noise, n_jobs=n_jobs)
    )
    sizes = problem.residual_sizes(location)
    log_scale = problem.features.add(
        local_log_scale(problem.sample, sizes, columns=columns, n_jobs=n_jobs)
    )
    return problem.kernel_candidate(problem.trend(location, log_scale))


MEMBERS: dict[str, Callable[[Problem], Candidate]] = {
    "raw": raw,
    "additive": additive,
    "local": local,
}
# The classes of fitted members, by their names in a saved state.
MEMBER_KINDS: dict[str, type[Member]] = {KernelMember.kind: KernelMember}
