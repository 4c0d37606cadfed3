"""The smile of one expiry."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from condens._saving.saved import Saved
from condens._types import Floats, State
from condens.finance._units import DAYS_PER_YEAR


@dataclass(frozen=True, eq=False, kw_only=True)
class Expiry(Saved):
    """The kept quotes of one expiry, in order of strike. Get one from `OptionChain.expiry`.

    Attributes
    ----------
    days : int or float
        The calendar days to expiry.
    forward : float
        The forward price of the underlying.
    discount : float
        The value today of 1 at expiry.
    forward_from : {"parity", "given", "carry"}
        Put-call parity, the caller, or the spot grown at the rate less the dividend yield.
    exercise : {"european", "american"}
        The style that the prices were read in. The volatilities are free of early exercise.
    strike, implied_vol : ndarray of shape (quotes,)
    vol_error : ndarray of shape (quotes,)
        Half of each quote's bid-ask spread, or else of the step of the prices, as a volatility.
    """

    days: float
    forward: float
    discount: float
    forward_from: str
    exercise: str
    strike: Floats = field(repr=False)
    implied_vol: Floats = field(repr=False)
    vol_error: Floats = field(repr=False)

    @property
    def maturity(self) -> float:
        """The time to expiry, in years."""
        return self.days / DAYS_PER_YEAR

    @property
    def rate(self) -> float:
        """The interest rate a year, continuously compounded."""
        return float(-np.log(self.discount) / self.maturity) + 0.0  # Never -0.

    @property
    def log_strike(self) -> Floats:
        """ln(strike / forward)."""
        return np.log(self.strike / self.forward)

    @property
    def total_vol(self) -> Floats:
        """The implied volatilities times the root of the maturity."""
        return self.implied_vol * np.sqrt(self.maturity)

    @property
    def atm_vol(self) -> float:
        """The implied volatility at the forward."""
        return float(np.interp(0, self.log_strike, self.implied_vol))

    def _save(self) -> State:
        return {
            "days": self.days,
            "forward": self.forward,
            "discount": self.discount,
            "forward_from": self.forward_from,
            "exercise": self.exercise,
            "strike": self.strike,
            "implied_vol": self.implied_vol,
            "vol_error": self.vol_error,
        }

    def _restore(self, state: State) -> None:
        Expiry.__init__(self, **state)


def smile_noise(k: Floats, vol: Floats, uncertainty: Floats) -> float:
    """A smile's scatter, in units of `uncertainty`, from its fourth divided differences."""
    first = np.unique(k, return_index=True)[1]
    width = min(len(first), 5)
    windows = first[np.add.outer(np.arange(width), np.arange(len(first) - width + 1))]
    points = k[windows]
    weights = 1 / (points[:, None] - points + np.eye(width)[:, :, None]).prod(axis=1)
    differences = (weights * vol[windows]).sum(axis=0)
    residuals = differences / np.linalg.norm(weights * uncertainty[windows], axis=0)
    return 1.48 * float(np.median(np.abs(residuals)))
