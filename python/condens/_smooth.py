"""A plain kernel density, which is the marginal of the core's weights."""

from __future__ import annotations

import math

import numpy as np

from condens._core import Model
from condens._types import Floats


def kernel_density(points: Floats, masses: Floats, bandwidths: Floats, at: Floats) -> Floats:
    """Σ mass × Gaussian product kernel, at each row of `at`. Shapes: (N, p), (N,), (p,), (m, p)."""
    kept = masses > 1e-150 * masses.max()
    columns = [np.ascontiguousarray(column[kept], dtype=float) for column in points.T]
    # The last column is the response of the others, so that sums over it take the fast routes.
    model = Model(
        columns,
        masses[kept] / masses.max(),
        {
            "method": "nw",
            "kernel": "gaussian",
            "bandwidths": bandwidths[:-1].tolist(),
            "discrete": [],
            "y_bandwidth": float(bandwidths[-1]),
            "y_bounds": (-math.inf, math.inf),
            "tolerance": 0.0,
        },
    )
    others, last = np.array(at[:, :-1], float, order="C"), np.array(at[:, -1:], float, order="C")
    densities, threads = np.empty((len(at), 1)), (None, None)
    if len(bandwidths) == 1:
        model.evaluate("pdf", others[:1], last.T, densities.T, threads)
        return densities[:, 0] * masses.sum()
    model.evaluate("pdf", others, last, densities, threads)
    marginals = np.exp(model.diagnostics(others, threads)[3])
    return (
        densities[:, 0] * marginals * masses.sum() / np.prod(math.sqrt(math.tau) * bandwidths[:-1])
    )
