"""From a user's table to one day's quotes, in known columns and units."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from condens._types import Floats
from condens.finance._checks import LONGEST_HORIZON, choice, number
from condens.finance._layout import SPELLINGS, long_frame
from condens.finance._table import (
    Dates,
    Table,
    dates,
    is_blank,
    one_date,
    one_number,
    pd,
    refuse_cell,
    text,
)

SOURCES = ("bid_ask", "price", "implied_vol", "last")
SIDES = {"c": 1.0, "call": 1.0, "calls": 1.0, "p": -1.0, "put": -1.0, "puts": -1.0, "": np.nan}
CONTRACT_SYMBOL = r"^(?P<root>.*?)\s*(?P<expiry>\d{6})(?P<type>[cp])\d{8}$"
HIGHEST_RATE = 0.25
HIGHEST_MEDIAN_VOL = 3.0


@dataclass(frozen=True)
class Quotes:
    """`rows` has days, side (1 for a call, -1 for a put), strike, root, rate and forward, and
    then bid and ask, or price, or implied_vol. What is not known is NaN."""

    rows: pd.DataFrame
    spot: float
    date: datetime.date | None


def read_quotes(
    data: Any,
    *,
    spot: float | None,
    date: object,
    rate: float | str | None,
    forward: float | Mapping[float, float] | None,
    days: float | None,
    expiry: object,
    use: str | None,
) -> Quotes:
    """Read the arguments of `OptionChain.from_frame`."""
    table = Table(long_frame(data))
    strike = table.find(SPELLINGS["strike"])
    if strike is None:
        raise ValueError(f"The quotes need a 'strike' column; {table.listing}")
    if np.isnan(table.numbers(strike)).all():
        raise ValueError("The quotes have no row with a strike")
    # Rows with neither a strike nor a price are empty or hold notes.
    numbers = [_column(table, meaning) for meaning in ("strike", "bid", "price", "implied_vol")]
    table = Table(table.frame[~np.isnan(numbers).all(axis=0)])
    table, today = _one_day(table, None if date is None else one_date("date", date))
    table = Table(table.frame.loc[:, [not is_blank(column) for _, column in table.frame.items()]])

    contracts = _contracts(table)
    rows = pd.DataFrame(_values(table, use))
    rows["strike"] = _column(table, "strike")
    rows["days"] = _days(table, contracts, today, days, expiry)
    rows["side"] = _sides(table, contracts, needed="implied_vol" not in rows)
    rows["root"] = "" if contracts is None else contracts["root"].fillna("").to_numpy()
    rows["rate"] = _rates(table) if rate is None else annual_rate("rate", rate)
    if isinstance(forward, Mapping):
        if set(forward).isdisjoint(rows["days"]):
            known = np.unique(rows["days"]).tolist()
            raise ValueError(f"The keys of forward must be days to expiry, which are {known}")
        rows["forward"] = rows["days"].map(lambda days: forward.get(days, np.nan))
    elif forward is None:
        rows["forward"] = _column(table, "forward")
    elif rows["days"].nunique() > 1:
        raise ValueError("With several expiries, forward must map days to forwards: {30: 4510.5}")
    else:
        rows["forward"] = number("forward", forward)
    if (rows["forward"] <= 0).any():
        raise ValueError(f"forward must be positive; got {rows['forward'].min()}")
    spot = _spot(table, spot, rows["strike"].dropna().to_numpy())
    return Quotes(rows, spot, None if today is None else today.astype(datetime.date))


def annual_rate(name: str, value: float | str) -> float:
    """A rate given as a fraction, or as text with a % sign."""
    if isinstance(value, str) and value.strip().endswith("%"):
        return number(name, one_number(name, value))
    if abs(number(name, value)) > HIGHEST_RATE:
        raise ValueError(
            f"{name} is {value}, which looks like a percentage. Give a fraction (0.05), "
            "or write the sign ('5%')."
        )
    return float(value)


def _column(table: Table, meaning: str) -> Floats:
    """A numeric column, all NaN if the table has none."""
    column = table.find(SPELLINGS[meaning])
    return np.full(len(table.frame), np.nan) if column is None else table.numbers(column)


def _one_day(table: Table, today: np.datetime64 | None) -> tuple[Table, np.datetime64 | None]:
    column = table.find(SPELLINGS["date"])
    quoted = np.array([], dtype="datetime64[D]") if column is None else dates(column)
    known = np.unique(quoted[~np.isnat(quoted)])
    if len(known) == 0:
        return table, today
    if len(known) == 1 and today in (None, known[0]):
        return table, known[0]
    span = (
        f"of {known[0]}" if len(known) == 1 else f"of {len(known)} days, {known[0]} to {known[-1]}"
    )
    if today is None:
        raise ValueError(f"The quotes are {span}. Choose one with date=.")
    if today not in known:
        raise ValueError(f"date is {today}, but no quote has that date: they are {span}")
    return Table(table.frame[quoted == today]), today


def _contracts(table: Table) -> pd.DataFrame | None:
    """The root, expiry and type in symbols such as SPXW251219C06000000."""
    symbols = table.find(SPELLINGS["symbol"])
    if symbols is None:
        return None
    contracts = text(symbols).str.extract(CONTRACT_SYMBOL)
    return contracts if contracts["root"].notna().any() else None


def _values(table: Table, use: str | None) -> dict[str, Floats]:
    """The bids and asks, the prices or the implied volatilities."""
    columns = {source: source.split("_") if source == "bid_ask" else [source] for source in SOURCES}
    present = [
        source
        for source, meanings in columns.items()
        if all(table.find(SPELLINGS[meaning]) is not None for meaning in meanings)
    ]
    if not present:
        raise ValueError(
            "The quotes need values in 'bid' and 'ask', or 'price', or 'implied_vol'; "
            f"{table.listing}"
        )
    if use is None and present == ["last"]:
        raise ValueError("The quotes have only last prices, which may be stale. Pass use='last'.")
    use = present[0] if use is None else choice("use, for these columns,", use, present)
    values = {"price" if use == "last" else name: _column(table, name) for name in columns[use]}
    first = next(iter(values.values()))
    if not (first > 0).any():
        others = "".join(f" Or pass use={source!r}." for source in present if source != use)
        raise ValueError(
            f"Every {columns[use][0]} is 0 or missing, as in downloads made while the market "
            f"is closed. Get quotes from trading hours.{others}"
        )
    if use == "implied_vol" and (typical := np.median(first[first > 0])) > HIGHEST_MEDIAN_VOL:
        column = table.find(SPELLINGS[use])
        if column is not None and not _has_percent_sign(column):
            raise ValueError(
                f"The implied volatilities are near {typical:.3g}, which looks like percentages. "
                "Give fractions (0.2), or put a % sign in the column's name."
            )
    return values


def _has_percent_sign(column: pd.Series) -> bool:
    return "%" in str(column.name) or bool(text(column).str.contains("%").any())


def _days(
    table: Table,
    contracts: pd.DataFrame | None,
    today: np.datetime64 | None,
    days: float | None,
    expiry: object,
) -> Floats | float:
    """Calendar days to each option's expiry."""
    if (column := table.find(SPELLINGS["days"])) is not None:
        timed = pd.api.types.is_timedelta64_dtype(column)
        values = table.numbers(column / pd.Timedelta(days=1) if timed else column)
        if not (values >= 7).any() and (values % 1 > 0).any():
            raise refuse_cell(
                column, values % 1 > 0, "expected days; call a column of years 'years'"
            )
        if (values > LONGEST_HORIZON).any():
            raise refuse_cell(column, values > LONGEST_HORIZON, "expected calendar days to expiry")
    elif table.find(SPELLINGS["years"]) is not None:
        values = np.round(365 * _column(table, "years"), 2)
    elif (expiries := _expiry_dates(table, contracts)) is not None:
        values = (expiries - _required(today)) / np.timedelta64(1, "D")
    else:
        values = None
    if days is None and expiry is not None:
        days = (one_date("expiry", expiry) - _required(today)) / np.timedelta64(1, "D")
    if days is None:
        if values is None:
            raise ValueError(
                "The quotes need a 'days', 'years' or 'expiry' column, or days= or expiry= if "
                f"they share one expiry; {table.listing}"
            )
        return values
    if values is not None and (np.abs(values - days) > 0).any():
        raise ValueError(
            "days= and expiry= are for quotes that do not say when they expire, and these expire "
            f"in {np.unique(values).tolist()} days"
        )
    return number("days", days, 0, LONGEST_HORIZON)


def _required(today: np.datetime64 | None) -> np.datetime64:
    if today is None:
        raise ValueError("Expiry dates need the day of the quotes: pass date=")
    return today


def _expiry_dates(table: Table, contracts: pd.DataFrame | None) -> Dates | None:
    column = table.find(SPELLINGS["expiry"])
    # Symbols cannot be misread, as 03/04/2026 can.
    if contracts is not None and (column is None or contracts["expiry"].notna().all()):
        return dates("20" + contracts["expiry"])
    if column is None:
        return None
    if pd.api.types.is_numeric_dtype(column) and (column < 1e7).any():
        raise refuse_cell(
            column, column < 1e7, "expected a date. Name it 'days' or 'years' if it is"
        )
    return dates(column)


def _sides(table: Table, contracts: pd.DataFrame | None, *, needed: bool) -> Floats | float:
    column = table.find(SPELLINGS["type"])
    if column is None and contracts is not None:
        column = contracts["type"]
    if column is None:
        if needed:
            raise ValueError(f"Prices need a 'type' column of 'call' and 'put'; {table.listing}")
        return np.nan
    kinds = text(column)
    if not (known := kinds.isin(SIDES)).all():
        raise refuse_cell(column, ~known, "expected 'call' or 'put', or 'C' or 'P'")
    return kinds.map(SIDES).to_numpy(dtype=float)


def _rates(table: Table) -> Floats:
    rates, column = _column(table, "rate"), table.find(SPELLINGS["rate"])
    high = np.abs(rates) > HIGHEST_RATE
    if column is not None and high.any() and not _has_percent_sign(column):
        advice = "that looks like a percentage. Give fractions, or put a % sign in the name"
        raise refuse_cell(column, high, advice)
    return rates


def _spot(table: Table, spot: float | None, strikes: Floats) -> float:
    if spot is None:
        levels = _column(table, "spot")
        levels = levels[~np.isnan(levels)]
        if len(levels) == 0:
            raise ValueError(f"Pass spot=, the level of the index; {table.listing}")
        if np.ptp(levels) > 0.01 * abs(levels[0]):
            raise ValueError(
                f"The spot ranges from {levels.min():g} to {levels.max():g}, so the quotes are "
                "not of one index at one time. Select such rows, or pass spot=."
            )
        spot = np.median(levels)
    spot = number("spot", spot, 0)
    if not strikes.min() / 1.5 < spot < 1.5 * strikes.max():
        raise ValueError(
            f"The spot is {spot:g}, but the strikes run from {strikes.min():g} to "
            f"{strikes.max():g}. Both must be in points of the same index."
        )
    return spot
