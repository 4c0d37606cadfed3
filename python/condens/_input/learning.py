"""From a training table to its schema: which columns count, and what their gaps mean."""

from __future__ import annotations

from typing import Any

import numpy as np

from condens._errors import warn
from condens._input import times
from condens._input.arrays import varies
from condens._input.column_options import read_column_options
from condens._input.columns import Column
from condens._input.kinds import describe, names_the_rows
from condens._input.missing import describe_gaps, find_informative
from condens._input.schema import Categorical, Circular, Schema
from condens._input.tables import RawColumn
from condens._types import Booleans, Floats

MAX_COLUMNS = 1000
# Values within this many roundings of each other are taken for one value.
ROUNDINGS = 4


def describe_all(
    raws: list[RawColumn], categorical: Categorical, circular: Circular
) -> list[tuple[Column, Floats]]:
    """Each column's kind and coded values. `learn_schema` completes them."""
    if len(raws) > MAX_COLUMNS:
        raise ValueError(
            f"X has {len(raws)} columns, and the limit is {MAX_COLUMNS}; is it transposed?"
        )
    kinds, periods = read_column_options([raw.name for raw in raws], categorical, circular)
    return [
        describe(raw, position, kinds.get(position), periods.get(position))
        for position, raw in enumerate(raws)
    ]


def learn_schema(
    raws: list[RawColumn], described: list[tuple[Column, Floats]], y: Floats
) -> tuple[Schema, list[Floats]]:
    """The schema, and the coded columns that it uses."""
    coded = [values for _, values in described]
    lacking = [np.isnan(values) for values in coded]
    counts = [int(np.count_nonzero(gaps)) for gaps in lacking]
    columns = [
        _judge(column, values, count, raw.values.dtype)
        for (column, values), count, raw in zip(described, counts, raws, strict=True)
    ]
    if gappy := [c.position for c in columns if counts[c.position] and c.is_read]:
        numeric = [coded[c.position] for c in columns if c.varies and c.kind != "unordered"]
        verdicts = find_informative([lacking[position] for position in gappy], numeric, y)
        for position, informative in zip(gappy, verdicts, strict=True):
            if informative or columns[position].varies:
                columns[position], coded[position] = _with_gaps(
                    columns[position], coded[position], lacking[position], informative
                )
    schema = Schema(columns)
    return schema, [coded[column.position] for column in schema.used]


def _judge(column: Column, values: Floats, gaps: int, dtype: np.dtype[Any]) -> Column:
    """The column, with whether it varies. One that is empty or names the rows is never read."""
    present = len(values) - gaps
    if is_name := names_the_rows(column, values):
        warn(
            f"{column.label} is ignored: with {column.n_levels:,} different labels in "
            f"{present:,} rows, it only names the row"
        )
    if is_name or not present:
        return Column(column.name, column.position, "unordered", codes=None, varies=False)
    # The ends of a column with gaps vary as much as all of it does.
    known = np.array([np.fmin.reduce(values), np.fmax.reduce(values)]) if gaps else values
    is_constant = not varies(known, column.label) or (
        column.value_type == "number" and _differs_by_rounding(known, dtype)
    )
    return column._replace(varies=False) if is_constant else column


def _differs_by_rounding(values: Floats, dtype: np.dtype[Any]) -> bool:
    """A ratio or a sum that should be constant differs in its last digits, which mean nothing."""
    precision = np.finfo(np.float32 if dtype == np.float32 else np.float64).eps
    noise = ROUNDINGS * float(precision) * abs(values[0])
    if abs(values[0] - values[-1]) > noise or np.ptp(values) > noise:
        return False
    return bool((values != values.round()).any())  # Large whole numbers are exact.


def _with_gaps(
    column: Column, values: Floats, gaps: Booleans, informative: bool
) -> tuple[Column, Floats]:
    if not column.varies:
        # All that it tells is whether it is there, as with a box that is ticked or left empty.
        tick = column.decode(values[~gaps][:1]).item()
        column = Column(column.name, column.position, "unordered", codes={tick: 0.0})
        column = column._replace(value_type=times.common_type([tick]))
        values = np.where(gaps, np.nan, 0.0)
    missing = describe_gaps(values, gaps, informative)
    if column.kind == "unordered":
        missing = missing._replace(fill=float(column.n_levels))
        values = np.where(gaps, missing.fill, values)
    return column._replace(missing=missing), values
