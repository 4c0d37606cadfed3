"""Bootstrap tests that some predictors have no effect, with statsmodels' order of random draws.

For continuous predictors the statistic is the mean squared marginal effect (Racine, 1997). For
discrete ones it is the mean squared change of the fit between levels (Racine, Hart and Li, 2006).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from condens._types import Floats, Integers
from condens.compat._inputs import Random
from condens.compat._regression import Fitted

GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
STARS = {0.99: "***", 0.95: "**", 0.9: "*"}

# From rows x and y, to their regression as a function of points.
Refit: TypeAlias = Callable[[Floats, Floats], Callable[[Floats], Fitted]]


class Bootstrap(NamedTuple):
    """`tested` has the positions of the columns of `x` that have no effect under the null."""

    refit: Refit
    x: Floats
    y: Floats
    tested: Integers
    replicates: int
    rng: Random

    def test_continuous(self, nested: int) -> str:
        """With `nested` resamples, the statistic is divided by its standard error."""

        def effect(x: Floats, y: Floats) -> float:
            effects = self.refit(x, y)(x).effects[:, self.tested]
            return float(np.square(effects).sum()) / len(y)

        def statistic(y: Floats) -> float:
            if not nested:
                return effect(self.x, y)
            resamples = (self._resample() for _ in range(nested))
            error = np.std([effect(self.x[rows], y[rows]) for rows in resamples])
            return effect(self.x, y) / float(error) if error else 0.0

        observed = statistic(self.y)
        held = self._with(self.x[:, self.tested].mean(axis=0))
        null = self.refit(held, self.y)(held).means
        residuals = self.y - null - (self.y - null).mean()
        draws = [statistic(null + residuals[self._resample()]) for _ in range(self.replicates)]
        return _stars(observed, draws)

    def test_discrete(self) -> str:
        at_levels = [self._with(level) for level in np.unique(self.x[:, self.tested])]

        def fits(y: Floats) -> Floats:
            fit = self.refit(self.x, y)
            return np.array([fit(points).means for points in at_levels])

        def statistic(fits: Floats) -> float:
            return float(np.square(fits[1:] - fits[0]).sum()) / len(self.y)

        def wild_factors() -> Floats:
            """Mammen's two-point law, with mean 0 and variance 1."""
            is_low = self.rng.uniform(size=len(self.y)) < GOLDEN_RATIO / math.sqrt(5)
            return np.where(is_low, 1 - GOLDEN_RATIO, GOLDEN_RATIO)

        observed = fits(self.y)
        null = observed.mean(axis=0)
        residuals = self.y - null - (self.y - null).mean()
        samples = (null + residuals * wild_factors() for _ in range(self.replicates))
        return _stars(statistic(observed), [statistic(fits(y)) for y in samples])

    def _with(self, values: Floats | float) -> Floats:
        x = self.x.copy()
        x[:, self.tested] = values
        return x

    def _resample(self) -> Integers:
        return self.rng.choice(len(self.y), len(self.y))


def _stars(observed: float, draws: list[float]) -> str:
    from scipy.stats.mstats import mquantiles

    passed = (stars for level, stars in STARS.items() if observed > mquantiles(draws, level)[0])
    return next(passed, "Not Significant")
