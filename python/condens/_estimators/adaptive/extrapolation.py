"""What a query beyond the range of the training rows adds to the location, and to its doubt.

The members answer at the nearest point of that range. With eⱼ the excess of column j over it,

    shift = Σⱼ bⱼ eⱼ,    doubt² = (Σⱼ dⱼ |eⱼ|)² + Σⱼ wⱼ(|eⱼ|)².

The slopes come from the additive location. A trend is clear only as far as its whole chord and its
outer part agree, so bⱼ is the gentler of the two, or 0 if their signs differ. That is the minmod
limiter of Roe (1986), "Characteristic-based schemes for the Euler equations".

An effect that wanders within the range, as a level does over time, will go on wandering beyond it.
So wⱼ(e) is the standard deviation of the effect's changes over a distance e, which is 0 for a line.
"""

from __future__ import annotations

import numpy as np

from condens._estimators.adaptive.additive import Additive
from condens._estimators.adaptive.warp import Warp
from condens._types import Floats

# The outer slope is taken over this share of a column's range.
OUTER_SHARE = 1 / 3
# A slope is in doubt by this share of itself, and by this share of the two slopes' disagreement.
OWN_DOUBT, DISAGREEMENT_DOUBT = 0.25, 0.5
# Even a column with no effect is in doubt by this many local scales for each range of excess.
FLAT_DOUBT = 0.5
# An effect's wander is measured at this many steps across its range.
STEPS = 32
# An excess of more ranges than this counts as this many, which keeps every square finite.
MAX_RANGES = 1e6
# On a log scale, doubt would inflate the mean without end. There it is at most one deviation of the
# warped response, plus this share of any shift towards the long tail.
LOG_DOUBT = 0.5


class Extrapolation:
    """Its arrays have a row for the lower ends of the numbers, and one for the upper ends."""

    def __init__(self, additive: Additive, lower: Floats, upper: Floats, y_warp: Warp) -> None:
        self._bend = np.array(y_warp.bend)
        self._ranges = upper - lower
        step = OUTER_SHARE * self._ranges
        probes = np.zeros((4, len(additive.columns)))
        probes[:, : len(lower)] = lower, lower + step, upper - step, upper
        effects = np.reshape(additive.effects(probes), (-1, 4)).T[:, : len(lower)]
        chord = (effects[3] - effects[0]) / self._ranges
        outer = (effects[1::2] - effects[::2]) / step
        self._slopes = outer.clip(np.minimum(chord, 0), np.maximum(chord, 0))
        self._wander = _wander(additive, lower, upper)
        self._doubts = np.hypot(OWN_DOUBT * self._slopes, DISAGREEMENT_DOUBT * (outer - chord))

    def __call__(self, excess: Floats, scales: Floats) -> tuple[Floats, Floats]:
        """The shift and the doubt at each row. `scales` are those of the members there."""
        excess = excess.clip(-MAX_RANGES * self._ranges, MAX_RANGES * self._ranges)
        is_above = excess > 0
        shift = np.sum(np.where(is_above, self._slopes[1], self._slopes[0]) * excess, axis=1)
        doubt = np.sum(np.where(is_above, self._doubts[1], self._doubts[0]) * abs(excess), axis=1)
        for j in np.flatnonzero(excess.any(axis=0)):
            lags = np.linspace(0, self._ranges[j] / 2, len(self._wander))
            doubt = np.hypot(doubt, np.interp(abs(excess[:, j]), lags, self._wander[:, j]))
        ranges = np.max(abs(excess) / self._ranges, axis=1, initial=0)
        doubt = np.hypot(doubt, FLAT_DOUBT * ranges * scales)
        if self._bend.any():
            outwards = np.outer(np.sign(self._bend), shift).max(axis=0, initial=0)
            doubt = np.minimum(doubt, 1 + LOG_DOUBT * outwards)
        return shift, doubt


def _wander(additive: Additive, lower: Floats, upper: Floats) -> Floats:
    """For each column's effect, wⱼ at even steps from 0 to half of the range. It never falls."""
    probes = np.zeros((STEPS + 1, len(additive.columns)))
    probes[:, : len(lower)] = np.linspace(lower, upper, STEPS + 1)
    effects = np.reshape(additive.effects(probes), (-1, STEPS + 1)).T[:, : len(lower)]
    changes = [effects[lag:] - effects[: STEPS + 1 - lag] for lag in range(STEPS // 2 + 1)]
    return np.maximum.accumulate([change.std(axis=0) for change in changes])
