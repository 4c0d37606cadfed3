"""What vendors call their columns and how they lay them out. To add a vendor, add a row."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from condens.finance._reading.cells import key, pd, text
from condens.finance._reading.files import as_frame


def _words(names: dict[str, str]) -> dict[str, list[str]]:
    return {meaning: spellings.split() for meaning, spellings in names.items()}


# The spellings of each column, as `key` writes them, in order of preference. Ours comes first.
QUOTE_NAMES = _words(
    {
        "strike": "strike strikeprice strikes exerciseprice k",
        "type": "type optiontype kind cp cpflag callput putcall pc right calltype flag",
        "symbol": "contractsymbol optionsymbol contractname contract symbol",
        "bid": "bid bidprice bestbid",
        "ask": "ask askprice offer bestoffer bestask",
        "price": "price optionprice mid midprice mark settle settlement settlementprice premium "
        "close",
        "last": "last lastprice lastsale lasttrade ltp",
        "implied_vol": "impliedvol impliedvolatility iv implvol implvolatility ivol volatility",
        "days": "days dte daystoexpiry daystoexpiration daystomaturity daystoexp",
        "years": "years yearstoexpiry yearstomaturity",
        "expiry": "expiry expiration expirydate expirationdate expiredate exdate expdate "
        "maturitydate maturity",
        "date": "date quotedate tradedate datadate asof asofdate valuationdate",
        "spot": "spot spotprice underlyingprice underlyinglast underlyingclose indexlevel s",
        "rate": "rate interestrate riskfreerate riskfree rf r",
        "forward": "forward forwardprice fwd",
        "exercise": "exercise exercisestyle exercisetype",
        "root": "root rootsymbol optionroot",
        "am_settlement": "amsettlement",
        "nonstandard": "nonstandard ssflag",
    }
)
HISTORY_NAMES = _words(
    {
        "close": "close closes closelast closeprice last price level",
        "date": "date dates datetime timestamp tradedate observationdate",
    }
)
_KNOWN = {spelling for spellings in QUOTE_NAMES.values() for spelling in spellings}


class Layout(NamedTuple):
    """A vendor's table, recognised by having all of `signature` and none of `lacks`."""

    name: str
    signature: set[str]
    lacks: tuple[str, ...] = ()
    rename: Mapping[str, str] = {}
    """Headings that mean something else here. One renamed to "" is ignored."""
    subheadings: tuple[str, ...] = ()
    """The first cells of further header rows."""
    strike_unit: float = 1.0
    us_listed: bool = False
    """Whether a date on which the US exchanges are closed stands for the trading day before."""


LAYOUTS = [
    Layout(
        "CBOE",
        signature={"calls", "puts", "bid"},
        rename={"calls": "symbol", "puts": "symbol"},
        us_listed=True,
    ),
    Layout("yfinance", signature={"contractsymbol", "lasttradedate"}, us_listed=True),
    Layout("OptionMetrics", signature={"strikeprice", "cpflag"}, strike_unit=0.001),
    Layout("Barchart", signature={"strike", "openint", "premium"}, rename={"premium": ""}),
    Layout(
        "yfinance history",
        signature={"price", "close", "high", "low"},
        lacks=("date", "strike"),
        rename={"price": "date"},
        subheadings=("ticker", "date"),
    ),
    Layout("plain", signature=set()),
]

# Contracts' names, in lower case: SPXW251219C06000000, and CBOE's up to 2018, in which the letters
# A to L are the calls of January to December and M to X the puts.
CONTRACT_SYMBOL = r"^(?P<root>.*?)\s*(?P<expiry>\d{6})(?P<type>[cp])(?P<strike>\d{8})$"
OLD_CBOE_SYMBOL = (
    r"\((?P<root>[a-z]+\d?)(?P<year>\d\d)(?P<day>\d\d)"
    r"(?P<month>[a-x])(?P<strike>[\d.]+)(?:-\w+)?\)$"
)


def layout_of(frame: pd.DataFrame) -> Layout:
    keys = set(map(_heading_key, frame.columns))
    return next(each for each in LAYOUTS if each.signature <= keys and keys.isdisjoint(each.lacks))


def with_our_names(
    frame: pd.DataFrame, columns: Mapping[Hashable, str] | None, names: dict[str, list[str]]
) -> tuple[pd.DataFrame, Layout]:
    """The frame with the user's and the layout's renamings, and the layout."""
    if columns is not None:
        frame = _renamed(frame, columns, names)
    layout = layout_of(frame)
    headings = [layout.rename.get(_heading_key(name), name) for name in frame.columns]
    if layout.subheadings:
        frame = frame[~text(frame.iloc[:, 0]).isin(layout.subheadings)]
    return (frame.set_axis(headings, axis=1) if layout.rename else frame), layout


def _renamed(
    frame: pd.DataFrame, columns: Mapping[Hashable, str], names: dict[str, list[str]]
) -> pd.DataFrame:
    if not isinstance(columns, Mapping):
        raise ValueError(f"columns must be a dict from the table's names to ours, not {columns!r}")
    keys = list(map(key, frame.columns))
    headings = list(frame.columns)
    known = {spelling for spellings in names.values() for spelling in spellings}
    for theirs, ours in columns.items():
        if key(theirs) not in keys:
            raise ValueError(
                f"columns maps the table's names to ours, but the table has no {theirs!r}: "
                f"its columns are {list(map(str, frame.columns))}"
            )
        meaning = key(_sided_name(ours)[1])
        if meaning not in known:
            raise ValueError(f"columns maps {theirs!r} to {ours!r}, which is not in {list(names)}")
        rivals = next(spellings for spellings in names.values() if meaning in spellings)
        exact = theirs in headings
        for i, name in enumerate(frame.columns):
            if name == theirs if exact else keys[i] == key(theirs):
                headings[i] = ours + "%" * ("%" in str(name))
            elif headings[i] == name and keys[i] in rivals:  # The user's choice prevails.
                headings[i] = f"unused {name}"
    return frame.set_axis(headings, axis=1)


def long_frame(data: Any, columns: Mapping[Hashable, str] | None) -> tuple[pd.DataFrame, Layout]:
    """One row per option, from several frames or from one with calls and puts side by side."""
    if isinstance(data, tuple | list) and data and hasattr(data[0], "columns"):
        # yfinance's result ends with a dictionary about the underlying.
        parts = [long_frame(part, columns) for part in data if hasattr(part, "columns")]
        return _stacked([frame for frame, _ in parts]), parts[0][1]
    frame = as_frame(data, "quotes")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    frame, layout = with_our_names(frame, columns, QUOTE_NAMES)
    names = _mirrored_names(frame) or list(map(_sided_name, frame.columns))
    sides = sorted({side for side, _ in names} - {""})
    keys = list(map(key, frame.columns))
    # Alone, "P" may be any price, and "Call" may only repeat what a column of types says.
    has_types = not set(keys).isdisjoint(QUOTE_NAMES["type"])
    spelled_out = re.search("call|put", " ".join(keys)) and not has_types
    if len(sides) < (1 if spelled_out else 2):
        return frame, layout
    halves = []
    for wanted in sides:
        chosen = {
            i: name
            for i, (side, name) in enumerate(names)
            if side in ("", wanted) and key(name) in _KNOWN and key(name) not in QUOTE_NAMES["type"]
        }
        half = frame.iloc[:, list(chosen)].set_axis(list(chosen.values()), axis=1)
        halves.append(half.assign(type=wanted))
    return _stacked(halves), layout


def _stacked(frames: list[pd.DataFrame]) -> pd.DataFrame:
    try:
        return pd.concat(frames)
    except pd.errors.InvalidIndexError:
        names = [list(frame.columns) for frame in frames]
        raise ValueError(
            f"The quotes repeat a column, so they cannot be stacked: {names}"
        ) from None


def _heading_key(heading: Hashable) -> str:
    """`key`, without the number that pandas and Polars add to a repeated heading."""
    return key(
        re.sub(r"(\.|_duplicated_)\d+$", "", heading) if isinstance(heading, str) else heading
    )


def _mirrored_names(frame: pd.DataFrame) -> list[tuple[str, str]] | None:
    """Each column's side and name, where calls are on the left and puts, named alike, on the right.

    The strike stands between the two, or else each side opens with its contracts' names.
    """
    if frame.columns.nlevels > 1:
        return None
    keys = list(map(_heading_key, frame.columns))
    twice = {name for name in keys if name in _KNOWN and keys.count(name) == 2}
    between = [i for i, name in enumerate(keys) if name in QUOTE_NAMES["strike"]]
    if "symbol" in twice:
        middle = keys.index("symbol", keys.index("symbol") + 1)
    elif between:
        middle = between[0]
    else:
        return None
    if not twice or not twice <= set(keys[:middle]) & set(keys[middle:]):
        return None
    names = []
    for i, (name, heading) in enumerate(zip(keys, frame.columns, strict=True)):
        side = "call" if i < middle else "put"
        names.append((side if name in twice else "", name + "%" * ("%" in str(heading))))
    return names


def _sided_name(heading: object) -> tuple[str, str]:
    """("call", "bid") for Call Bid, C_BID or bid_call, and ("", heading) if it has no side."""
    written = " ".join(map(str, heading)).strip() if isinstance(heading, tuple) else str(heading)
    for pattern in (
        r"(?P<side>calls?|puts?|c|p)(?P<rest>.*)",
        r"(?P<rest>.+?)(?P<side>calls?|puts?)",
    ):
        match = re.fullmatch(pattern, key(written))
        if match and key(written) not in _KNOWN and (name := match["rest"] or "price") in _KNOWN:
            side = "call" if match["side"].startswith("c") else "put"
            return side, name + "%" * ("%" in written)
    return "", written
