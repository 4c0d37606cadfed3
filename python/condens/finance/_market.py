"""A simulated market whose pricing kernel is known."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from condens._input.arrays import as_floats, read_positive
from condens._input.scalars import read_choice, read_number
from condens._saving.saved import Saved
from condens._types import Floats, Seed, State
from condens.finance._reading.cells import pd
from condens.finance._real_world.gjr import GJR, PATHS
from condens.finance._real_world.smoother import Smoother
from condens.finance._units import DAYS_PER_YEAR, TRADING_DAYS_PER_YEAR

SPOT = 5000.0
RATE = 0.03
DRIFT = 0.06
VOL = 0.18
DATE = "2024-06-28"
BURN_IN = 500
DAILY_VARIANCE = VOL**2 / TRADING_DAYS_PER_YEAR
CLUSTERED = GJR(omega=0.03 * DAILY_VARIANCE, alpha=0.02, gamma=0.1, beta=0.9)
CONSTANT = GJR(omega=DAILY_VARIANCE, alpha=0.0, gamma=0.0, beta=0.0)

# ln K, in standard deviations z of the log return. Each is bounded, so that q exists.
SHAPES: dict[str, Callable[[Floats], Floats]] = {
    "flat": np.zeros_like,
    "falling": lambda z: -2 * np.tanh(z / 8),
    "hump": lambda z: 1.1 * np.tanh(z / 0.6) - 2.6 * np.tanh(z / 3),
}


@dataclass(frozen=True, eq=False)
class Market(Saved):
    """A simulated index, one day's quotes on it, and the truth behind them.

    Attributes
    ----------
    quotes : pandas.DataFrame
        date, days, type, strike, bid, ask, spot and rate, for `OptionChain.from_frame`.
    closes, vol : pandas.Series
        The index, and the next day's true volatility a year, by date.
    days : int
        The calendar days to the options' expiry.
    premium : float
        The true expected return a year above the forward's, for `physical_density`.
    """

    quotes: pd.DataFrame = field(repr=False)
    closes: pd.Series = field(repr=False)
    vol: pd.Series = field(repr=False)
    days: int
    premium: float
    _returns: Floats = field(repr=False)
    _kernel: Floats = field(repr=False)

    def kernel(self, returns: ArrayLike) -> Floats:
        """The true pricing kernel at gross returns, scaled to have mean 1 under the true p."""
        return np.interp(as_floats(returns, "returns"), self._returns, self._kernel)

    def _save(self) -> State:
        return {
            "quotes": {name: column.to_numpy() for name, column in self.quotes.items()},
            "dates": self.closes.index.to_numpy(),
            "closes": self.closes.to_numpy(),
            "vol": self.vol.to_numpy(),
            "days": self.days,
            "premium": self.premium,
            "returns": self._returns,
            "kernel": self._kernel,
        }

    def _restore(self, state: State) -> None:
        dates = pd.DatetimeIndex(state["dates"], freq="infer", name="date")
        Market.__init__(
            self,
            quotes=pd.DataFrame(state["quotes"]),
            closes=pd.Series(state["closes"], index=dates, name="close"),
            vol=pd.Series(state["vol"], index=dates, name="vol"),
            days=state["days"],
            premium=state["premium"],
            _returns=state["returns"],
            _kernel=state["kernel"],
        )


def simulate_market(
    kernel: str | Callable[[Floats], ArrayLike] = "hump",
    days: int = 60,
    *,
    history: int = 2520,
    clustering: bool = True,
    rng: Seed = 0,
) -> Market:
    """Simulate an index, and price options on it with a known pricing kernel.

    The index follows a GJR-GARCH model with normal shocks and a long-run volatility of 18%.
    Each option's mid is its mean payoff under q = K p, where p is the model's own forecast.

    Parameters
    ----------
    kernel : {"hump", "flat", "falling"} or callable
        The kernel's shape, or any positive function of an array of gross returns. The hump
        rises about twofold around a return of 1.
    days : int
        The calendar days to expiry, from 7 to 730.
    history : int
        The number of daily returns before the quotes.
    clustering : bool
        If false the volatility is constant, as the historical method assumes.
    rng : int or numpy.random.Generator

    Returns
    -------
    Market
    """
    days = int(read_number("days", days, 7, 730))
    history = int(read_number("history", history, 1, 50_000))
    past, future = np.random.default_rng(rng).spawn(2)
    model = CLUSTERED if clustering else CONSTANT
    drift = DRIFT / TRADING_DAYS_PER_YEAR
    shocks = model.histories(DAILY_VARIANCE, past.standard_normal(BURN_IN + history))
    variances = model.variances(shocks)[BURN_IN:]
    path = np.append(0, np.cumsum(drift + shocks[BURN_IN:]))
    dates = pd.bdate_range(end=DATE, periods=history + 1, name="date")
    closes = pd.Series(SPOT * np.exp(path - path[-1]), index=dates, name="close")

    steps = round(days * TRADING_DAYS_PER_YEAR / DAYS_PER_YEAR)
    normal = ndtri((np.arange(2**14) + 0.5) / 2**14)
    points = steps * drift + model.totals(variances[-1], normal, steps, PATHS, future)
    weights = np.full(len(points), 1 / len(points))
    law = Smoother.of(points, weights, len(points)).smooth(points, weights)
    x = np.linspace(*law.limits, 2001)
    R = np.exp(x)
    p = law.pdf(x)
    p /= p.sum()

    if callable(kernel):
        values = np.broadcast_to(read_positive(kernel(R), "the kernel's values"), R.shape)
    else:
        values = np.exp(SHAPES[read_choice("kernel", kernel, SHAPES)](x / points.std()))
    values = values / (values @ p)
    q = values * p
    return Market(
        quotes=_quotes(R, q, days, points.std()),
        closes=closes,
        vol=pd.Series(np.sqrt(TRADING_DAYS_PER_YEAR * variances), index=dates, name="vol"),
        days=days,
        premium=float(np.log((p @ R) / (q @ R)) * DAYS_PER_YEAR / days),
        _returns=R,
        _kernel=values,
    )


def _quotes(R: Floats, q: Floats, days: int, deviation: float) -> pd.DataFrame:
    """Calls and puts, rounded to cents, when the return is each of `R` with probability `q`."""
    strike = np.unique(5 * np.round(SPOT / 5 * np.exp(deviation * np.linspace(-5, 3.5, 86))))
    gain = SPOT * R - strike[:, None]
    mid = np.exp(-RATE * days / DAYS_PER_YEAR) * np.maximum(np.vstack([gain, -gain]), 0) @ q
    half_spread = 0.1 + 0.005 * mid
    return pd.DataFrame(
        {
            "date": pd.Timestamp(DATE),
            "days": days,
            "type": np.repeat(["call", "put"], len(strike)),
            "strike": np.tile(strike, 2),
            "bid": np.maximum(mid - half_spread, 0).round(2),
            "ask": (mid + half_spread).round(2),
            "spot": SPOT,
            "rate": RATE,
        }
    )
