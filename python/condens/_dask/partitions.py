"""A Dask array or frame, with the arguments that go with its rows, partition by partition."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, TypeAlias
from uuid import uuid4

import numpy as np

Part: TypeAlias = dict[str, Any]
"""Some rows of X and of each other argument, by name, as NumPy or pandas objects."""


def is_dask(table: Any) -> bool:
    return hasattr(type(table), "to_delayed") and hasattr(type(table), "ndim")


def _is_frame(table: Any) -> bool:
    return hasattr(type(table), "map_partitions")


class Partitions:
    """Rows are matched by position. The other arguments may be None, or in memory."""

    def __init__(self, X: Any, **others: Any) -> None:
        from dask import delayed

        if X.ndim not in (1, 2):
            raise ValueError(f"X must have 1 or 2 dimensions, but has shape {X.shape}")
        self.columns = 1 if X.ndim == 1 else len(X.columns) if _is_frame(X) else X.shape[1]
        self.known_lengths = _known_lengths(X)
        others = {name: other for name, other in others.items() if other is not None}
        alike = {name: other for name, other in others.items() if _is_cut_alike(X, other)}
        self._sources = _delayed_parts({"X": X} | alike)
        recut = [_cut(name, others[name], self.lengths) for name in others if name not in alike]
        self.parts = [delayed(_pack)(*parts) for parts in zip(self._sources, *recut, strict=True)]

    @cached_property
    def lengths(self) -> tuple[int, ...]:
        """Where they are not known, finding them reads all of X."""
        from dask import compute, delayed

        return self.known_lengths or compute(*map(delayed(count), self._sources))

    def map(
        self, function: Callable[..., Any], *shared: Any, each: Sequence[Any] = ()
    ) -> list[Any]:
        """Lazy calls of `function(part, *shared)`, with one more argument from `each` if given."""
        from dask import delayed

        # As tasks of their own, they reach each worker once.
        shared = tuple(delayed(value, traverse=False) for value in shared)
        call, name = delayed(_call), f"{function.__name__.strip('_')}-{uuid4().hex}"
        return [
            call(
                function,
                number,
                part,
                *shared,
                *each[number : number + 1],
                dask_key_name=(name, number),
            )
            for number, part in enumerate(self.parts)
        ]


def count(part: Part) -> int:
    return len(part["X"])


def take(part: Part, rows: Any) -> Part:
    return {
        name: table.iloc[rows] if hasattr(table, "iloc") else table[rows]
        for name, table in part.items()
    }


def concatenate(parts: Sequence[Part]) -> Part:
    def join(tables: list[Any]) -> Any:
        if isinstance(tables[0], np.ndarray):
            return np.concatenate(tables)
        from dask.dataframe.dispatch import concat  # Unlike pandas', it unites the categories.

        return concat(tables)

    parts = [part for part in parts if count(part)] or parts
    return {name: join([part[name] for part in parts]) for name in parts[0]}


def _call(function: Callable[..., Any], number: int, part: Part, *arguments: Any) -> Any:
    try:
        return function(part, *arguments)
    except ValueError as error:
        raise ValueError(f"in partition {number}: {error}") from error


def _pack(*parts: Part) -> Part:
    packed = {name: table for part in parts for name, table in part.items()}
    for name, table in packed.items():
        if "X" in packed and len(table) != count(packed):
            raise ValueError(
                f"a partition has {count(packed)} rows of X and {len(table)} of {name}: take both "
                "from one frame, or give them the same partitions"
            )
    return packed


def _name(*tables: Any, names: list[str]) -> Part:
    return dict(zip(names, tables, strict=True))


def _known_lengths(table: Any) -> tuple[int, ...] | None:
    return None if _is_frame(table) or math.isnan(table.shape[0]) else table.chunks[0]


def _is_cut_alike(X: Any, other: Any) -> bool:
    def cuts(table: Any) -> Any:
        return (
            table.npartitions if _is_frame(table) else _known_lengths(table) or table.numblocks[0]
        )

    return is_dask(other) and other.ndim > 0 and cuts(X) == cuts(other)


def _delayed_parts(tables: Part) -> list[Any]:
    """Of Dask collections with the same partitions. Work that they share is done once."""
    from dask import delayed

    frames = {name: table for name, table in tables.items() if _is_frame(table)}
    sources = []
    if frames:
        from dask.dataframe import map_partitions

        # Optimised apart, X and y could come from two shuffles, whose rows are in two orders.
        options = {"align_dataframes": False, "enforce_metadata": False, "meta": (None, object)}
        joint = map_partitions(_name, *frames.values(), names=list(frames), **options)
        # Full optimisation would also merge partitions, and results would not line up with X.
        sources.append(joint.simplify().to_delayed(optimize_graph=False))
    for name in [name for name in tables if name not in frames]:
        whole_rows = tables[name].rechunk(dict.fromkeys(range(1, tables[name].ndim), -1))
        blocks = whole_rows.to_delayed(optimize_graph=False).ravel()
        sources.append([delayed(_name)(block, names=[name]) for block in blocks])
    return [delayed(_pack)(*parts) for parts in zip(*sources, strict=True)]


def _cut(name: str, table: Any, lengths: tuple[int, ...]) -> list[Any]:
    """`table` as lazy parts of these lengths."""
    from dask import delayed

    if _is_frame(table):
        table = table.to_dask_array()
    if not is_dask(table):
        table = table if hasattr(table, "iloc") else np.asanyarray(table)
    elif math.isnan(table.shape[0]):
        table = table.copy().compute_chunk_sizes()
    if (rows := table.shape[0] if table.ndim else 1) != sum(lengths):
        raise ValueError(f"X and {name} differ in length: {sum(lengths)} and {rows} rows")
    if is_dask(table):
        return _delayed_parts({name: table.rechunk({0: lengths})})
    ends = pairwise(accumulate(lengths, initial=0))
    return [delayed(take({name: table}, slice(*span)), traverse=False) for span in ends]
