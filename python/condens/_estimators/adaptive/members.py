"""The list of members. To add one, write a function here and name it in `MEMBERS`."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from condens._estimators.adaptive.boosting import boost
from condens._estimators.adaptive.kernel_member import KernelCandidate, KernelMember, Trend
from condens._estimators.adaptive.local import MIN_SCALE, local_log_scale
from condens._estimators.adaptive.locations import MAX_SMALL_ROWS, Locations, largest
from condens._estimators.adaptive.member import Candidate, Member, Target
from condens._estimators.adaptive.tuning import SCORED_ROWS
from condens._types import Floats, Integers

# On a large table, no member is fitted about a location whose error is this much over the best.
MAX_EXCESS_LOSS = 0.03
# On a large table, the raw member is also tried on this many columns and no prediction.
RAW_COLUMNS = 10
# Rounding is fine if half of a cell is under this share of a typical residual.
FINE_ROUNDING = 0.05


@dataclass(frozen=True)
class Problem:
    """What the members are fitted to."""

    locations: Locations
    target: Target
    tolerance: float

    def residual_sizes(self, location: int) -> Floats:
        return abs(self.target.values - self.locations.sample.points[:, location]) + MIN_SCALE

    def additive_log_scale(self, location: int) -> int:
        sizes = self.residual_sizes(location)
        # The offset keeps a residual that is nearly zero from being an outlier in its logarithm.
        offset = 0.3 * np.average(sizes, weights=self.locations.sample.sample_weight)
        fit = self.locations.additive_fitter.mean(np.log(sizes + offset))
        return self.locations.features.add(fit)

    def trend(self, location: int, log_scale: int) -> Trend:
        values = self.target.values
        room = np.ptp(values) / 2
        return Trend(location, log_scale, (float(values.min() - room), float(values.max() + room)))

    def is_outdone(self, location: int) -> bool:
        return self.locations.is_large and self.locations.excess_loss(location) > MAX_EXCESS_LOSS

    def hides_ties(self) -> bool:
        """On many rows, a spike on each repeated y would win the likelihood but say little of x."""
        noise = np.median(self.residual_sizes(self.locations.best))
        is_fine = np.median(self.target.half_widths) < FINE_ROUNDING * noise
        return len(self.target.values) > MAX_SMALL_ROWS and bool(is_fine)

    def kernel_candidate(self, trend: Trend | None, columns: Integers) -> Candidate:
        sample = self.locations.sample
        if trend is None and self.hides_ties():
            # No two different responses are closer than this, so only equal ones are hidden.
            sample = replace(sample, tie=math.ulp(0))
        return KernelCandidate(
            sample,
            self.target,
            trend,
            columns=columns,
            tolerance=self.tolerance,
            n_jobs=self.locations.n_jobs,
        )


def raw(problem: Problem) -> Candidate:
    """No trend. It suits several modes whose weights change with x."""
    locations = problem.locations
    on_location = problem.kernel_candidate(None, locations.density_columns(locations.best))
    if not locations.is_large:
        return on_location
    # Given the location, the search would never find that a row's nearest neighbours say more.
    on_columns = problem.kernel_candidate(None, largest(locations.importances, RAW_COLUMNS))
    weights = locations.sample.thin(SCORED_ROWS)[0].sample_weight
    return max(on_location, on_columns, key=lambda own: float(weights @ np.log(own.densities)))


def additive(problem: Problem) -> Candidate | None:
    """An additive location and log scale. It suits many columns, or few rows."""
    location = problem.locations.additive
    if problem.is_outdone(location):
        return None
    trend = problem.trend(location, problem.additive_log_scale(location))
    return problem.kernel_candidate(trend, problem.locations.density_columns(location))


def local(problem: Problem) -> Candidate | None:
    """The blend of all locations, and a local scale. It suits interactions in a few columns."""
    locations = problem.locations
    if locations.is_large:
        return None
    location = locations.best
    log_scale = local_log_scale(
        locations.sample,
        problem.residual_sizes(location),
        columns=locations.kernel_columns,
        n_jobs=locations.n_jobs,
    )
    trend = problem.trend(location, locations.features.add(log_scale))
    return problem.kernel_candidate(trend, locations.kernel_columns)


def boosted(problem: Problem) -> Candidate | None:
    """The blend of all locations, and a boosted log scale. It suits large and wide tables."""
    locations = problem.locations
    if not (locations.is_large or locations.trees_pay):
        return None
    baseline = problem.additive_log_scale(locations.best)
    fit, _ = boost(
        locations.sample,
        problem.residual_sizes(locations.best),
        "log scale",
        columns=locations.with_predictions(locations.embedded, locations.best, baseline),
        baseline=baseline,
        n_jobs=locations.n_jobs,
    )
    log_scale = locations.features.add(fit)
    trend = problem.trend(locations.best, log_scale)
    return problem.kernel_candidate(trend, locations.density_columns(locations.best, log_scale))


# A function gives None if its member is not worth fitting.
MEMBERS: dict[str, Callable[[Problem], Candidate | None]] = {
    "raw": raw,
    "additive": additive,
    "local": local,
    "boosted": boosted,
}
# The classes of fitted members, by their names in a saved state.
MEMBER_KINDS: dict[str, type[Member]] = {KernelMember.kind: KernelMember}
