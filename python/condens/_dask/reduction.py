"""Passes over the partitions, which reduce them to bins that add up."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from operator import add, getitem
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from condens._columns import Schema
from condens._core import BinnedModel, Plan, reduce
from condens._dask import reading
from condens._dask.graph import Future, Graph
from condens._dask.partitions import Part, count, take
from condens._dask.reading import Subsample, weighted_rows
from condens._progress import Watch
from condens._tables import aligned
from condens._training import LIGHTEST, read_response
from condens._types import Floats

if TYPE_CHECKING:
    from condens._core import Layout, Specification

Rows: TypeAlias = tuple[list[Floats], Floats | None]
"""The core's columns, and the masses."""

# Each task returns every block, so it takes partitions until it has this many rows for each.
ROWS_PER_BLOCK = 16
# A task copies its rows, so it takes a long partition in spans.
LONGEST_SPAN = 1 << 21


def reduce_to_bins(
    subsample: Subsample, specification: Specification, n_jobs: int | None
) -> BinnedModel:
    schema, drawn = subsample.schema, subsample.drawn
    pilot = [values[drawn] for values in [*subsample.predictors, subsample.y]]
    codes = [(column.codes or {}).values() for column in schema.discrete]
    levels = list(product(*codes)) if schema.continuous else []
    with Watch("plan", n_jobs) as threads:
        plan = Plan(pilot, subsample.stride, levels, specification, threads)
    while True:
        _check_loose_rows(drawn.sum() * subsample.stride - plan.covered(), len(pilot))
        summary = {"specification": specification} | _summarise(subsample, plan.layout())
        with Watch("check", n_jobs) as threads:
            model = BinnedModel(summary, threads)
            if not plan.refine(model, threads):
                return model


def _check_loose_rows(rows: float, columns: int) -> None:
    if rows * columns > reading.MOST_VALUES:
        raise ValueError(
            f"at these bandwidths about {rows:.2g} rows are too sparse for bins, and a fit gathers "
            f"at most {reading.MOST_VALUES:,} values: raise tol or the bandwidths, transform "
            "heavy-tailed columns, or fit on a sample"
        )


def _summarise(subsample: Subsample, layout: Layout) -> dict[str, Any]:
    schema, partitions = subsample.schema, subsample.partitions
    encoded = partitions.map(_encode, schema, subsample.heaviest)
    blocks = sum(end - first for first, end in layout["cell_slots"])
    graph, results = partitions.graph, []
    shared = graph.share(layout), len(schema.continuous)
    for batch in _batches(partitions.lengths, ROWS_PER_BLOCK * blocks):
        spans, parts = [span for _, span in batch], [encoded[number] for number, _ in batch]
        results.append(graph.call(_reduce, *shared, spans, *parts))
    terms = [graph.call(getitem, result, 0, name="moments") for result in results]
    loose = [graph.call(getitem, result, 1, name="loose") for result in results]
    moments, *loose = graph.compute([_total(graph, terms), *loose])
    columns, masses = _pieces(loose)
    return {
        "layout": layout,
        "moments": aligned(moments),
        "loose_columns": [np.concatenate(pieces) for pieces in columns],
        "loose_masses": None if masses is None else np.concatenate(masses),
    }


def _batches(lengths: Sequence[int], enough: int) -> list[list[tuple[int, slice]]]:
    """For each task, the numbers of its partitions and its span of each."""
    batches: list[list[tuple[int, slice]]] = []
    rows = enough
    for number, length in enumerate(lengths):
        for start in range(0, length, LONGEST_SPAN):
            if rows >= enough:
                batches.append([])
                rows = 0
            batches[-1].append((number, slice(start, start + LONGEST_SPAN)))
            rows += min(length - start, LONGEST_SPAN)
    return batches


def _total(graph: Graph, terms: list[Future]) -> Future:
    """A sum by pairs: in a fixed order, and with few terms in memory at once."""
    if not (half := len(terms) // 2):
        return terms[0]
    return graph.call(add, _total(graph, terms[:half]), _total(graph, terms[half:]))


def _encode(part: Part, schema: Schema, heaviest: float) -> Rows:
    weights, kept = weighted_rows(part, LIGHTEST * heaviest)
    if weights is not None and kept is not None:
        weights, part = weights[kept], take(part, kept)
    predictors = np.ascontiguousarray(schema.encode(part["X"], "the fit").T)
    y, _ = read_response(part["y"], count(part))
    return [*predictors, y], None if weights is None else weights / heaviest


def _pieces(batch: list[Rows]) -> tuple[list[Any], list[Floats] | None]:
    """The pieces of each column, and those of the masses."""
    columns = list(zip(*(columns for columns, _ in batch), strict=True))
    return columns, [masses for _, masses in batch if masses is not None] or None


def _reduce(
    layout: Layout, continuous: int, spans: list[slice], *parts: Rows
) -> tuple[Floats, Rows]:
    batch = [
        ([values[span] for values in columns], None if masses is None else masses[span])
        for (columns, masses), span in zip(parts, spans, strict=True)
    ]
    moments, columns, masses = reduce(*_pieces(aligned(batch)), continuous, layout)
    return moments, (columns, masses)
