"""A Dask array or frame, with the arguments that go with its rows, partition by partition."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np

from condens._dask.graph import Future, Graph

Part: TypeAlias = dict[str, Any]
"""Some rows of X and of each other argument, by name, as NumPy or pandas objects."""


def is_dask(table: Any) -> bool:
    return hasattr(type(table), "to_delayed") and hasattr(type(table), "ndim")


def _is_frame(table: Any) -> bool:
    return hasattr(type(table), "map_partitions")


class Partitions:
    """Rows are matched by position. The other arguments may be None, or in memory."""

    def __init__(self, X: Any, **others: Any) -> None:
        if X.ndim not in (1, 2):
            raise ValueError(f"X must have 1 or 2 dimensions, but has shape {X.shape}")
        self.columns = 1 if X.ndim == 1 else len(X.columns) if _is_frame(X) else X.shape[1]
        self.known_lengths = _known_lengths(X)
        others = {name: other for name, other in others.items() if other is not None}
        alike = {name: other for name, other in others.items() if _is_cut_alike(X, other)}
        self.graph = Graph()
        self._sources = self._read({"X": X} | alike)
        recut = [self._cut(name, others[name]) for name in others if name not in alike]
        pieces = zip(*self._sources, *recut, strict=True)
        self.parts = [self.graph.call(_pack, *parts) for parts in pieces]

    @cached_property
    def lengths(self) -> Sequence[int]:
        """Where they are not known, finding them reads all of X."""
        return self.known_lengths or self.graph.compute(
            [self.graph.call(count, part) for part in self._sources[0]]
        )

    def map(
        self, function: Callable[..., Any], *shared: Any, each: Sequence[Any] = ()
    ) -> list[Future]:
        """Lazy calls of `function(part, *shared)`, with one more argument from `each` if given."""
        call, shared = self.graph.call, tuple(map(self.graph.share, shared))
        return [
            call(_call, function, i, part, *shared, *each[i : i + 1], name=function.__name__)
            for i, part in enumerate(self.parts)
        ]

    def _read(self, tables: Part) -> list[list[Future]]:
        """Of Dask collections that are cut alike: the parts of all frames, and of each array."""
        frames = {name: table for name, table in tables.items() if _is_frame(table)}
        sources = []
        if frames:
            from dask.dataframe import map_partitions

            # Simplified apart, X and y could come from two shuffles, with rows in two orders.
            options = {"align_dataframes": False, "enforce_metadata": False, "meta": (None, object)}
            joint = map_partitions(_name, *frames.values(), names=list(frames), **options)
            # Full optimisation would also merge partitions, and results would not line up with X.
            sources.append(self.graph.blocks(joint.simplify()))
        for name in [name for name in tables if name not in frames]:
            whole_rows = tables[name].rechunk(dict.fromkeys(range(1, tables[name].ndim), -1))
            named = partial(_name, names=[name])
            blocks = self.graph.blocks(whole_rows)
            sources.append([self.graph.call(named, block, name=name) for block in blocks])
        return sources

    def _cut(self, name: str, table: Any) -> list[Future]:
        """`table` in parts as long as those of X."""
        if _is_frame(table):
            table = table.to_dask_array()
        if not is_dask(table):
            table = table if hasattr(table, "iloc") else np.asanyarray(table)
        elif table.ndim and math.isnan(table.shape[0]):
            table = table.copy().compute_chunk_sizes()
        if (rows := table.shape[0] if table.ndim else 1) != sum(self.lengths):
            raise ValueError(f"X and {name} differ in length: {sum(self.lengths)} and {rows} rows")
        if is_dask(table):
            return self._read({name: table.rechunk({0: tuple(self.lengths)})})[0]
        ends = pairwise(accumulate(self.lengths, initial=0))
        return [self.graph.share(take({name: table}, slice(*span))) for span in ends]


def count(part: Part) -> int:
    return len(next(iter(part.values())))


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
        if len(table) != (rows := len(packed["X"])):
            raise ValueError(
                f"a partition has {rows} rows of X and {len(table)} of {name}: take both "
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
