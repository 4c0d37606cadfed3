"""The physical density p: what the index's history says of its return over a horizon."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

import condens
from condens._errors import NoEstimateError
from condens._runtime.progress import progress_bar
from condens._types import Floats, Seed
from condens.finance._checks import DAYS_PER_YEAR, choice, horizon
from condens.finance._density import ReturnDensity
from condens.finance._gjr import GJR, FilteredSimulation, fit_gjr
from condens.finance._history import History, read_history
from condens.finance._laws import normal_table
from condens.finance._quotes import annual_rate
from condens.finance._smoother import Smoother

METHODS = ("gjr", "conditional", "historical")
FEWEST_RETURNS = 250
FEWEST_PERIODS = 4
LONGEST_GJR_DAYS = 3650
RISK_METRICS = GJR(omega=0.0, alpha=0.06, gamma=0.0, beta=0.94)
OLDEST_VOL = 5  # In closes.


@dataclass(frozen=True, eq=False)
class OverlappingReturns:
    """Past returns over the horizon, with their weights."""

    points: Floats
    weights: Floats
    effective_size: float

    replicates = 1999

    def resamples(self, count: int, rng: np.random.Generator) -> Iterator[Floats]:
        """Independent draws, about as informative as the overlapping sample."""
        # Overlap makes n returns worth about 1.5 n / h; a block bootstrap is too narrow.
        size = round(1.5 * self.effective_size)
        cumulative = np.cumsum(self.weights)[:-1]
        for _ in range(count):
            yield self.points[np.searchsorted(cumulative, rng.random(size))]


@dataclass(frozen=True, eq=False, kw_only=True)
class PhysicalDensity(ReturnDensity):
    """The density p of the gross return, estimated from the index's history.

    It has `pdf`, `cdf`, `ppf` and `mean`, as a frozen SciPy distribution does.

    Attributes
    ----------
    method : {"gjr", "conditional", "historical"}
    days : int or float
        The horizon, in calendar days.
    date : datetime.date or None
        The day on which the forecast is made.
    spot : float
        The last close.
    effective_size : float
        The number of independent observations that the estimate is worth.
    premium : float or None
    garch : named tuple or None
        For "gjr", the fitted `omega`, `alpha`, `gamma` and `beta`, for daily log returns.
    """

    effective_size: float
    premium: float | None
    history: History = field(repr=False)
    smoother: Smoother = field(repr=False)
    source: FilteredSimulation | OverlappingReturns = field(repr=False)
    _last_bootstrap: dict[tuple[int, int], tuple[Floats, Floats]] = field(
        default_factory=dict, repr=False
    )

    @property
    def garch(self) -> GJR | None:
        """The fitted GJR-GARCH model, or None if the method has none."""
        return self.source.model if isinstance(self.source, FilteredSimulation) else None

    def _save(self) -> dict[str, Any]:
        return super()._save() | {"_last_bootstrap": {}}

    def _with_premium_over(self, growth: float) -> PhysicalDensity:
        """This density, moved to earn its premium over a forward of `growth` times the spot."""
        if self.premium is None:
            return self
        excess = self.premium * self.days / DAYS_PER_YEAR
        return replace(self, shift=float(np.log(growth / self.law.growth()) + excess))

    def _bulk(self) -> Floats:
        """The range of returns in which the sample is thick enough to set p."""
        tail = np.clip(2 / self.effective_size, 0.01, 0.1)
        return self.ppf([tail, 1 - tail])

    def _log_errors(self, returns: Floats, count: int, rng: Seed) -> Floats:
        """Bootstrap replicates of the error in ln p at returns in the bulk, one in each row."""
        key = (count, int(rng)) if isinstance(rng, Integral) else None
        if key is None or (replicates := self._last_bootstrap.get(key)) is None:
            replicates = self._bootstrap(count, np.random.default_rng(rng))
            if key is not None:
                self._last_bootstrap.clear()
                self._last_bootstrap[key] = replicates
        (grid, masses), x = replicates, np.log(returns) - self.shift
        densities = masses @ normal_table(x, grid, self.smoother.scale).T
        return np.log(np.maximum(densities, 1e-300) / self.law.pdf(x))

    def _bootstrap(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """A grid, and the masses on it of each replicate of the sample."""
        smoother, growth = self.smoother, self.law.growth()
        grid = smoother.grid(*smoother.reaching(*(np.log(self._bulk()) - self.shift)))
        masses = np.empty((count, len(grid)))
        with progress_bar("Bootstrap of p", count, delay=0.3) as bar:
            for row, points in enumerate(self.source.resamples(count, rng)):
                if self.premium is not None:  # The mean is then given, not estimated.
                    points = smoother.moved(points, growth)
                masses[row] = smoother.bin(points, 1 / len(points), grid)
                bar.update()
        return grid, masses


def physical_density(
    closes: Any,
    days: float,
    *,
    date: object = None,
    method: str = "gjr",
    vol: Any = None,
    premium: float | str | None = None,
    rng: Seed = 0,
) -> PhysicalDensity:
    """The density of the index's gross return over `days`, from its last 2,520 daily returns.

    Parameters
    ----------
    closes : series, data frame, array or path of a CSV file
        Daily closes of the index on which the options settle, not adjusted for dividends. A
        series indexed by date, or a table with `date` and `close`, may be in any order. Without
        dates, the oldest comes first. Blanks are skipped.
    days : int
        The horizon, in calendar days.
    date : date or str, optional
        No later close is used. By default, the day of the last close.
    method : {"gjr", "conditional", "historical"}
        "gjr" simulates a GJR-GARCH model from today's volatility, with its own residuals.
        "conditional" weights past returns by how near their starting volatility was to today's.
        "historical" weights them equally; it ignores today's volatility, and is a baseline.
    vol : series, array or column name, optional
        For "conditional": a volatility index such as the VIX, in any unit. By default, an
        exponentially weighted average of squared returns.
    premium : float or str, optional
        The expected return a year above the forward's: 0.05 or "5%". It replaces the history's
        mean, whose standard error is about 6.5% a year. The forward is taken to be the spot
        until `pricing_kernel` supplies the options' forward; ``kernel.p`` has the result.
    rng : int or numpy.random.Generator
        The seed of the simulation.

    Returns
    -------
    PhysicalDensity
    """
    days, method = horizon(days), choice("method", method, METHODS)
    if vol is not None and method != "conditional":
        raise ValueError(f"vol is for method='conditional', but method is {method!r}")
    premium = None if premium is None else annual_rate("premium", premium)
    history = read_history(closes, date, vol)
    returns, steps = history.returns, history.steps(days)
    needed = max(FEWEST_RETURNS, 0 if method == "gjr" else (FEWEST_PERIODS + 1) * steps)
    if len(returns) < needed:
        raise NoEstimateError(
            f"Method {method!r} needs {needed} daily returns for a horizon of {days} days, and "
            f"has {len(returns)}{f' up to {history.date}' if history.date else ''}"
        )

    source: FilteredSimulation | OverlappingReturns
    if method == "gjr":
        if days > LONGEST_GJR_DAYS:
            raise ValueError(
                f"Method 'gjr' looks at most {LONGEST_GJR_DAYS} days ahead; got {days}"
            )
        source = FilteredSimulation(fit_gjr(returns - returns.mean()), returns, steps)
        points, size = source.draw(np.random.default_rng(rng)), float(len(returns))
        weights = np.full(len(points), 1 / len(points))
    else:
        path = np.append(0, np.cumsum(returns))
        points = path[steps:] - path[:-steps]
        if method == "conditional":
            source = _like_today(points, _log_vol(history), steps)
        else:
            equal = np.full(len(points), 1 / len(points))
            source = OverlappingReturns(points, equal, len(points) / steps)
        points, weights, size = source.points, source.weights, source.effective_size

    smoother = Smoother.of(points, weights, size)
    return PhysicalDensity(
        law=smoother.smooth(points, weights),
        shift=0.0,
        method=method,
        days=days,
        date=history.date,
        spot=float(history.closes[-1]),
        effective_size=size,
        premium=premium,
        history=history,
        smoother=smoother,
        source=source,
    )._with_premium_over(1.0)


def _log_vol(history: History) -> Floats:
    """The log of the volatility known at each close, or NaN."""
    if history.vol is None:
        variance = RISK_METRICS.variances(history.returns)
        return np.log(np.where(variance > 0, variance, np.nan)) / 2
    if ((history.vol <= 0) | np.isinf(history.vol)).any():
        raise ValueError("vol must be positive and finite, or blank where it is not known")
    return np.log(history.vol)


def _like_today(points: Floats, log_vol: Floats, steps: int) -> OverlappingReturns:
    """Nadaraya-Watson weights on the returns, given the volatility at their start."""
    recent = log_vol[-OLDEST_VOL:][~np.isnan(log_vol[-OLDEST_VOL:])]
    if len(recent) == 0:
        raise ValueError(f"vol has no value for the last {OLDEST_VOL} closes, so none for today")
    known = ~np.isnan(log_vol[:-steps])
    points, starts = points[known], log_vol[:-steps][known]
    periods = len(points) / steps
    if periods < FEWEST_PERIODS:
        raise NoEstimateError(
            f"vol is known at the start of {len(points)} returns; "
            f"{FEWEST_PERIODS * steps} are needed"
        )
    if np.ptp(starts) == 0:
        raise ValueError("vol never changes, so it says nothing: use method='historical'")
    bandwidth = 1.06 * starts.std() * periods**-0.2
    while True:
        model = condens.ConditionalKDE("nw", bandwidth=(bandwidth, points.std()), tol=0)
        weights = model.fit(starts, points).weights(recent[-1:]).toarray()[0]
        size = float(1 / (steps * weights @ weights))
        if size >= min(10, periods / 2):
            return OverlappingReturns(points, weights, size)
        bandwidth *= 1.1
