"""From a user's table to one day's quotes, in known columns and units."""

from __future__ import annotations

import datetime
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from condens._input.scalars import read_choice, read_number
from condens._types import Floats
from condens.finance._reading.calendar import last_us_trading_day
from condens.finance._reading.cells import (
    Dates,
    Table,
    dates,
    is_blank,
    one_date,
    pd,
    refuse_cell,
    text,
)
from condens.finance._reading.layouts import (
    CONTRACT_SYMBOL,
    OLD_CBOE_SYMBOL,
    QUOTE_NAMES,
    long_frame,
)
from condens.finance._units import (
    DAYS_PER_YEAR,
    MAX_DAYS,
    MAX_PLAIN_RATE,
    SAME_HORIZON,
    read_rate,
)

SOURCES = ("bid_ask", "price", "implied_vol", "last")
SIDES = {"c": 1, "call": 1, "calls": 1, "ce": 1, "p": -1, "put": -1, "puts": -1, "pe": -1}
STYLES = {"a": 1, "american": 1, "e": 0, "european": 0}
MAX_PLAIN_VOL = 3.0  # A larger median without a % sign is more likely a percentage.


@dataclass(frozen=True)
class Quotes:
    """One day's quotes.

    `rows` has days, side (1 for a call, -1 for a put), strike, root, rate and forward; the flags
    american, am_settlement and nonstandard (it delivers more than the underlying, as after a
    merger); and bid and ask, or price, or implied_vol. What is not known is NaN.
    """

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
    exercise: str,
    columns: Mapping[Hashable, str] | None,
) -> Quotes:
    """Read the arguments of `OptionChain.from_frame`."""
    exercise = read_choice("exercise", exercise, ("auto", "european", "american"))
    frame, layout = long_frame(data, columns)
    table = _rows_with_quotes(_with_strikes(Table(frame)))
    table, today = _one_day(table, None if date is None else one_date("date", date))
    if today is not None and layout.us_listed:
        today = last_us_trading_day(today)
    table = Table(table.frame.loc[:, [not is_blank(column) for _, column in table.frame.items()]])
    contracts = _contracts(table)

    rows: dict[str, Any] = _values(table, use)
    rows["strike"] = _column(table, "strike")
    rows["days"] = np.full(len(table.frame), _days(table, contracts, today, days, expiry))
    rows["side"] = _sides(table, contracts, needed="implied_vol" not in rows)
    rows["root"] = _roots(table, contracts)
    rows["am_settlement"] = _flags(table, "am_settlement")
    rows["nonstandard"] = _flags(table, "nonstandard")
    rows["american"] = _styles(table) if exercise == "auto" else STYLES[exercise]
    rows["rate"] = _rates(table) if rate is None else read_rate("rate", rate)
    rows["forward"] = _forwards(table, forward, rows["days"])
    spot = _spot(table, spot)
    # Users often divide OptionMetrics' strikes themselves.
    if np.nanmedian(rows["strike"]) * np.sqrt(layout.strike_unit) > spot:
        rows["strike"] = rows["strike"] * layout.strike_unit
    _check_spot(spot, rows["strike"][~np.isnan(rows["strike"])])
    return Quotes(pd.DataFrame(rows), spot, None if today is None else today.astype(datetime.date))


def _with_strikes(table: Table) -> Table:
    """The table with a plain column of strikes, from contracts' names or cells such as 19.50C."""
    strike = table.find(QUOTE_NAMES["strike"])
    if strike is None:
        if (contracts := _contracts(table)) is None:
            raise ValueError(
                f"The quotes need a 'strike' column; {table.listing}. If it has another name, give "
                "columns={'its name': 'strike'}."
            )
        return Table(table.frame.assign(strike=contracts["strike"].to_numpy()))
    if pd.api.types.is_numeric_dtype(strike) or not text(strike).str.endswith(("c", "p")).any():
        return table
    parts = text(strike).str.extract(r"^(?P<strike>.*?)(?P<type>[cp]?)$")
    columns = {"strike": parts["strike"].to_numpy()}
    if table.find(QUOTE_NAMES["type"]) is None:
        columns["type"] = parts["type"].to_numpy()
    return Table(table.frame.drop(columns=strike.name).assign(**columns))


def _rows_with_quotes(table: Table) -> Table:
    """The table without the rows that have neither a strike nor a price, such as notes."""
    empty = np.isnan(_column(table, "strike"))
    if empty.all():
        raise ValueError("The quotes have no row with a strike")
    if empty.any():
        prices = [_column(table, meaning) for meaning in ("bid", "price", "implied_vol")]
        empty &= np.isnan(prices).all(axis=0)
    return Table(table.frame[~empty])


def _column(table: Table, meaning: str) -> Floats:
    """A numeric column, all NaN if the table has none."""
    column = table.find(QUOTE_NAMES[meaning])
    return np.full(len(table.frame), np.nan) if column is None else table.numbers(column)


def _one_day(table: Table, today: np.datetime64 | None) -> tuple[Table, np.datetime64 | None]:
    column = table.find(QUOTE_NAMES["date"])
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
    """The root, expiry, type and strike in the contracts' names, if the table has any."""
    column = table.find(QUOTE_NAMES["symbol"])
    if column is None:
        return None
    symbols = text(column)
    contracts = symbols.str.extract(CONTRACT_SYMBOL)
    if contracts["root"].notna().any():
        return contracts.assign(strike=contracts["strike"].astype(float) / 1000)
    contracts = symbols.str.extract(OLD_CBOE_SYMBOL)
    if contracts["root"].isna().all():
        return None
    months = {letter: f"{i % 12 + 1:02}" for i, letter in enumerate("abcdefghijklmnopqrstuvwx")}
    return contracts.assign(
        expiry=contracts["year"] + contracts["month"].map(months) + contracts["day"],
        type=np.where(contracts["month"].fillna("") < "m", "c", "p"),
        strike=contracts["strike"].astype(float),
    )


def _values(table: Table, use: str | None) -> dict[str, Floats]:
    """The bids and asks, the prices or the implied volatilities."""
    columns = {source: source.split("_") if source == "bid_ask" else [source] for source in SOURCES}
    present = [
        source
        for source, meanings in columns.items()
        if all(table.find(QUOTE_NAMES[meaning]) is not None for meaning in meanings)
    ]
    if not present:
        raise ValueError(
            "The quotes need values in 'bid' and 'ask', or 'price', or 'implied_vol'; "
            f"{table.listing}"
        )
    if use is None and present == ["last"]:
        raise ValueError("The quotes have only last prices, which may be stale. Pass use='last'.")
    use = present[0] if use is None else read_choice("use, for these columns,", use, present)
    values = {"price" if use == "last" else name: _column(table, name) for name in columns[use]}
    first = next(iter(values.values()))
    if not (first > 0).any():
        others = "".join(f" Or pass use={source!r}." for source in present if source != use)
        raise ValueError(
            f"Every {columns[use][0]} is 0 or missing, as in downloads made while the market "
            f"is closed. Get quotes from trading hours.{others}"
        )
    if use == "implied_vol" and (typical := np.median(first[first > 0])) > MAX_PLAIN_VOL:
        column = table.find(QUOTE_NAMES[use])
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
    if (column := table.find(QUOTE_NAMES["days"])) is not None:
        timed = pd.api.types.is_timedelta64_dtype(column)
        values = table.numbers(column / pd.Timedelta(days=1) if timed else column)
        if not (values >= 7).any() and (values % 1 > 0).any():
            raise refuse_cell(
                column, values % 1 > 0, "expected days; call a column of years 'years'"
            )
        if (values > MAX_DAYS).any():
            raise refuse_cell(column, values > MAX_DAYS, "expected calendar days to expiry")
    elif table.find(QUOTE_NAMES["years"]) is not None:
        values = np.round(DAYS_PER_YEAR * _column(table, "years"), 2)
    elif (expiries := _expiry_dates(table, contracts)) is not None:
        values = (expiries - _required(today)) / np.timedelta64(1, "D")
    else:
        values = None
    if days is None and expiry is not None:
        days = (one_date("expiry", expiry) - _required(today)) / np.timedelta64(1, "D")
    if isinstance(days, datetime.timedelta | np.timedelta64):
        days = pd.Timedelta(days) / pd.Timedelta(days=1)
    if days is None:
        if values is None:
            raise ValueError(
                "The quotes need a 'days', 'years' or 'expiry' column, or days= or expiry= if "
                f"they share one expiry; {table.listing}"
            )
        return values
    if values is not None and (np.abs(values - days) > SAME_HORIZON).any():
        raise ValueError(
            "days= and expiry= are for quotes that do not say when they expire, and these expire "
            f"in {np.unique(values).tolist()} days"
        )
    return read_number("days", days, 0, MAX_DAYS)


def _required(today: np.datetime64 | None) -> np.datetime64:
    if today is None:
        raise ValueError("Expiry dates need the day of the quotes: pass date=")
    return today


def _expiry_dates(table: Table, contracts: pd.DataFrame | None) -> Dates | None:
    column = table.find(QUOTE_NAMES["expiry"])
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
    column = table.find(QUOTE_NAMES["type"])
    if column is None and contracts is not None:
        column = contracts["type"]
    if column is None:
        if needed:
            raise ValueError(f"Prices need a 'type' column of 'call' and 'put'; {table.listing}")
        return np.nan
    return _coded(column, SIDES, "'call' or 'put', or 'C' or 'P'")


def _styles(table: Table) -> Floats | float:
    column = table.find(QUOTE_NAMES["exercise"])
    return np.nan if column is None else _coded(column, STYLES, "'american' or 'european'")


def _coded(column: pd.Series, codes: dict[str, int], expected: str) -> Floats:
    words = text(column)
    if not (known := words.isin([*codes, ""])).all():
        raise refuse_cell(column, ~known, f"expected {expected}")
    return words.map(codes).to_numpy(dtype=float, na_value=np.nan)


def _roots(table: Table, contracts: pd.DataFrame | None) -> Any:
    column = table.find(QUOTE_NAMES["root"]) if contracts is None else contracts["root"]
    return "" if column is None else text(column).to_numpy()


def _flags(table: Table, meaning: str) -> Floats | float:
    column = table.find(QUOTE_NAMES[meaning])
    if column is None:
        return 0.0
    return (~text(column).isin(["", "0", "0.0", "false"])).to_numpy(dtype=float)


def _rates(table: Table) -> Floats:
    rates, column = _column(table, "rate"), table.find(QUOTE_NAMES["rate"])
    high = np.abs(rates) > MAX_PLAIN_RATE
    if column is not None and high.any() and not _has_percent_sign(column):
        advice = "that looks like a percentage. Give fractions, or put a % sign in the name"
        raise refuse_cell(column, high, advice)
    return rates


def _forwards(table: Table, forward: float | Mapping[float, float] | None, days: Floats) -> Floats:
    if forward is None:
        forwards = _column(table, "forward")
    elif isinstance(forward, Mapping):
        forwards = np.full(len(days), np.nan)
        for horizon, level in forward.items():
            near = np.abs(days - read_number("a key of forward", horizon)) <= SAME_HORIZON
            forwards[near] = read_number("forward", level)
        if np.isnan(forwards).all():
            known = np.unique(days).tolist()
            raise ValueError(f"The keys of forward must be days to expiry, which are {known}")
    elif np.nanmax(days) > np.nanmin(days):
        raise ValueError("With several expiries, forward must map days to forwards: {30: 4510.5}")
    else:
        forwards = np.full(len(days), read_number("forward", forward))
    if (forwards <= 0).any():
        raise ValueError(f"forward must be positive, not {np.nanmin(forwards)}")
    return forwards


def _spot(table: Table, spot: float | None) -> float:
    if spot is not None:
        return read_number("spot", spot, 0)
    levels = _column(table, "spot")
    levels = levels[~np.isnan(levels)]
    if len(levels) == 0:
        raise ValueError(f"Pass spot=, the price of the underlying; {table.listing}")
    if np.ptp(levels) > 0.01 * abs(levels[0]):
        raise ValueError(
            f"The spot ranges from {levels.min():g} to {levels.max():g}, so the quotes are "
            "not of one index at one time. Select such rows, or pass spot=."
        )
    return read_number("spot", np.median(levels), 0)


def _check_spot(spot: float, strikes: Floats) -> None:
    if not strikes.min() / 1.5 < spot < 1.5 * strikes.max():
        raise ValueError(
            f"The spot is {spot:g}, but the strikes run from {strikes.min():g} to "
            f"{strikes.max():g}. Both must be in points of the same index."
        )
