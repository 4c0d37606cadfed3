"""Tasks on the blocks of Dask collections, in one layer.

`dask.delayed` would make a layer of each call, which costs the square of the partitions to cull.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias
from uuid import uuid4

Future: TypeAlias = Any
"""Dask's reference to a task, which stands for its result in the arguments of another."""


class Graph:
    def __init__(self) -> None:
        self._token = uuid4().hex
        self._tasks: dict[Any, Any] = {}
        self._sources: list[Any] = []

    def blocks(self, collection: Any) -> list[Future]:
        """They are not optimised, so that work which two collections share is done once."""
        from dask.task_spec import TaskRef

        blocks = collection.to_delayed(optimize_graph=False)
        blocks = blocks if isinstance(blocks, list) else list(blocks.flat)
        self._sources.append(blocks[0])  # Each has the graph of all.
        return [TaskRef(block.key) for block in blocks]

    def call(self, function: Callable[..., Any], *arguments: Any, name: str = "") -> Future:
        from dask.task_spec import Task

        return self._add(Task(self._key(name or function.__name__), function, *arguments))

    def share(self, value: Any) -> Future:
        """With a key of its own, `value` reaches each worker once, however many tasks take it."""
        from dask.task_spec import DataNode

        return self._add(DataNode(self._key(type(value).__name__), value))

    def compute(self, futures: Sequence[Future]) -> Sequence[Any]:
        from dask.base import compute_as_if_collection
        from dask.delayed import Delayed

        layers = self._layers(self._token, {})
        return compute_as_if_collection(Delayed, layers, [future.key for future in futures])

    def array(
        self, blocks: Sequence[Future], leading: Sequence[int], lengths: Sequence[Any]
    ) -> Any:
        """A Dask array of these blocks, side by side along its last axis."""
        from dask.array import Array
        from dask.task_spec import Alias

        name = f"condens-{uuid4().hex}"
        keys: list[Any] = [(name, *(0 for _ in leading), index) for index in range(len(blocks))]
        outputs = {key: Alias(key, block.key) for key, block in zip(keys, blocks, strict=True)}
        chunks = (*((length,) for length in leading), tuple(lengths))
        return Array(self._layers(name, outputs), name, chunks, float)

    def _key(self, name: str) -> tuple[str, int]:
        return f"{name.strip('_')}-{self._token}", len(self._tasks)

    def _add(self, node: Any) -> Future:
        from dask.task_spec import TaskRef

        self._tasks[node.key] = node
        return TaskRef(node.key)

    def _layers(self, name: str, outputs: dict[Any, Any]) -> Any:
        from dask.highlevelgraph import HighLevelGraph

        return HighLevelGraph.from_collections(name, self._tasks | outputs, self._sources)
