"""The options that name columns: `categorical` and `circular`."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from condens._input.columns import Kind
from condens._input.scalars import read_bounds
from condens._input.schema import Categorical, Circular
from condens._input.tables import vector
from condens._input.values import MAX_VALUE, convert


def read_column_options(
    names: list[Hashable | None], categorical: Categorical, circular: Circular
) -> tuple[dict[int, Kind], dict[int, float]]:
    """The declared kinds and periods, by the position of their column."""
    kinds = {
        position: _read_kind(key, kind)
        for position, key, kind in by_position("categorical", categorical, names)
    }
    periods = {}
    for position, key, period in by_position("circular", circular, names):
        if position in kinds:
            raise ValueError(f"column {key!r} of X is in both categorical and circular")
        periods[position] = _read_period(key, period)
    return kinds, periods


def by_position(
    argument: str, options: Mapping[Any, Any] | None, names: list[Hashable | None]
) -> list[tuple[int, Any, Any]]:
    """The position, the key and the value of each entry of an option that names columns."""
    if options is None:
        return []
    if not isinstance(options, Mapping):
        values = "'ordered' or 'unordered'" if argument == "categorical" else "their periods"
        raise ValueError(
            f"{argument} must map column names or positions to {values}, but is {options!r}"
        )
    entries = []
    for key, value in options.items():
        if key is not None and key in names:
            position = names.index(key)
        elif isinstance(key, Integral) and -len(names) <= int(key) < len(names):
            position = int(key) % len(names)
        else:
            known = [place if name is None else name for place, name in enumerate(names)]
            raise ValueError(f"{argument} names {key!r}, but the columns of X are {known}")
        entries.append((position, key, value))
    return entries


def bounds_by_position(
    bounds: Any, names: list[Hashable | None], periods: list[float | None]
) -> dict[int, tuple[float, float]]:
    """From a mapping, a pair for each column, or one pair for all columns that have no period."""
    if isinstance(bounds, Mapping):
        pairs = {position: pair for position, _, pair in by_position("bounds", bounds, names)}
    elif isinstance(bounds, Collection) and (len(bounds) != 2 or any(map(np.iterable, bounds))):
        if len(bounds) != len(names):
            raise ValueError(
                f"bounds must be (lower, upper), or such a pair for each of {len(names)} "
                f"column(s), not {bounds!r}"
            )
        pairs = dict(enumerate(bounds))
    else:
        pairs = {position: bounds for position, period in enumerate(periods) if period is None}
    given = {position: pair for position, pair in pairs.items() if pair is not None}
    return {position: read_bounds("bounds", pair) for position, pair in given.items()}


def _read_kind(key: Any, kind: Any) -> Kind:
    if kind not in ("ordered", "unordered"):
        raise ValueError(f"categorical[{key!r}] must be 'ordered' or 'unordered', not {kind!r}")
    return "ordered" if kind == "ordered" else "unordered"


def _read_period(key: Any, period: Any) -> float:
    label = f"circular[{key!r}]"
    values, value_type = convert(vector(period, label), label)
    if not (
        len(values) == 1 and value_type in ("number", "duration") and 0 < values[0] <= MAX_VALUE
    ):
        raise ValueError(f"{label} must be a positive number or a duration, not {period!r}")
    return float(values[0])
