"""From a user's series, table or file to the closes that were known on one day, in order."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from condens._types import Floats, Integers
from condens.finance._reading.cells import Dates, Table, dates, holds_dates, key, one_date, pd
from condens.finance._reading.files import as_frame, read_file
from condens.finance._reading.layouts import HISTORY_NAMES, with_our_names


class Closes(NamedTuple):
    """Without dates, `values` keeps its blanks, which are then the only sign of a hole."""

    values: Floats
    dates: Dates | None
    vol: Floats | None
    today: np.datetime64 | None


def read_closes(
    closes: Any, date: object, vol: Any, columns: Mapping[Hashable, str] | None
) -> Closes:
    """Read the arguments of `physical_density`."""
    table = _table(closes, "closes", columns)
    values, days = _series(table, "closes", HISTORY_NAMES["close"])
    if vol is not None:
        vol = _aligned_vol(vol, table, days)
    today = None if date is None else one_date("date", date)
    if days is None:
        if today is not None:
            raise ValueError(
                f"The closes have no dates, so they cannot be cut at {today}. Give a series "
                "indexed by date or a frame with a 'date' column, or end them on that day and "
                "omit date=."
            )
        return Closes(values, None, vol, None)
    rows = _rows_until(today, days, values, "closes")
    return Closes(values[rows], days[rows], None if vol is None else vol[rows], today)


def _table(data: Any, name: str, columns: Mapping[Hashable, str] | None = None) -> Table:
    if isinstance(data, Mapping) and all(map(np.isscalar, data.values())):
        data = pd.Series(data)
    if isinstance(data, str | PathLike):
        headings = [*HISTORY_NAMES["close"], *HISTORY_NAMES["date"], *(columns or ())]
        frame = read_file(data, headings)[1]
    elif isinstance(data, pd.Series):
        frame = data.to_frame(name)
    elif hasattr(data, "columns") or isinstance(data, Mapping):
        frame = as_frame(data, name)
    else:
        array = np.asarray(data)
        if array.ndim == 0 or array.size != len(array):
            raise ValueError(
                f"{name} must be one series of daily values, not of shape {array.shape}"
            )
        frame = pd.DataFrame({name: array.ravel()})
    return Table(with_our_names(frame, columns, HISTORY_NAMES)[0])


def _series(table: Table, name: str, spellings: list[str]) -> tuple[Floats, Dates | None]:
    """The table's values, and its dates if a column or the index holds any."""
    columns = [column for _, column in table.frame.items()]
    stamps = table.find(HISTORY_NAMES["date"])
    column = table.find(spellings)
    if stamps is None:
        index = pd.Series(table.frame.index.to_flat_index(), name=f"the index of {name}")
        stamps = next(filter(holds_dates, [index, *columns]), None)
    if column is None:
        others = [other for other in columns if stamps is None or other.name != stamps.name]
        if len(others) != 1 or key(others[0].name).startswith("adj"):
            raise ValueError(
                f"{name} needs a {spellings[0]!r} column, not adjusted for dividends; "
                f"{table.listing}. If it has another name, give columns={{'its name': 'close'}}."
            )
        column = others[0]
    return table.numbers(column), None if stamps is None else dates(stamps)


def _aligned_vol(vol: Any, table: Table, days: Dates | None) -> Floats:
    """The volatility in each row of the closes, with NaN where it is not known."""
    if isinstance(vol, str):
        if (column := table.find([key(vol)])) is None:
            raise ValueError(f"vol is {vol!r}, but closes has no such column; {table.listing}")
        return table.numbers(column)
    values, vol_days = _series(_table(vol, "vol"), "vol", ["vol", *HISTORY_NAMES["close"]])
    if days is not None and vol_days is not None:
        rows = _rows_until(None, vol_days, values, "vol")
        return pd.Series(values[rows], index=vol_days[rows]).reindex(days).to_numpy()
    if len(values) != len(table.frame):
        raise ValueError(
            f"vol has {len(values)} values and closes has {len(table.frame)}. Give one for each "
            "close, or give both their dates."
        )
    return values


def _rows_until(today: np.datetime64 | None, days: Dates, values: Floats, name: str) -> Integers:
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
