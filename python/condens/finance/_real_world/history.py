"""Closes as daily log returns, and the faults that would falsify today's volatility.

A real crash can look like any of these faults. So each is refused until the caller accepts it, and
no price is altered.
"""

from __future__ import annotations

import datetime
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import binary_opening

from condens._input.scalars import read_choice
from condens._types import Floats, Integers, State
from condens.finance._reading.calendar import are_working_days, working_days
from condens.finance._reading.cells import Dates
from condens.finance._reading.closes import Closes
from condens.finance._units import DAYS_PER_YEAR, TRADING_DAYS_PER_YEAR

WINDOW = 2520
RECENT = 60  # Older returns have under 3% of the weight in today's volatility.
MAX_HOLIDAY = 6  # In trading days, as in Japan in May 2019. A market may show a longer habit.
MAX_MISSING_DAYS = 2
MIN_FILLED_RUN = 5  # So many unchanged closes in a row were filled in, not traded.
MAX_DAILY_FACTOR = 1.8
# A spike is this many times the largest move in this many closes on either side.
SPIKE_FACTOR, SPIKE_WINDOW = 4, 10


@dataclass(frozen=True, eq=False)
class History:
    """The latest closes in order, with their dates and volatilities where those are known."""

    closes: Floats
    returns: Floats
    """Log returns. One that spans a hole of n days is divided by the root of n."""
    dates: Dates | None
    vol: Floats | None
    date: datetime.date | None
    missing_days: int
    """The trading days after the last close, up to `date`."""
    closes_per_year: float

    def steps(self, days: float) -> int:
        """The number of closes from the last one until `days` calendar days after `date`."""
        return max(round(days * self.closes_per_year / DAYS_PER_YEAR), 1) + self.missing_days

    def with_close(self, close: float) -> History:
        """The history with the close of `date`, which it lacks."""
        latest = np.log(close / self.closes[-1]) / np.sqrt(self.missing_days)
        return replace(
            self,
            closes=np.append(self.closes, close),
            returns=np.append(self.returns, latest),
            dates=None if self.dates is None else np.append(self.dates, np.datetime64(self.date)),
            vol=None if self.vol is None else np.append(self.vol, np.nan),
            missing_days=0,
        )

    def state(self) -> State:
        return {
            "closes": self.closes,
            "returns": self.returns,
            "dates": self.dates,
            "vol": self.vol,
            "date": self.date,
            "missing_days": self.missing_days,
            "closes_per_year": self.closes_per_year,
        }


def read_accept(accept: str | Collection[str], faults: tuple[str, ...]) -> set[str]:
    words = accept if isinstance(accept, list | tuple | set | frozenset) else [accept]
    return {read_choice("accept", word, faults) for word in words}


def make_history(given: Closes, accept: set[str]) -> History:
    rows = _traded_rows(given)
    closes = given.values[rows]
    dates = None if given.dates is None else given.dates[rows]

    def place(row: int | np.intp) -> str:
        return f"in row {rows[row]}" if dates is None else f"on {dates[row]}"

    if (bad := ~np.isfinite(closes) | (closes <= 0)).any():
        raise ValueError(
            f"closes must be positive levels of the index, not returns, but has "
            f"{closes[bad.argmax()]:g} {place(bad.argmax())}"
        )
    calendar = _Calendar(given, rows)
    spans = np.where(calendar.holes, calendar.skipped + 1, 1)
    returns = np.diff(np.log(closes)) / np.sqrt(spans)
    _check_levels(closes, returns)

    if "split" not in accept and (row := _first_split(returns)) is not None:
        raise ValueError(
            f"closes jumps from {closes[row]:g} to {closes[row + 1]:g} {place(row + 1)}: is that a "
            "split, a change of units or a typing error? If it is a real move, pass accept='split'."
        )
    if "spike" not in accept and (row := _first_spike(returns)) is not None:
        raise ValueError(
            f"closes jumps from {closes[row]:g} to {closes[row + 1]:g} {place(row + 1)}, and back "
            f"to {closes[row + 2]:g} at the next close: is that a bad tick or a typing error? If "
            "it is a real move, pass accept='spike'."
        )
    if "hole" not in accept and calendar.holes[-RECENT:].any():
        row = np.flatnonzero(calendar.holes)[-1]
        raise ValueError(
            f"closes has a hole of {calendar.skipped[row]} trading days between the close "
            f"{place(row)} and that {place(row + 1)}, so today's volatility is not known. Fill it "
            "in, or if the market was closed, pass accept='hole'."
        )
    if "stale" not in accept and calendar.is_stale:
        raise ValueError(
            f"The last new close is {place(-1)}, {calendar.missing_days} trading days before "
            f"{calendar.today or 'the last row'}, so today's volatility is not known. Get later "
            "closes, or pass accept='stale'."
        )
    return History(
        closes=closes,
        returns=returns,
        dates=dates,
        vol=None if given.vol is None else given.vol[rows],
        date=calendar.today,
        missing_days=calendar.missing_days,
        closes_per_year=calendar.closes_per_year,
    )


def _traded_rows(given: Closes) -> Integers:
    """The last rows that hold a close, less those of a series that was filled forward."""
    rows = np.flatnonzero(~np.isnan(given.values))
    if len(rows) < 2:
        until = "" if given.today is None else f" up to {given.today}"
        raise ValueError(f"closes has {len(rows)} values{until}")
    repeated = np.diff(given.values[rows], prepend=np.nan) == 0
    if repeated[1:].all():
        raise ValueError("closes has the same return every day, so there is no density to estimate")
    filled = binary_opening(repeated, np.ones(MIN_FILLED_RUN))
    # At the end a shorter run is enough, since it would hide that the file is stale.
    unchanged = int(np.argmin(repeated[::-1]))
    if unchanged > MAX_MISSING_DAYS:
        filled[-unchanged:] = True
    if given.dates is not None:
        filled[repeated] |= ~are_working_days(given.dates[rows[repeated]])
    return rows[~filled][-WINDOW - 1 :]


class _Calendar:
    """Which trading days have no close. Without dates, each blank row is one."""

    def __init__(self, given: Closes, rows: Integers) -> None:
        self.today: datetime.date | None = None
        self.missing_days = 0
        self.closes_per_year: float = TRADING_DAYS_PER_YEAR
        self.is_stale = False
        if given.dates is None:
            self.skipped = np.diff(rows) - 1
            self.holes = self.skipped > MAX_HOLIDAY
            # Blanks at the end may be a sheet's empty rows, but filled closes stand for days.
            self.missing_days = int(np.count_nonzero(~np.isnan(given.values[rows[-1] + 1 :])))
            self.is_stale = self.missing_days > MAX_MISSING_DAYS
            return

        dates = given.dates[rows]
        gaps = np.diff(dates).astype(int)
        if np.median(gaps) > 3:
            raise ValueError(
                f"closes must be daily, but are typically {np.median(gaps):g} days apart"
            )
        today = given.dates[-1] if given.today is None else given.today
        self.today = today.astype(datetime.date)
        if np.mean(~np.is_busday(dates)) > 0.25:  # The market never closes.
            self.skipped = gaps - 1
            self.missing_days = int((today - dates[-1]).astype(int))
            self.closes_per_year = DAYS_PER_YEAR
        else:
            self.skipped = np.busday_count(dates[:-1] + 1, dates[1:])
            self.missing_days = working_days(after=dates[-1], until=today)

        self.holes = self.skipped > max(MAX_HOLIDAY, self._usual_holiday(dates) + 3)
        self.is_stale = self.missing_days > max(
            MAX_MISSING_DAYS, self._holiday_near(dates, today) + 1
        )
        # Where days are missing here and there, each return covers more of the horizon.
        observed = DAYS_PER_YEAR / gaps[~self.holes].mean()
        self.closes_per_year = min(self.closes_per_year, float(observed))

    def _usual_holiday(self, dates: Dates) -> int:
        """The longest pause of a typical year."""
        years = dates[1:].astype("datetime64[Y]")
        longest = [self.skipped[years == year].max() for year in np.unique(years)]
        return int(np.quantile(longest, 0.5, method="lower"))

    def _holiday_near(self, dates: Dates, today: np.datetime64) -> int:
        """The longest pause that a typical past year had within a month of this day of the year."""
        years_ago = (today - dates[1:]).astype(int) / 365.25
        year = np.round(years_ago)
        near = (np.abs(years_ago - year) < 1 / 12) & (year > 0)
        longest = [self.skipped[near & (year == each)].max() for each in np.unique(year[near])]
        return int(np.quantile(longest, 0.5, method="lower")) if longest else 0


def _first_split(returns: Floats) -> int | None:
    """The first move by a factor of about 2 or more, or by just 3:2 out of a calm."""
    size = np.abs(returns)
    three_for_two = (np.abs(size - np.log(1.5)) < 0.03) & (size > 15 * np.median(size))
    suspects = np.flatnonzero((size > np.log(MAX_DAILY_FACTOR)) | three_for_two)
    return int(suspects[0]) if len(suspects) else None


def _first_spike(returns: Floats) -> int | None:
    """The first move that the next one undoes, where both dwarf all the moves around them."""
    size = np.abs(returns)
    lesser = np.minimum(size[:-1], size[1:])
    is_undone = np.abs(returns[:-1] + returns[1:]) < lesser / 2
    for row in np.flatnonzero(is_undone & (lesser > SPIKE_FACTOR * returns.std())).tolist():
        around = np.r_[size[:row][-SPIKE_WINDOW:], size[row + 2 :][:SPIKE_WINDOW]]
        if lesser[row] > SPIKE_FACTOR * around.max(initial=0):
            return row
    return None


def _check_levels(closes: Floats, returns: Floats) -> None:
    if len(returns) < 200:  # Too few to judge, and refused as too few to use.
        return
    if returns.std() < 1e-10:
        raise ValueError("closes has the same return every day, so there is no density to estimate")
    # The differences of independent returns have an autocorrelation of -1/2.
    centred = returns - returns.mean()
    autocorrelation = centred[1:] @ centred[:-1] / (centred @ centred)
    if abs(closes.mean() - 1) < 0.01 and autocorrelation < -0.35:
        raise ValueError("closes looks like gross returns; give the levels of the index")
