"""The upgrades of condens.finance, by the name of the class.

Format 1 kept no spreads, no list of dropped quotes and no errors of q. So an old chain lists no
dropped quotes, and the band of an old kernel takes its q as exact.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from condens._types import State


def _fields(record: Any, *names: str) -> State:
    return {name: getattr(record, name) for name in names}


def _expiry(old: State) -> State:
    return old | {"exercise": "european", "vol_error": np.zeros(len(old["strike"]))}


def _chain(old: State) -> State:
    columns = ("days", "type", "strike", "reason")
    return old | {"dropped_quotes": {name: np.empty(0) for name in columns}}


def _heston_fit(old: State) -> State:
    return old | {"coordinate_errors": np.zeros((5, 5))}


def _law(record: Any) -> State:
    if type(record).__name__ == "NormalMixture":
        return _fields(record, "centres", "weights", "scale")
    return _fields(record, "limits", "step", "shape", "transform") | {"total_vol": record.spread}


def _risk_neutral(old: State) -> State:
    return old | {"law": _law(old["law"]), "errors": None}


def _history(record: Any) -> State:
    """With the returns that format 1 used: 0 across a hole of over 14 days."""
    returns = np.diff(np.log(record.closes))
    every_day = False
    if record.dates is not None:
        returns[np.diff(record.dates) > np.timedelta64(14, "D")] = 0
        every_day = np.mean(~np.is_busday(record.dates)) > 0.25
    return _fields(record, "closes", "dates", "vol", "date") | {
        "returns": returns,
        "missing_days": 0,
        "closes_per_year": 365 if every_day else 252,
    }


def _physical(old: State) -> State:
    if old["method"] == "gjr":
        source = _fields(old["source"], "model", "returns", "steps")
    else:
        source = _fields(old["source"], "points", "weights", "effective_size")
    return {key: value for key, value in old.items() if key != "_last_bootstrap"} | {
        "law": _law(old["law"]),
        "history": _history(old["history"]),
        "smoother": _fields(old["smoother"], "centre", "shrink", "bandwidth"),
        "source": source,
    }


def _market(old: State) -> State:
    return {
        "quotes": {name: column.to_numpy() for name, column in old["quotes"].items()},
        "dates": old["closes"].index.to_numpy(),
        "closes": old["closes"].to_numpy(),
        "vol": old["vol"].to_numpy(),
        "days": old["days"],
        "premium": old["premium"],
        "returns": old["_returns"],
        "kernel": old["_kernel"],
    }


UPGRADES: dict[str, Callable[[State], State]] = {
    "Expiry": _expiry,
    "HestonFit": _heston_fit,
    "Market": _market,
    "OptionChain": _chain,
    "PhysicalDensity": _physical,
    "RiskNeutralDensity": _risk_neutral,
}
