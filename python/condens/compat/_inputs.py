"""Arrays in any shape that statsmodels takes, their columns, given bandwidths, and seeds."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np

from condens._input.arrays import as_floats, numbers, varies
from condens._types import Floats

# Limits that keep squares of distances in bandwidths finite.
MIN_BANDWIDTH, MAX_BANDWIDTHS_ACROSS = 1e-150, 1e100

Random: TypeAlias = "np.random.Generator | np.random.RandomState"


@dataclass(frozen=True, eq=False)
class Column:
    position: int
    """In `data` and in `bw`."""
    kind: str
    is_response: bool
    label: str
    extent: float
    levels: list[float]
    """Those of an unordered column, ascending. They are counted once, on all rows."""

    @property
    def is_ignored(self) -> bool:
        """A constant predictor weighs all rows alike."""
        return not (self.is_response or self.extent)


def read_types(types: Any, argument: str) -> str:
    try:
        letters = "".join(types).lower()
    except TypeError:
        letters = ""
    if not letters or set(letters) - set("cou"):
        raise ValueError(
            f"{argument} must have a letter for each column: 'c' (continuous), 'o' (ordered) or "
            f"'u' (unordered); it is {types!r}"
        )
    return letters


def as_rows(values: Any, argument: str, width: int, types_argument: str) -> Floats:
    """A row for each observation. A table is a list of columns only if it cannot be one of rows."""
    table = as_floats(values, argument)
    shape = table.shape
    if table.ndim > 2:
        table = table.squeeze()
    if table.ndim < 2:
        table = table.reshape((-1, 1) if width == 1 else (1, -1))
    elif table.shape[0] == width != table.shape[1]:
        table = table.T
    if table.shape[1:] != (width,):
        raise ValueError(
            f"{types_argument} describes {width} column(s), but {argument} has "
            f"{math.prod(table.shape[1:])} (its shape is {shape})"
        )
    return table


def side_by_side(y: Floats, x: Floats, arguments: str) -> Floats:
    if len(y) != len(x):
        raise ValueError(f"{arguments} differ in length: {len(y)} and {len(x)} rows")
    return np.concatenate((y, x), axis=1)


def read_rng(seed: Any, argument: str, from_seed: Callable[[Any], Random]) -> Random:
    """With no seed it is NumPy's global state, so that `np.random.seed` holds for it."""
    if seed is None:
        return cast(np.random.RandomState, np.random)
    if isinstance(seed, np.random.Generator | np.random.RandomState):
        return seed
    try:
        return from_seed(seed)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{argument} must be an integer or a generator: {error}") from None


def describe(
    table: Floats, types: str, argument: str, is_response: bool, first: int = 0
) -> list[Column]:
    """Checks a table whose columns begin at `first` in the data."""
    if len(table) < 2:
        raise ValueError(f"{argument} has {len(table)} observation(s), and at least 2 are needed")
    columns = []
    for index, kind in enumerate(types):
        label = f"column {index} of {argument}"
        values = numbers(table[:, index], label)
        levels = np.unique(values).tolist() if kind == "u" else []
        extent = float(np.ptp(values)) if varies(values, label) else 0.0
        columns.append(Column(first + index, kind, is_response, label, extent, levels))
    return columns


def read_bandwidths(bw: Any, columns: list[Column]) -> Floats:
    try:
        widths = np.array(bw, dtype=np.float64).ravel()
    except (TypeError, ValueError):
        raise ValueError(f"bw must be the name of a rule or numbers, not {bw!r}") from None
    if len(widths) != len(columns):
        raise ValueError(f"bw has {len(widths)} value(s) for {len(columns)} column(s)")
    for column, width in zip(columns, widths.tolist(), strict=True):
        if wanted := _unmet(column, width):
            raise ValueError(
                f"bw[{column.position}], for {column.label}, must be {wanted}, not {width}"
            )
    return widths


def _unmet(column: Column, width: float) -> str | None:
    """The requirement that a bandwidth fails."""
    if column.kind == "o" and column.is_response:
        return None if 0 <= width < 1 else "at least 0 and under 1"
    if column.kind != "c":
        return None if 0 <= width <= 1 else "from 0 to 1"
    if column.is_ignored and width >= 0:
        return None
    if not width > 0 or (column.is_response and width == math.inf):
        return "positive and finite" if column.is_response else "positive"
    least = max(MIN_BANDWIDTH, column.extent / MAX_BANDWIDTHS_ACROSS)
    return None if width >= least else f"at least {least:g}"
