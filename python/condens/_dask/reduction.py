"""Passes over the partitions, which reduce them to bins that add up."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from operator import add, getitem
from typing import Any

import numpy as np

from condens._backend.binned import BinnedModel, Layout, Plan, Reduced, reduce_rows
from condens._backend.model import Rows, Settings
from condens._dask import reading
from condens._dask.graph import Future, Graph
from condens._dask.partitions import Part, count, take
from condens._dask.reading import Subsample, weighted_rows
from condens._input.schema import Schema
from condens._input.training import LIGHTEST, read_response
from condens._runtime.progress import Watch
from condens._saving.saved import aligned
from condens._types import Floats

# Each task returns every block, so it takes partitions until it has this many rows for each.
ROWS_PER_BLOCK = 16
# The core copies its rows, so it gets a long partition in spans.
LONGEST_SPAN = 1 << 21


def reduce_to_bins(subsample: Subsample, settings: Settings, n_jobs: int | None) -> BinnedModel:
    schema, drawn = subsample.schema, subsample.drawn
    pilot = [values[drawn] for values in [*subsample.predictors, subsample.y]]
    codes = [(column.codes or {}).values() for column in schema.discrete]
    levels = list(product(*codes)) if schema.continuous else []
    with Watch("plan", n_jobs) as threads:
        plan = Plan(pilot, settings, stride=subsample.stride, levels=levels, threads=threads)
    while True:
        _check_loose_rows(drawn.sum() * subsample.stride - plan.covered(), len(pilot))
        layout = plan.layout()
        reduced = _summarise(subsample, layout)
        with Watch("check", n_jobs) as threads:
            model = BinnedModel(settings, layout, reduced, threads=threads)
            if not plan.refine(model, threads):
                return model


def _check_loose_rows(rows: float, columns: int) -> None:
    if rows * columns > reading.MOST_VALUES:
        raise ValueError(
            f"at these bandwidths about {rows:.2g} rows are too sparse for bins, and a fit gathers "
            f"at most {reading.MOST_VALUES:,} values: raise tol or the bandwidths, transform "
            "heavy-tailed columns, or fit on a sample"
        )


def _summarise(subsample: Subsample, layout: Layout) -> Reduced:
    schema, partitions, graph = subsample.schema, subsample.partitions, subsample.partitions.graph
    encoded = partitions.map(_encode, schema, subsample.heaviest)
    enough = ROWS_PER_BLOCK * sum(end - first for first, end in layout["cell_slots"])
    shared = graph.share(layout), len(schema.continuous), enough
    batches = _batches(encoded, partitions.lengths, enough)
    results = [graph.call(_reduce, *shared, *batch) for batch in batches]
    terms = [graph.call(getitem, result, 0, name="moments") for result in results]
    loose = [graph.call(getitem, result, 1, name="loose") for result in results]
    moments, *found = graph.compute([_total(graph, terms), *loose])
    columns, masses = _pieces([rows for more in found for rows in more])
    unbinned = Rows(
        columns=[np.concatenate(pieces) for pieces in columns],
        sample_weight=None if masses is None else np.concatenate(masses),
    )
    return Reduced(aligned(moments), unbinned)


def _batches(parts: Sequence[Any], lengths: Sequence[int], enough: int) -> list[list[Any]]:
    """Runs of parts, each of which ends once it has `enough` rows."""
    batches: list[list[Any]] = []
    rows = enough
    for part, length in zip(parts, lengths, strict=True):
        if rows >= enough:
            batches.append([])
            rows = 0
        batches[-1].append(part)
        rows += length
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
    predictors = schema.encode_training(part["X"])
    y = read_response(part["y"], count(part)).values
    return Rows([*predictors, y], None if weights is None else weights / heaviest)


def _pieces(batch: list[Rows]) -> tuple[list[Any], list[Floats] | None]:
    """The pieces of each column, and those of the masses."""
    columns = list(zip(*(columns for columns, _ in batch), strict=True))
    return columns, [masses for _, masses in batch if masses is not None] or None


def _spans(columns: list[Floats], masses: Floats | None) -> Iterator[Rows]:
    """At least one, even of no rows."""
    for start in range(0, len(columns[0]) or 1, LONGEST_SPAN):
        span = slice(start, start + LONGEST_SPAN)
        yield Rows([values[span] for values in columns], None if masses is None else masses[span])


def _reduce(
    layout: Layout, continuous: int, enough: int, *parts: Rows
) -> tuple[Floats, list[Rows]]:
    spans = [span for part in parts for span in _spans(*part)]
    total: Any = None
    loose = []
    for batch in _batches(spans, [len(columns[0]) for columns, _ in spans], enough):
        columns, masses = aligned(_pieces(batch))
        moments, unbinned = reduce_rows(
            columns, sample_weight=masses, continuous=continuous, layout=layout
        )
        total = moments if total is None else np.add(total, moments, out=total)
        loose.append(unbinned)
    return total, loose
