"""Kernel densities of the response about a trend, and their stacking."""

from dataclasses import dataclass, replace

import numpy as np

from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.smoother import REFERENCE_ROWS, SCORED_ROWS, Search, Smoother
from condens._types import Floats, Integers

# No kernel is narrower than this many half cells of a rounded response, which would draw its steps.
ROUNDING = 0.8
NARROWEST = 1e-3
# In the stacking, each member starts with this share of a row.
PSEUDO_COUNT = 0.3
# Members with a share in this range are tuned again, as parts of the stack.
JOINT_SHARES = (0.1, 0.95)


@dataclass(frozen=True)
class Response:
    """The warped response, with what the likelihood needs to know of each row."""

    values: Floats
    half_widths: Floats
    """Half the width of the cell that was rounded to it."""
    floors: Floats
    """The density of the heavy tail there, times the tail's weight."""
    mirrors: Floats
    """The finite bounds, at which kernels are reflected."""


@dataclass(frozen=True)
class Member:
    """The warped response is location + scale × (offset + unit × E), and `density` is that of E."""

    density: Smoother
    offset: float
    unit: float


class _Candidate:
    """A member in the making, with its cross-validated `densities` at the scored rows."""

    def __init__(
        self,
        sample: Sample,
        response: Response,
        trend: tuple[Floats, Floats],
        columns: Integers,
        is_raw: bool,
        n_jobs: int | None,
    ) -> None:
        locations, scales = trend
        residuals = (response.values - locations) / scales
        offset = float(np.average(residuals, weights=sample.masses))
        unit = float(np.sqrt(np.average((residuals - offset) ** 2, weights=sample.masses)))
        unit = max(unit, NARROWEST)
        locations, scales = locations + offset * scales, unit * scales

        scored, rows = sample.thin(SCORED_ROWS)
        images = np.vstack(
            [response.values[rows], 2 * response.mirrors[:, None] - response.values[rows]]
        )
        self._scales, self._floors = scales[rows], response.floors[rows]
        self._shares = scored.masses / scored.masses.sum()
        mirrored = scored.take(np.tile(np.arange(len(rows)), len(images)))
        narrowest = np.clip(ROUNDING * np.median(response.half_widths / scales), NARROWEST, 1)
        self._others: Floats | float = 0.0
        self._search = Search(
            replace(mirrored, masses=mirrored.masses / len(images)),
            self._loss,
            n_jobs,
            size_bounds=(np.log(narrowest), 1.0),
            # Drawing residuals towards zero lets kernels be wide without inflating the variance.
            most_shrinkage=0.0 if is_raw else 1.0,
            responses=((images - locations[rows]) / self._scales).ravel(),
        )
        width = min(len(sample), REFERENCE_ROWS) ** -0.2
        start = (1.0, 0.6 * width) if is_raw else (2.7, width)
        density = self._search.fit("density", sample, (residuals - offset) / unit, columns, start)
        self._keep(Member(density, offset, unit))

    def retune(self, others: Floats) -> None:
        """Fit what `others`, the density of the other members on this one's scale, leaves over."""
        self._others = others
        density = self._search.tune(self.member.density)
        # With the others to cover the remaining rows, a member could turn into spikes on heaps.
        if density.log_size > self.member.density.log_size - 1:
            self._keep(replace(self.member, density=density))

    def _keep(self, member: Member) -> None:
        self.member, self.densities = member, self._fold(self._search.values(member.density))

    def _fold(self, values: Floats) -> Floats:
        return values.reshape(-1, len(self._scales)).sum(axis=0) / self._scales + self._floors

    def _loss(self, values: Floats) -> tuple[float, Floats]:
        densities = self._fold(values) + self._others
        slopes = -self._shares / (densities * self._scales)
        return -self._shares @ np.log(densities), np.resize(slopes, len(values))


def fit_members(
    sample: Sample,
    response: Response,
    trends: list[tuple[Floats, Floats]],
    columns: Integers,
    n_jobs: int | None,
) -> tuple[list[Member], Floats]:
    """A member for each trend, of which the first is none, and their shares."""
    candidates = [
        _Candidate(sample, response, trend, columns, index == 0, n_jobs)
        for index, trend in enumerate(trends)
    ]
    masses = sample.thin(SCORED_ROWS)[0].masses
    for index, candidate in enumerate(candidates):
        shares, densities = _stack(candidates, masses)
        if JOINT_SHARES[0] < shares[index] < JOINT_SHARES[1]:
            others = np.delete(shares, index) @ np.delete(densities, index, axis=0)
            # At its true share a member would chase the few rows that the others miss.
            candidate.retune(others / (1 + shares[index]))
    return [candidate.member for candidate in candidates], _stack(candidates, masses)[0]


def _stack(candidates: list[_Candidate], masses: Floats) -> tuple[Floats, Floats]:
    """The shares with the best cross-validated likelihood, by EM, and the members' densities."""
    densities = np.array([candidate.densities for candidate in candidates])
    shares = np.full(len(densities), 1 / len(densities))
    for _ in range(200):
        shares = shares * (densities @ (masses / (shares @ densities))) + PSEUDO_COUNT
        shares /= shares.sum()
    return shares, densities
