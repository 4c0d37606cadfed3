"""Whether the data can speak about the investors, and whether the family fits them."""

from __future__ import annotations

from typing import cast

import numpy as np
from scipy.special import chdtrc, fdtrc

from condens._errors import NoEstimateError, NotIdentifiedError
from condens._types import Floats
from condens.demix._basis import Atoms, Table, Triangles
from condens.demix._criteria import Point, Profile
from condens.demix._likelihood import Likelihood
from condens.demix._simplex import System

FEW_CELLS = 4
CLEAR_GAIN = 2.0
GAIN_PER_CELL = CLEAR_GAIN / 30  # Finer cells fit more noise, so they must gain more.
MISFIT_LEVEL = 1e-4
HUMP_Z = 4.2  # With 20 groups, a flat weight passes it about twice in a thousand samples.
MAX_GROUPS = 20
POINTS_PER_GROUP = 25
SMALLEST_MISFIT = 1e-3  # Of ψ's spread. An exact curve misses the grid's mixtures by less.

MISFIT = (
    f"No mixture of this family on this grid fits the data (p < {MISFIT_LEVEL:g}), so neither the "
    "estimate nor its intervals can be trusted. Check the units, range, support and grid_size."
)
HUMP = (
    "The pricing kernel 1/w has a rising stretch, a hump, which no mixture of this family can "
    "have. Use demix.investors or Switching.from_market."
)


def require_switch(basis: Triangles, lowest_u: float, highest_u: float) -> None:
    """Refuse data that end before anybody switches, or begin after everybody has."""
    first, last = basis.support
    if basis.family.gap(highest_u) <= first:
        xi, reason = first, "end before the first"
    elif basis.family.gap(lowest_u) >= last:
        xi, reason = last, "begin after the last"
    else:
        return
    point = basis.family.switch_point(xi)
    where = "" if np.isnan(point) else f" at x = {point:.7g}"
    raise NotIdentifiedError(
        f"No switch can fall within the data: they {reason} investor (ξ = {xi:g}) switches"
        f"{where}. For gross returns use Switching.from_market."
    )


def require_anchor(basis: Triangles, lowest_x: float) -> None:
    """Refuse a sample that has no anchor in a stretch below every switch."""
    first = basis.support[0]
    if basis.family.gap(basis.family.utility(lowest_x, first)) > first:
        raise NotIdentifiedError(
            f"The anchor is missing. Some investors may have switched by x = {lowest_x:g}, where "
            "the data begin, and then different distributions can give one weight. Pass "
            "anchor=(x, U(x), U'(x)), or a support that starts later, or data that start earlier."
        )


def require_differences(table: Table) -> None:
    if np.all(np.ptp(table.values, axis=1) <= 1e-12 * np.abs(table.values).max(axis=1)):
        raise NotIdentifiedError("All investors in the support are alike over the data's range.")


def require_maximum(likelihood: Likelihood, constraints: System, best: Point, grid: Floats) -> None:
    """Refuse a search that ended below a single investor, on the plateau of a vast support."""
    deviances = [likelihood.deviance(one) + constraints.squares(one) for one in np.eye(len(grid))]
    if min(deviances) < best.deviance - CLEAR_GAIN:
        raise NoEstimateError(
            f"The support is too wide to search: ξ = {grid[np.argmin(deviances)]:.4g} alone fits "
            "better than the smooth mixtures on it. Narrow it to the investors' own scale."
        )


def too_coarse(profile: Profile, masses: Floats) -> bool:
    """Whether a sample's fit crowds into a few cells, and finer ones would explain it better."""
    if 1 / (masses @ masses) > FEW_CELLS:
        return False
    fine = profile.refined()
    if profile.best.deviance - fine.best.deviance < GAIN_PER_CELL * len(masses):
        return False
    return sample_misfit(cast(Likelihood, fine.criterion), fine.best.masses) is None


def sample_misfit(likelihood: Likelihood, masses: Floats) -> str | None:
    """Why the best fit to a sample is rejected, if it is."""
    sample = likelihood.sample
    fitted = likelihood.probabilities(masses)
    n = sample.counts.sum()
    count = min(MAX_GROUPS, int(n // POINTS_PER_GROUP))
    groups = (count * (np.cumsum(fitted) - fitted / 2)).astype(int).clip(max=count - 1)
    if count < 2 or groups[0] == groups[-1]:
        return None
    observed, expected, natural = (
        np.bincount(groups, weights)[np.unique(groups[fitted > 0])]
        for weights in (sample.counts, n * fitted, sample.masses)
    )
    if likelihood.table.convex and np.all(natural > 0):
        counts = observed + 0.5
        log_weight = np.log(counts / natural)
        variance = 1 / counts
        falls = (log_weight[:, None] - log_weight) / np.sqrt(variance[:, None] + variance)
        if np.triu(falls).max() > HUMP_Z:
            return HUMP
    statistic = np.sum((observed - expected) ** 2 / expected)
    return MISFIT if chdtrc(len(observed) - 1, statistic) < MISFIT_LEVEL else None


def curve_misfit(table: Table, psi: Floats, masses: Floats, deviance: float | None) -> str | None:
    """Why the best fit to a curve is rejected, if it is.

    With known errors the test is of their `deviance`, and otherwise of a smooth pattern in them.
    """
    order = np.argsort(table.u)
    table = Table(*(part[order] for part in table))
    u = table.u
    residuals = psi[order] - table.values @ masses
    if np.sqrt(np.mean(residuals**2)) <= SMALLEST_MISFIT * psi.std():
        return None
    degree = min(12, len(np.unique(u)) // 3)
    pattern = np.polynomial.Chebyshev.fit(u, residuals, degree, full=True)[0]
    if deviance is None:
        explained = np.sum(pattern(u) ** 2)
        left = np.sum((residuals - pattern(u)) ** 2)
        spare = len(u) - degree - 1
        ratio = explained / (degree + 1) / max(left / spare, 1e-30 * explained)
        pvalue = fdtrc(degree + 1, spare, ratio)
    else:
        pvalue = chdtrc(len(u), deviance)
    if pvalue >= MISFIT_LEVEL:
        return None
    inner = slice(len(u) // 10, len(u) - len(u) // 10)  # A polynomial's slope is wild at its ends.
    slopes = (table.slopes @ masses + pattern.deriv()(u))[inner]
    falls = np.any(slopes < 0.95 * np.maximum.accumulate(slopes))
    return HUMP if table.convex and falls else MISFIT


def unseen_stretch(basis: Atoms, lowest_u: float, highest_u: float) -> list[str]:
    """A note on the part of the support whose investors switch outside the data."""
    if not isinstance(basis, Triangles):
        return []
    first, last = np.clip(basis.family.gap([lowest_u, highest_u]), *basis.support)
    if (first, last) == basis.support:
        return []
    return [
        f"Only investors with ξ from {first:.4g} to {last:.4g} switch within the data. "
        "Beyond them the shape of the distribution is not identified."
    ]
