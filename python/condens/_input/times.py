"""The one conversion of dates, times and durations to seconds, and back.

A date or a time counts from 1970-01-01, in UTC if it has a zone and by its own clock if not. A time
of day counts from midnight, and a period is its start.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from condens._input.tables import ValueType
from condens._types import Floats

TIME_TYPES = ("naive time", "zoned time", "time of day", "duration")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ISO = re.compile(
    r"\s*(\d{4}-\d\d-\d\d)(?:[T ]\s*(\d\d?)([\d:.,]*)\s*([AP]M)?\s*(UTC|GMT|Z|[-+][\d:]+)?)?\s*",
    re.IGNORECASE,
)

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY, _YEAR = r"([0-2]?\d|3[01])(st|nd|rd|th)?", r"(1[6-9]|2[01])\d\d"
_FULL_DATE = re.compile(
    rf"""\s*([a-z]+,?\s+)?(                                     # Monday,
        {_YEAR}[-/.]{_DAY}[-/.]{_DAY}                           # 2020/01/31
      | {_DAY}[-/.]{_DAY}[-/.]{_YEAR} | {_DAY}/{_DAY}/\d\d      # 31.01.2020, 1/31/20
      | {_DAY}\.?[-/\s]?{_MONTH}[-/,\s]*(\d\d){{1,2}}           # 31 January 2020, 31JAN20
      | {_MONTH}[-/\s]{_DAY}[-/,\s]+(\d\d){{1,2}}               # Jan 31, 2020
      | {_YEAR}[-/\s]{_MONTH}[-/\s]{_DAY}                       # 2020-Jan-31
    )(?!\d)""",
    re.VERBOSE | re.IGNORECASE,
)
_PART_OF_DATE = re.compile(
    rf"""\s*(
        {_YEAR}([-/m](0?[1-9]|1[0-2]) | [-\s]?(q[1-4]|w\d\d))   # 2020-01, 2020Q1, 2020-W05
      | (0?[1-9]|1[0-2])[-/]{_YEAR} | {_MONTH}[-\s]{_YEAR}      # 01/2020, Jan 2020
      | \d\d-\d\d-\d\d | \d\d\.\d\d\.\d\d                       # 31-01-20, or a code
      | [0-2]?\d(:[0-5]\d){{1,2}}\s*([ap]m)?                    # 9:30
    )\s*$""",
    re.VERBOSE | re.IGNORECASE,
)


def array_seconds(values: NDArray[Any], zoned: bool = False) -> tuple[Floats, ValueType]:
    """Of datetime64 or timedelta64 values. NaT becomes NaN."""
    second = np.timedelta64(1, "s")
    if values.dtype.kind == "M":
        return (values - np.datetime64(0, "s")) / second, "zoned time" if zoned else "naive time"
    if np.datetime_data(values.dtype)[0] in ("Y", "M"):
        raise ValueError("months and years have no fixed length, so give durations in days")
    return values / second, "duration"


def seconds(value: Any) -> tuple[float, ValueType] | None:
    """Of one value that is not missing, or None if it is neither a time nor ISO text."""
    if isinstance(value, str):
        value = _parse(value)
    elif hasattr(value, "start_time"):
        value = value.start_time
    if isinstance(value, datetime):
        if value.utcoffset() is None:
            return value.replace(tzinfo=UTC).timestamp(), "naive time"
        return value.timestamp(), "zoned time"
    if isinstance(value, date):
        return (value - _EPOCH.date()).total_seconds(), "naive time"
    if isinstance(value, timedelta):
        return value.total_seconds(), "duration"
    if isinstance(value, time):
        return (datetime.combine(_EPOCH, value, UTC) - _EPOCH).total_seconds(), "time of day"
    if isinstance(value, np.datetime64 | np.timedelta64):
        converted, value_type = array_seconds(np.array([value]))
        return float(converted[0]), value_type
    return None


def common_type(values: Iterable[Any]) -> ValueType | None:
    """The type of time that all of them have, if there is one."""
    found = set()
    for converted in map(seconds, values):
        if converted is None:
            return None
        found.add(converted[1])
    return found.pop() if len(found) == 1 else None


def from_seconds(coded: Floats, value_type: ValueType) -> NDArray[Any]:
    """The inverse, to the microsecond, as the standard library's objects. NaN becomes None."""

    def convert(count: float) -> Any:
        if value_type == "duration":
            return timedelta(seconds=count)
        moment = _EPOCH + timedelta(seconds=count)
        if value_type == "time of day":
            return moment.time()
        return moment if value_type == "zoned time" else moment.replace(tzinfo=None)

    return np.fromiter((None if np.isnan(count) else convert(count) for count in coded), object)


def looks_like_date(text: str) -> bool:
    """Whether it starts with a day, a month and a year, in any common spelling."""
    return bool(_FULL_DATE.match(text))


def looks_like_part_of_date(text: str) -> bool:
    """Whether it may be a month, a quarter, a week or a time of day, which may be labels too."""
    return bool(_PART_OF_DATE.match(text))


def _parse(text: str) -> datetime | None:
    if not (match := _ISO.fullmatch(text)):
        return None
    day, hour, rest, half, zone = match.groups(default="")
    if half:
        hour = str(int(hour) % 12 + 12 * (half.upper() == "PM"))
    try:
        return datetime.fromisoformat(f"{day}T{hour:0>2}{rest}{'Z' if zone.isalpha() else zone}")
    except ValueError:
        return None
