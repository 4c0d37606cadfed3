"""Frames, arrays and lists, taken apart into columns of one type each."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

ValueType: TypeAlias = Literal[
    "number", "boolean", "naive time", "zoned time", "time of day", "duration"
]


class RawColumn(NamedTuple):
    values: NDArray[Any]
    name: Hashable | None = None
    categories: list[Any] | None = None
    """The levels that a categorical type declares, in their order."""
    ordered: bool = False


def split(table: Any, argument: str) -> list[RawColumn]:
    """The columns of `table`. A vector is one column, and a scalar one row."""
    # A sparse matrix of keys is a mapping too.
    if isinstance(table, Mapping) and not hasattr(table, "tocsr"):
        columns = [
            vector(table[name], f"{argument}[{name!r}]")._replace(name=name) for name in table
        ]
        if len({len(column.values) for column in columns}) > 1:
            raise ValueError(f"the columns of {argument} differ in length")
    elif (frame := _frame_columns(table, argument)) is not None:
        columns = frame
    else:
        columns = [RawColumn(values) for values in _matrix(table, argument).T]
    if not columns:
        raise ValueError(
            f"{argument} has 0 feature(s) (shape={np.shape(table)}) "
            "while a minimum of 1 is required."
        )
    return columns


def vector(values: Any, argument: str) -> RawColumn:
    """The only column of `values`."""
    columns = split(values, argument)
    if len(columns) > 1:
        raise ValueError(f"{argument} must be one column, but has {len(columns)}")
    return columns[0]


def _frame_columns(table: Any, argument: str) -> list[RawColumn] | None:
    if isinstance(table, np.ndarray | list | tuple | float | int):
        return None
    import narwhals.stable.v2 as nw

    frame = nw.from_native(table, pass_through=True, allow_series=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame | nw.Series):
        return None
    columns = []
    for series in frame.iter_columns() if isinstance(frame, nw.DataFrame) else [frame]:
        dtype, name = series.dtype, series.name
        if dtype == nw.Decimal:
            series = series.cast(nw.Float64)
        values = series.to_numpy()
        if values.dtype.kind != "f" and series.null_count():
            values = np.where(series.is_null().to_numpy(), np.array(None), values)
        categories = None
        if isinstance(dtype, nw.Enum):
            categories = list(dtype.categories)
        elif dtype == nw.Categorical and series.implementation.is_pandas():
            categories = series.cat.get_categories().to_list()
        elif dtype == nw.Categorical:
            categories = sorted(series.drop_nulls().unique().to_list())
        known_as = None if name == "" else name
        columns.append(RawColumn(values, known_as, categories, isinstance(dtype, nw.Enum)))
    return columns


def _matrix(table: Any, argument: str) -> NDArray[Any]:
    if hasattr(table, "toarray"):
        raise TypeError(f"{argument} is sparse, but dense data are required: use .toarray()")
    if np.ma.is_masked(table):
        raise ValueError(f"{argument} has masked values, which are missing: drop or fill them")
    try:
        matrix = np.asarray(table)
    except ValueError as error:
        raise ValueError(f"the rows of {argument} differ in length") from error
    if matrix.dtype.kind in "US":
        matrix = np.asarray(table, dtype=object)  # Numbers beside text stay numbers.
    if matrix.ndim > 2:
        raise ValueError(f"{argument} must have 1 or 2 dimensions, but has shape {matrix.shape}")
    return matrix if matrix.ndim == 2 else matrix.reshape(-1, 1)
