"""A Dask array or frame, with the arguments that go with its rows, partition by partition.

The partitions are held as a Dask array of objects, with one `Part` in each block. So arrays and
frames share one route, which is Dask's own `map_blocks` and `reduction`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Part: TypeAlias = dict[str, Any]
"""Some rows of X and of each other argument, by name, as NumPy or pandas objects."""
Boxed: TypeAlias = NDArray[np.object_]

# Dask has no public way to ask whether a graph shuffles, so the names of its tasks must tell.
SHUFFLE_TASKS = ("barrier-", "shuffle-transfer-", "hash-join-transfer-")


def is_dask(table: Any) -> bool:
    return hasattr(type(table), "to_delayed") and hasattr(type(table), "ndim")


def is_frame(table: Any) -> bool:
    """Whether it is a Dask frame or series."""
    return hasattr(type(table), "map_partitions")


class Partitions:
    """Rows are matched by position. The other arguments may be None, or in memory."""

    def __init__(self, X: Any, **others: Any) -> None:
        import dask.array as da

        if X.ndim not in (1, 2):
            raise ValueError(f"X must have 1 or 2 dimensions, but has shape {X.shape}")
        self.columns = 1 if X.ndim == 1 else len(X.columns) if is_frame(X) else X.shape[1]
        self.known_lengths = _known_lengths(X)
        others = {name: other for name, other in others.items() if other is not None}
        # Dask merges small files into partitions as it sees fit, so frames are read together.
        frames = {name: other for name, other in others.items() if is_cut_alike(X, other)}
        self._source = _box_frames({"X": X} | frames) if is_frame(X) else _box_array("X", X)
        for name, other in others.items():
            refuse_separate_shuffles(X, name, other, self._source if name in frames else None)
        sources = [self._source]
        sources += [self._cut(name, other) for name, other in others.items() if name not in frames]
        self.parts = da.map_blocks(_pack, *sources, meta=np.empty(0, object))

    @cached_property
    def lengths(self) -> Sequence[int]:
        """Where they are not known, finding them reads all of X."""
        return self.known_lengths or map_parts(count, self._source).compute().tolist()

    def _cut(self, name: str, table: Any) -> Any:
        """`table` in parts as long as those of X."""
        if is_dask(table) and table.ndim and self.known_lengths is None:
            table = table.to_dask_array() if is_frame(table) else table
            if math.isnan(table.shape[0]) and table.numblocks[0] == self._source.npartitions:
                return _box_array(name, table)
        return _box_array(name, cut(name, table, self.lengths))


def map_parts(function: Callable[..., Any], parts: Any, *shared: Any, each: Any = None) -> Any:
    """A Dask array of `function(part, *shared)`, with one more argument from `each` if given."""
    import dask.array as da

    own = [] if each is None else [da.from_array(np.fromiter(each, object), 1, name=False)]
    return da.map_blocks(
        partial(_call_boxed, function),
        parts,
        share(shared),
        *own,
        token=function.__name__.strip("_"),
        meta=np.empty(0, object),
    )


def share(value: Any) -> Any:
    """As a task of its own, `value` reaches each worker once, however many tasks take it."""
    from dask import delayed

    return delayed(value, traverse=False, pure=False)


def cut(name: str, table: Any, lengths: Sequence[int]) -> Any:
    """A Dask array of the rows of `table`, in chunks of these lengths."""
    import dask.array as da

    if is_frame(table):
        table = table.to_dask_array()
    if not is_dask(table):
        table = np.asanyarray(table)
    elif table.ndim and math.isnan(table.shape[0]):
        table = table.copy().compute_chunk_sizes()
    if (rows := table.shape[0] if table.ndim else 1) != sum(lengths):
        raise ValueError(f"X and {name} differ in length: {sum(lengths)} and {rows} rows")
    chunks = (tuple(lengths), *table.shape[1:])
    if is_dask(table):
        return table.rechunk(chunks)
    return da.from_array(table, chunks, name=False, asarray=False)


def is_cut_alike(X: Any, other: Any) -> bool:
    """Whether both are frames whose partitions can go in pairs."""
    return is_frame(X) and is_frame(other) and X.npartitions == other.npartitions


def refuse_separate_shuffles(X: Any, name: str, other: Any, both: Any = None) -> None:
    """A shuffle leaves rows in the order of their arrival, so two runs of it need not agree.

    `both` is a collection that reads the two together, if one has been made.
    """
    if is_cut_alike(X, other):
        # Shuffles are named afresh for each graph of a frame, so they can only be counted.
        runs = len(_shuffles(_box_frames({"X": X, name: other}) if both is None else both))
        shared = not runs or runs == len(_shuffles(X)) == len(_shuffles(other))
    else:
        shared = _shuffles(X) == _shuffles(other)
    if not shared:
        raise ValueError(
            f"X and {name} do not come from one run of a shuffle, merge or sort, so Dask may put "
            "their rows in different orders: call persist() on the frame, and take both from the "
            "result"
        )


def count(part: Part) -> int:
    return len(next(iter(part.values())))


def take(part: Part, rows: Any) -> Part:
    return {
        name: table.iloc[rows] if hasattr(table, "iloc") else table[rows]
        for name, table in part.items()
    }


def concatenate(parts: Sequence[Part]) -> Part:
    def join(tables: list[Any]) -> Any:
        if any(isinstance(table, np.ma.MaskedArray) for table in tables):
            return np.ma.concatenate(tables)
        if isinstance(tables[0], np.ndarray):
            return np.concatenate(tables)
        from dask.dataframe.dispatch import concat  # Unlike pandas', it unites the categories.

        return concat(tables)

    parts = [part for part in parts if count(part)] or parts
    return {name: join([part[name] for part in parts]) for name in parts[0]}


def box(value: Any) -> Boxed:
    return np.fromiter([value], object)


def check_lengths(part: Part) -> None:
    for name, table in part.items():
        if len(table) != (rows := len(part["X"])):
            raise ValueError(
                f"a partition has {rows} rows of X and {len(table)} of {name}: take both "
                "from one frame, or give them the same partitions"
            )


def _shuffles(table: Any) -> set[str]:
    """A name for each run of a shuffle on disk or between workers that `table` needs."""
    if not is_dask(table):
        return set()
    graph = (table.optimize() if is_frame(table) else table).__dask_graph__()
    names = {key[0] if isinstance(key, tuple) else key for key in graph}
    return {name for name in names if str(name).startswith(SHUFFLE_TASKS)}


def _box_frames(frames: dict[str, Any]) -> Any:
    from dask.dataframe import map_partitions

    boxed = map_partitions(
        partial(_box_in_series, list(frames)),
        *frames.values(),
        align_dataframes=False,
        enforce_metadata=False,
        meta=(None, object),
    ).to_dask_array()
    return boxed.map_blocks(np.asarray, chunks=((1,) * boxed.npartitions,), meta=boxed._meta)


def _box_in_series(names: list[str], *tables: Any) -> Any:
    import pandas as pd

    return pd.Series(box(dict(zip(names, tables, strict=True))))


def _box_array(name: str, array: Any) -> Any:
    whole_rows = array.rechunk(dict.fromkeys(range(1, array.ndim), -1))
    return whole_rows.map_blocks(
        partial(_box_block, name),
        chunks=((1,) * array.numblocks[0],),
        drop_axis=range(1, array.ndim),
        meta=np.empty(0, object),
    )


def _box_block(name: str, block: Any) -> Boxed:
    return box({name: block})


def _pack(*blocks: Boxed) -> Boxed:
    part = {name: table for block in blocks for name, table in block[0].items()}
    check_lengths(part)
    return box(part)


def _call_boxed(
    function: Callable[..., Any],
    block: Boxed,
    shared: Sequence[Any],
    *own: Boxed,
    block_id: tuple[int] = (0,),
) -> Boxed:
    try:
        return box(function(block[0], *shared, *(boxed[0] for boxed in own)))
    except ValueError as error:
        raise ValueError(f"in partition {block_id[0]}: {error}") from error


def _known_lengths(table: Any) -> tuple[int, ...] | None:
    return None if is_frame(table) or math.isnan(table.shape[0]) else table.chunks[0]
