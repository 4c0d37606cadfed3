"""Point masses, which a model holds as narrow bumps that would upset a picture."""

from __future__ import annotations

import numpy as np

from condens._bandwidth.rules import centre_and_spread
from condens._distributions.distribution import Distribution
from condens._estimators.adaptive.response import BUMP_WIDTH
from condens._estimators.base import ConditionalDensity
from condens._types import Floats


def peaks(model: ConditionalDensity, y: Floats, densities: Floats) -> Floats:
    """The height of each row of `densities`, point masses aside."""
    places, reach = _spikes(model)
    smooth = (np.abs(y[:, None] - places) > reach).all(axis=1)
    return densities[:, smooth if smooth.any() else slice(None)].max(axis=1)


def ranks(model: ConditionalDensity, dist: Distribution, y: Floats) -> Floats:
    """The cdf at y or, at a point mass, a uniform draw from the levels that it spans."""
    places, reach = _spikes(model)
    levels, tied = dist.cdf(y), np.isin(y, places)
    if tied.any():
        below, above = dist[tied].cdf(y[tied] + np.array([[-reach], [reach]]))
        levels[tied] = below + (above - below) * np.random.default_rng(0).random(len(below))
    return levels.clip(0, 1)


def _spikes(model: ConditionalDensity) -> tuple[Floats, float]:
    """Where the point masses are, and how far their bumps reach."""
    places = getattr(model, "point_masses_", np.empty(0))
    return places, 4 * BUMP_WIDTH * centre_and_spread(model._fit.description.sketch["y"], None)[1]
