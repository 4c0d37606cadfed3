"""The elements whose mixture stands for the distribution of investors.

With f = Σ β_j b_j and β on the simplex, ψ(u) = Σ β_j g_j(u), where g_j = ∫ g(u; ξ) b_j(ξ) dξ. So ψ
is linear in the masses β, and one table of the g_j serves every mixture.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline

from condens._input.arrays import read_range
from condens._input.scalars import read_count
from condens._types import Floats
from condens.demix._families import Family, TwoBranches, check_family
from condens.demix._inputs import Function, Range, evaluate
from condens.demix._simplex import System
from condens.demix._utility import Anchor, MarketUtility

MAX_GRID_SIZE = 500
TABLE_SIZE = 2049
ELEMENTS_PER_REFINEMENT = 40
# An inverse utility above this can only meet a mass of next to nothing. Its square must be finite.
MAX_INVERSE_UTILITY = 1e100
ANCHOR_WEIGHT = 1e5


class Table(NamedTuple):
    """Each element's inverse utility and its slope: a row for each u, a column for each element."""

    u: Floats
    values: Floats
    slopes: Floats

    @property
    def convex(self) -> bool:
        """Whether every mixture has an increasing weight."""
        return bool(np.all(self.slopes[1:] >= (1 - 1e-7) * self.slopes[:-1]))


class Atoms:
    """Point masses on a grid."""

    def __init__(self, family: Family, support: Range, grid: Floats) -> None:
        self.family = family
        self.support = support
        self.size = len(grid)
        self.investors = self.grid = grid

    def refined(self, masses: Floats) -> Atoms:
        """These elements, followed by finer ones around the `masses`."""
        grid = np.append(self.grid, self._around(masses)[1:-1])
        return Atoms(self.family, self.support, grid)

    def cdfs(self, xi: Floats) -> Floats:
        """Each element's distribution function, along a new last axis."""
        return np.heaviside(xi[..., None] - self.grid, 1)

    def cdf(self, masses: Floats, xi: Floats) -> Floats:
        """A mixture's distribution function, on a basis that has not been refined."""
        shares = np.append(0, masses.cumsum())[np.searchsorted(self.grid, xi, "right")]
        return np.where(np.isnan(xi), np.nan, shares)

    def means(self, fn: Function | None) -> Floats:
        """Each element's mean of fn(ξ), or of ξ."""
        return self.grid if fn is None else self._means(fn)

    def tabulate(self, u: Floats) -> Table:
        with np.errstate(all="ignore"):
            values, slopes = (
                np.clip(part, -MAX_INVERSE_UTILITY, MAX_INVERSE_UTILITY)
                for part in self._curves(u[:, None])
            )
        if values.shape != (len(u), self.size):
            raise ValueError(f"The inverse utility of {self.family!r} must depend on u and on xi.")
        if not np.all(valid := (slopes >= 0) & ~np.isnan(values)):
            row, column = np.argwhere(~valid)[0]
            raise ValueError(
                f"The inverse utility of {self.family!r} must be defined and increasing, but is "
                f"not at u = {u[row]:g} for ξ = {self.grid[column]:g}. Narrow the support or the "
                "range of the data."
            )
        return Table(u, values, np.broadcast_to(slopes, values.shape))

    def utilities(self, x: Floats) -> Floats:
        """U(x; ξ) with a row for each x and a column for each of `investors`."""
        with np.errstate(all="ignore"):
            levels = self.family.utility(x[:, None], self.investors)
        if not np.all(valid := np.isfinite(levels)):
            row, column = np.argwhere(~valid)[0]
            raise ValueError(
                f"In {self.family!r} the investor with ξ = {self.investors[column]:g} has no "
                f"utility at x = {x[row]:g}. Narrow the support or x_range."
            )
        return levels

    def cover(self, x: Floats, size: int = TABLE_SIZE) -> Table:
        """A table in which any mixture passes all the sorted `x`, and is dense where they are."""
        ranks = np.linspace(0, 1, 33)
        levels = self.utilities(np.quantile(x, ranks))
        knots = np.unique(levels)
        progress = np.mean([np.interp(knots, investor, ranks) for investor in levels.T], axis=0)
        progress += (knots - knots[0]) / np.ptp(knots) / 2
        return self.tabulate(np.interp(np.linspace(0, progress[-1], size), progress, knots))

    def market(self, masses: Floats, x: Floats, cover: Table) -> MarketUtility:
        """A mixture's utility at the sorted `x`, by Newton's method started from `cover`."""
        table = self.tabulate(np.interp(x, cover.values @ masses, cover.u))
        for _ in range(2):
            table = self.tabulate(table.u - (table.values @ masses - x) / (table.slopes @ masses))
        u, distinct = np.unique(table.u, return_index=True)  # Close outcomes may round to one u.
        return MarketUtility(x[distinct], u, 1 / (table.slopes @ masses)[distinct])

    def shared_anchor(self, x: float) -> Anchor | None:
        """The anchor at `x`, if all investors have the same utility and slope there."""
        levels = self.utilities(np.array([x]))[0]
        slopes = self.family.slope(levels, self.investors)
        if np.ptp(levels) > 1e-9 * np.abs(levels).max() or np.ptp(slopes) > 1e-6 * slopes.max():
            return None
        return Anchor(x, float(levels[0]), 1 / float(slopes.max()))

    def roughness(self, penalty: float) -> System:
        """`penalty` times ∫ f''², for a support of unit length."""
        rows = np.sqrt(penalty) * self.size**2.5 * np.diff(np.eye(self.size), 2, axis=0)
        return System(rows, np.zeros(len(rows)))

    def through(self, anchor: Anchor, width: float) -> System:
        """Heavy rows that hold a mixture to the anchor, on a range of outcomes `width` wide."""
        table = self.tabulate(np.array([anchor.utility]))
        errors = np.vstack([(table.values - anchor.x) / width, table.slopes * anchor.slope - 1])
        system = System(ANCHOR_WEIGHT * errors, np.zeros(2))
        if np.abs(errors @ system.solve()).max() > 1e-3:
            raise ValueError(
                f"No mixture of {self.family!r} on the support {self.support} has the anchor "
                f"(x, U(x), U'(x)) = {tuple(anchor)}."
            )
        return system

    def _around(self, masses: Floats) -> Floats:
        """Points that fill the cells on either side of each mass, small ones included."""
        knots, places = np.unique(np.append(self.grid, self.support), return_inverse=True)
        weights = np.sqrt(np.bincount(places[: self.size], masses, len(knots))) + 1e-9
        progress = np.append(0, np.cumsum(weights[1:] + weights[:-1]))
        return np.interp(np.linspace(0, progress[-1], ELEMENTS_PER_REFINEMENT + 2), progress, knots)

    def _means(self, fn: Function) -> Floats:
        return evaluate(fn, self.grid, "fn")

    def _curves(self, u: Floats) -> tuple[Floats, Floats]:
        return self.family.inverse_utility(u, self.grid), self.family.slope(u, self.grid)


class Triangles(Atoms):
    """Overlapping triangular densities, for a switching family, whose atoms make w jump."""

    family: TwoBranches

    def __init__(
        self, family: TwoBranches, support: Range, grid: Floats, half_width: Floats
    ) -> None:
        super().__init__(family, support, grid)
        self.half_width = half_width
        self.investors = np.linspace(*support, 9)

    def refined(self, masses: Floats) -> Triangles:
        points = self._around(masses)
        gaps = np.diff(points)
        half_width = np.append(self.half_width, np.minimum(gaps[1:], gaps[:-1]))
        return Triangles(self.family, self.support, np.append(self.grid, points[1:-1]), half_width)

    def cdfs(self, xi: Floats) -> Floats:
        z = np.clip((xi[..., None] - self.grid) / self.half_width, -1, 1)
        return 0.5 + z - z * np.abs(z) / 2

    def cdf(self, masses: Floats, xi: Floats) -> Floats:
        knots = np.linspace(*self.support, self.size + 2)
        density = make_interp_spline(knots, np.pad(masses / self.half_width, 1), k=1)
        return density.antiderivative()(np.clip(xi, *self.support))

    def _means(self, fn: Function) -> Floats:
        z = np.linspace(-1, 1, 801)[1::2]
        xi = self.grid[:, None] + self.half_width[:, None] * z
        values = evaluate(fn, xi.ravel(), "fn").reshape(xi.shape)
        return np.average(values, axis=1, weights=1 - np.abs(z))

    def _curves(self, u: Floats) -> tuple[Floats, Floats]:
        after, before = self.family.branches(u)
        slope_after, slope_before = self.family.branch_slopes(u)
        gap = before - after
        z = (gap - self.grid) / self.half_width
        height = np.maximum(1 - np.abs(z), 0)
        excess = self.half_width * (np.maximum(z, 0) + height * height * height / 6)  # E (h - ξ)+
        return before - excess, slope_before - (slope_before - slope_after) * self.cdfs(gap[:, 0])


def make_basis(family: Family, support: Range, size: int) -> Atoms:
    """The checked basis that suits the family."""
    check_family(family)
    support = read_range(support, "support")
    size = read_count("grid_size", size, 2, MAX_GRID_SIZE)
    if isinstance(family, TwoBranches):
        grid, step = np.linspace(*support, size + 2, retstep=True)
        return Triangles(family, support, grid[1:-1], np.full(size, step))
    return Atoms(family, support, np.linspace(*support, size))
