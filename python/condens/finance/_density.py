"""Densities of the gross return R, the index at the horizon over the index today."""

from __future__ import annotations

import datetime
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize.elementwise import find_root

from condens._saving.saved import Saved
from condens._types import Floats
from condens.finance._black import VOL_POINTS, implied_spread, price_ceiling
from condens.finance._checks import DAYS_PER_YEAR, positive
from condens.finance._laws import Law

if TYPE_CHECKING:
    from condens.finance._chain import Expiry

SMALLEST_PRICE = 1e-8  # In forwards. Below it, a model's price has too few digits to invert.


def implied_vol(k: Floats, price: Floats, maturity: Floats | float) -> Floats:
    """The volatility of each normalised price, or NaN where it is too near a bound to have one."""
    usable = (price >= SMALLEST_PRICE) & (price <= price_ceiling(k) - SMALLEST_PRICE)
    spread = np.full(k.shape, np.nan)
    spread[usable] = implied_spread(k[usable], price[usable])
    return (spread / np.sqrt(maturity))[()]


@dataclass(frozen=True, eq=False, kw_only=True)
class ReturnDensity(Saved):
    """The law of the gross return R over a horizon, where ln R is `shift` plus a draw of `law`."""

    law: Law = field(repr=False)
    shift: float = field(repr=False)
    method: str
    days: float
    date: datetime.date | None
    spot: float

    def pdf(self, returns: ArrayLike) -> Floats:
        """The density at gross returns, such as 1.05 for a gain of 5%."""
        return self._at(returns, lambda R: self.law.pdf(np.log(R) - self.shift) / R, 0.0)

    def cdf(self, returns: ArrayLike) -> Floats:
        """The probability of a gross return of at most `returns`."""
        return self._at(returns, lambda R: self.law.cdf(np.log(R) - self.shift), 1.0)

    def ppf(self, levels: ArrayLike) -> Floats:
        """The quantiles of the gross return; NaN for levels outside [0, 1], as in SciPy."""
        level = np.asarray(levels, dtype=float)
        result = np.select([level == 0, level == 1], [0.0, np.inf], np.nan)
        inside = (level > 0) & (level < 1)
        wanted = level[inside]
        x = np.linspace(*self.law.limits, 129)
        table = np.maximum.accumulate(self.law.cdf(x))
        upper = np.searchsorted(table, wanted).clip(1, len(x) - 1)
        root = find_root(
            lambda x, level: self.law.cdf(x) - level,
            (x[upper - 1], x[upper]),
            args=(wanted,),
            tolerances={"xatol": 1e-12},
        )
        # A level within rounding of 0 or 1 may have no change of sign in its bracket.
        result[inside] = np.exp(self.shift + np.where(root.success, root.x, x[upper]))
        return result[()]

    def mean(self) -> float:
        """The mean gross return."""
        return float(np.exp(self.shift) * self.law.growth())

    @staticmethod
    def _at(returns: ArrayLike, function: Callable[[Floats], Floats], at_infinity: float) -> Floats:
        R = np.asarray(returns, dtype=float)
        result = np.select([R <= 0, np.isposinf(R)], [0.0, at_infinity], np.nan)
        inside = (R > 0) & np.isfinite(R)
        result[inside] = function(R[inside])
        return result[()]


@dataclass(frozen=True, eq=False, kw_only=True)
class RiskNeutralDensity(ReturnDensity):
    """The density q of the gross return that option prices imply. Its mean is forward / spot.

    It has `pdf`, `cdf`, `ppf` and `mean`, as a frozen SciPy distribution does.

    Attributes
    ----------
    method : {"heston", "mixture"}
    days : int or float
        The horizon, in calendar days.
    date : datetime.date or None
        The day of the quotes.
    spot, forward : float
    quoted : tuple of float
        The lowest and highest quoted strike, over the spot.
    expiry : Expiry or None
        The quotes, if an expiry falls on the horizon.
    """

    quoted: tuple[float, float] = field(default=(0.0, np.inf), repr=False)
    expiry: Expiry | None = field(default=None, repr=False)

    @property
    def forward(self) -> float:
        """The forward price at expiry, in index points."""
        return float(self.spot * np.exp(self.shift))

    def implied_vol(self, strike: ArrayLike) -> Floats:
        """The smile of this density; NaN where the price is below 1e-8 of the forward."""
        k = np.log(positive("strike", strike) / self.forward)
        price = self.law.price(k.ravel()).reshape(k.shape)
        return implied_vol(k, price, self.days / DAYS_PER_YEAR)

    @property
    def rmse(self) -> float | None:
        """The root mean square error of the smile in volatility points, or None without quotes."""
        if self.expiry is None:
            return None
        errors = np.nan_to_num(self.implied_vol(self.expiry.strike)) - self.expiry.implied_vol
        return float(VOL_POINTS * np.sqrt(np.mean(errors**2)))
