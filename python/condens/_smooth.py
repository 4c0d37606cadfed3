"""A plain kernel density, which is the marginal of the core's weights."""

from __future__ import annotations

import math

import numpy as np

from condens._backend.model import Model, Settings
from condens._distributions.distribution import distribution_at
from condens._types import Floats


def kernel_density(points: Floats, masses: Floats, bandwidths: Floats, at: Floats) -> Floats:
    """Σ mass × Gaussian product kernel, at each row of `at`. Shapes: (N, p), (N,), (p,), (m, p)."""
    kept = masses > 1e-150 * masses.max()
    columns = [np.ascontiguousarray(column[kept], dtype=float) for column in points.T]
    # The last column is the response of the others, so that sums over it take the fast routes.
    settings = Settings(bandwidths=bandwidths[:-1].tolist(), y_bandwidth=float(bandwidths[-1]))
    model = Model(columns, settings, sample_weight=masses[kept] / masses.max())
    others, last = np.array(at[:, :-1], float, order="C"), np.array(at[:, -1:], float, order="C")
    if len(bandwidths) == 1:
        return distribution_at(model, others[:1], None).pdf(last[:, 0]) * masses.sum()
    densities = distribution_at(model, others, None).pdf(last[:, 0])
    marginals = np.exp(model.diagnostics(others, (None, None)).log_marginal)
    return densities * marginals * masses.sum() / np.prod(math.sqrt(math.tau) * bandwidths[:-1])
