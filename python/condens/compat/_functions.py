"""The density or the cdf at one set of bandwidths, as a function of points."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from condens._backend import statistics
from condens._backend.leave_out import LogSmoother, Observations
from condens._density.sums import PRECISION, KernelSum
from condens._types import Floats, Threads
from condens.compat._inputs import Column
from condens.compat._kernels import Product, in_core_order

# The weight that is passed over at first. A light row can decide a tilt.
NEGLIGIBLE = {"nw": 1e-12, "rnw": 1e-22}

# Takes points that have all columns of the data.
PointFunction: TypeAlias = Callable[[Floats, Threads], Floats]


def build_function(
    data: Floats,
    columns: list[Column],
    bw: list[float],
    *,
    method: str,
    cumulative: bool,
    threads: Threads,
) -> PointFunction:
    weights = Product(in_core_order(c for c in columns if not c.is_response), bw)
    kernel = Product(in_core_order(c for c in columns if c.is_response), bw)
    used = weights.columns + kernel.columns
    order = np.array([column.position for column in used])
    values = list(data.T.take(order, axis=0))

    in_order: PointFunction
    if not weights.columns and all(column.kind == "c" for column in used):
        plain = KernelSum(values, kernel.smoothing.bandwidths, n_jobs=threads[0])
        in_order = plain.cdf if cumulative else plain.pdf
    elif not weights.columns and not cumulative:
        # A plain density is the sum of the weights, if its columns are taken for predictors.
        in_order = LogSmoother(
            Observations(predictors=values),
            statistics.LogTotal(kernel.log_peak - math.log(len(data))),
            smoothing=kernel.smoothing,
            negligible=PRECISION,
            threads=threads,
        ).exponentials
    else:
        on_y = kernel.cdf if cumulative else kernel.on_responses
        count = len(weights.columns)
        in_order = LogSmoother(
            Observations(predictors=values[:count], responses=values[count:]),
            statistics.LogDensity(on_y, precision=PRECISION),
            smoothing=weights.smoothing,
            negligible=NEGLIGIBLE[method],
            reweighted=method == "rnw",
            threads=threads,
        ).exponentials

    # As in statsmodels, a cdf takes -0.5 for the level 0 of an unordered column of whole numbers.
    truncated = [
        place
        for place, column in enumerate(used)
        if cumulative and column.is_response and column.kind == "u"
        if all(map(float.is_integer, column.levels))
    ]

    def function(points: Floats, threads: Threads) -> Floats:
        points = points.take(order, axis=1)
        if truncated:
            points[:, truncated] = np.trunc(points[:, truncated])
        return in_order(points, threads)

    return function
