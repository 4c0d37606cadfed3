"""The masses of a fit, and how they depend on what was estimated."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from condens._types import Floats


class Weighting(Protocol):
    @property
    def masses(self) -> Floats: ...

    def factors(self, rows: slice) -> tuple[Floats, Floats]:
        """Two arrays whose `products` are minus the gradient of the unnormalised log masses.

        Apart, they take far less memory than the gradient.
        """


class StoredWeighting(NamedTuple):
    masses: Floats
    loadings: Floats
    features: Floats | None = None  # None stands for a row of ones.

    def factors(self, rows: slice) -> tuple[Floats, Floats]:
        features = np.ones((1, 1)) if self.features is None else self.features[:, rows]
        return self.loadings[:, rows], features


def products(loadings: Floats, features: Floats) -> Floats:
    """Each row of `loadings` times each row of `features`."""
    return (loadings[:, None] * features).reshape(-1, loadings.shape[1])
