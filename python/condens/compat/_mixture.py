"""The density and the cdf at one set of bandwidths."""

from __future__ import annotations

import math

import numpy as np

from condens._backend.model import Model, Settings
from condens._core import Joint
from condens._types import Floats, Threads
from condens.compat._inputs import Column
from condens.compat._kernels import Product, in_core_order, rivals

# From this many rows and points, compressing the rows of a single column pays.
FEWEST_COMPRESSED = 200
# A compressed sum under this share of one kernel's largest value has too few digits.
FAINT = 1e-4


class Mixture:
    def __init__(
        self, data: Floats, columns: list[Column], bw: list[float], method: str, threads: Threads
    ) -> None:
        predictors = Product(in_core_order(c for c in columns if not c.is_response), bw)
        responses = Product(in_core_order(c for c in columns if c.is_response), bw)
        used = predictors.columns + responses.columns
        self._order = np.array([column.position for column in used])
        discrete = [column for column in responses.columns if column.kind != "c"]
        cdfs = [
            kernel.decay
            if c.kind == "o"
            else (c.levels, 1 - bw[c.position], bw[c.position] / rivals(c))
            for c, kernel in zip(discrete, responses.discrete, strict=True)
        ]
        self._truncated = [
            place
            for place, c in enumerate(used)
            if c.is_response and c.kind == "u" and all(map(float.is_integer, c.levels))
        ]
        self._columns = list(data.T.take(self._order, axis=0))
        self._only_width = bw[used[0].position] if [c.kind for c in used] == ["c"] else None
        self._core = Joint(
            self._columns,
            predictors.smoothing,
            (responses.smoothing, responses.log_peak()[0]),
            cdfs,
            method == "rnw",
            threads,
        )

    def evaluate(self, cumulative: bool, points: Floats, threads: Threads) -> Floats:
        points = points.take(self._order, axis=1)
        if self._only_width and min(len(points), len(self._columns[0])) >= FEWEST_COMPRESSED:
            return self._compressed(cumulative, points, self._only_width, threads)
        if cumulative and self._truncated:
            # As in statsmodels, where -0.5 is taken for the level 0.
            points[:, self._truncated] = np.trunc(points[:, self._truncated])
        return self._core.evaluate(cumulative, points, threads)

    def _compressed(
        self, cumulative: bool, points: Floats, width: float, threads: Threads
    ) -> Floats:
        """By `ConditionalKDE`'s route to many y at one x, which costs rows plus points."""
        model = Model(self._columns, Settings(y_bandwidth=width), threads=threads)
        values = np.empty(len(points))
        function, largest = ("cdf", 1.0) if cumulative else ("pdf", 1 / width / math.sqrt(math.tau))
        model.evaluate(function, np.empty((1, 0)), points.T, values[None], threads)
        faint = values < FAINT * largest
        values[faint] = self._core.evaluate(cumulative, points[faint], threads)
        return values
