"""Quotes that their neighbours contradict.

Without arbitrage, the price of a call is a convex, falling function of the strike, and is the
discounted forward at a strike of 0 (Davis and Hobson, 2007). The highest such function below every
ask is the asks' lower convex hull. So the quotes are consistent if and only if no bid is above it.
"""

from __future__ import annotations

import numpy as np
from scipy.optimize import isotonic_regression

from condens._types import Booleans, Floats, Integers


def breaks_arbitrage(k: Floats, price: Floats, half_spread: Floats) -> Booleans:
    """Which quotes to drop so that the rest are consistent.

    The prices are those of `black`, in order of `k`. Either a bid is too high or an ask beside it
    is too low, so each round drops whichever of the three leaves the fewest contradictions.
    """
    strike = np.exp(k)
    call = price + np.maximum(1 - strike, 0)

    def excess(rows: Integers) -> tuple[Floats, Floats]:
        """How far each bid is above the hull, in half-spreads, and the hull's corners."""
        corners, heights = _lower_hull(strike[rows], (call + half_spread)[rows])
        above = (call - half_spread)[rows] - np.interp(strike[rows], corners, heights)
        return np.maximum(above / half_spread[rows], 0), corners

    def left_without(position: int) -> float:
        return float(np.log1p(excess(np.delete(kept, position))[0]).sum())

    kept = np.arange(len(k))
    while len(kept) > 2:
        above, corners = excess(kept)
        if not above.any():
            break
        worst = int(above.argmax())
        at = strike[kept[worst]]
        beside = np.r_[corners[corners <= at][-1:], corners[corners > at][:1]]
        suspects = [worst, *np.flatnonzero(np.isin(strike[kept], beside)).tolist()]
        kept = np.delete(kept, min(suspects, key=left_without))
    return np.bincount(kept, minlength=len(k)) == 0


def _lower_hull(strike: Floats, ask: Floats) -> tuple[Floats, Floats]:
    """The corners of the highest convex, falling function below (0, 1) and the asks."""
    strike, first = np.unique(strike, return_index=True)
    x = np.append(0, strike)
    y = np.minimum.accumulate(np.append(1, np.minimum.reduceat(ask, first)))
    corners = isotonic_regression(np.diff(y) / np.diff(x), weights=np.diff(x)).blocks
    # Past the lowest ask the function is flat, and `np.interp` continues it so.
    corners = np.unique(np.minimum(corners, y.argmin()))
    return x[corners], y[corners]
