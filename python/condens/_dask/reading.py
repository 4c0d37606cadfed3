"""The rows of a fit on Dask input: all of them, or a subsample that leads to bins."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from condens._bandwidth.dependence import RECENT_ROWS
from condens._dask.partitions import Part, Partitions, concatenate, count, map_parts, take
from condens._input.columns import Column
from condens._input.kinds import names_the_rows
from condens._input.learning import describe_all
from condens._input.tables import split
from condens._input.training import (
    InputOptions,
    Training,
    read_response,
    read_training,
    weights_as_given,
)
from condens._input.values import require_in_range
from condens._types import Booleans, Floats, Integers

# Up to this many rows are gathered even where bins would do, since only rows give a whole model.
MAX_WHOLE_ROWS = 10_000_000
# The most numbers, over X and y, that a fit brings into one process.
MAX_VALUES = 200_000_000
SAMPLE_ROWS = 1 << 18
# Bins are checked at every combination of the categories, so this limits those, by the number of
# continuous predictors.
MAX_COMBINATIONS = {0: math.inf, 1: 100, 2: 12}
MIN_TOLERANCE = 1e-8
# Past this many rows, a label for each is not the chance of a short partition.
MIN_NAMED_ROWS = 10_000


@dataclass(frozen=True)
class Subsample(Training):
    """Rows drawn from all partitions, and a few more that complete the ranges and the levels."""

    partitions: Partitions
    drawn: Booleans
    stride: float
    """One row in this many was drawn."""
    heaviest: float
    """The largest sample weight of all."""

    @property
    def full_size(self) -> float:
        return self.size * self.stride


def read(
    partitions: Partitions, options: InputOptions, *, bins: bool, tol: float, in_order: bool
) -> Training:
    """All the rows, or a `Subsample` if they are many and the model can use `bins`.

    With `in_order` a subsample ends with consecutive rows, which show any dependence in time.
    """
    rows = sum(partitions.lengths)
    fits = rows * (partitions.columns + 1) <= MAX_VALUES
    bins = bins and tol >= MIN_TOLERANCE
    if fits and (rows <= MAX_WHOLE_ROWS or not bins or partitions.columns > 1):
        whole = concatenate(partitions.parts.compute().tolist())
        return _read_part(whole, whole.get("sample_weight"), options)
    # One partition is often enough to tell, which makes the refusal quick.
    if bins and map_parts(_may_suit_bins, partitions.parts.blocks[:1], options).compute()[0]:
        subsample = _subsample(partitions, options, in_order)
        if _suits_bins(subsample.schema.used):
            return subsample
    if fits:
        return read(partitions, options, bins=False, tol=tol, in_order=in_order)
    raise ValueError(
        f"X and y hold {rows:,} rows of {partitions.columns + 1} columns, and a fit gathers at "
        f"most {MAX_VALUES:,} values: fit on a sample. Only ConditionalKDE with the Gaussian "
        f"kernel, method 'nw' or guarded 'rnw', a tol of {MIN_TOLERANCE:g} or more, and one or two "
        "continuous predictors takes more. Beside them it takes up to "
        f"{MAX_COMBINATIONS[1]} or {MAX_COMBINATIONS[2]} combinations of categories"
    )


def weighted_rows(part: Part, lightest: float) -> tuple[Floats | None, Integers | None]:
    """The weights, and the numbers of the rows that weigh over `lightest`, unless all do."""
    if "sample_weight" not in part:
        return None, None
    weights = weights_as_given(part["sample_weight"], count(part))
    return weights, None if (weights > lightest).all() else np.flatnonzero(weights > lightest)


def _read_part(part: Part, sample_weight: Any, options: InputOptions) -> Training:
    groups = part.get("groups")
    return read_training(part["X"], part["y"], sample_weight, groups, **options._asdict())


def _suits_bins(columns: list[Column]) -> bool:
    """A circular column does not, as its rows lie on a ring that no box resolves."""
    continuous = sum(column.codes is None for column in columns)
    combinations = math.prod(column.n_levels or 1 for column in columns)
    is_circular = any(column.period is not None for column in columns)
    return not is_circular and combinations <= MAX_COMBINATIONS.get(continuous, 0)


def _describe(
    part: Part, kept: Integers | None, options: InputOptions
) -> list[tuple[Column, Floats]]:
    """The columns as this part alone shows them, less any that only name its rows."""
    raws = [raw if kept is None else raw.take(kept) for raw in split(part["X"], "X")]
    return [
        (column, values)
        for column, values in describe_all(raws, options.categorical, options.circular)
        if not (len(values) >= MIN_NAMED_ROWS and names_the_rows(column, values))
    ]


def _may_suit_bins(part: Part, options: InputOptions) -> bool:
    described = _describe(part, weighted_rows(part, 0.0)[1], options)
    return _suits_bins([column for column, values in described if (values > values[:1]).any()])


def _subsample(partitions: Partitions, options: InputOptions, in_order: bool) -> Subsample:
    """The choice depends on the rows' order alone, and not on their partitions."""
    starts = np.cumsum([0, *partitions.lengths])
    rows = int(starts[-1])
    runs = np.linspace(0, rows, min(rows, SAMPLE_ROWS) + 1).round().astype(np.int64)
    drawn = np.random.default_rng(0).integers(runs[:-1], runs[1:])
    recent = np.arange(max(rows - RECENT_ROWS, 0) if in_order else rows, rows)
    wanted = np.union1d(drawn, recent)
    spans = pairwise(wanted.searchsorted(starts))
    each = [wanted[low:high] - start for (low, high), start in zip(spans, starts, strict=False)]
    found = map_parts(_choose, partitions.parts, options, each=each).compute()
    numbers = np.concatenate([own + start for (own, _), start in zip(found, starts, strict=False)])
    part = concatenate([part for _, part in found])
    chosen, part = _choose(part, options, numbers.searchsorted(wanted))
    numbers = numbers[chosen]
    stride = rows / max(len(drawn), 1)

    is_drawn = np.isin(numbers, drawn)
    weights, _ = weighted_rows(part, 0.0)
    heaviest = 1.0 if weights is None else float(weights.max(initial=0.0))
    if stride > 1:
        # A drawn row stands for a stride of rows, and any other for itself.
        shares = np.where(is_drawn & (numbers < rows - len(recent)), 1.0, 1 / stride)
        weights = shares if weights is None else shares * weights
    training = _read_part(part, weights, options)
    kept = slice(None) if training.kept is None else training.kept
    fields: dict[str, Any] = vars(training) | {"kept": numbers[kept], "given": rows}
    return Subsample(
        **fields, partitions=partitions, drawn=is_drawn[kept], stride=stride, heaviest=heaviest
    )


def _choose(part: Part, options: InputOptions, wanted: Integers) -> tuple[Integers, Part]:
    """Checks every row, and returns those `wanted` and one of each extreme, level and gap."""
    y = read_response(part["y"], count(part)).values
    weights, kept = weighted_rows(part, 0.0)
    numbers = np.arange(len(y)) if kept is None else kept
    if len(numbers):
        described = _describe(part, kept, options)
        continuous = {column.label: values for column, values in described if column.codes is None}
        require_in_range(continuous)
        ranged = [v if kept is None else v[kept] for v in (y, weights) if v is not None]
        firsts = [_extremes(values) for values in [*ranged, *continuous.values()]]
        firsts += [np.unique(v, return_index=True)[1] for c, v in described if c.codes is not None]
        wanted = np.union1d(wanted, numbers[np.concatenate(firsts)])
    return wanted, take(part, wanted)


def _extremes(values: Floats) -> Integers:
    """The rows of the least and the greatest value, and the first that is missing."""
    rows = [values.argmin(), values.argmax()]  # Both stop at a NaN.
    if np.isnan(values[rows[0]]) and not np.isnan(values).all():
        rows += [np.nanargmin(values), np.nanargmax(values)]
    return np.array(rows)
