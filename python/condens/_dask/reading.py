"""The door of `fit` for Dask input: all the rows, or a subsample that leads to bins."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from condens._bandwidth.dependence import RECENT_ROWS
from condens._dask.partitions import Part, Partitions, concatenate, count, take
from condens._input.schema import Categorical, Schema, describe_all, learn_schema
from condens._input.tables import split
from condens._input.training import Training, read_response, read_training, weights_as_given
from condens._types import Booleans, Floats, Integers

if TYPE_CHECKING:
    from condens._estimators.base import ConditionalDensity

# The most numbers, over X and y, that a fit brings into one process.
MOST_VALUES = 200_000_000
SAMPLE_ROWS = 1 << 18
# Beside a continuous predictor, bins are checked at every combination of the categories.
MOST_COMBINATIONS = 100
FINEST_TOLERANCE = 1e-8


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


def read(model: ConditionalDensity, X: Any, y: Any, sample_weight: Any, bins: bool) -> Training:
    """A `Subsample` if the model can use `bins` and they suit the input, and else all the rows."""
    if y is None:
        read_response(y, 0)
    partitions = Partitions(X, y=y, sample_weight=sample_weight)
    rows = sum(partitions.lengths)
    fits = rows * (partitions.columns + 1) <= MOST_VALUES
    if fits and not (bins and partitions.columns == 1):
        whole = concatenate(partitions.graph.compute(partitions.parts))
        return _read_part(whole, whole.get("sample_weight"), model)
    if bins and model.tol < FINEST_TOLERANCE:
        raise ValueError(
            f"tol={model.tol} needs every row, but this fit on Dask input keeps only bins: use a "
            f"tol of {FINEST_TOLERANCE:g} or more, or compute X and y first"
        )
    # One partition is often enough to tell, which makes the refusal quick.
    first = partitions.map(_has_bins, model.categorical)[:1]
    if bins and (partitions.columns == 1 or all(partitions.graph.compute(first))):
        subsample = _subsample(partitions, model)
        if _suits_bins(subsample.schema):
            return subsample
    raise ValueError(
        f"X and y hold {rows:,} rows of {partitions.columns + 1} columns, and a fit gathers at "
        f"most {MOST_VALUES:,} values: fit on a sample. Only ConditionalKDE with the Gaussian "
        "kernel, method 'nw' or guarded 'rnw', one continuous predictor and up to "
        f"{MOST_COMBINATIONS} combinations of categories takes more"
    )


def weighted_rows(part: Part, lightest: float) -> tuple[Floats | None, Integers | None]:
    """The weights, and the numbers of the rows that weigh over `lightest`, unless all do."""
    if "sample_weight" not in part:
        return None, None
    weights = weights_as_given(part["sample_weight"], count(part))
    return weights, None if (weights > lightest).all() else np.flatnonzero(weights > lightest)


def _read_part(part: Part, sample_weight: Any, model: ConditionalDensity) -> Training:
    return read_training(
        part["X"],
        part["y"],
        sample_weight,
        categorical=model.categorical,
        circular=model.circular,
        y_bounds=model.y_bounds,
    )


def _learn(part: Part, categorical: Categorical, kept: Any) -> tuple[Schema, list[Floats]]:
    part = part if kept is None else take(part, kept)
    raws = split(part["X"], "X")
    y = read_response(part["y"], count(part)).values
    return learn_schema(raws, describe_all(raws, categorical, None), y)


def _suits_bins(schema: Schema) -> bool:
    combinations = math.prod(len(column.codes or ()) for column in schema.discrete)
    return not schema.continuous or (
        len(schema.continuous) == 1 and combinations <= MOST_COMBINATIONS
    )


def _has_bins(part: Part, categorical: Categorical) -> bool:
    _, kept = weighted_rows(part, 0.0)
    empty = not (count(part) if kept is None else len(kept))
    return empty or _suits_bins(_learn(part, categorical, kept)[0])


def _subsample(partitions: Partitions, model: ConditionalDensity) -> Subsample:
    """The choice depends on the rows' order alone, and not on their partitions."""
    starts = np.cumsum([0, *partitions.lengths])
    rows = int(starts[-1])
    runs = np.linspace(0, rows, min(rows, SAMPLE_ROWS) + 1).round().astype(np.int64)
    drawn = np.random.default_rng(0).integers(runs[:-1], runs[1:])
    # The gap is chosen from the last rows, which must then be consecutive.
    recent = np.arange(max(rows - RECENT_ROWS, 0) if model.gap == "auto" else rows, rows)
    wanted = np.union1d(drawn, recent)
    spans = pairwise(wanted.searchsorted(starts))
    each = [wanted[low:high] - start for (low, high), start in zip(spans, starts, strict=False)]
    found = partitions.graph.compute(partitions.map(_choose, model.categorical, each=each))
    numbers = np.concatenate([own + start for (own, _), start in zip(found, starts, strict=False)])
    part = concatenate([part for _, part in found])
    chosen, part = _choose(part, model.categorical, numbers.searchsorted(wanted))
    numbers, stride = numbers[chosen], rows / max(len(drawn), 1)

    is_drawn = np.isin(numbers, drawn)
    weights, _ = weighted_rows(part, 0.0)
    heaviest = 1.0 if weights is None else float(weights.max(initial=0.0))
    if stride > 1:
        # A drawn row stands for a stride of rows, and any other for itself.
        shares = np.where(is_drawn & (numbers < rows - len(recent)), 1.0, 1 / stride)
        weights = shares if weights is None else shares * weights
    training = _read_part(part, weights, model)
    kept = slice(None) if training.kept is None else training.kept
    fields: dict[str, Any] = vars(training) | {"kept": numbers[kept], "given": rows}
    return Subsample(
        **fields, partitions=partitions, drawn=is_drawn[kept], stride=stride, heaviest=heaviest
    )


def _choose(part: Part, categorical: Categorical, wanted: Integers) -> tuple[Integers, Part]:
    """Checks every row, and returns those `wanted`, with the first of each extreme and level."""
    y = read_response(part["y"], count(part)).values
    weights, kept = weighted_rows(part, 0.0)
    numbers = np.arange(len(y)) if kept is None else kept
    if len(numbers):
        schema, columns = _learn(part, categorical, kept)
        d = len(schema.continuous)
        ranged = [v if kept is None else v[kept] for v in (y, weights) if v is not None]
        extremes = [[values.argmin(), values.argmax()] for values in ranged + columns[:d]]
        levels = [np.unique(values, return_index=True)[1] for values in columns[d:]]
        wanted = np.union1d(wanted, numbers[np.concatenate([*extremes, *levels])])
    return wanted, take(part, wanted)
