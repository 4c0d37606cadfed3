"""Bounds on a mean over the investors, from a band around the market's inverse utility.

They are the least and the greatest Σ β_j φ(ξ_j) over masses β on the simplex that keep
lower_i ≤ Σ β_j g(u_i; ξ_j) ≤ upper_i: two linear programmes, solved by adding violated rows.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, LinearConstraint, milp

from condens._errors import NoEstimateError
from condens._input.arrays import read_range
from condens._input.scalars import read_count
from condens._types import Floats
from condens.demix._basis import Atoms
from condens.demix._families import Family, check_family
from condens.demix._inputs import Function, Range, read_curve

MAX_GRID_SIZE = 2001
MAX_POINTS = 10_000
MIN_WIDTH = 1e-8  # Of ψ's size. A narrower band is beyond the solver's precision.
STRETCHES = 100
INFEASIBLE = 2


def bounds(
    u: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    family: Family,
    support: Range,
    fn: Function | None = None,
    *,
    grid_size: int = 201,
) -> tuple[float, float]:
    """The least and the greatest mean of fn(ξ) over all mixtures whose ψ stays within a band.

    Parameters
    ----------
    u : array_like
        At most 10,000 levels of utility, on the family's own scale. If the anchor is uncertain,
        take the union of the bounds over anchors, or use the intervals of `fit_sample`.
    lower, upper : array_like
        The band for ψ(u). The bounds cover as often as it holds at all points at once.
    family : Family
        The investors' inverse utilities.
    support : (float, float)
        The range that ξ is known to lie in.
    fn : callable, optional
        A function of an array of ξ. The default gives the mean of ξ.
    grid_size : int
        The number of atoms, at most 2,001. The bounds are conditional on this grid.

    Returns
    -------
    lower, upper : float

    Raises
    ------
    NoEstimateError
        If no mixture of the family fits the band.

    Examples
    --------
    >>> from condens import demix
    >>> u = np.linspace(0.1, 1.5, 30)
    >>> psi = np.expm1(u)  # Everybody has ξ = 1.
    >>> least, most = bounds(u, psi - 0.01, psi + 0.01, demix.Exponential(), support=(0, 2))
    >>> 0.95 < least < 1 < most < 1.05
    True
    """
    check_family(family)
    size = read_count("grid_size", grid_size, 2, MAX_GRID_SIZE)
    support = read_range(support, "support")
    basis = Atoms(family, support, np.linspace(*support, size))
    u, lower, upper = read_curve(u, 1, MAX_POINTS, lower=lower, upper=upper)
    if np.any(lower > upper):
        raise ValueError(f"lower is above upper at u = {u[np.argmax(lower > upper)]:g}.")
    centre = (lower + upper) / 2
    margin = np.maximum((upper - lower) / 2, MIN_WIDTH * (np.abs(centre).max() or 1))
    rows = (basis.tabulate(u).values - centre[:, None]) / margin[:, None]
    values = basis.means(fn)
    return _least(values, rows), -_least(-values, rows)


def _least(values: Floats, rows: Floats) -> float:
    """The least `values @ masses` on the simplex, with every row's mean within ±1."""
    # Few rows ever bind, so start with some, and add the most broken row of each stretch.
    stretches = np.array_split(np.arange(len(rows)), min(len(rows), STRETCHES))
    used = [stretch[-1] for stretch in stretches]
    while True:
        masses = _programme(values, rows[used])
        misses = np.abs(rows @ masses)
        misses[used] = 0
        worst = [stretch[misses[stretch].argmax()] for stretch in stretches]
        if not (broken := [row for row in worst if misses[row] > 1 + 1e-6]):
            return float(values @ masses)
        used += broken


def _programme(values: Floats, rows: Floats) -> Floats:
    # Count the mass of an investor far outside the band in small units, or the solver balks.
    units = 1 / np.maximum(1, MIN_WIDTH * np.abs(rows).max(axis=0))
    result = milp(
        units * (values - values.min()) / (np.ptp(values) or 1),
        constraints=[LinearConstraint(rows * units, -1, 1), LinearConstraint(units, 1, 1)],
        bounds=Bounds(0, np.inf),
    )
    if result.status == INFEASIBLE:
        raise NoEstimateError(
            "No mixture of this family on this support fits the band. Check the anchor, and that "
            "the band holds at all points at once; a very narrow one needs a larger grid_size."
        )
    if not result.success:
        raise NoEstimateError(f"The linear programme failed: {result.message}")
    return units * result.x
