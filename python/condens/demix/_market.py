"""Switching branches read off a market's own curve.

The share who have switched is F(h(u)) = (g2' - ψ') / (g2' - g1') (Härdle and Ritov, 2007). With
g2' = ψ' at the trough of the kernel's rise and g1' = ψ' at its peak, it runs from 0 to 1 between.
"""

from __future__ import annotations

import numpy as np
from scipy.interpolate import make_interp_spline

from condens._errors import NoEstimateError
from condens._types import Floats, State
from condens.demix._families import TwoBranches
from condens.demix._utility import MarketUtility

SMALLEST_RISE = 1e-4  # A relative rise of the kernel below this is numerical noise.
NO_SWITCHERS = "The kernel never rises, so no investor switches."


def largest_rise(kernel: Floats) -> tuple[int, int] | None:
    """The positions of the trough and the peak of the kernel's largest rise, if it has one."""
    rises = kernel / np.minimum.accumulate(kernel)
    peak = int(rises.argmax())
    if rises[peak] < 1 + SMALLEST_RISE:
        return None
    return peak - int(kernel[peak::-1].argmin()), peak


class MarketSwitching(TwoBranches):
    """The switching family that explains a market's hump. Get one from `Switching.from_market`.

    Nobody has switched below the kernel's largest rise and everybody has above it, so there the
    branches are the market's own. Across the rise, the logarithm of each branch's slope continues
    in a straight line. Beyond the market's range both branches are straight.

    Attributes
    ----------
    zone : (float, float)
        The outcomes at the trough and the peak of the rise.
    support : (float, float)
        The ξ of the first and the last investor to switch.
    log_slopes : (float, float)
        The slopes in u of log g2' and log g1' across the zone. By default they are fitted to the
        kernel's falling stretches below and above it, and are 0 where there is none.
    """

    def __init__(
        self, utility: MarketUtility, log_slopes: tuple[float, float] | None = None
    ) -> None:
        rise = largest_rise(utility.slopes)
        if rise is None:
            raise NoEstimateError(NO_SWITCHERS)
        trough, peak = rise
        u = utility.u
        kernel = utility.slopes
        market = 1 / kernel  # ψ'
        if log_slopes is None:
            below = slice(kernel[: trough + 1].argmax(), trough + 1)
            above = slice(peak, peak + kernel[peak:].argmin() + 1)
            log_slopes = (_trend(u[below], market[below]), _trend(u[above], market[above]))

        in_zone = np.clip(u, u[trough], u[peak])
        before = market[trough] * np.exp(log_slopes[0] * (in_zone - u[trough]))
        after = market[peak] * np.exp(log_slopes[1] * (in_zone - u[peak]))
        slopes = np.column_stack([after, before])
        # Outside the zone one branch is the market's, and the other stays in proportion to it.
        slopes[:trough] *= market[:trough, None] / market[trough]
        slopes[peak:] *= market[peak:, None] / market[peak]

        knots = np.concatenate([[u[0] - np.ptp(u)], u, [u[-1] + np.ptp(u)]])
        self._slopes = make_interp_spline(knots, np.pad(slopes, [(1, 1), (0, 0)], "edge"), k=1)
        self._integrals = self._slopes.antiderivative()
        self._offsets = utility.x[trough] - self._integrals(u[trough])
        self.zone = (float(utility.x[trough]), float(utility.x[peak]))
        self.support = (0.0, float(self.gap(u[peak])))
        self.log_slopes = log_slopes
        self._market = utility

    def branches(self, u: Floats) -> tuple[Floats, Floats]:
        values = self._integrals(u) + self._offsets
        return values[..., 0], values[..., 1]

    def branch_slopes(self, u: Floats) -> tuple[Floats, Floats]:
        values = self._slopes(u)
        return values[..., 0], values[..., 1]

    def _save(self) -> State:
        return {"utility": self._market, "log_slopes": self.log_slopes}

    def _restore(self, state: State) -> None:
        MarketSwitching.__init__(self, state["utility"], state["log_slopes"])

    def __repr__(self) -> str:
        return f"<MarketSwitching from {self.zone[0]:.4g} to {self.zone[1]:.4g}>"


def _trend(u: Floats, market: Floats) -> float:
    """The least-squares slope of log ψ' in u, if it is positive."""
    if len(u) < 2:
        return 0.0
    centred = u - u.mean()
    return max(0.0, float(centred @ np.log(market) / (centred @ centred)))
