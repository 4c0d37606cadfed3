"""Option prices and markets whose truth is known, written without condens' own formulas."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import signal, stats


def black(forward, strike, years, vol, discount=1.0):
    """The call and the put."""
    total_vol = vol * np.sqrt(years)
    d1 = np.log(forward / strike) / total_vol + total_vol / 2
    call = discount * (forward * stats.norm.cdf(d1) - strike * stats.norm.cdf(d1 - total_vol))
    return call, call - discount * (forward - strike)


def american(spot, strike, years, vol, rate, dividend_yield=0.0, steps=300, cash=()):
    """The call and the put, on Cox, Ross and Rubinstein's tree.

    `cash` lists dividends as (years, amount). The stock less their present value is lognormal.
    """
    step = years / steps
    up = np.exp(vol * np.sqrt(step))
    chance = (np.exp((rate - dividend_yield) * step) - 1 / up) / (up - 1 / up)
    side = np.array([1, -1])[:, None]

    def owed(now):
        return sum(amount * np.exp(rate * (now - at)) for at, amount in cash if now < at < years)

    def payoff(level):
        stock = (spot - owed(0)) * up ** np.arange(-level, level + 1, 2) + owed(level * step)
        return np.maximum(side * (stock[:, None, None] - strike), 0)

    value = payoff(steps)
    for level in reversed(range(steps)):
        held = np.exp(-rate * step) * (chance * value[1:] + (1 - chance) * value[:-1])
        value = np.maximum(payoff(level), held)
    return value[0]


def quoted(strike, call, put, half_spread, rng=None):
    """Bids and asks in cents. With `rng`, the true price lies anywhere in the middle half."""
    columns = {"strike": strike}
    for side, price in ("call", call), ("put", put):
        noise = 0 if rng is None else rng.uniform(-0.5, 0.5, len(strike))
        mid = price + half_spread * noise
        columns[f"{side}_bid"] = np.maximum(mid - half_spread, 0).round(2)
        columns[f"{side}_ask"] = (mid + half_spread).round(2)
    return pd.DataFrame(columns)


def count_modes(density):
    """The peaks in the central 99% of a density that stand 1% of its height above a valley."""
    heights = density.pdf(np.linspace(*density.ppf([0.005, 0.995]), 600))
    return len(signal.find_peaks(np.pad(heights, 1), prominence=0.01 * heights.max())[0])


class HestonHistory(NamedTuple):
    closes: pd.Series
    parameters: dict


def heston_histories(count, rng):
    """Ten years of closes for each of `count` indexes whose volatility has noise of its own."""
    kappa, theta, sigma, rho = 4, 0.035, 0.5, -0.7
    steps_per_day = 4
    step = 1 / 252 / steps_per_day
    variance = np.full(count, theta)
    returns = np.empty((steps_per_day * (252 + 2520), count))
    for row in returns:
        first, second = rng.standard_normal((2, count))
        deviation = np.sqrt(variance.clip(0) * step)
        row[:] = deviation * first - deviation**2 / 2
        shock = rho * first + np.sqrt(1 - rho**2) * second
        variance = variance + kappa * (theta - variance.clip(0)) * step + sigma * deviation * shock
    paths = returns.cumsum(axis=0)[::-steps_per_day][2520::-1]
    dates = pd.bdate_range(end="2024-06-28", periods=2521)
    return [
        HestonHistory(
            pd.Series(5000 * np.exp(path - path[-1]), dates),
            {"v0": today, "kappa": kappa, "theta": theta, "sigma": sigma, "rho": rho},
        )
        for path, today in zip(paths.T, variance.clip(1e-3), strict=True)
    ]
