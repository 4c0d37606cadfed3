"""Frames, arrays, mappings and lists, taken apart into columns of one type each."""

from __future__ import annotations

import sys
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, ValuesView
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

ValueType: TypeAlias = Literal[
    "number", "boolean", "naive time", "zoned time", "time of day", "duration"
]


class RawColumn(NamedTuple):
    """A column as NumPy holds it. Its missing values are NaN, NaT, None or pandas' NA."""

    values: NDArray[Any]
    name: Hashable | None = None
    categories: list[Any] | None = None
    """The levels that a categorical type declares, in their order."""
    ordered: bool = False
    zoned: bool = False
    """Whether datetime64 values had a time zone. If so, they are in UTC."""

    def take(self, rows: Any) -> RawColumn:
        return self._replace(values=self.values[rows])


class RawColumns:
    """A table that has been taken apart already."""

    def __init__(self, columns: Iterable[RawColumn]) -> None:
        self._columns = list(columns)

    @property
    def columns(self) -> list[RawColumn]:
        return list(self._columns)


def split(table: Any, argument: str, wanted: Collection[Hashable] = ()) -> list[RawColumn]:
    """The columns of `table`. A vector is one column, and a scalar or a record is one row.

    Of a frame or a mapping that has all of the `wanted` names, only those columns are read.
    """
    if isinstance(table, np.ndarray) and not table.dtype.names:
        columns = _array_columns(table, argument)
    else:
        columns = _container_columns(table, argument, wanted)
    if not columns:
        raise ValueError(
            f"{argument} has 0 feature(s) (shape={np.shape(table)}) "
            "while a minimum of 1 is required."
        )
    return columns


def _array_columns(table: Any, argument: str) -> list[RawColumn]:
    matrix = _matrix(table, argument)
    return [RawColumn(matrix[:, position]) for position in range(matrix.shape[1])]


def _container_columns(table: Any, argument: str, wanted: Collection[Hashable]) -> list[RawColumn]:
    if isinstance(table, RawColumns):
        return table.columns
    if hasattr(type(table), "toarray"):
        raise TypeError(f"{argument} is sparse, but dense data are required: use .toarray()")
    if isinstance(table, Iterator | ValuesView):
        table = list(table)
    if isinstance(table, list | tuple) and table and all(isinstance(r, Mapping) for r in table):
        table = _transpose_records(table)
    elif isinstance(table, np.ndarray | np.void) and table.dtype.names:
        table = {name: table[name] for name in table.dtype.names}

    if isinstance(table, Mapping):
        return _mapping_columns(table, argument, wanted)
    if (frame := as_frame(table)) is not None:
        return _frame_columns(frame, wanted)
    return _array_columns(table, argument)


def vector(values: Any, argument: str) -> RawColumn:
    """The only column of `values`."""
    columns = split(values, argument)
    if len(columns) > 1:
        raise ValueError(f"{argument} must be one column, but has {len(columns)}")
    return columns[0]


def is_missing(value: Any) -> bool:
    # NaN and NaT differ from themselves. pandas' NA and NumPy's `masked` compare to themselves.
    same = value == value
    return value is None or (not same if isinstance(same, bool | np.bool_) else same is value)


def unmask(array: NDArray[Any]) -> NDArray[Any]:
    """A plain array, in which what was masked is missing."""
    if not np.ma.is_masked(array):
        return np.asarray(array)
    gap = {"f": "NaN", "M": "NaT", "m": "NaT"}.get(array.dtype.kind)
    filler = np.array(gap, array.dtype if gap else object)
    return np.where(np.ma.getmaskarray(array), filler, np.ma.getdata(array))


def _transpose_records(records: Collection[Mapping[Any, Any]]) -> dict[Any, NDArray[Any]]:
    """A key that only some records have is missing in the others."""
    names = dict.fromkeys(name for record in records for name in record)
    return {name: np.fromiter((record.get(name) for record in records), object) for name in names}


def _select(names: Collection[Hashable], wanted: Collection[Hashable]) -> list[Any]:
    return list(wanted if wanted and set(wanted) <= set(names) else names)


def _mapping_columns(
    table: Mapping[Any, Any], argument: str, wanted: Collection[Hashable]
) -> list[RawColumn]:
    if table and all(isinstance(column, Mapping) for column in table.values()):
        # As `DataFrame.to_dict` gives it: each column maps the rows' labels to their values.
        labels = dict.fromkeys(label for column in table.values() for label in column)
        table = {name: [column.get(label) for label in labels] for name, column in table.items()}
    columns = [
        vector(table[name], f"{argument}[{name!r}]")._replace(name=name)
        for name in _select(table, wanted)
    ]
    lengths = {len(column.values) for column in columns}
    if len(lengths) <= 1:
        return columns
    # As in pandas, one value beside whole columns stands for every row.
    lengths = {len(c.values) for c in columns if np.ndim(table[c.name])}
    if len(lengths) > 1:
        raise ValueError(f"the columns of {argument} differ in length: {sorted(lengths)}")
    rows = lengths.pop()
    return [c._replace(values=np.broadcast_to(c.values, rows)) for c in columns]


def as_frame(table: Any) -> Any:
    """A frame or a series of narwhals, if `table` belongs to a library of frames."""
    if isinstance(table, np.ndarray | np.generic | list | tuple | float | int | str):
        return None
    import narwhals.stable.v2 as nw

    # narwhals does not take these containers, which would lose their types on the way to NumPy.
    pd, pa = sys.modules.get("pandas"), sys.modules.get("pyarrow")
    if pd and isinstance(table, pd.Index | pd.api.extensions.ExtensionArray):
        table = pd.Series(table)
    elif pa and isinstance(table, pa.Array):
        table = pa.chunked_array([table])
    elif pa and isinstance(table, pa.RecordBatch):
        table = pa.Table.from_batches([table])
    frame = nw.from_native(table, pass_through=True, allow_series=True)
    if isinstance(frame, nw.LazyFrame):
        return frame.collect()
    return frame if isinstance(frame, nw.DataFrame | nw.Series) else None


def _frame_columns(frame: Any, wanted: Collection[Hashable]) -> list[RawColumn]:
    if hasattr(frame, "get_column"):
        names = _select(frame.columns, wanted)
        return [_series_column(frame.get_column(name), name) for name in names]
    # Polars and Arrow call a series "" if it has no name.
    return [_series_column(frame, None if frame.name == "" else frame.name)]


def _series_column(series: Any, name: Hashable | None) -> RawColumn:
    import narwhals.stable.v2 as nw

    dtype, native = series.dtype, series.to_native()
    if dtype in (nw.Categorical, nw.Enum):
        return _categorical_column(series, name)
    zoned = isinstance(dtype, nw.Datetime) and dtype.time_zone is not None
    if zoned:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    elif dtype in (nw.Decimal, nw.Int128, nw.UInt128):
        series = series.cast(nw.Float64)
    elif series.implementation.is_pandas() and hasattr(native.dtype, "freq"):
        return RawColumn(native.dt.start_time.to_numpy(), name)  # Periods, all at once.
    values = series.to_numpy()
    if values.ndim > 1:
        raise ValueError(f"column {name!r} has several values in each cell: make a column of each")
    if (
        dtype.is_integer()
        and values.dtype.kind == "f"
        and np.nanmax(abs(values), initial=0) > 2**53
    ):
        values = np.array(series.to_list(), object)  # As floats, long labels would merge.
    return RawColumn(values, name, zoned=zoned)


def _categorical_column(series: Any, name: Hashable | None) -> RawColumn:
    import narwhals.stable.v2 as nw

    native = series.to_native()
    if series.implementation.is_pandas() and native.dtype == "category":
        categories, ordered = native.cat.categories.to_list(), bool(native.cat.ordered)
        # The code of a missing value is -1.
        values = np.fromiter([*categories, None], object)[native.cat.codes.to_numpy()]
        return RawColumn(values, name, categories, ordered)
    if series.implementation.is_polars():
        ordered = isinstance(series.dtype, nw.Enum)
        # Polars shares the levels of all its unordered columns, so they say nothing of this one.
        categories = list(series.dtype.categories) if ordered else []
        return RawColumn(series.to_numpy(), name, categories, ordered)
    import pyarrow as pa

    encoded = series.to_arrow()
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    categories = encoded.dictionary.to_pylist()
    codes = encoded.indices.cast(pa.int64()).fill_null(-1).to_numpy()
    values = np.fromiter([*categories, None], object)[codes]
    return RawColumn(values, name, categories, encoded.type.ordered)


def _matrix(table: Any, argument: str) -> NDArray[Any]:
    is_list = isinstance(table, (list, tuple)) and len(table) > 0
    try:
        if is_list and isinstance(table[0], np.ma.MaskedArray) and table[0].ndim:
            table = np.ma.stack(table)
        if isinstance(table, np.ma.MaskedArray):
            matrix = unmask(table)
        else:
            matrix = np.asarray(table, dtype=object if is_list and _is_mixed(table[0]) else None)
    except ValueError as error:
        raise ValueError(f"the rows of {argument} differ in length") from error
    if matrix.dtype.kind in "US":
        matrix = np.asarray(table, dtype=object)  # Numbers beside text stay numbers.
    if matrix.dtype.kind == "O" and type(np.ma.masked) in set(map(type, matrix.flat)):
        cells = (None if cell is np.ma.masked else cell for cell in matrix.flat)
        matrix = np.fromiter(cells, object).reshape(matrix.shape)
    if matrix.ndim > 2:
        raise ValueError(f"{argument} must have 1 or 2 dimensions, but has shape {matrix.shape}")
    if is_list and matrix.ndim == 1 and isinstance(matrix[0], list | tuple):
        raise ValueError(f"the rows of {argument} differ in length")
    return matrix if matrix.ndim == 2 else matrix.reshape(-1, 1)


def _is_mixed(row: Any) -> bool:
    """Whether NumPy might give one cell of this row the type of another."""
    return isinstance(row, list | tuple) and any(
        isinstance(cell, bool | np.bool_ | np.timedelta64) for cell in row
    )
