"""The density and the cdf at one set of bandwidths."""

from __future__ import annotations

import math

import numpy as np

from condens._backend import statistics
from condens._backend.laws import Evaluator, Fitted
from condens._backend.leave_out import LeaveOut, Observations, Weighting
from condens._backend.model import Model, Settings
from condens._types import Floats, Threads
from condens.compat._inputs import Column
from condens.compat._kernels import Product, in_core_order

# The relative error of every value, however small.
PRECISION = 1e-10
# The weight that is passed over at first. A faint row can decide a tilt.
NEGLIGIBLE = {"nw": 1e-12, "rnw": 1e-22}
# From this many rows and points, compressing the rows of a single column pays.
MIN_COMPRESSED = 200
# A compressed sum under this share of one kernel's largest value has too few digits.
FAINT = 1e-4


class Mixture:
    """The pdf of this sample if `cumulative` is false, and else its cdf."""

    def __init__(
        self,
        data: Floats,
        columns: list[Column],
        bw: list[float],
        *,
        method: str,
        cumulative: bool,
        threads: Threads,
    ) -> None:
        weights = Product(in_core_order(c for c in columns if not c.is_response), bw)
        kernel = Product(in_core_order(c for c in columns if c.is_response), bw)
        used = weights.columns + kernel.columns
        self._cumulative = cumulative
        self._order = np.array([column.position for column in used])
        self._columns = list(data.T.take(self._order, axis=0))
        self._only_width = bw[used[0].position] if [c.kind for c in used] == ["c"] else None
        # As in statsmodels, a cdf takes -0.5 for the level 0 of a column of whole numbers.
        self._truncated = [
            place
            for place, c in enumerate(used)
            if cumulative and c.is_response and c.kind == "u"
            if all(map(float.is_integer, c.levels))
        ]
        self._statistic: statistics.Statistic
        if cumulative or weights.columns:
            on_y = kernel.cdf if cumulative else kernel.on_responses
            self._statistic = statistics.LogDensity(on_y, precision=PRECISION)
            negligible = NEGLIGIBLE[method]
        else:
            # A plain density is the sum of the weights, if its columns are taken for predictors.
            self._statistic = statistics.LogTotal(kernel.log_peak - math.log(len(data)))
            weights, negligible = kernel, PRECISION
        self._weighting = Weighting(weights.smoothing, negligible, reweighted=method == "rnw")
        count = len(weights.columns)
        rows = Observations(predictors=self._columns[:count], responses=self._columns[count:])
        self._rows = LeaveOut(rows, smoothing=weights.smoothing, threads=threads)

    def __call__(self, points: Floats, threads: Threads) -> Floats:
        points = points.take(self._order, axis=1)
        if self._only_width and min(len(points), len(self._columns[0])) >= MIN_COMPRESSED:
            return self._compressed(points, self._only_width, threads)
        if self._truncated:
            points[:, self._truncated] = np.trunc(points[:, self._truncated])
        return self._sum(points, threads)

    def _sum(self, points: Floats, threads: Threads) -> Floats:
        values = np.exp(self._rows.predict(self._statistic, self._weighting, points, threads))
        return np.minimum(values, 1) if self._cumulative else values

    def _compressed(self, points: Floats, width: float, threads: Threads) -> Floats:
        """By `ConditionalKDE`'s route to many y at one x, which costs rows plus points."""
        model = Model(self._columns, Settings(y_bandwidth=width), threads=threads)
        values = np.empty(len(points))
        function, largest = (
            ("cdf", 1.0) if self._cumulative else ("pdf", 1 / width / math.sqrt(math.tau))
        )
        values[:] = Evaluator(Fitted(model, np.empty((1, 0))), rows=1).evaluate(
            function, points.T, threads
        )[0]
        faint = values < FAINT * largest
        values[faint] = self._sum(points[faint], threads)
        return values
