"""The rows that `fit` is given, checked and coded once."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from condens._errors import warn
from condens._input.arrays import numbers, read_argument, varies
from condens._input.kinds import MAX_INSPECTED
from condens._input.learning import describe_all, learn_schema
from condens._input.levels import distinct_labels, match_levels, number_levels
from condens._input.precision import as_single
from condens._input.scalars import read_bounds
from condens._input.schema import Categorical, Circular, Schema
from condens._input.tables import RawColumn, ValueType, split, vector
from condens._input.times import TIME_TYPES
from condens._input.values import convert, convert_like, require_in_range
from condens._types import Floats, Integers

MIN_ROWS = 2
MAX_ROWS = 2**31 - 1
# A row lighter than this share of the heaviest counts as absent, so that no product underflows.
LIGHTEST = 1e-150


class InputOptions(NamedTuple):
    """The options of an estimator that `read_training` takes."""

    categorical: Categorical
    circular: Circular
    y_bounds: Any


@dataclass(frozen=True)
class Training:
    """The rows that have weight."""

    schema: Schema
    predictors: list[Floats]
    """A coded column for each of `schema.used`. `schema.expansion` makes the core's from them."""
    y: Floats
    y_name: Hashable | None
    y_type: ValueType
    y_bounds: tuple[float, float]
    sample_weight: Floats | None
    """Scaled so that the largest is 1."""
    groups: Integers | None
    """A code from 0 for each row. Cross-validation hides the rows of a group together."""
    kept: Integers | None
    """The rows' numbers in the input, unless all were kept."""
    given: int
    """The number of rows in the input."""

    @property
    def size(self) -> float:
        """Kish's effective number of rows."""
        return effective_size(self.sample_weight, len(self.y))

    @property
    def full_size(self) -> float:
        """The size that bandwidths are for. It is larger if these rows are a subsample."""
        return self.size

    def within(self, y_bounds: tuple[float, float]) -> Training:
        return self if y_bounds == self.y_bounds else replace(self, y_bounds=y_bounds)

    def take(self, rows: Integers | slice) -> Training:
        """Some of the rows, with the same schema."""
        numbers = np.arange(len(self.y)) if self.kept is None else self.kept
        return replace(
            self,
            predictors=[values[rows] for values in self.predictors],
            y=self.y[rows],
            sample_weight=None if self.sample_weight is None else self.sample_weight[rows],
            groups=None if self.groups is None else self.groups[rows],
            kept=numbers[rows],
        )

    @property
    def times(self) -> Floats:
        return np.arange(len(self.y), dtype=float) if self.kept is None else self.kept.astype(float)


def effective_size(sample_weight: Floats | None, rows: int) -> float:
    return (
        rows
        if sample_weight is None
        else float(sample_weight.sum() ** 2 / np.square(sample_weight).sum())
    )


def read_training(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    *,
    categorical: Categorical = None,
    circular: Circular = None,
    y_bounds: Any = None,
) -> Training:
    raws = split(X, "X")
    rows = len(raws[0].values)
    response = _convert_response(y, rows)
    warn_of_other_order(X, y=y, sample_weight=sample_weight, groups=groups)
    weights = read_weights(sample_weight, rows)
    kept = None
    if weights is not None and weights.min() < LIGHTEST:
        kept = np.flatnonzero(weights >= LIGHTEST)
        weights = weights[kept]
        raws = [raw.take(kept) for raw in raws]
    values = response.values if kept is None else response.values[kept]
    if not MIN_ROWS <= len(values) <= MAX_ROWS:
        raise ValueError(
            f"too {'few' if len(values) < MIN_ROWS else 'many'} rows: got {len(values)} "
            f"sample(s) with weight, and a fit takes from {MIN_ROWS} to {MAX_ROWS:,}"
        )

    described = describe_all(raws, categorical, circular)
    continuous = {column.label: coded for column, coded in described if column.codes is None}
    require_in_range(continuous, complete={response.label: response.values})
    if not varies(values, "y"):
        raise ValueError(f"y is constant ({values[0]:g}), so it has no density")
    schema, predictors = learn_schema(raws, described, values)
    return Training(
        schema=schema,
        predictors=predictors,
        y=values,
        y_name=response.name,
        y_type=response.value_type,
        y_bounds=_read_bounds(y_bounds, values, response.value_type),
        sample_weight=weights,
        groups=None if groups is None else _read_groups(groups, rows, kept),
        kept=kept,
        given=rows,
    )


def warn_of_other_order(X: Any, **others: Any) -> None:
    """Rows are matched by position, which surprises those who expect pandas to align them."""
    if not hasattr(type(X), "iloc"):
        return
    for argument, other in others.items():
        if not hasattr(type(other), "iloc") or X.index.equals(other.index):
            continue
        if set(X.index) == set(other.index):
            warn(
                f"X and {argument} have the same index in different orders, but rows are matched "
                f"by position: to match them by index, pass {argument}.loc[X.index]"
            )


class Response(NamedTuple):
    values: Floats
    value_type: ValueType
    name: Hashable | None
    label: str


def read_response(y: Any, rows: int, fitted: ValueType | None = None) -> Response:
    """Responses to go with `rows` rows, for a model whose y had the type `fitted`."""
    raw, label = _response_column(y, rows)
    values = convert_like(raw, label, fitted, plain_seconds=True)
    require_in_range({}, complete={label: values})
    return Response(values, fitted or "number", raw.name, label)


def _convert_response(y: Any, rows: int) -> Response:
    raw, label = _response_column(y, rows)
    try:
        values, value_type = convert(raw, label)
    except ValueError as error:
        texts = [value for value in raw.values[:MAX_INSPECTED].tolist() if isinstance(value, str)]
        if texts and not any(text.lstrip(" +-.")[:1].isdigit() for text in texts):
            raise ValueError(
                f"{label} must hold numbers, but has text labels such as {texts[0]!r}: code "
                "ordered labels as whole numbers and two labels as booleans, or use a classifier"
            ) from None
        raise error from None
    return Response(values, value_type or "number", raw.name, label)


def require_response(y: Any) -> None:
    if y is None:
        raise ValueError("this estimator requires y to be passed, but the target y is None")


def _response_column(y: Any, rows: int) -> tuple[RawColumn, str]:
    require_response(y)
    columns = split(y, "y")
    if len(columns) == 2 and any(column.values.dtype == bool for column in columns):
        raise ValueError(
            "y looks like a survival array, of events and times, but censored responses are not "
            "supported: y must be one column of values that were all observed"
        )
    if len(columns) > 1:
        raise ValueError(
            f"y must be one column, but has {len(columns)}: for several responses use DensityChain"
        )
    raw = columns[0]
    if len(raw.values) != rows:
        raise ValueError(f"X and y differ in length: {rows} and {len(raw.values)} rows")
    return raw, "y" if raw.name is None else f"y ({raw.name!r})"


def _read_groups(groups: Any, rows: int, kept: Integers | None) -> Integers:
    raw = vector(groups, "groups")
    if len(raw.values) != rows:
        raise ValueError(f"X and groups differ in length: {rows} and {len(raw.values)} rows")
    raw = raw if kept is None else raw.take(kept)
    codes = number_levels(distinct_labels(raw, "groups"), None, ordered=False, label="groups")
    coded = match_levels(raw, codes, "groups").coded
    require_in_range({}, complete={"groups": coded})
    if len(codes) < 2:
        raise ValueError("groups must have at least 2 groups, so that one can be left out")
    return coded.astype(np.intp)


def read_weights(sample_weight: Any, rows: int) -> Floats | None:
    """The weights, divided by the largest."""
    if sample_weight is None:
        return None
    weights = weights_as_given(sample_weight, rows)
    if not weights.any():
        raise ValueError("every sample_weight is zero")
    return weights / weights.max()


def weights_as_given(sample_weight: Any, rows: int) -> Floats:
    values = vector(sample_weight, "sample_weight").values
    if len(values) != rows:
        raise ValueError(f"X and sample_weight differ in length: {rows} and {len(values)} rows")
    weights = numbers(values, "sample_weight")
    if (weights < 0).any():
        raise ValueError(f"sample_weight is negative ({weights.min():g}) in row {weights.argmin()}")
    return weights


def _read_bounds(y_bounds: Any, y: Floats, y_type: ValueType) -> tuple[float, float]:
    if y_bounds is None:
        return -math.inf, math.inf
    ends = y_bounds
    if y_type in TIME_TYPES and isinstance(ends, list | tuple):
        ends = [None if end is None else read_argument(end, "y_bounds", y_type) for end in ends]
    lower, upper = read_bounds("y_bounds", ends)
    least, greatest = float(y.min()), float(y.max())
    # As a float32, a y at a bound may lie just past it.
    if least < lower and least == as_single(lower):
        lower = least
    if greatest > upper and greatest == as_single(upper):
        upper = greatest
    if least < lower or greatest > upper:
        raise ValueError(f"y runs from {least:g} to {greatest:g}, outside y_bounds {y_bounds!r}")
    return lower, upper
