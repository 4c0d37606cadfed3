"""Structure that is far finer than a bandwidth, and so leaves a search no slope to follow.

With the rows in order of one column, it shows as autocorrelation that has died away well within
the bandwidth. Finding it costs a sort, and reaches down to the spacing of the rows.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from condens._bandwidth.dependence import autocorrelations, centred_ranks
from condens._bandwidth.sample import SearchSample
from condens._input.training import Training
from condens._types import Floats

# The autocorrelation must fall by this many standard errors.
SIGNIFICANT = 4.5
# All rows are looked at in slabs that start at these quantiles of a column.
SLAB_STARTS = np.array([0.1, 0.35, 0.6, 0.85])
# A sample cannot resolve what is finer than this many of its rows.
RESOLVED_ROWS = 8


def fine_width(x: Floats, signals: list[Floats], coarse: float) -> float | None:
    """A bandwidth well under `coarse` at which one of the `signals` varies with x, or None."""
    values, of_row, counts = np.unique(x, return_inverse=True, return_counts=True)
    n = np.count_nonzero(~np.isnan(values))
    if n < 32:
        return None
    # The median step between random values is ln 2 times the mean one.
    spacing = float(np.median(np.diff(values[:n]))) / math.log(2)
    far = int(min(coarse / spacing, n / 4))
    lags = np.arange(1, far // 3 + 1)
    if not lags.size:
        return None
    best, width = SIGNIFICANT, None
    for signal in signals:
        means = (np.bincount(of_row, signal) / counts)[:n]
        correlations = autocorrelations(centred_ranks(means))
        falls = correlations[lags] - max(correlations[far // 2 : far + 1].mean(), 0)
        scores = np.cumsum(falls) * np.sqrt(n / lags)
        if scores.max() > best:
            best, width = scores.max(), spacing * lags[scores.argmax()] / 2
    return width


def zoom(training: Training, sample: SearchSample) -> tuple[SearchSample, int, float] | None:
    """Slabs of all the rows, if they show structure that is too fine for `sample`.

    With them come the column that they are cut in, and their least width there.
    """
    share = len(sample.rows) / len(training.y) / len(SLAB_STARTS)
    if len(training.y) < 2 * len(sample.rows):
        return None
    for column in range(sample.continuous):
        x, drawn = training.predictors[column], sample.training.predictors[column]
        if np.isnan(drawn).all():
            continue
        lower, upper = np.nanquantile(drawn, [SLAB_STARTS, SLAB_STARTS + share])
        inside = np.zeros(len(x), dtype=bool)
        for start, end in zip(lower, upper, strict=True):
            inside |= (start <= x) & (x < end)
        rows = np.flatnonzero(inside)
        if len(rows) > 2 * len(sample.rows):
            continue
        resolved = RESOLVED_ROWS * np.median(upper - lower) / (share * len(drawn))
        if fine_width(x[rows], [training.y[rows]], resolved):
            slabs = replace(
                sample,
                training=training.take(rows),
                rows=rows,
                growth=training.full_size / training.size,
                oversampling=np.ones(len(rows)),
            )
            return slabs, column, float(np.min(upper - lower))
    return None
