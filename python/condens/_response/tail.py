"""A faint, heavy tail over all that `y_bounds` allow, which keeps every score finite.

It is the sinh of a normal: Johnson's (1949) S_U law. Its log density falls only as the square of a
logarithm, and yet all of its moments are finite.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from condens._backend.laws import Law, Normal, PerRow, Transformed
from condens._backend.warps import Asinh
from condens._bandwidth.rules import centre_and_spread
from condens._types import Floats, State

# The manual promises at most 1e-5 beyond a limit that was inferred.
MAX_SHARE = 5e-6
MIN_SHARE = 1e-100
# What the tail may add to the kurtosis of the narrowest law that it is mixed with.
MAX_KURTOSIS = 0.01
# The mean of the fourth power of sinh Z.
FOURTH_MOMENT = (math.exp(8) - 4 * math.exp(2) + 3) / 8
# In setting the scale, no row counts as farther than this many spreads.
MAX_SPREADS = 20
EVERYWHERE = (-1e100, 1e100)


def sinh_normal(centre: float, scale: float, bounds: tuple[PerRow, PerRow]) -> Law:
    return Transformed(Normal(), warp=Asinh(centre, scale, EVERYWHERE), bounds=bounds)


@dataclass(frozen=True, kw_only=True)
class Tail:
    centre: float
    scale: float
    share: float = MAX_SHARE

    @classmethod
    def fit(cls, y: Floats, sample_weight: Floats | None, *, narrowest: float = math.inf) -> Self:
        """It is too faint to distort a law whose standard deviation is `narrowest` or more."""
        centre, spread = centre_and_spread(y, sample_weight)
        # The rows may be all the same, once the commonest values are set aside.
        spread = spread or min(abs(centre), 1.0) or 1.0
        distances = np.minimum(np.abs(y - centre), MAX_SPREADS * spread) / spread
        scale = spread * math.sqrt(max(1.0, np.average(distances**2, weights=sample_weight)))
        reach = max(FOURTH_MOMENT**0.25 * scale, spread * float(distances.max()))
        share = MAX_KURTOSIS * min(narrowest / reach, 1.0) ** 4
        return cls(centre=centre, scale=scale, share=min(max(share, MIN_SHARE), MAX_SHARE))

    def law(self, bounds: tuple[float, float]) -> Law:
        return sinh_normal(self.centre, min(self.scale, bounds[1] - bounds[0]), bounds)

    def density(self, y: Floats) -> Floats:
        """That of its law without bounds."""
        warp = Asinh(self.centre, self.scale, EVERYWHERE)
        return np.exp(-0.5 * warp(y) ** 2) / math.sqrt(math.tau) * warp.slope(y)

    def save(self) -> State:
        return {"centre": self.centre, "scale": self.scale, "share": self.share}

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(**state)
