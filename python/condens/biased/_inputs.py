"""The arguments that are particular to biased samples: the samples, and functions of the points."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from condens._input.arrays import as_floats, is_table, read_matrix, read_rows
from condens._input.scalars import check_choice
from condens._input.tables import ValueType
from condens._types import Floats, Integers
from condens.biased._blocks import row_blocks

PointFunction: TypeAlias = Callable[[Any], ArrayLike]

MAX_SAMPLES = 2000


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
    time_types: list[ValueType | None]
    """For each column that was given as times, and is now in seconds, their type."""
    sizes: Integers
    labels: list[Any]
    rows: list[slice]
    """Where each sample lies among the points."""

    def select(self, positions: Integers) -> Pool:
        """These samples, in this order. The points stay where they are."""
        labels = [self.labels[position] for position in positions]
        rows = [self.rows[position] for position in positions]
        return replace(self, sizes=self.sizes[positions], labels=labels, rows=rows)


def pool_samples(samples: Any, allow_empty: bool = False) -> Pool:
    labelled = _label(samples)
    tables = {
        label: read_rows(data, f"sample {label!r}")
        for label, data in labelled.items()
        if not (allow_empty and _is_empty(data))
    }
    if not tables:
        raise ValueError("Every sample is empty.")
    first = next(iter(tables.values()))[0]
    width = as_columns(first).shape[1]
    names = next((own for _, own, _ in tables.values() if own), None)
    parts = []
    time_types: list[ValueType | None] = []
    for label, (values, own_names, own_types) in tables.items():
        part = as_columns(values)
        if part.shape[1] != width:
            raise ValueError(
                f"Sample {label!r} has {part.shape[1]} columns, but the first sample has {width}."
            )
        if names and own_names and own_names != names:
            if width == 1:
                names = None
            elif set(own_names) == set(names):
                order = [own_names.index(name) for name in names]
                part, own_types = part[:, order], [own_types[position] for position in order]
            else:
                raise ValueError(f"Sample {label!r} has the columns {own_names}, not {names}.")
        if own_types != (time_types := time_types or own_types):
            raise ValueError(
                f"Sample {label!r} and the first sample differ in which columns hold times, or in "
                "their type. Convert them to match."
            )
        parts.append(part)
    sizes = np.array([len(tables[label][0]) if label in tables else 0 for label in labelled])
    points = np.concatenate(parts, out=np.empty((sizes.sum(), width), order="F"))
    if first.ndim == 1:
        points = points[:, 0]
    points.flags.writeable = False
    rows = [slice(*ends) for ends in pairwise([0, *sizes.cumsum().tolist()])]
    names = names or default_names("x", points)
    return Pool(points, names, time_types, sizes, list(labelled), rows)


def _is_empty(sample: Any) -> bool:
    if isinstance(sample, Mapping):
        return all(map(_is_empty, sample.values()))
    return sample is None or (isinstance(sample, Sized) and len(sample) == 0)


def declared_times(independent: bool, samples: int) -> Floats | None:
    """The samples' autocorrelation times, if the user has declared their rows independent."""
    check_choice("independent", independent, (True, False))
    return np.ones(samples) if independent else None


def _label(samples: Any) -> Mapping[Any, Any]:
    expected = "samples must be a list or a dict with an array or a frame for each sample"
    if hasattr(type(samples), "columns") or not isinstance(samples, Iterable):
        raise ValueError(f"{expected}; got a {type(samples).__name__}. One sample is [sample].")
    if isinstance(samples, np.ndarray) and samples.ndim == 2 and len(samples) > samples.shape[1]:
        raise ValueError(
            f"{expected}; got one array of shape {samples.shape}. Pass [array] if it is one "
            "sample, or list(array.T) if each column is a sample."
        )
    labelled = samples if isinstance(samples, Mapping) else dict(enumerate(samples))
    if all(map(_is_group, labelled.values())):
        groups = list(labelled.values())
        # Weights and the baseline go by position, and Polars' groups come in no set order.
        if not getattr(samples, "maintain_order", True):
            groups.sort(key=lambda group: [(part is None, part) for part in group[0]])
        # Polars, and pandas given a list, put even a single key in a tuple.
        labelled = {
            key[0] if isinstance(key, tuple) and len(key) == 1 else key: rows
            for key, rows in groups
        }
    if any(np.isscalar(sample) for sample in labelled.values()):
        raise ValueError(f"{expected}; got single values. One sample is [sample].")
    if not 1 <= len(labelled) <= MAX_SAMPLES:
        raise ValueError(f"There must be 1 to {MAX_SAMPLES} samples; got {len(labelled)}.")
    return labelled


def _is_group(entry: Any) -> bool:
    """Whether it is a key and its rows, as a frame's `groupby` gives them."""
    is_pair = isinstance(entry, tuple) and len(entry) == 2
    return is_pair and isinstance(entry[0], Hashable) and is_table(entry[1])


class _NamedPoints(np.ndarray):
    """The points as an array that also takes a column's name, or a list of names, as an index."""

    names: Sequence[str] = ()

    def __getitem__(self, key: Any) -> Any:
        plain = self.view(np.ndarray)
        if isinstance(key, str):
            return as_columns(plain)[:, self._position(key)]
        if isinstance(key, list) and key and all(isinstance(name, str) for name in key):
            return as_columns(plain)[:, [self._position(name) for name in key]]
        return plain[key]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)

    def _position(self, name: str) -> int:
        if name not in self.names:
            raise ValueError(f"The points have the columns {list(self.names)}; got {name!r}.")
        return self.names.index(name)


def call(
    function: Callable[..., Any], what: str, points: Floats, names: list[str], *arguments: Floats
) -> Any:
    """The user's function of the points. What it returns is checked, so NumPy need not warn."""
    named = points.view(_NamedPoints)
    named.names = names
    try:
        with np.errstate(all="ignore"):
            return function(named, *arguments)
    except Exception as error:
        error.add_note(
            f"{what} is called with all the points at once, as a read-only NumPy array of shape "
            f"{points.shape}. Take a column by position, or by name as in points[{names[0]!r}]."
        )
        raise


def read_per_point(
    given: Any, what: str, points: Floats, names: list[str]
) -> tuple[Floats, list[str] | None]:
    """A finite value or row for each point, from a function of the points or from a table."""
    table = call(given, what, points, names) if callable(given) else given
    values, headings = read_matrix(table, what)
    if len(values) != len(points):
        raise ValueError(
            f"{what} must give a value or a row for each of the {len(points)} points; "
            f"got shape {values.shape}."
        )
    return values, headings


def by_sample(given: Any, what: str, pool: Pool) -> Floats:
    """A table with a row per point and a column per sample, as a new array of shape (K, N)."""
    count = len(pool.sizes)
    size = len(pool.points)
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
