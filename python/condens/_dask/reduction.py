"""Passes over the partitions, which reduce them to bins that add up."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise, product
from typing import Any, TypeAlias

import numpy as np

from condens._backend.binned import BinnedModel, Layout, Plan, Reduced, count_blocks, reduce_rows
from condens._backend.model import Rows, Settings
from condens._dask import reading
from condens._dask.partitions import Boxed, Part, box, count, map_parts, share, take
from condens._dask.reading import Subsample, weighted_rows
from condens._input.schema import Schema
from condens._input.training import LIGHTEST, read_response
from condens._runtime.progress import Progress
from condens._saving.saved import aligned
from condens._types import Floats

# Each task returns every block, so it takes partitions until it has this many rows for each.
ROWS_PER_BLOCK = 16
# The core copies its rows, so it gets a long partition in spans.
MAX_SPAN = 1 << 21

YMap: TypeAlias = Callable[[Floats], Floats]


def reduce_to_bins(
    subsample: Subsample, settings: Settings, n_jobs: int | None, y_map: YMap = np.asarray
) -> BinnedModel:
    """A model of all the rows. Bins that would break the tolerance are split, in another pass.

    The model's response is `y_map` of each y, and a row for which that is NaN is left out.
    """
    expansion, y = subsample.schema.expansion, y_map(subsample.y)
    drawn = subsample.drawn & ~np.isnan(y)
    predictors = expansion.rows(subsample.predictors)
    pilot = [values[drawn] for values in [*predictors, y]]
    codes = [np.unique(values).tolist() for values in predictors[expansion.n_continuous :]]
    levels = list(product(*codes)) if expansion.n_continuous else []
    with Progress("plan", n_jobs) as threads:
        plan = Plan(pilot, settings, stride=subsample.stride, levels=levels, threads=threads)
    while True:
        _check_unbinned(drawn.sum() * subsample.stride - plan.covered(), len(pilot))
        layout = plan.layout()
        reduced = _reduce_partitions(subsample, layout, y_map)
        with Progress("check", n_jobs) as threads:
            model = BinnedModel(settings, layout, reduced, threads=threads)
            if not plan.refine(model, threads):
                return model


def _check_unbinned(rows: float, columns: int) -> None:
    if rows * columns > reading.MAX_VALUES:
        raise ValueError(
            f"at these bandwidths about {rows:.2g} rows are too sparse for bins, and a fit gathers "
            f"at most {reading.MAX_VALUES:,} values: raise tol or the bandwidths, transform "
            "heavy-tailed columns, or fit on a sample"
        )


def _reduce_partitions(subsample: Subsample, layout: Layout, y_map: YMap) -> Reduced:
    import dask.array as da

    schema, partitions = subsample.schema, subsample.partitions
    enough = ROWS_PER_BLOCK * count_blocks(layout)
    encoded = map_parts(_encode, partitions.parts, schema, subsample.heaviest, y_map)
    sizes = tuple(end - start for start, end in _runs(partitions.lengths, enough))
    reduced = encoded.rechunk((sizes,), method="tasks").map_blocks(
        partial(_reduce_batch, enough=enough),
        share(layout),
        chunks=((1,) * len(sizes),),
        meta=np.empty(0, object),
    )
    # A sum by pairs has a fixed order, and few terms in memory at once.
    total = da.reduction(
        reduced, _add_boxed, _add_boxed, keepdims=True, split_every=2, dtype=object, meta=reduced
    )
    moments, unbinned = total.compute()[0]
    return Reduced(aligned(moments), Rows(*aligned(tuple(unbinned))))


def _runs(lengths: Sequence[int], enough: int) -> list[tuple[int, int]]:
    """The start and the end of runs of parts, each of which ends once it has `enough` rows."""
    starts, rows = [], enough
    for number, length in enumerate(lengths):
        if rows >= enough:
            starts.append(number)
            rows = 0
        rows += length
    return list(pairwise([*starts, len(lengths)]))


def _encode(part: Part, schema: Schema, heaviest: float, y_map: YMap) -> Rows:
    weights, kept = weighted_rows(part, LIGHTEST * heaviest)
    y = y_map(read_response(part["y"], count(part)).values)
    if (dropped := np.isnan(y)).any():
        kept = np.flatnonzero(~dropped) if kept is None else kept[~dropped[kept]]
    if kept is not None:
        part, y = take(part, kept), y[kept]
        weights = None if weights is None else weights[kept]
    predictors = schema.expansion.rows(schema.encode_training(part["X"]))
    return Rows([*predictors, y], None if weights is None else weights / heaviest)


def _spans(rows: Rows) -> Iterator[Rows]:
    """At least one, even of no rows."""
    columns, weights = aligned(tuple(rows))
    for start in range(0, len(columns[0]) or 1, MAX_SPAN):
        span = slice(start, start + MAX_SPAN)
        yield Rows([values[span] for values in columns], None if weights is None else weights[span])


def _reduce_batch(parts: Boxed, layout: Layout, *, enough: int) -> Boxed:
    spans = [span for part in parts for span in _spans(part)]
    total = None
    for start, end in _runs([len(span.columns[0]) for span in spans], enough):
        batch = spans[start:end]
        reduced = reduce_rows(
            list(zip(*(span.columns for span in batch), strict=True)),
            sample_weight=[s.sample_weight for s in batch if s.sample_weight is not None] or None,
            layout=layout,
        )
        total = reduced if total is None else _add(total, reduced)
    return box(total)


def _add_boxed(terms: Boxed, **_: Any) -> Boxed:
    return terms if len(terms) < 2 else box(_add(*terms))


def _add(first: Reduced, second: Reduced) -> Reduced:
    pairs = zip(first.unbinned.columns, second.unbinned.columns, strict=True)
    weights = [
        w for w in (first.unbinned.sample_weight, second.unbinned.sample_weight) if w is not None
    ]
    unbinned = Rows(
        [np.concatenate(pair) for pair in pairs], np.concatenate(weights) if weights else None
    )
    return Reduced(first.moments + second.moments, unbinned)
