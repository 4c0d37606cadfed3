"""A density on an interval, as atoms that integrate exp(tu) accurately for any t."""

from __future__ import annotations

import numpy as np

from condens._input.scipy_laws import Law
from condens._types import Floats

NODES_PER_PANEL = 16
HALVINGS_AT_THE_ENDS = 36
MAX_OPEN_PANELS = 4096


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

    nodes, weights = _integrate(law, edges[:-1], edges[1:], resolution)
    values = np.concatenate([[lower], *nodes, [upper]])
    masses = np.concatenate([law.cdf([first]), *weights, law.sf([last])])
    if not abs(masses.sum() - 1) < 1e-6:
        raise ValueError(
            f"The density of {law.name} integrates to {masses.sum():.7g}, not 1. If it is too "
            "rough to integrate, give its cumulants."
        )
    possible = masses > 0
    return values[possible], np.log(masses[possible] / masses.sum())


def _integrate(
    law: Law, left: Floats, right: Floats, resolution: float
) -> tuple[list[Floats], list[Floats]]:
    """Halve each panel until the polynomial through its nodes predicts the density at its edges."""
    from numpy.polynomial.legendre import leggauss, legvander

    nodes, weights = leggauss(NODES_PER_PANEL)
    probes = np.array([-1, 1]) * (1 - 1e-10)
    degree = NODES_PER_PANEL - 1
    extrapolate = np.linalg.solve(legvander(nodes, degree).T, legvander(probes, degree).T)
    values, masses = [], []
    while len(left):
        middle, half = (left + right) / 2, (right - left) / 2
        u = middle[:, None] + half[:, None] * np.append(nodes, probes)
        inside, at_edges = np.split(law.pdf(u), [NODES_PER_PANEL], axis=1)
        error = np.abs(inside @ extrapolate - at_edges).max(axis=1)
        allowed = inside.max(axis=1) * (1e-8 + resolution / half) + 1e-290
        rough = (error > allowed) & (half > resolution) & (len(left) < MAX_OPEN_PANELS)
        values.append(u[~rough, :NODES_PER_PANEL].ravel())
        masses.append((inside * weights * half[:, None])[~rough].ravel())
        left, right = np.append(left[rough], middle[rough]), np.append(middle[rough], right[rough])
    return values, masses
