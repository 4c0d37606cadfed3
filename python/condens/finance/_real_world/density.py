"""The physical density p: what the index's history says of its return over a horizon."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from condens._errors import NoEstimateError
from condens._input.scalars import read_choice
from condens._runtime.progress import progress_bar
from condens._types import Floats, Seed, State
from condens.finance._reading.closes import read_closes
from condens.finance._real_world.gjr import GJR, LOG_VARIANCE_ERROR, FilteredSimulation, fit_gjr
from condens.finance._real_world.history import History, make_history, read_accept
from condens.finance._real_world.overlapping import (
    MIN_PERIODS,
    RISK_METRICS,
    OverlappingReturns,
    overlapping_returns,
)
from condens.finance._real_world.smoother import Smoother
from condens.finance._returns import NormalMixture, ReturnDensity, normal_table
from condens.finance._units import DAYS_PER_YEAR, read_days, read_rate

METHODS = ("gjr", "conditional", "historical")
MIN_RETURNS = 250
MAX_GJR_DAYS = 3650


class _Replicates(NamedTuple):
    """The masses on `grid` of each replicate of the sample, one in each row."""

    grid: Floats
    masses: Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class PhysicalDensity(ReturnDensity):
    """The density p of the gross return, estimated from the index's history.

    It has `pdf`, `cdf`, `ppf`, `mean`, `var`, `std` and `rvs`, as a frozen SciPy distribution does.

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
    garch : GJR or None
        For "gjr", the fitted `omega`, `alpha`, `gamma` and `beta`, for daily log returns.
    """

    effective_size: float
    premium: float | None
    history: History = field(repr=False)
    smoother: Smoother = field(repr=False)
    source: FilteredSimulation | OverlappingReturns = field(repr=False)
    _last_bootstrap: dict[tuple[int, int], _Replicates] = field(default_factory=dict, repr=False)

    @property
    def garch(self) -> GJR | None:
        """The fitted GJR-GARCH model, or None if the method has none."""
        return self.source.model if isinstance(self.source, FilteredSimulation) else None

    def _save(self) -> State:
        return super()._save() | {
            "effective_size": self.effective_size,
            "premium": self.premium,
            "history": self.history.state(),
            "smoother": self.smoother.state(),
            "source": self.source.state(),
        }

    def _restore(self, state: State) -> None:
        source = FilteredSimulation if state["method"] == "gjr" else OverlappingReturns
        parts: State = {
            "law": NormalMixture(**state["law"]),
            "history": History(**state["history"]),
            "smoother": Smoother(**state["smoother"]),
            "source": source(**state["source"]),
        }
        PhysicalDensity.__init__(self, **state | parts)

    def _from_spot(self, spot: float) -> PhysicalDensity:
        """The density estimated again, with `spot` as the close that the history lacks."""
        history = self.history.with_close(spot)
        return _estimate(history, self.days, self.method, self.premium, rng=0)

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
        if isinstance(rng, Integral):
            key = (count, int(rng))
            if (replicates := self._last_bootstrap.get(key)) is None:
                replicates = self._bootstrap(count, np.random.default_rng(rng))
                self._last_bootstrap.clear()
                self._last_bootstrap[key] = replicates
        else:
            replicates = self._bootstrap(count, np.random.default_rng(rng))
        x = np.log(returns) - self.shift
        densities = replicates.masses @ normal_table(x, replicates.grid, self.smoother.scale).T
        return np.log(np.maximum(densities, 1e-300) / self.law.pdf(x))

    def _bootstrap(self, count: int, rng: np.random.Generator) -> _Replicates:
        smoother = self.smoother
        growth = self.law.growth()
        grid = smoother.grid(*smoother.sources(*(np.log(self._bulk()) - self.shift)))
        masses = []
        with progress_bar("Bootstrap of p", count, delay=0.3) as bar:
            for points in self.source.resamples(count, self._log_variance_error(), rng):
                if self.premium is not None:  # The mean is then given, not estimated.
                    points = smoother.moved(points, growth)
                masses.append(smoother.bin(points, 1 / points.shape[1], grid))
                bar.update(len(points))
        return _Replicates(grid, np.vstack(masses))

    def _log_variance_error(self) -> float:
        """How far the log of the variance that the sample stands for may be from today's."""
        if self.method != "historical":
            return LOG_VARIANCE_ERROR
        # The sample has the average variance, so its distance from today's is a bias on top.
        variances = RISK_METRICS.variances(self.history.returns)
        return LOG_VARIANCE_ERROR + abs(float(np.log(variances[-1] / variances.mean())))


def physical_density(
    closes: Any,
    days: float,
    *,
    date: object = None,
    method: str = "gjr",
    vol: Any = None,
    premium: float | str | None = None,
    columns: Mapping[Hashable, str] | None = None,
    accept: str | Collection[str] = (),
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
        No later close is used. By default, the day of the last close. Trading days between the
        last close and `date` are added to the horizon, until `pricing_kernel` supplies the spot.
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
    columns : dict, optional
        From the table's names to "date" and "close", such as ``{"Datum": "date"}``.
    accept : {"hole", "stale", "split", "spike"} or several of them, optional
        What to take as it is, where it would be refused: a gap in the last 60 closes that is
        longer than a holiday, closes that end over two trading days before `date`, a day's move
        that looks like a split, or one close far from both its neighbours. No price is altered.
    rng : int or numpy.random.Generator
        The seed of the simulation.

    Returns
    -------
    PhysicalDensity

    Examples
    --------
    >>> from condens import finance
    >>> p = physical_density(finance.simulate_market().closes, 30, method="historical")
    >>> p.date, round(p.effective_size)
    (datetime.date(2024, 6, 28), 119)
    """
    days = read_days(days)
    method = read_choice("method", method, METHODS)
    if vol is not None and method != "conditional":
        raise ValueError(f"vol is for method='conditional', but method is {method!r}")
    if method == "gjr" and days > MAX_GJR_DAYS:
        raise ValueError(f"Method 'gjr' looks at most {MAX_GJR_DAYS} days ahead, not {days}")
    premium = None if premium is None else read_rate("premium", premium)
    accepted = read_accept(accept, ("hole", "stale", "split", "spike"))
    history = make_history(read_closes(closes, date, vol, columns), accepted)
    return _estimate(history, days, method, premium, rng)


def _estimate(
    history: History, days: float, method: str, premium: float | None, rng: Seed
) -> PhysicalDensity:
    returns = history.returns
    steps = history.steps(days)
    needed = max(MIN_RETURNS, 0 if method == "gjr" else (MIN_PERIODS + 1) * steps)
    if len(returns) < needed:
        raise NoEstimateError(
            f"Method {method!r} needs {needed} daily returns for a horizon of {days} days, and "
            f"has {len(returns)}{f' up to {history.date}' if history.date else ''}"
        )

    source: FilteredSimulation | OverlappingReturns
    if method == "gjr":
        source = FilteredSimulation(fit_gjr(returns - returns.mean()), returns, steps)
        points = source.draw(np.random.default_rng(rng))
        weights = np.full(len(points), 1 / len(points))
        size = float(len(returns))
    else:
        source = overlapping_returns(history, steps, conditional=method == "conditional")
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
