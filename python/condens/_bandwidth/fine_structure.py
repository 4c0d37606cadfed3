"""Structure that is far finer than a bandwidth, and so leaves a search no slope to follow.

With the rows in order of one column, it shows as autocorrelation that has died away well within
the bandwidth. Finding it costs a sort, and reaches down to the spacing of the rows.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from condens._bandwidth.autocorrelation import SIGNIFICANT_AT_ANY_LAG, autocorrelations
from condens._bandwidth.rules import in_spreads, median
from condens._bandwidth.sample import SearchSample
from condens._input.ranks import centred_ranks, run_edges
from condens._input.training import Training
from condens._types import Floats, Integers

# With fewer distinct values, no autocorrelation could be significant.
MIN_VALUES = 24
# All rows are looked at in slabs that start at these quantiles of a column.
SLAB_STARTS = np.array([0.1, 0.35, 0.6, 0.85])
# A sample cannot resolve what is finer than this many of its rows.
RESOLVED_ROWS = 8
# Signals are measured from their mean in cells of this many bandwidths.
CELL = 1.0


class FineScale(NamedTuple):
    """Bandwidths in the column's units."""

    start: float
    least: float
    """Narrower ones see only the next row, so that the loss is flat there."""


class Zoom(NamedTuple):
    """Slabs of all the rows, which are cut in one column."""

    sample: SearchSample
    column: int
    width: float
    """Of the narrowest slab."""


def fine_scale(x: Floats, signals: list[Floats], coarse: float) -> FineScale | None:
    """A bandwidth well under `coarse` at which one of the `signals` varies with x, or None."""
    order = x.argsort()[: np.count_nonzero(~np.isnan(x))]
    edges = run_edges(x[order])
    values = x[order[edges[:-1]]]
    if (n := len(values)) < MIN_VALUES:
        return None
    # The median step between random values is ln 2 times the mean one.
    spacing = median(values[1:] - values[:-1]) / math.log(2)
    far = int(min(coarse / spacing, n / 4))
    if far < 3:
        return None
    means = _run_means(np.array(signals)[:, order], edges)
    ranks = np.array([centred_ranks(signal) for signal in means])
    # What varies from one bandwidth to the next is no news to the coarse fit.
    cells = run_edges(in_spreads(values, values[n // 2], CELL * coarse).round())
    ranks -= _run_means(ranks, cells).repeat(cells[1:] - cells[:-1], axis=1)

    lags = np.arange(1, far // 3 + 1)
    for correlations in autocorrelations(ranks, far):
        distant = correlations[far // 2 :]
        falls = correlations[lags] - max(distant.sum() / len(distant), 0)
        scores = falls.cumsum() * np.sqrt(n / lags)
        if scores[best := scores.argmax()] > SIGNIFICANT_AT_ANY_LAG:
            return FineScale(spacing * lags[best] / 2, spacing * n / len(x) / 3)
    return None


def _run_means(signals: Floats, edges: Integers) -> Floats:
    if len(edges) > signals.shape[1]:
        return signals
    return np.add.reduceat(signals, edges[:-1], axis=1) / (edges[1:] - edges[:-1])


def zoom(training: Training, sample: SearchSample) -> Zoom | None:
    """Slabs of all the rows, if they show structure that is too fine for `sample`."""
    drawn = len(sample.rows)
    if len(training.y) < 2 * drawn:
        return None
    share = drawn / len(training.y) / len(SLAB_STARTS)
    for column in range(sample.continuous):
        x = training.predictors[column]
        levels = [SLAB_STARTS, SLAB_STARTS + share]
        lower, upper = np.nanquantile(sample.training.predictors[column], levels)
        slabs = [np.flatnonzero((a <= x) & (x < b)) for a, b in zip(lower, upper, strict=True)]
        # Heaps of equal values leave a slab empty, or far too full.
        if not all(0 < len(slab) <= drawn for slab in slabs):
            continue
        rows = np.concatenate(slabs)
        ranks = np.concatenate([centred_ranks(training.y[slab]) for slab in slabs])
        resolved = RESOLVED_ROWS * np.median(upper - lower) / (share * drawn)
        if fine_scale(x[rows], [ranks], resolved):
            rows = np.unique(rows)
            close = replace(
                sample,
                training=training.take(rows),
                rows=rows,
                growth=training.full_size / training.size,
                oversampling=np.ones(len(rows)),
            )
            return Zoom(close, column, float(np.min(upper - lower)))
    return None
