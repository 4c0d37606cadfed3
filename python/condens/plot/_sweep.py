"""The rows that a picture shows: one predictor moves, and the others are held still."""

from __future__ import annotations

import textwrap
from collections.abc import Hashable, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from condens._estimators.portrait import Portrait
from condens._input.columns import Column
from condens._input.tables import RawColumn, vector
from condens._report.axes import literal
from condens._types import Floats
from condens.plot._response import response_scale
from condens.plot._scales import DAY, INK, Scale, text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

MAX_LEVELS = 24
MAX_HELD_IN_TITLE = 6


class Sweep:
    """`count` values of one predictor, between its quantiles at `trim` and 1 - `trim`."""

    def __init__(
        self, model: Any, *, x: Any, column: Any, at: Any, count: int, trim: float = 0.005
    ) -> None:
        self.portrait = Portrait(model)
        self.column = self._moving(column)
        self.is_discrete = self.column.codes is not None
        values = self._spread(count, trim) if x is None else vector(x, "x").values
        if not len(values):
            raise ValueError("x has no values")
        coded = self.column.encode(RawColumn(values), training=True).values
        coded, first = np.unique(coded, return_index=True)
        if np.isnan(coded[-1]):
            raise ValueError(
                f"x has a missing value, or a level that {self.column.label} never had"
            )
        self.values = values[first]
        step = float(self._step(self.column) == 1)
        value_type = None if self.is_discrete else self.column.value_type
        self.scale = Scale(self._name(self.column), value_type, step)
        self.places = np.arange(len(coded)) * 1.0 if self.is_discrete else self.scale.places(coded)
        self._held = self._hold({} if at is None else at)
        self.rows = {
            other.key: np.full(len(coded), self._held[other.position], dtype=object)
            if other.position in self._held
            else self.values
            for other in self.portrait.columns
        }
        self.dist = self.portrait.distribution(self.rows)

    @property
    def spacing(self) -> float:
        return float(np.median(np.diff(self.places))) if len(self.places) > 1 else 1.0

    def scatter(self, ax: Axes) -> None:
        """Draw training rows, where one continuous predictor tells their whole story."""
        portrait = self.portrait
        if self.is_discrete or sum(column.varies for column in portrait.columns) > 1:
            return
        x = self.scale.places(portrait.coded(self.column))
        y = response_scale(portrait).places(portrait.y)
        ax.scatter(x, y, s=5, color=INK, alpha=0.45, linewidths=0)

    def label(self, ax: Axes, axis: Axis | None) -> None:
        """Name the predictor that moves on `axis`, and those that are held above the axes."""
        if axis is not None:
            self.scale.label(axis)
        if axis is not None and self.is_discrete:
            labels = [text(value) for value in self.values]
            axis.set_ticks(self.places, labels)
            if axis is ax.xaxis and len(labels) * max(map(len, labels)) > 60:
                axis.set_tick_params(labelrotation=90)
        parts = [
            f"{self._name(column)} = {text(self._held[column.position])}"
            for column in self.portrait.columns
            if column.varies and column.position in self._held
        ]
        if len(parts) > MAX_HELD_IN_TITLE:
            parts[MAX_HELD_IN_TITLE:] = ["…"]
        if parts:
            ax.set_title(textwrap.fill("at " + ", ".join(parts), 60), loc="left", fontsize="medium")

    def _name(self, column: Column) -> str:
        if column.name is not None:
            return literal(column.name)
        return "x" if len(self.portrait.columns) == 1 else f"x{column.position}"

    def _moving(self, key: Any) -> Column:
        varying = (column for column in self.portrait.columns if column.varies)
        moving = next(varying, None) if key is None else self._find(key, "column")
        if moving is None or not moving.varies:
            constant = "every column of X" if moving is None else moving.label
            raise ValueError(f"{constant} is constant, so there is nothing to draw it against")
        return moving

    def _find(self, key: Any, argument: str) -> Column:
        columns = self.portrait.columns
        for column in columns:
            if isinstance(key, Hashable) and column.name is not None and column.name == key:
                return column
        if isinstance(key, Integral) and -len(columns) <= int(key) < len(columns):
            return columns[int(key)]
        known = [column.key for column in columns]
        raise ValueError(f"{argument} names {key!r}, but the columns of X are {known}")

    def _hold(self, at: Any) -> dict[int, Any]:
        if not isinstance(at, Mapping):
            raise ValueError(f"at must map column names or positions to values, but is {at!r}")
        held = {self._find(key, "at").position: value for key, value in at.items()}
        if self.column.position in held:
            raise ValueError(f"at holds {self.column.label}, which moves: choose another column")
        if any(np.ndim(value) for value in held.values()):
            raise ValueError(f"at must give one value for each column, but is {at!r}")
        others = (column for column in self.portrait.columns if column is not self.column)
        return {column.position: self._typical(column) for column in others} | held

    def _typical(self, column: Column) -> Any:
        coded = self.portrait.coded(column)
        if not column.is_read or np.isnan(coded).all():
            return None
        if column.kind == "unordered" and column.varies:
            return self._commonest(column, 1)[0]
        return column.decode(self.portrait.quantiles(coded, np.array([0.5])))[0]

    def _spread(self, count: int, trim: float) -> NDArray[Any]:
        column = self.column
        if self.is_discrete:
            return self._commonest(column, min(2 * count, MAX_LEVELS))
        coded = self.portrait.coded(column)
        distinct = np.unique(coded[~np.isnan(coded)])
        if len(distinct) <= min(count, MAX_LEVELS):
            return column.decode(distinct)
        levels = np.array([trim, 0.1, 0.9, 1 - trim])
        low, body_low, body_high, high = self.portrait.quantiles(coded, levels)
        room = 1.5 * (body_high - body_low) or np.inf
        low, high = max(low, body_low - room), min(high, body_high + room)
        if low == high:
            low, high = distinct[0], distinct[-1]
        if step := self._step(column):
            return column.decode(step * _whole_values(low / step, high / step, count))
        return column.decode(_round_values(low, high, count))

    def _step(self, column: Column) -> float:
        """A day if the column holds dates, 1 if it holds other whole numbers, and else 0."""
        coded = self.portrait.coded(column)
        steps = (DAY, 1.0) if column.value_type in ("naive time", "zoned time") else (1.0,)
        return next((step for step in steps if not np.nansum(coded % step)), 0.0)

    def _commonest(self, column: Column, count: int) -> NDArray[Any]:
        if len(column.codes or ()) <= count:
            return np.fromiter(column.codes or (), object)
        codes, of_row = np.unique(self.portrait.coded(column), return_inverse=True)
        weights = np.bincount(of_row, self.portrait.sample_weight)
        return column.decode(codes[np.argsort(-weights, kind="stable")[:count]])


def _round_values(low: float, high: float, count: int) -> Floats:
    """`count` evenly spaced values with few digits, strictly between `low` and `high`."""
    step = (high - low) / count
    unit = 10 ** np.floor(np.log10(step / 4))
    step = unit * np.floor(step / unit + 0.25) if count < 10 else step
    first = (low + high - (count - 1) * step) / 2
    return unit * np.round(first / unit) + step * np.arange(count)


def _whole_values(low: float, high: float, count: int) -> Floats:
    """At most about `count` evenly spaced whole numbers from `low` to `high`."""
    if count < 10:
        return np.unique(_round_values(low, high, count).round())
    return np.arange(low, high + 0.5, np.ceil((high - low) / count))
