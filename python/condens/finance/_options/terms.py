"""The rate, the forward and the style of exercise of each expiry."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from condens._types import Booleans, Floats, Integers
from condens.finance._options.american import Carry

Underlying: TypeAlias = Literal["stock", "future", "yield"]
"""A stock or fund is worth its discounted forward, as if its dividends were set aside. A future
costs nothing to hold. A currency or a broad index pays a steady yield."""


@dataclass(frozen=True)
class Terms:
    """What turns prices into volatilities. The arrays have one value for each expiry."""

    spot: float
    maturity: Floats
    rate: Floats
    forward: Floats
    american: Booleans
    underlying: Underlying = "stock"
    dividend_dates: tuple[float, float] | None = None
    """For a stock: the years to its next ex-dividend date, and between one and the next."""

    @property
    def discount(self) -> Floats:
        return np.exp(-self.rate * self.maturity)

    @property
    def payout(self) -> Floats:
        """The dividends until expiry that the forward implies, as a yield times the maturity."""
        return self.rate * self.maturity - np.log(self.forward / self.spot)

    def carry(self, expiry: Integers) -> Carry:
        """The yields of the expiry of each option. With none, early exercise is worth nothing."""
        interest = self.rate * self.maturity
        if self.dividend_dates is not None:
            return self._cash_carry(expiry, *self.dividend_dates)
        match self.underlying:
            case "stock":
                dividends = np.zeros_like(interest)
            case "future":
                dividends = interest
            case "yield":
                dividends = self.payout
        return Carry((interest * self.american)[expiry], (dividends * self.american)[expiry])

    def _cash_carry(self, expiry: Integers, first: float, period: float) -> Carry:
        """The carry of a stock whose equal dividends make up what its forward lacks."""
        interest = self.rate * self.maturity
        count = np.maximum(np.ceil((self.maturity - first) / period), 0)
        dividend = np.expm1(self.payout.clip(0) / np.maximum(count, 1)) * (count > 0)
        later = np.maximum(count - 1, 0)
        # No put is exercised while the next dividend exceeds the interest until then.
        waiting = np.clip(self.rate * first, 0, dividend)
        waiting += later * np.clip(self.rate * period, 0, dividend)
        return Carry(
            interest=interest[expiry],
            dividends=np.zeros(len(expiry)),
            last_dividend=(dividend * self.american)[expiry],
            ex_date=((first + later * period) / self.maturity)[expiry],
            put_interest=((interest - waiting) * self.american)[expiry],
        )
