"""The bait's known law g, seen through Λ(t) = log ∫ exp(tu) g(u) du and its two derivatives."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import factorial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from condens._input.arrays import as_floats
from condens._input.scipy_laws import Law
from condens._types import Floats
from condens.biased._blocks import ELEMENTS_PER_BLOCK
from condens.biased._errors import SupportError
from condens.biased._quadrature import discretise

Cumulants: TypeAlias = tuple[Floats, Floats, Floats]

# Series in s² for (sinh(s)/s - 1) / s² and (s cosh s - sinh s) / s³, exact to rounding for |s| < 1.
SINH_SERIES = [1 / factorial(2 * j + 3) for j in range(9)]
COSH_SERIES = [(2 * j + 2) / factorial(2 * j + 3) for j in range(9)]
# Terms of exp(δu) that are exact to rounding, with two derivatives, for |δu| ≤ 1/4.
TAYLOR_TERMS = 15


class Design(NamedTuple):
    """The cumulants are those of u - centre, which keeps the digits of a design far from 0."""

    kind: str
    centre: float
    support: tuple[float, float]
    cumulants: Callable[[Floats], Cumulants]


def read_design(
    distribution: Any, u: Floats, cumulants: Callable[[Floats], Any] | None
) -> tuple[Design, Floats]:
    """The design, and a copy of `u` from which rounding off the design's values is removed."""
    law = Law(distribution, "design")
    lower, upper = law.support
    bounded = np.isfinite(law.support).all()
    values = None
    if cumulants is not None:
        design = Design("given cumulants", 0.0, law.support, partial(_given, cumulants))
    elif not bounded:
        design = _normal_design(law)
    elif not law.discrete and _is_flat(law):
        half_width = (upper - lower) / 2
        design = Design("uniform", lower + half_width, law.support, partial(uniform, half_width))
    else:
        atoms, log_masses = law.atoms() if law.discrete else discretise(law)
        centre = float(np.exp(log_masses) @ atoms)
        kind, values = ("discrete", atoms) if law.discrete else ("bounded", None)
        hull = (atoms.min(), atoms.max()) if law.discrete else law.support
        design = Design(kind, centre, hull, partial(discrete, atoms - centre, log_masses))
    return design, _onto_support(
        u, law, values, check_density=design.kind not in ("uniform", "normal")
    )


def _is_flat(law: Law) -> bool:
    lower, upper = law.support
    densities = law.pdf(np.linspace(lower, upper, 1001)[1:-1])
    return bool(np.abs(densities * (upper - lower) - 1).max() < 1e-12)


def _normal_design(law: Law) -> Design:
    """Recognised by its density, so that a shifted or scaled normal of either kind counts."""
    if not law.discrete and law.support == (-np.inf, np.inf):
        mean, variance, z = law.mean(), law.var(), np.linspace(-10, 10, 41)
        if np.isfinite([mean, variance]).all():
            expected = -(z**2 + np.log(2 * np.pi * variance)) / 2
            if np.abs(law.logpdf(mean + np.sqrt(variance) * z) - expected).max() < 1e-5:
                return Design("normal", mean, law.support, partial(normal, variance))
    raise ValueError(
        f"design must be normal or bounded, but it is not normal and has the support {law.support}."
        " Truncate it, or give its cumulant generating function in cumulants."
    )


def _onto_support(u: Floats, law: Law, values: Floats | None, check_density: bool) -> Floats:
    lower, upper = law.support
    if values is None:
        nearest, spacing = u.clip(lower, upper), upper - lower
        for end in filter(np.isfinite, law.support):
            nearest[np.abs(u - end) <= 4 * np.spacing(abs(end))] = end
    else:
        nearest = values[np.searchsorted((values[1:] + values[:-1]) / 2, u)]
        spacing = np.diff(values).min(initial=np.inf)
    moved = np.flatnonzero(nearest != u)
    # Single precision, or a sum like 0.1 + 0.2, leaves a value slightly off.
    slack = np.minimum(1.2e-7 * np.abs(nearest[moved]) + 1e-15 * min(spacing, 1), 1e-3 * spacing)
    outside = moved[np.abs(nearest[moved] - u[moved]) > slack]
    if not outside.size and values is None and check_density:
        inner = (nearest > lower) & (nearest < upper)
        outside = np.flatnonzero(inner & (law.logpdf(nearest) == -np.inf))
    if outside.size:
        raise SupportError(
            f"No estimate exists: u is outside the design's support in {outside.size} of {len(u)} "
            f"rows. Row {outside[0]} has {u[outside[0]]}, which the design, on [{lower:g}, "
            f"{upper:g}], cannot produce."
        )
    return nearest


def _given(function: Callable[[Floats], Any], t: Floats) -> Cumulants:
    with np.errstate(all="ignore"):
        parts = [as_floats(part, "cumulants") for part in function(t)]
    if len(parts) != 3:
        raise ValueError("cumulants(t) must return Λ(t) and its first and second derivatives.")
    log_mgf, mean, variance, _ = np.broadcast_arrays(*parts, t)
    return log_mgf, mean, variance


def normal(variance: float, t: Floats) -> Cumulants:
    mean = variance * t
    return mean * t / 2, mean, np.full_like(t, variance)


def uniform(half_width: float, t: Floats) -> Cumulants:
    """Λ = log(sinh(s)/s) for s = half_width × t: by series near 0, and from exp(-2|s|) beyond."""
    s = half_width * t
    size = np.maximum(np.abs(s), 1)
    inverse, decay = 1 / size, np.exp(-2 * size)
    excess = 2 * decay / (1 - decay)  # coth |s| - 1
    log_mgf = size + np.log((1 - decay) * inverse / 2)
    mean = np.copysign(1 + excess - inverse, s)
    variance = inverse**2 - excess * (excess + 2)

    near = np.flatnonzero(size == 1)
    s = s[near]
    square = s * s
    growth = square * _polynomial(SINH_SERIES, square)
    ratio = _polynomial(COSH_SERIES, square) / (1 + growth)
    log_mgf[near] = np.log1p(growth)
    mean[near] = ratio * s
    variance[near] = 1 - ratio * (ratio * square + 2)
    return log_mgf, half_width * mean, half_width**2 * variance


def _polynomial(coefficients: list[float], x: Floats) -> Floats:
    """Horner's rule in place, which is several times faster than NumPy's `polyval`."""
    total = np.full_like(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total *= x
        total += coefficient
    return total


def discrete(values: Floats, log_masses: Floats, t: Floats) -> Cumulants:
    """Sum over the atoms at a lattice of t, and reach each t by a Taylor series from the nearest.

    The cost is then that of the rows plus that of the atoms, rather than their product.
    """
    span = np.ptp(values) or 1.0
    lattice = np.rint(2 * span * t)
    anchors, nearest = np.unique(lattice, return_inverse=True)
    pieces = min(len(anchors), 1 + len(anchors) * len(values) // ELEMENTS_PER_BLOCK)
    log_mgf, mean, *series = np.hstack(
        [_expand(values / span, log_masses, part / 2) for part in np.array_split(anchors, pieces)]
    )
    delta = span * t - lattice / 2
    total, slope, half_bend = series[-1][nearest], np.zeros_like(t), np.zeros_like(t)
    for coefficient in series[-2::-1]:
        for target, addend in (half_bend, slope), (slope, total), (total, coefficient[nearest]):
            target *= delta
            target += addend
    mean, slope = mean[nearest], slope / total
    return (
        log_mgf[nearest] + mean * delta + np.log(total),
        span * (mean + slope),
        span**2 * (2 * half_bend / total - slope**2),
    )


def _expand(values: Floats, log_masses: Floats, t: Floats) -> Floats:
    """Rows of Λ, Λ', and each j-th central moment of the tilted law over j!."""
    tilted = t[:, None] * values + log_masses
    top = tilted.max(axis=1)
    tilted = np.exp(tilted - top[:, None])
    total = tilted.sum(axis=1)
    mean = tilted @ values / total
    deviations = values - mean[:, None]
    rows = [top + np.log(total), mean]
    for order in range(TAYLOR_TERMS):
        rows.append(tilted.sum(axis=1) / (total * factorial(order)))
        tilted *= deviations
    return np.array(rows)
