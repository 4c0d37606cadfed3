"""The rows that a picture shows: one predictor moves, and the others are held still."""

from __future__ import annotations

import textwrap
from collections.abc import Hashable, Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from condens._distributions.distribution import Distribution
from condens._estimators.base import ConditionalDensity
from condens._input.arrays import numbers
from condens._input.columns import Column
from condens._input.tables import RawColumn, vector
from condens._report.axes import literal
from condens._types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

Y_POINTS = 400
MOST_LEVELS = 24
MOST_HELD_IN_TITLE = 6


def check_fitted(model: Any) -> None:
    if not isinstance(model, ConditionalDensity):
        raise ValueError(
            f"model must be a fitted condens estimator, not a {type(model).__name__}; of a "
            "pipeline pass the last step, and of a search its best_estimator_"
        )
    model._fitted()


def response_name(model: ConditionalDensity) -> str:
    return "y" if model._fit.description.y_name is None else literal(model._fit.description.y_name)


def sketched_rows(model: ConditionalDensity) -> dict[Hashable, NDArray[Any]]:
    """The model's sketch of its training rows, as a table that it can read."""
    sketch, schema = model._fit.description.sketch, model._fit.description.schema
    coded = dict(zip((c.position for c in schema.used), sketch["predictors"], strict=True))
    table = {}
    for column in schema.columns:
        # The value of a constant column does not matter, so long as it is valid.
        valid = np.full(len(sketch["y"]), min(column.codes.values()) if column.codes else 0.0)
        table[column.key] = column.decode(coded.get(column.position, valid))
    return table


def y_values(model: ConditionalDensity, dist: Distribution, y: Any) -> Floats:
    """The caller's values of y in order, or an even grid over nearly all of the mass."""
    if y is not None:
        given = np.unique(numbers(vector(y, "y").values, "y"))
        if len(given) < 2:
            raise ValueError(f"y must have at least 2 different values, but has {len(given)}")
        return given
    levels = np.array([0.003, 0.1, 0.9, 0.997])
    if model._fit.signed:
        low, body_low, body_high, high = _quantiles(
            model, model._fit.description.sketch["y"], levels
        )
        margin = 0.15 * (high - low) or 1.0
    else:
        quantiles = dist.ppf(levels[:, None])
        (low, body_low), (body_high, high) = quantiles[:2].min(axis=1), quantiles[2:].max(axis=1)
        margin = 0.04 * (high - low)
    # Heavy tails must not squeeze the body of the density into a corner.
    reach = 1.5 * (body_high - body_low) or np.inf
    lower, upper = model._fit.description.sketch["y_bounds"]
    low, high = max(low - margin, body_low - reach), min(high + margin, body_high + reach)
    return np.linspace(max(low, lower), min(high, upper), Y_POINTS)


class Sweep:
    """`count` values of one predictor, between its quantiles at `trim` and 1 - `trim`."""

    def __init__(
        self, model: Any, x: Any, column: Any, at: Any, count: int, trim: float = 0.005
    ) -> None:
        check_fitted(model)
        self.model, self._sketched = model, sketched_rows(model)
        varying = (c for c in model._fit.description.schema.columns if c.varies)
        moving = next(varying, None) if column is None else self._find(column, "column")
        if moving is None or not moving.varies:
            constant = "every column of X" if moving is None else moving.label
            raise ValueError(f"{constant} is constant, so there is nothing to draw it against")
        self.column: Column = moving
        self.name = self._name(moving)
        self.values = self._spread(count, trim) if x is None else vector(x, "x").values
        if not len(self.values):
            raise ValueError("x has no values")
        codes, first = np.unique(self._encode(self.column, self.values), return_index=True)
        if np.isnan(codes[-1]):
            raise ValueError(f"x has a missing value, or a level that {moving.label} never had")
        self.values = self.values[first]
        self.places = codes if self.column.codes is None else np.arange(len(codes), dtype=float)
        self.held = self._hold({} if at is None else at)
        self.rows = {
            c.key: np.full(len(codes), self.held[c.position], dtype=object)
            if c.position in self.held
            else self.values
            for c in model._fit.description.schema.columns
        }
        # A picture may cross gaps in the data, where `predict_dist` would warn.
        fit, coded = model._query(self.rows)
        self.dist: Distribution = fit.distribution(coded, model.n_jobs)

    @property
    def spacing(self) -> float:
        return float(np.median(np.diff(self.places))) if len(self.places) > 1 else 1.0

    def scatter(self, ax: Axes, colour: str) -> None:
        """Draw training rows, where one continuous predictor tells their whole story."""
        if len(self.model._fit.description.schema.used) == 1 and self.column.codes is None:
            x, y = (
                self.model._fit.description.sketch["predictors"][0],
                self.model._fit.description.sketch["y"],
            )
            ax.scatter(x, y, s=5, color=colour, alpha=0.45, linewidths=0)

    def label(self, ax: Axes, axis: Axis | None) -> None:
        """Name the predictor that moves on `axis`, and those that are held above the axes."""
        if axis is not None:
            axis.set_label_text(self.name)
            if self.column.codes is not None:
                axis.set_ticks(self.places, [text(value) for value in self.values])
            if self.column.codes is not None and axis is ax.xaxis and self._is_crowded():
                axis.set_tick_params(labelrotation=90)
        held = [
            c
            for c in self.model._fit.description.schema.columns
            if c.varies and c.position in self.held
        ]
        parts = [f"{self._name(c)} = {text(self.held[c.position])}" for c in held]
        if len(parts) > MOST_HELD_IN_TITLE:
            parts[MOST_HELD_IN_TITLE:] = ["…"]
        if parts:
            ax.set_title(textwrap.fill("at " + ", ".join(parts), 60), loc="left", fontsize="medium")

    def _is_crowded(self) -> bool:
        return len(self.values) * max(len(text(value)) for value in self.values) > 60

    def _name(self, column: Column) -> str:
        if column.name is not None:
            return literal(column.name)
        return "x" if self.model.n_features_in_ == 1 else f"x{column.position}"

    def _find(self, key: Any, argument: str) -> Column:
        columns: list[Column] = self.model._fit.description.schema.columns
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
        others = (
            c
            for c in self.model._fit.description.schema.columns
            if c.position != self.column.position
        )
        return {column.position: self._typical(column) for column in others} | held

    def _typical(self, column: Column) -> Any:
        if not column.is_read:
            return None
        if column.kind == "unordered" and column.varies:
            return self._commonest(column, 1)[0]
        return column.decode(_quantiles(self.model, self._coded(column), np.array([0.5])))[0]

    def _spread(self, count: int, trim: float) -> NDArray[Any]:
        if self.column.codes is not None:
            return self._commonest(self.column, min(2 * count, MOST_LEVELS))
        coded = self._coded(self.column)
        if len(distinct := np.unique(coded[~np.isnan(coded)])) <= min(count, MOST_LEVELS):
            return self.column.decode(distinct)
        levels = np.array([trim, 0.1, 0.9, 1 - trim])
        low, body_low, body_high, high = _quantiles(self.model, coded, levels)
        reach = 1.5 * (body_high - body_low) or np.inf
        low, high = max(low, body_low - reach), min(high, body_high + reach)
        if low == high:
            low, high = distinct[0], distinct[-1]
        return self.column.decode(_round_values(low, high, count))

    def _commonest(self, column: Column, count: int) -> NDArray[Any]:
        codes, of_row = np.unique(self._coded(column), return_inverse=True)
        masses = np.bincount(of_row, self.model._fit.description.sketch["masses"])
        if len(column.codes or ()) <= count:
            return np.fromiter(column.codes or (), object)
        return column.decode(codes[np.argsort(-masses, kind="stable")[:count]])

    def _coded(self, column: Column) -> Floats:
        return self._encode(column, self._sketched[column.key])

    @staticmethod
    def _encode(column: Column, values: NDArray[Any]) -> Floats:
        return column.encode(RawColumn(values), training=True).values


def text(value: Any) -> str:
    is_fraction = isinstance(value, Real) and not isinstance(value, Integral)
    return f"{value:.{4 if abs(value) < 1000 else 10}g}" if is_fraction else literal(value)


def _quantiles(model: ConditionalDensity, values: Floats, levels: Floats) -> Floats:
    present, weights = ~np.isnan(values), model._fit.description.sketch["masses"]
    weights = None if weights is None else weights[present]
    return np.quantile(values[present], levels, weights=weights, method="inverted_cdf")


def _round_values(low: float, high: float, count: int) -> Floats:
    """`count` evenly spaced values with few digits, strictly between `low` and `high`."""
    step = (high - low) / count
    unit = 10 ** np.floor(np.log10(step / 4))
    step = unit * np.floor(step / unit + 0.25) if count < 10 else step
    first = (low + high - (count - 1) * step) / 2
    return unit * np.round(first / unit) + step * np.arange(count)
