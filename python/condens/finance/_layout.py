"""The names and layouts of tables of quotes."""

from __future__ import annotations

import re
from typing import Any

from condens.finance._table import as_frame, key, pd

# The spellings of each column, as `key` writes them, in order of preference.
NAMES = {
    "strike": "strike strikeprice strikes exerciseprice k",
    "type": "type optiontype kind cp cpflag callput putcall pc right calltype flag",
    "symbol": "contractsymbol optionsymbol contractname contract symbol",
    "bid": "bid bidprice bestbid",
    "ask": "ask askprice offer bestoffer bestask",
    "price": "price optionprice mid midprice mark settle settlement settlementprice premium close",
    "last": "last lastprice lastsale lasttrade",
    "implied_vol": "impliedvol impliedvolatility iv implvol implvolatility ivol volatility",
    "days": "days dte daystoexpiry daystoexpiration daystomaturity daystoexp",
    "years": "years yearstoexpiry yearstomaturity",
    "expiry": "expiry expiration expirydate expirationdate expiredate exdate expdate "
    "maturitydate maturity",
    "date": "date quotedate tradedate datadate asof asofdate valuationdate",
    "spot": "spot spotprice underlyingprice underlyinglast underlyingclose indexlevel s",
    "rate": "rate interestrate riskfreerate riskfree rf r",
    "forward": "forward forwardprice fwd",
}
SPELLINGS = {meaning: spellings.split() for meaning, spellings in NAMES.items()}
KNOWN = {spelling for spellings in SPELLINGS.values() for spelling in spellings}


def long_frame(data: Any) -> pd.DataFrame:
    """One row per option, from several frames or from one with calls and puts side by side."""
    if isinstance(data, tuple | list) and data and hasattr(data[0], "columns"):
        # yfinance's result ends with a dictionary about the underlying.
        frames = [long_frame(part) for part in data if hasattr(part, "columns")]
        return _stacked(frames)
    frame = as_frame(data, "quotes")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    names = _cboe_names(frame) if is_cboe_layout(frame) else list(map(_sided_name, frame.columns))
    sides = sorted({side for side, _ in names} - {""})
    keys = list(map(key, frame.columns))
    # Alone, "P" may be any price, and "Call" may only repeat what a column of types says.
    spelled_out = re.search("call|put", " ".join(keys)) and set(keys).isdisjoint(SPELLINGS["type"])
    if len(sides) < (1 if spelled_out else 2):
        return frame
    halves = []
    for wanted in sides:
        columns = {i: name for i, (side, name) in enumerate(names) if side in ("", wanted)}
        half = frame.iloc[:, list(columns)].set_axis(list(columns.values()), axis=1)
        halves.append(half.assign(type=wanted))
    return _stacked(halves)


def _stacked(frames: list[pd.DataFrame]) -> pd.DataFrame:
    try:
        return pd.concat(frames)
    except pd.errors.InvalidIndexError:
        names = [list(frame.columns) for frame in frames]
        raise ValueError(
            f"The quotes repeat a column, so they cannot be stacked: {names}"
        ) from None


def is_cboe_layout(frame: pd.DataFrame) -> bool:
    """Whether columns of symbols called Calls and Puts each head their side's columns."""
    keys = list(map(key, frame.columns))
    return {"calls", "puts", "bid"} <= set(keys)


def _cboe_names(frame: pd.DataFrame) -> list[tuple[str, str]]:
    side, names = "", []
    for heading in frame.columns:
        # pandas and Polars number a repeated heading.
        name = key(re.sub(r"(\.|_duplicated_)\d+$", "", str(heading)))
        if name in ("calls", "puts"):
            side, name = name.removesuffix("s"), "symbol"
        shared = name in ("strike", "expirationdate", "spot", "date", "rate")
        names.append(("" if shared else side, name))
    return names


def _sided_name(heading: object) -> tuple[str, str]:
    """("call", "bid") for Call Bid, C_BID or bid_call, and ("", heading) if it has no side."""
    written = " ".join(map(str, heading)).strip() if isinstance(heading, tuple) else str(heading)
    for pattern in (
        r"(?P<side>calls?|puts?|c|p)(?P<rest>.*)",
        r"(?P<rest>.+?)(?P<side>calls?|puts?)",
    ):
        match = re.fullmatch(pattern, key(written))
        if match and key(written) not in KNOWN and (name := match["rest"] or "price") in KNOWN:
            side = "call" if match["side"].startswith("c") else "put"
            return side, name + "%" * ("%" in written)
    return "", written
