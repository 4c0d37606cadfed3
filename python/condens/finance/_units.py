"""Time and rates: their units, and the arguments that are given in them."""

from __future__ import annotations

import datetime

import numpy as np

from condens._input.scalars import read_number

DAYS_PER_YEAR = 365
TRADING_DAYS_PER_YEAR = 252
MAX_DAYS = 36_500
MAX_PLAIN_RATE = 0.25  # A larger number without a % sign is more likely a percentage.
SAME_HORIZON = 0.5  # In days. Vendors count the hours to expiry in different ways.


def read_days(days: object) -> float:
    """A horizon in calendar days, as an int if it is whole."""
    if isinstance(days, datetime.timedelta | np.timedelta64):
        days = np.timedelta64(days) / np.timedelta64(1, "D")
    value = read_number("days (calendar days, not years)", days, 1, MAX_DAYS)
    return int(value) if value.is_integer() else value


def read_rate(argument: str, value: float | str) -> float:
    """A rate a year, given as a fraction or as text with a % sign."""
    if isinstance(value, str) and value.strip().endswith("%"):
        digits = value.strip().removesuffix("%").replace(",", ".").replace("−", "-")
        try:
            return read_number(argument, float(digits) / 100)
        except ValueError:
            raise ValueError(f"{argument} must be a rate such as '5%', not {value!r}") from None
    rate = read_number(argument, value)
    if abs(rate) > MAX_PLAIN_RATE:
        raise ValueError(
            f"{argument} is {value}, which looks like a percentage. Give a fraction (0.05), "
            "or write the sign ('5%')."
        )
    return rate
