"""Trading days, and the holidays between them."""

from __future__ import annotations

import datetime
from functools import cache

import numpy as np

from condens._runtime.extras import require
from condens._types import Booleans
from condens.finance._reading.cells import Dates

holiday = require("pandas.tseries.holiday", "finance")

_US_EXCHANGES = [
    holiday.Holiday("New Year", month=1, day=1, observance=holiday.sunday_to_monday),
    holiday.USMartinLutherKingJr,
    holiday.USPresidentsDay,
    holiday.GoodFriday,
    holiday.USMemorialDay,
    holiday.Holiday(
        "Juneteenth", month=6, day=19, start_date="2022-01-01", observance=holiday.nearest_workday
    ),
    holiday.Holiday("Independence Day", month=7, day=4, observance=holiday.nearest_workday),
    holiday.USLaborDay,
    holiday.USThanksgivingDay,
    holiday.Holiday("Christmas", month=12, day=25, observance=holiday.nearest_workday),
]
_EUROPEAN_EXCHANGES = [
    holiday.EasterMonday,
    holiday.Holiday("Labour Day", month=5, day=1),
    holiday.Holiday("Christmas Eve", month=12, day=24),
    holiday.Holiday("Boxing Day", month=12, day=26),
    holiday.Holiday("New Year's Eve", month=12, day=31),
]


def last_us_trading_day(day: np.datetime64) -> np.datetime64:
    """`day`, or the last day before it on which the US exchanges were open."""
    holidays = _holidays(_year(day) - 1, _year(day), europe=False)
    return np.busday_offset(day, 0, roll="backward", holidays=holidays)


def working_days(after: np.datetime64, until: np.datetime64) -> int:
    """The weekdays in (after, until] that are a holiday in neither the US nor Europe."""
    holidays = _holidays(_year(after), _year(until), europe=True) if until > after else []
    return int(np.busday_count(after + 1, until + 1, holidays=holidays))


def are_working_days(days: Dates) -> Booleans:
    """Of days in order, as in `working_days`."""
    holidays = _holidays(_year(days[0]), _year(days[-1]), europe=True) if len(days) else []
    return np.is_busday(days, holidays=holidays)


def _year(day: np.datetime64) -> int:
    return day.astype(datetime.date).year


@cache
def _holidays(first: int, last: int, *, europe: bool) -> list[datetime.date]:
    """Those of the years from `first` to `last`."""
    rules = _US_EXCHANGES + (_EUROPEAN_EXCHANGES if europe else [])
    days = holiday.AbstractHolidayCalendar(rules=rules).holidays(f"{first}", f"{last}-12-31")
    return list(days.date)
