"""The door: samples, frames and functions of the points become checked arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from condens._input.arrays import as_floats
from condens._types import Floats, Integers
from condens.biased._blocks import row_blocks

MAX_SAMPLES = 2000


def check_finite(values: Floats, what: str, names: list[str] | None = None) -> None:
    if not np.isfinite(values).all():
        place = np.argwhere(~np.isfinite(values))[0]
        column = (
            f" of column {names[place[1]] if names else int(place[1])!r}" if place[1:].size else ""
        )
        raise ValueError(
            f"{what} must be finite, with none missing, but has {values[tuple(place)]} "
            f"in row {place[0]}{column}."
        )


def read_table(data: Any, what: str) -> tuple[Floats, list[str] | None]:
    """Finite rows, of shape (n,) or (n, p), and the names of their columns if they have any."""
    names = None
    if isinstance(data, Mapping):
        names = list(map(str, data))
        data = as_floats(list(data.values()), what).T
    elif not isinstance(data, np.ndarray | list | tuple):
        data, names = _unframe(data, what)
    values = as_floats(data, what)
    if values.ndim not in (1, 2) or values.size == 0:
        raise ValueError(
            f"{what} must have shape (n,) or (n, p) and not be empty; got shape {values.shape}."
        )
    if names and len(names) != as_columns(values).shape[1]:
        raise ValueError(f"{what} must have a column of numbers under each of {names}.")
    check_finite(values, what, names)
    return values, names


def _unframe(data: Any, what: str) -> tuple[Any, list[str] | None]:
    import narwhals.stable.v2 as nw

    table = nw.from_native(data, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(table, nw.Series):
        return table.to_numpy(), None if table.name in (None, "") else [str(table.name)]
    if not isinstance(table, nw.DataFrame):
        return data, None
    values = np.empty(table.shape, order="F")
    for index, column in enumerate(table.iter_columns()):
        label = f"Column {column.name!r} of {what}"
        if column.dtype in (nw.Categorical, nw.Enum):
            raise ValueError(f"{label} is categorical. Code it as columns of zeros and ones.")
        values[:, index] = as_floats(column.to_numpy(), label)
    return values, [str(name) for name in table.columns]


def as_columns(points: Floats) -> Floats:
    """A view of shape (N, p), where p is 1 for a vector."""
    return points.reshape(len(points), -1)


def default_names(stem: str, points: Floats) -> list[str]:
    return [stem] if points.ndim == 1 else [f"{stem}{j}" for j in range(points.shape[1])]


@dataclass(frozen=True)
class Pool:
    """The samples one after another, in a read-only copy that is stored by column."""

    points: Floats
    names: list[str]
    sizes: Integers
    labels: list[Any]

    @cached_property
    def rows(self) -> list[slice]:
        """Where each sample lies among the points."""
        ends = np.cumsum(self.sizes).tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def pool_samples(samples: Any) -> Pool:
    labelled = _label(samples)
    tables = {label: read_table(data, f"sample {label!r}") for label, data in labelled.items()}
    first = next(iter(tables.values()))[0]
    width = as_columns(first).shape[1]
    names = next((own for _, own in tables.values() if own), None)
    parts = []
    for label, (values, own_names) in tables.items():
        part = as_columns(values)
        if part.shape[1] != width:
            raise ValueError(
                f"Sample {label!r} has {part.shape[1]} columns, but the first sample has {width}."
            )
        if names and own_names and own_names != names:
            if width == 1:
                names = None
            elif set(own_names) == set(names):
                part = part[:, [own_names.index(name) for name in names]]
            else:
                raise ValueError(f"Sample {label!r} has the columns {own_names}, not {names}.")
        parts.append(part)
    sizes = np.array([len(part) for part in parts])
    points = np.concatenate(parts, out=np.empty((sizes.sum(), width), order="F"))
    if first.ndim == 1:
        points = points[:, 0]
    points.flags.writeable = False
    return Pool(points, names or default_names("x", points), sizes, list(labelled))


def _label(samples: Any) -> Mapping[Any, Any]:
    expected = "samples must be a list or a dict with an array or a frame for each sample"
    if hasattr(samples, "columns") or not isinstance(samples, Iterable):
        raise ValueError(f"{expected}; got a {type(samples).__name__}. One sample is [sample].")
    if isinstance(samples, np.ndarray) and samples.ndim == 2 and len(samples) > samples.shape[1]:
        raise ValueError(
            f"{expected}; got one array of shape {samples.shape}. Pass [array] if it is one "
            "sample, or list(array.T) if each column is a sample."
        )
    labelled = samples if isinstance(samples, Mapping) else dict(enumerate(samples))
    if any(np.isscalar(sample) for sample in labelled.values()):
        raise ValueError(f"{expected}; got single values. One sample is [sample].")
    if not 1 <= len(labelled) <= MAX_SAMPLES:
        raise ValueError(f"There must be 1 to {MAX_SAMPLES} samples; got {len(labelled)}.")
    return labelled


def call(function: Callable[..., Any], what: str, points: Floats, *arguments: Floats) -> Any:
    """The user's function of the points. What it returns is checked, so NumPy need not warn."""
    try:
        with np.errstate(all="ignore"):
            return function(points, *arguments)
    except Exception as error:
        error.add_note(
            f"{what} is called with all the points at once, as a read-only NumPy array of shape "
            f"{points.shape}."
        )
        raise


def read_per_point(given: Any, what: str, points: Floats) -> tuple[Floats, list[str] | None]:
    """A finite value or row for each point, from a function of the points or from a table."""
    values, names = read_table(call(given, what, points) if callable(given) else given, what)
    if len(values) != len(points):
        raise ValueError(
            f"{what} must give a value or a row for each of the {len(points)} points; "
            f"got shape {values.shape}."
        )
    return values, names


def by_sample(given: Any, what: str, pool: Pool) -> Floats:
    """A table with a row per point and a column per sample, as a new array of shape (K, N)."""
    count, size = len(pool.sizes), len(pool.points)
    values = as_floats(given, what)
    if values.shape != (size, count) and not (count == 1 and values.shape == (size,)):
        raise ValueError(
            f"{what} must give an array of shape ({size}, {count}), with a row for each pooled "
            f"point and a column for each sample; got shape {values.shape}."
        )
    values = in_order(values, given, pool.labels)
    table = np.empty((count, size))
    for rows in row_blocks(size, count):
        table[:, rows] = as_columns(values)[rows].T
    return table


def in_order(values: Floats, source: Any, names: list[Any]) -> Floats:
    """`values` with its columns in the order of `names`, if `source` is a frame that has them."""
    wanted, headings = list(map(str, names)), list(map(str, getattr(source, "columns", ())))
    if headings == wanted or sorted(headings) != sorted(wanted):
        return values
    return values[:, [headings.index(name) for name in wanted]]
