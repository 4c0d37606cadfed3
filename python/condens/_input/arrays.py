"""Arguments that are arrays of numbers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from condens._input.tables import RawColumn, ValueType, split, unmask
from condens._input.times import TIME_TYPES
from condens._input.values import MIN_RANGE, convert, convert_like, require_in_range
from condens._types import Floats


def numbers(values: NDArray[Any], label: str) -> Floats:
    """One column as finite doubles. Times and durations become seconds."""
    coded, _ = convert(RawColumn(values), label)
    require_in_range({}, complete={label: coded})
    return coded


def varies(values: Floats, label: str) -> bool:
    """Whether values, of which none is missing, differ by enough to compute with."""
    if abs(values[0] - values[-1]) >= MIN_RANGE:
        return True
    if 0 < (extent := np.ptp(values)) < MIN_RANGE:
        raise ValueError(
            f"{label} varies by only {extent:g}, which is under {MIN_RANGE:g}: rescale it"
        )
    return bool(extent)


def as_floats(values: Any, argument: str) -> Floats:
    """Numbers of any shape, in an array that may share their memory. Missing ones become NaN."""
    if type(values) is np.ndarray and values.dtype == float:  # Scripts ask for one point at a time.
        return values
    coded, time_type = _numbers_or_times(RawColumn(_as_array(values, argument)), argument)
    if time_type:
        raise ValueError(f"{argument} must hold real numbers, but holds times")
    return coded


def _numbers_or_times(raw: RawColumn, label: str) -> tuple[Floats, ValueType | None]:
    """The values, and their type if they are times."""
    if raw.values.dtype.kind in "biuf":
        return raw.values.astype(float, copy=False), None
    if raw.values.dtype.kind == "c":
        raise ValueError(f"{label} must hold real numbers, but is complex")
    try:
        coded, value_type = convert(raw, label)
    except ValueError as error:
        raise ValueError(str(error).replace("numbers or times", "real numbers")) from None
    return coded, value_type if value_type in TIME_TYPES else None


def read_argument(values: Any, argument: str, y_type: ValueType | None) -> Floats:
    """Values of y, of any shape, converted as at the fit. A frame of one column is a vector.

    Missing values become NaN, and plain numbers stand for seconds if y was a time.
    """
    if is_table(values) and len(columns := split(values, argument)) == 1:
        raw = columns[0]
    else:
        raw = RawColumn(_as_array(values, argument))
    return np.asarray(convert_like(raw, argument, y_type, plain_seconds=True))


def read_finite(values: Any, argument: str) -> Floats:
    """Finite numbers, of any shape."""
    array = as_floats(values, argument)
    _require_finite(array, argument)
    return array


def read_positive(values: Any, argument: str) -> Floats:
    """Finite numbers above 0, of any shape."""
    array = as_floats(values, argument)
    valid = np.isfinite(array) & (array > 0)
    if not valid.all():
        raise ValueError(f"{argument} must be positive and finite, but has {array[~valid][0]}")
    return array


def read_vector(values: Any, argument: str, at_least: int = 1) -> Floats:
    """One column of finite numbers."""
    array = read_finite(values, argument)
    if array.shape[1:] == (1,):
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{argument} must be one column of numbers, but has shape {array.shape}")
    if len(array) < at_least:
        raise ValueError(f"{argument} needs at least {at_least} values, but has {len(array)}")
    return array


def read_range(ends: Any, argument: str) -> tuple[float, float]:
    """Two finite numbers in order."""
    array = read_finite(ends, argument)
    if array.shape != (2,) or array[0] >= array[1]:
        raise ValueError(f"{argument} must be (lower, upper) with lower < upper, not {ends!r}")
    return float(array[0]), float(array[1])


def read_matrix(table: Any, argument: str) -> tuple[Floats, list[str] | None]:
    """Finite rows, of shape (n,) or (n, p), and the names of their columns if they have any."""
    values, names, time_types = read_rows(table, argument)
    if any(time_types):
        raise ValueError(f"{argument} must hold real numbers, but holds times")
    return values, names


def read_rows(table: Any, argument: str) -> tuple[Floats, list[str] | None, list[ValueType | None]]:
    """As `read_matrix`, with times in seconds, and each column's type of time if it has one."""
    names = None
    if isinstance(table, Mapping) or is_table(table):
        columns = split(table, argument)
        vectors, time_types = [], []
        for column in columns:
            label = argument if column.name is None else f"column {column.name!r} of {argument}"
            if column.categories is not None:
                raise ValueError(f"{label} is categorical: code it as columns of zeros and ones")
            vector, time_type = _numbers_or_times(column, label)
            vectors.append(vector)
            time_types.append(time_type)
        is_series = not (isinstance(table, Mapping) or hasattr(type(table), "columns"))
        values = vectors[0] if is_series else np.array(vectors).T
        if columns[0].name is not None:
            names = [str(column.name) for column in columns]
    else:
        values, time_type = _numbers_or_times(RawColumn(_as_array(table, argument)), argument)
        time_types = [time_type] * (values.shape[1] if values.ndim == 2 else 1)
    if values.ndim not in (1, 2) or values.size == 0:
        raise ValueError(
            f"{argument} must have shape (n,) or (n, p) and not be empty, "
            f"but has shape {values.shape}"
        )
    _require_finite(values, argument, names)
    return values, names, time_types


def _require_finite(values: Floats, argument: str, names: list[str] | None = None) -> None:
    finite = np.isfinite(values)
    if finite.all():
        return
    first = np.argwhere(~np.atleast_1d(finite))[0].tolist()
    place = f" in row {first[0]}" if values.ndim else ""
    if values.ndim == 2:
        place += f" of column {names[first[1]] if names else first[1]!r}"
    raise ValueError(
        f"{argument} must be finite, with none missing, but has {np.count_nonzero(~finite)} "
        f"missing or infinite values, such as {values[~finite][0]}{place}"
    )


def is_table(values: Any) -> bool:
    """Whether it is a frame or a series of any library."""
    return any(hasattr(type(values), name) for name in ("columns", "name", "null_count"))


def _as_array(values: Any, argument: str) -> NDArray[Any]:
    if isinstance(values, np.ma.MaskedArray):
        return unmask(values)
    try:
        return np.asarray(values)
    except ValueError:
        raise ValueError(f"{argument} must hold real numbers, in rows of one length") from None
