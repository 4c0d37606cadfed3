"""A density on an interval, as atoms that integrate exp(tu) accurately for any t."""

from __future__ import annotations

import numpy as np

from condens._distributions.quadrature import Pieces, lobatto, subdivide
from condens._input.scipy_laws import Law
from condens._types import Floats, Integers

NODES_PER_PANEL = 16
HALVINGS_AT_THE_ENDS = 36
PRECISION = 1e-10  # Of each panel's own mass, since a strong tilt can put all the mass in any.


def discretise(law: Law) -> tuple[Floats, Floats]:
    """Values and log masses from Gauss-Legendre panels.

    The panels shrink towards the ends, where a strong tilt puts its mass and a density may have a
    pole, and towards any kink or jump.
    """
    lower, upper = law.support
    resolution = 1e3 * np.spacing(max(abs(lower), abs(upper)))
    gaps = (upper - lower) * 0.5 ** np.arange(1, HALVINGS_AT_THE_ENDS + 1)
    gaps = gaps[gaps >= min(resolution, gaps[0])]
    first, last = lower + gaps[-1], upper - gaps[-1]
    # The quantiles find a peak that is narrow beside the support.
    quantiles = law.ppf([1e-9, 1e-3, *np.arange(1, 8) / 8, 1 - 1e-3, 1 - 1e-9])
    edges = np.unique(np.concatenate([lower + gaps, upper - gaps, quantiles]).clip(first, last))

    nodes, weights = _integrate(law, edges, resolution)
    values = np.concatenate([[lower], nodes, [upper]])
    masses = np.concatenate([law.cdf([first]), weights, law.sf([last])])
    if not abs(masses.sum() - 1) < 1e-6:
        raise ValueError(
            f"The density of {law.name} integrates to {masses.sum():.7g}, not 1. If it is too "
            "rough to integrate, give its cumulants."
        )
    possible = masses > 0
    return values[possible], np.log(masses[possible] / masses.sum())


def _integrate(law: Law, edges: Floats, resolution: float) -> tuple[Floats, Floats]:
    """The nodes and their masses, on panels that are halved until the density is smooth in each."""

    def density(panel: Integers, u: Floats) -> Floats:
        return law.pdf(u)

    def allowed(pieces: Pieces) -> Floats:
        # Rounding the nodes moves a narrow panel's mass by a share that no halving can mend.
        return pieces.integral * (PRECISION + resolution / (pieces.high - pieces.low)) + 1e-290

    start = lobatto(density, np.arange(len(edges) - 1), edges[:-1], edges[1:])
    panels = subdivide(density, start, allowed)
    nodes, weights = np.polynomial.legendre.leggauss(NODES_PER_PANEL)
    half = (panels.high - panels.low)[:, None] / 2
    u = panels.low[:, None] + half * (nodes + 1)
    return u.ravel(), (law.pdf(u) * weights * half).ravel()
