"""Arguments that are arrays of numbers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from condens._input.tables import ValueType, split
from condens._types import Floats

# Squares and differences of values up to this size stay finite.
LARGEST_VALUE = 1e150
# And squares of differences of this size do not vanish.
SMALLEST_RANGE = 1e-150


def numbers(values: NDArray[Any], label: str) -> Floats:
    """`values` as finite doubles. Times and durations become seconds."""
    kind = values.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported, but {label} is complex")
    if kind in "Mm":
        since = values - np.datetime64(0, "s") if kind == "M" else values
        values = since / np.timedelta64(1, "s")
    try:
        result = np.require(values, np.float64, ["C", "A", "E"])
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{label} must hold numbers: {error}") from None
    if result.size and not -LARGEST_VALUE <= result.min() <= result.max() <= LARGEST_VALUE:
        row = int(np.argmin(np.abs(result) <= LARGEST_VALUE))
        value = result[row]
        if np.isnan(value):
            raise ValueError(f"{label} has a missing value (NaN) in row {row}: drop or fill it")
        cause = "infinity" if np.isinf(value) else f"a value beyond ±{LARGEST_VALUE:g}"
        raise ValueError(f"{label} has {cause} ({value}) in row {row}")
    return result


def as_floats(values: Any, what: str) -> Floats:
    """`values` as an array of floats, which may share their memory. Missing values become NaN."""
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float), np.nan)
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        return array.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} must hold real numbers, with none missing: {error}") from None


def varies(values: Floats, label: str) -> bool:
    """Whether the values differ, by enough to compute with."""
    if abs(values[0] - values[-1]) >= SMALLEST_RANGE:
        return True
    if 0 < (extent := np.ptp(values)) < SMALLEST_RANGE:
        raise ValueError(
            f"{label} varies by only {extent:g}, which is under {SMALLEST_RANGE:g}: rescale it"
        )
    return bool(extent)


def read_argument(values: Any, argument: str, y_type: ValueType | None) -> Floats:
    """Values of y, of any shape, converted as at the fit. Missing ones become NaN."""
    return as_floats(values, argument)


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
    names = None
    if isinstance(table, Mapping) or hasattr(table, "columns") or hasattr(table, "name"):
        columns = split(table, argument)
        vectors = []
        for column in columns:
            label = f"column {column.name!r} of {argument}"
            if column.categories is not None:
                raise ValueError(f"{label} is categorical: code it as columns of zeros and ones")
            vectors.append(as_floats(column.values, label))
        is_series = not (isinstance(table, Mapping) or hasattr(type(table), "columns"))
        values = vectors[0] if is_series else np.array(vectors).T
        if columns[0].name is not None:
            names = [str(column.name) for column in columns]
    else:
        values = as_floats(table, argument)
    if values.ndim not in (1, 2) or values.size == 0:
        raise ValueError(
            f"{argument} must have shape (n,) or (n, p) and not be empty, "
            f"but has shape {values.shape}"
        )
    _require_finite(values, argument, names)
    return values, names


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
