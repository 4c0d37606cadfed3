"""A column's values as doubles, and the one guard on their scale."""

from __future__ import annotations

import math
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from condens._input import times
from condens._input.tables import RawColumn, ValueType, is_missing
from condens._types import Booleans, Floats

# Squares and differences of values up to this size stay finite, so no later layer checks again.
MAX_VALUE = 1e150
# And squares of differences of this size do not vanish.
MIN_RANGE = 1e-150
# What a missing number or time becomes when a table is written as text.
BLANKS = ("", "nan", "nat", "none", "<na>")

_DESCRIPTIONS: dict[ValueType, str] = {
    "number": "plain numbers",
    "boolean": "booleans",
    "naive time": "dates or times with no time zone",
    "zoned time": "times with a time zone",
    "time of day": "times of day",
    "duration": "durations",
}


def convert(raw: RawColumn, label: str) -> tuple[Floats, ValueType | None]:
    """The values, with times in seconds and NaN if missing, and their type unless all are missing.

    The result has the shape of the values, and may share their memory.
    """
    values, kind = raw.values, raw.values.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported, but {label} is complex")
    try:
        if kind in "biuf":
            coded = np.asarray(values, dtype=float, order="C")
            # The core cannot read doubles that lie across word boundaries, as packed records do.
            is_aligned = coded.flags.aligned
            return coded if is_aligned else coded.copy(), "boolean" if kind == "b" else "number"
        if kind in "Mm":
            return times.array_seconds(values, raw.zoned)
        coded, found = _convert_objects(values.astype(object, copy=False).ravel())
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{label} must hold numbers or times: {error}") from None
    if "number" in found:
        found.discard("boolean")
    if len(found) > 1:
        mixed = " and ".join(sorted(_DESCRIPTIONS[value_type] for value_type in found))
        raise ValueError(f"{label} mixes {mixed}: convert it to one type")
    return coded.reshape(values.shape), next(iter(found), None)


def convert_like(
    raw: RawColumn, label: str, fitted: ValueType | None, *, plain_seconds: bool
) -> Floats:
    """`convert`, for values that must compare with those of a fit.

    With `plain_seconds`, numbers may stand for times.
    """
    coded, found = convert(raw, label)
    if found == fitted or found is None or fitted is None:
        return coded
    if found not in times.TIME_TYPES and (plain_seconds or fitted not in times.TIME_TYPES):
        return coded
    # A column of nothing but gaps has whichever type its container chose.
    if not np.isnan(coded).all():
        require_type(found, fitted, label)
    return coded


def require_type(found: ValueType, fitted: ValueType, label: str) -> None:
    if found != fitted:
        raise ValueError(
            f"{label} holds {_DESCRIPTIONS[found]}, but the fit had {_DESCRIPTIONS[fitted]}: "
            "convert it to match"
        )


def is_number_type(cls: type) -> bool:
    # NumPy's durations pass for integers, and so do Python's booleans.
    return issubclass(cls, Real | Decimal) and not issubclass(cls, np.timedelta64 | bool)


def is_blank(value: Any) -> bool:
    return value.strip().lower() in BLANKS if isinstance(value, str) else is_missing(value)


def require_in_range(
    columns: Mapping[str, Floats], complete: Mapping[str, Floats] | None = None
) -> None:
    """Refuses infinite and huge values, and missing ones in `complete`, naming every column."""
    faults = []
    for label, values in {**columns, **(complete or {})}.items():
        # Only the first pair passes over NaN.
        least, greatest = (np.fmin, np.fmax) if label in columns else (np.minimum, np.maximum)
        if not values.size or (
            least.reduce(values, None) >= -MAX_VALUE and greatest.reduce(values, None) <= MAX_VALUE
        ):
            continue
        infinite = np.isinf(values)
        causes = {
            "infinity": infinite,
            f"a value beyond ±{MAX_VALUE:g}": (np.abs(values) > MAX_VALUE) & ~infinite,
        }
        if label not in columns:
            causes["a missing value (NaN)"] = np.isnan(values)
        faults += [f"{label} has {cause} {_rows(at)}" for cause, at in causes.items() if at.any()]
    if faults:
        raise ValueError("; ".join(faults) + ": drop these rows, or replace the values")


def _rows(at_fault: Booleans) -> str:
    count, first = np.count_nonzero(at_fault), at_fault.argmax()
    return f"in row {first} (1 row)" if count == 1 else f"in {count} rows (first in row {first})"


def _convert_objects(values: NDArray[np.object_]) -> tuple[Floats, set[ValueType]]:
    classes = set(map(type, values)) - {type(None)}
    if all(map(is_number_type, classes)):
        return values.astype(float), {"number"} if classes else set()
    pairs = [_convert_object(value) for value in values]
    return np.array([number for number, _ in pairs]), {found for _, found in pairs if found}


def _convert_object(value: Any) -> tuple[float, ValueType | None]:
    if is_blank(value):
        return math.nan, None
    if converted := times.seconds(value):
        return converted
    try:
        return float(value), "boolean" if isinstance(value, bool | np.bool_) else "number"
    except (TypeError, ValueError):
        if isinstance(value, str) and times.looks_like_date(value):
            raise ValueError(
                f"{value!r} looks like a date, but text is read as one only in the form "
                "YYYY-MM-DD or YYYY-MM-DD hh:mm:ss"
            ) from None
        raise ValueError(f"it has {value!r}") from None
