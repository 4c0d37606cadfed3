"""The risk-neutral density of a return, and how well the quotes fix it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from condens._input.arrays import read_positive
from condens._types import Floats, State
from condens.finance._options.black import VOL_POINTS, implied_total_vol, price_ceiling
from condens.finance._options.expiry import Expiry
from condens.finance._returns import NormalMixture, ReturnDensity
from condens.finance._risk_neutral.fourier import HestonLaw
from condens.finance._units import DAYS_PER_YEAR

MIN_MODEL_PRICE = 1e-8  # In forwards. Below it, a model's price has too few digits to invert.


def implied_vol(k: Floats, price: Floats, maturity: Floats | float) -> Floats:
    """The volatility of each normalised price, or NaN where it is too near a bound to have one."""
    usable = (price >= MIN_MODEL_PRICE) & (price <= price_ceiling(k) - MIN_MODEL_PRICE)
    total_vol = np.full(k.shape, np.nan)
    total_vol[usable] = implied_total_vol(k[usable], price[usable])
    return (total_vol / np.sqrt(maturity))[()]


@dataclass(frozen=True, eq=False)
class DensityErrors:
    """The error in the density of ln(S_T / F) at `x`: `directions` times standard normals."""

    x: Floats
    directions: Floats

    LEVELS: ClassVar = (0.001, 0.999)
    POINTS: ClassVar = 160
    MAX_DIRECTIONS: ClassVar = 32

    @classmethod
    def grid(cls, low: float, high: float) -> Floats:
        """The points between the law's quantiles at `LEVELS`."""
        return np.linspace(low, high, cls.POINTS)

    @classmethod
    def of(cls, x: Floats, directions: Floats) -> DensityErrors:
        """The principal components of any number of `directions`."""
        axes, sizes, _ = np.linalg.svd(directions, full_matrices=False)
        return cls(x, (axes * sizes)[:, : cls.MAX_DIRECTIONS])


@dataclass(frozen=True, eq=False, kw_only=True)
class RiskNeutralDensity(ReturnDensity):
    """The density q of the gross return that option prices imply. Its mean is forward / spot.

    It has `pdf`, `cdf`, `ppf`, `mean`, `var`, `std` and `rvs`, as a frozen SciPy distribution does.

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
    errors: DensityErrors | None = field(default=None, repr=False)

    @property
    def forward(self) -> float:
        """The forward price at expiry, in index points."""
        return float(self.spot * np.exp(self.shift))

    def implied_vol(self, strike: ArrayLike) -> Floats:
        """The smile of this density; NaN where the price is below 1e-8 of the forward."""
        k = np.log(read_positive(strike, "strike") / self.forward)
        price = self.law.price(k.ravel()).reshape(k.shape)
        return implied_vol(k, price, self.days / DAYS_PER_YEAR)

    @property
    def rmse(self) -> float | None:
        """The root mean square error of the smile in volatility points, or None without quotes."""
        if self.expiry is None:
            return None
        errors = np.nan_to_num(self.implied_vol(self.expiry.strike)) - self.expiry.implied_vol
        return float(VOL_POINTS * np.sqrt(np.mean(errors**2)))

    def _save(self) -> State:
        errors = self.errors and {"x": self.errors.x, "directions": self.errors.directions}
        return super()._save() | {"quoted": self.quoted, "expiry": self.expiry, "errors": errors}

    def _restore(self, state: State) -> None:
        law = HestonLaw if state["method"] == "heston" else NormalMixture
        parts: State = {
            "law": law(**state["law"]),
            "errors": state["errors"] and DensityErrors(**state["errors"]),
        }
        RiskNeutralDensity.__init__(self, **state | parts)
