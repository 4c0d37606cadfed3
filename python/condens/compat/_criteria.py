"""The leave-one-out criteria, put together from the core's sums.

Each returns its value and a slope for each bandwidth, which is NaN where the core gives none.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from condens._core import CrossValidation, JointCriteria
from condens._types import Floats
from condens.compat._inputs import Column
from condens.compat._kernels import Product, in_core_order

if TYPE_CHECKING:
    from condens._types import Threads

# The relative error of each row's density, and that where a rough value will do.
PRECISION, ROUGH_PRECISION = 1e-11, 1e-5
# A lattice with more points than this across the responses would lose digits in their places.
FINEST_LATTICE = 1e5
# Least squares over pairs of distinct responses takes 800 MB and many minutes at this size.
MOST_DISTINCT = 10_000


def _gradient(score: Floats) -> Iterator[float]:
    return iter(score[1:].tolist())


class Criteria:
    def __init__(
        self,
        data: Floats,
        columns: list[Column],
        typical: list[float],
        threads: Threads,
        groups: Floats | None = None,
    ) -> None:
        """`typical` bandwidths arrange the rows. Rows in one of `groups` are left out together."""
        self._data, self._threads = data, threads
        self._is_conditional = not all(column.is_response for column in columns)
        self._predictors = in_core_order(c for c in columns if not c.is_response)
        self._responses = in_core_order(c for c in columns if c.is_response)
        # The lattice needs its response near 0, and the core wants a column after the kernel's.
        first = data[:, 0] - data[0, 0]
        values = list(data.T.take([c.position for c in self._predictors + self._responses], axis=0))
        if not self._is_conditional:
            values.append(first)
        elif [column.kind for column in self._responses] == ["c"]:
            values[-1] = first
        leading = Product(self._predictors if self._is_conditional else self._responses, typical)
        times = np.arange(len(data), dtype=float) if groups is None else groups
        self._rows = CrossValidation(values, None, times, leading.smoothing, threads)
        self._core = JointCriteria(self._rows)
        sizes = np.ones(1) if groups is None else np.bincount(groups.astype(np.intp))
        self._others = len(data) - float(sizes @ sizes / sizes.sum())

    def log_likelihoods(self, bw: list[float], rough: bool = False) -> tuple[Floats, Floats]:
        """Each row's log density, and the slopes of their mean.

        As in statsmodels, a density with no predictors is a sum over the others, not their mean.
        """
        kernel = Product(self._responses, bw)
        weights = Product(self._predictors, bw) if self._is_conditional else kernel
        responses = kernel.smoothing if self._is_conditional else None
        precision = ROUGH_PRECISION if rough else PRECISION
        score, logs = self._core.log_density(weights.smoothing, responses, precision, self._threads)
        log_peak, slopes = kernel.log_peak()
        gradient = _gradient(score)
        slopes += weights.slopes(gradient)
        if self._is_conditional:
            slopes += kernel.slopes(gradient)
        return logs + log_peak, slopes

    def likelihood(self, bw: list[float], rough: bool = False) -> tuple[float, Floats]:
        logs, slopes = self.log_likelihoods(bw, rough)
        return -float(logs.sum()) / len(logs), -slopes

    def least_squares(self, bw: list[float], rough: bool = False) -> tuple[float, Floats]:
        if not self._is_conditional:
            return self._plain_squares(bw)
        weights, (first, *others) = Product(self._predictors, bw), self._responses
        width = bw[first.position]
        pairwise = others or first.kind != "c" or first.extent > FINEST_LATTICE * width
        if pairwise:
            score = self._pairwise_squares(weights, bw)
        elif rough:
            response = width, (-math.inf, math.inf)
            score = self._rows.score(weights.smoothing, response, None, (0, 0), self._threads)
        else:
            score = self._core.lattice_squares(weights.smoothing, width, self._threads)
        slopes = weights.slopes(_gradient(score))
        slopes[: len(self._responses)] = math.nan if pairwise else score[-1]
        return float(score[0]), slopes

    def _plain_squares(self, bw: list[float]) -> tuple[float, Floats]:
        kernel = Product(self._responses, bw)
        convolved = Product(self._responses, bw, convolved=True)
        square = self._core.overlap(convolved.smoothing, convolved.ordered, self._threads)
        cross = self._core.density(kernel.smoothing, PRECISION, self._threads)
        n, value, slopes = len(self._data), 0.0, np.zeros(len(bw))
        for product, score, share in (convolved, square, 1 / n), (kernel, cross, -2 / self._others):
            log_peak, peak_slopes = product.log_peak()
            scale = share * _peak(log_peak)
            value += scale * float(score[0])
            slopes += scale * (product.slopes(_gradient(score)) + score[0] * peak_slopes)
        return value, slopes

    def _pairwise_squares(self, weights: Product, bw: list[float]) -> Floats:
        kernel = Product(self._responses, bw)
        convolved = Product(self._responses, bw, convolved=True)
        return self._core.pairwise_squares(
            weights.smoothing,
            self._distinct,
            (kernel.smoothing, _peak(kernel.log_peak()[0])),
            (convolved.smoothing, _peak(convolved.log_peak()[0])),
            convolved.ordered,
            self._threads,
        )

    @cached_property
    def _distinct(self) -> tuple[list[Floats], NDArray[np.uintp]]:
        responses = self._data[:, [column.position for column in self._responses]]
        distinct, numbers = np.unique(responses, axis=0, return_inverse=True)
        if len(distinct) > MOST_DISTINCT:
            raise ValueError(
                f"least squares takes at most {MOST_DISTINCT:,} distinct rows of this endog, and "
                f"there are {len(distinct):,}: use 'cv_ml', or EstimatorSettings(efficient=True)"
            )
        return list(distinct.T.copy()), numbers.ravel().astype(np.uintp)


def _peak(logarithm: float) -> float:
    if logarithm > math.log(1e300):
        raise ValueError("the product of the bandwidths is under 1e-300: rescale the columns")
    return math.exp(logarithm)
