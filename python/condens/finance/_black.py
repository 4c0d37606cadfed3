"""Black's formula for out-of-the-money options, with forward and discount factor 1.

`k` is ln(strike / forward), and `spread` is the volatility times the root of the maturity.
The option is a put where k < 0 and a call elsewhere.
"""

from __future__ import annotations

import numpy as np
from scipy.special import erfcx, ndtr

from condens._types import Floats

ROOT_TWO_PI = np.sqrt(2 * np.pi)
VOL_POINTS = 100


def black_price(k: Floats, spread: Floats | float, log_mean: Floats | float = 0.0) -> Floats:
    """The option's price when the index ends lognormal with mean exp(`log_mean`)."""
    side = np.where(k < 0, -1.0, 1.0)
    d1 = (log_mean - k) / spread + spread / 2
    return side * (np.exp(log_mean) * ndtr(side * d1) - np.exp(k) * ndtr(side * (d1 - spread)))


def black_vega(k: Floats, spread: Floats) -> Floats:
    """The derivative of the price in the spread."""
    return np.exp(-((spread / 2 - k / spread) ** 2) / 2) / ROOT_TWO_PI


def price_ceiling(k: Floats) -> Floats:
    """The price above which there is an arbitrage."""
    return np.exp(np.minimum(k, 0))


def implied_spread(k: Floats, price: Floats, start: Floats | None = None) -> Floats:
    """Invert `black_price`, for prices strictly between 0 and the ceiling.

    The log price is concave in the spread, so Newton's method converges from below, and from
    above after one step. Written with Mills ratios, it does not underflow in the wings.
    """
    distance = np.abs(k)
    target = np.log(price) - np.minimum(k, 0)
    if start is None:
        start = np.maximum(distance / np.sqrt(1 - 2 * target), ROOT_TWO_PI * np.exp(target))
    spread = start
    for _ in range(100):
        d1 = spread / 2 - distance / spread
        mills = (erfcx(-d1 / np.sqrt(2)) - erfcx((spread - d1) / np.sqrt(2))) / 2
        step = (target + d1**2 / 2 - np.log(mills)) * mills * ROOT_TWO_PI
        spread = np.maximum(spread + step, spread / 4)
        # Convergence is quadratic, so the error left is about the square of this.
        if (np.abs(step) < 1e-5 * spread).all():
            break
    return spread
