"""An index's closes, as the daily log returns that were known on one day."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from condens._types import Floats
from condens.finance._checks import DAYS_PER_YEAR
from condens.finance._table import (
    Dates,
    Table,
    as_frame,
    dates,
    holds_dates,
    key,
    one_date,
    pd,
    read_csv,
)

WINDOW = 2520
TRADING_DAYS_PER_YEAR = 252
LONGEST_PAUSE = np.timedelta64(14, "D")
OLDEST_LAST_CLOSE = np.timedelta64(7, "D")
LARGEST_DAILY_MOVE = np.log(1.9)
CLOSE_NAMES = ("close", "closes", "closelast", "closeprice", "last", "price", "level")
DATE_NAMES = ("date", "dates", "datetime", "timestamp", "tradedate")


@dataclass(frozen=True, eq=False)
class History:
    """The latest closes in order, with their dates and volatilities where those are known."""

    closes: Floats
    dates: Dates | None
    vol: Floats | None
    date: datetime.date | None

    @property
    def returns(self) -> Floats:
        """Daily log returns. One that spans a hole in the dates is no daily return: it is 0."""
        returns = np.diff(np.log(self.closes))
        if self.dates is not None:
            returns[np.diff(self.dates) > LONGEST_PAUSE] = 0
        return returns

    def steps(self, days: float) -> int:
        """The number of closes in `days` calendar days."""
        every_day = self.dates is not None and np.mean(~np.is_busday(self.dates)) > 0.25
        per_year = DAYS_PER_YEAR if every_day else TRADING_DAYS_PER_YEAR
        return max(round(days * per_year / DAYS_PER_YEAR), 1)


def read_history(closes: Any, date: object, vol: Any) -> History:
    """Read the arguments of `physical_density`."""
    table = _table(closes, "closes")
    values, days = _series(table, "closes", CLOSE_NAMES)
    if vol is not None:
        vol = _aligned_vol(vol, table, days)
    today = None if date is None else one_date("date", date)
    if days is not None:
        rows = _rows_until(today, days, values)
        # A series that was filled forward repeats Friday's close over the weekend.
        rows = rows[np.is_busday(days[rows]) | (np.diff(values[rows], prepend=np.nan) != 0)]
    elif today is None:
        rows = np.flatnonzero(~np.isnan(values))
    else:
        raise ValueError(
            f"The closes have no dates, so they cannot be cut at {today}. Give a series indexed "
            "by date or a frame with a 'date' column, or end the closes on that day and omit date=."
        )
    rows = rows[-WINDOW - 1 :]
    if len(rows) < 2:
        raise ValueError(f"closes has {len(rows)} values{f' up to {today}' if today else ''}")
    if days is not None:
        days = days[rows]
        today = days[-1] if today is None else today
        _check_dates(days, today)
    history = History(
        values[rows],
        days,
        None if vol is None else vol[rows],
        None if today is None else today.astype(datetime.date),
    )
    _check_closes(history)
    return history


def _table(data: Any, name: str) -> Table:
    if isinstance(data, str | PathLike):
        return Table(read_csv(data, CLOSE_NAMES + DATE_NAMES)[1])
    if isinstance(data, Mapping) and all(map(np.isscalar, data.values())):
        data = pd.Series(data)
    if isinstance(data, pd.Series):
        return Table(data.to_frame(name))
    if hasattr(data, "columns") or isinstance(data, Mapping):
        return Table(as_frame(data, name))
    array = np.asarray(data)
    if array.ndim == 0 or array.size != len(array):
        raise ValueError(f"{name} must be one series of daily values; got shape {array.shape}")
    return Table(pd.DataFrame({name: array.ravel()}))


def _series(table: Table, name: str, spellings: tuple[str, ...]) -> tuple[Floats, Dates | None]:
    """The table's values, and its dates if a column or the index holds any."""
    columns = [column for _, column in table.frame.items()]
    stamps, column = table.find(DATE_NAMES), table.find(spellings)
    if stamps is None:
        index = pd.Series(table.frame.index.to_flat_index(), name=f"the index of {name}")
        stamps = next(filter(holds_dates, [index, *columns]), None)
    if column is None:
        others = [other for other in columns if stamps is None or other.name != stamps.name]
        if len(others) != 1 or key(others[0].name).startswith("adj"):
            raise ValueError(
                f"{name} needs a {spellings[0]!r} column, not adjusted for dividends; "
                f"{table.listing}"
            )
        column = others[0]
    return table.numbers(column), None if stamps is None else dates(stamps)


def _aligned_vol(vol: Any, table: Table, days: Dates | None) -> Floats:
    """The volatility in each row of the closes, with NaN where it is not known."""
    if isinstance(vol, str):
        if (column := table.find([key(vol)])) is None:
            raise ValueError(f"vol is {vol!r}, but closes has no such column; {table.listing}")
        return table.numbers(column)
    values, vol_days = _series(_table(vol, "vol"), "vol", ("vol", *CLOSE_NAMES))
    if days is not None and vol_days is not None:
        rows = _rows_until(None, vol_days, values, "vol")
        return pd.Series(values[rows], index=vol_days[rows]).reindex(days).to_numpy()
    if len(values) != len(table.frame):
        raise ValueError(
            f"vol has {len(values)} values and closes has {len(table.frame)}. Give one for each "
            "close, or give both their dates."
        )
    return values


def _rows_until(
    today: np.datetime64 | None, days: Dates, values: Floats, name: str = "closes"
) -> Any:
    """The row of each day with a value, in order, up to `today`."""
    known = ~np.isnan(values) & ~np.isnat(days)
    rows = np.flatnonzero(known if today is None else known & (days <= today))
    rows = rows[np.argsort(days[rows], kind="stable")]
    repeated = np.diff(days[rows]) == np.timedelta64(0, "D")
    if (clash := repeated & (values[rows[1:]] != values[rows[:-1]])).any():
        raise ValueError(
            f"{name} has different values on {days[rows[clash.argmax()]]}; give one for each day"
        )
    return np.delete(rows, np.flatnonzero(repeated))


def _check_dates(days: Dates, today: np.datetime64) -> None:
    if today - days[-1] > OLDEST_LAST_CLOSE:
        raise ValueError(f"The last close up to {today} is of {days[-1]}, over a week before")
    if (gap := np.median(np.diff(days).astype(int))) > 3:
        raise ValueError(f"closes must be daily, but they are typically {gap:g} days apart")


def _check_closes(history: History) -> None:
    def place(row: np.intp) -> str:
        return "" if history.dates is None else f" on {history.dates[row]}"

    closes = history.closes
    if (bad := ~np.isfinite(closes) | (closes <= 0)).any():
        raise ValueError(
            f"closes must be positive levels of the index, not returns; got "
            f"{closes[bad.argmax()]:g}{place(bad.argmax())}"
        )
    returns = history.returns
    if (jump := np.abs(returns) > LARGEST_DAILY_MOVE).any():
        row = jump.argmax()
        raise ValueError(
            f"closes jumps from {closes[row]:g} to {closes[row + 1]:g}{place(row + 1)}: "
            "is that a split, a change of units or a typing error?"
        )
    if returns.std() < 1e-10:
        raise ValueError("closes has the same return every day, so there is no density to estimate")
    centred = returns - returns.mean()
    if (
        len(returns) > 200
        and abs(closes.mean() - 1) < 0.01
        and (centred[1:] @ centred[:-1] < -0.35 * (centred @ centred))
    ):
        raise ValueError("closes looks like gross returns; give the levels of the index")
