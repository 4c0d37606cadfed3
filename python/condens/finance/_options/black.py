"""Black's (1976) formula for out-of-the-money options, with forward and discount factor 1.

With k = ln(strike / forward) and the total volatility s = volatility * sqrt(maturity),

    call = N(d) - exp(k) N(d - s),    d = s / 2 - k / s.

The option is a put where k < 0 and a call elsewhere, so a price is all time value.
"""

from __future__ import annotations

import numpy as np
from scipy.special import erfcx, ndtr

from condens._types import Floats

ROOT_TWO = np.sqrt(2)
ROOT_TWO_PI = np.sqrt(2 * np.pi)
VOL_POINTS = 100


def black_price(k: Floats, total_vol: Floats | float, log_mean: Floats | float = 0.0) -> Floats:
    """The option's price when the underlying ends lognormal with mean exp(`log_mean`)."""
    side = np.where(k < 0, -1.0, 1.0)
    d1 = (log_mean - k) / total_vol + total_vol / 2
    d2 = d1 - total_vol
    return side * (np.exp(log_mean) * ndtr(side * d1) - np.exp(k) * ndtr(side * d2))


def black_vega(k: Floats, total_vol: Floats) -> Floats:
    """The derivative of the price in the total volatility."""
    return np.exp(-((total_vol / 2 - k / total_vol) ** 2) / 2) / ROOT_TWO_PI


def price_ceiling(k: Floats) -> Floats:
    """The price above which there is an arbitrage."""
    return np.exp(np.minimum(k, 0))


def implied_total_vol(k: Floats, price: Floats, start: Floats | None = None) -> Floats:
    """Invert `black_price`, for prices strictly between 0 and the ceiling.

    The log price is concave in the total volatility, so Newton's method converges from below, and
    from above after one step. Written with Mills ratios, it does not underflow in the wings.
    """
    distance = np.abs(k)
    target = np.log(price) - np.minimum(k, 0)
    if start is None:
        start = np.maximum(distance / np.sqrt(1 - 2 * target), ROOT_TWO_PI * np.exp(target))
    total_vol = start
    for _ in range(100):
        d1 = total_vol / 2 - distance / total_vol
        mills = (erfcx(d1 / -ROOT_TWO) - erfcx((total_vol - d1) / ROOT_TWO)) / 2
        step = (target + d1**2 / 2 - np.log(mills)) * mills * ROOT_TWO_PI
        total_vol = np.maximum(total_vol + step, total_vol / 4)
        # Convergence is quadratic, so the error left is about the square of this.
        if (np.abs(step) < 1e-5 * total_vol).all():
            break
    return total_vol
