"""statsmodels' criteria for the bandwidths of a density, put together from leave-out statistics.

Each gives its value and a slope for each bandwidth, which is NaN where the core has none.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from condens._backend import statistics
from condens._backend.leave_out import OWN_ROW, Estimates, Hidden, LeaveOut, Observations
from condens._types import Floats, Integers, Threads
from condens.compat._inputs import Column
from condens.compat._kernels import Product, in_core_order

# The relative error of each row's density, and that where a rough value will do.
PRECISION, ROUGH_PRECISION = 1e-11, 1e-5
# The weight that is passed over at first, as a share of the precision.
MARGIN = 1e-2
# A lattice with more points than this across the responses would lose digits in their places.
MAX_LATTICE_POINTS = 1e5
# Least squares over pairs of distinct responses takes 800 MB and many minutes at this size.
MAX_DISTINCT = 10_000
# Least squares has the size of the density, which must stay finite.
MAX_LOG_PEAK = math.log(1e300)


class Criteria:
    """`typical` bandwidths arrange the rows, and the mean of any `sample_weight` is 1.

    The rows of one of `groups` are left out together.
    """

    def __init__(
        self,
        data: Floats,
        columns: list[Column],
        *,
        typical: list[float],
        threads: Threads,
        sample_weight: Floats | None = None,
        groups: Integers | None = None,
    ) -> None:
        self._data = data
        self._threads = threads
        self._is_conditional = not all(column.is_response for column in columns)
        self._responses = in_core_order(c for c in columns if c.is_response)
        responses = [data[:, column.position] for column in self._responses]
        if self._is_conditional:
            self._weighed = in_core_order(c for c in columns if not c.is_response)
            if [column.kind for column in self._responses] == ["c"]:
                responses = [responses[0] - responses[0][0]]  # The lattice is finest near 0.
        else:
            # A plain density is the sum of the weights, if its columns are taken for predictors.
            self._weighed, responses = self._responses, []
        predictors = [data[:, column.position] for column in self._weighed]
        rows = Observations(
            predictors=predictors,
            responses=responses,
            sample_weight=sample_weight,
            groups=groups,
        )
        smoothing = Product(self._weighed, typical).smoothing
        self._rows = LeaveOut(rows, smoothing=smoothing, threads=threads)
        self._sample_weight = 1.0 if sample_weight is None else sample_weight
        sizes = np.ones(1) if groups is None else np.bincount(groups)
        self._mean_visible = len(data) - float(sizes @ sizes / sizes.sum())

    def log_likelihoods(self, bw: list[float], precision: float = PRECISION) -> Estimates:
        """Each row's log density.

        As in statsmodels, a density with no predictors is a sum over the others, not their mean.
        """
        kernel = Product(self._responses, bw)
        if not self._is_conditional:
            return self._evaluate(statistics.LogTotal(kernel.log_peak), kernel, precision)
        statistic = statistics.LogDensity(kernel.on_responses, precision=precision)
        return self._evaluate(statistic, Product(self._weighed, bw), MARGIN * precision)

    def likelihood(self, bw: list[float]) -> tuple[float, Floats]:
        logs = self.log_likelihoods(bw)
        gradient = logs.gradient()
        kernel = Product(self._responses, bw)
        slopes = Product(self._weighed, bw).slopes(gradient) + kernel.peak_slopes()
        if self._is_conditional:
            slopes += kernel.slopes(gradient.of_responses(kernel.smoothing))
        return -logs.mean(), -slopes

    def rough_likelihood(self, bw: list[float]) -> float:
        return -self.log_likelihoods(bw, ROUGH_PRECISION).mean()

    def least_squares(self, bw: list[float]) -> tuple[float, Floats]:
        if not self._is_conditional:
            return self._plain_squares(bw)
        errors = self._conditional_squares(bw, PRECISION)
        gradient = errors.gradient()
        slopes = Product(self._weighed, bw).slopes(gradient)
        slopes[: len(self._responses)] = gradient.statistic if gradient.statistic.size else math.nan
        return errors.mean(), slopes

    def rough_least_squares(self, bw: list[float]) -> float:
        if self._is_conditional:
            return self._conditional_squares(bw, ROUGH_PRECISION).mean()
        square, density = self._plain_terms(bw, ROUGH_PRECISION)[2:]
        return square - 2 * float(density.sum())

    def _conditional_squares(self, bw: list[float], precision: float) -> Estimates:
        first, *others = self._responses
        width = bw[first.position]
        statistic: statistics.Statistic
        if first.kind == "c" and not others and first.extent <= MAX_LATTICE_POINTS * width:
            statistic = statistics.SquaredError(width, precise=precision < ROUGH_PRECISION)
        else:
            statistic = self._pooled_squares(bw)
        return self._evaluate(statistic, Product(self._weighed, bw), precision)

    def _plain_squares(self, bw: list[float]) -> tuple[float, Floats]:
        """∫f², less twice the mean left-out density."""
        kernel, envelope = self._kernel_and_envelope(bw)
        overlaps, logs, square, terms = self._plain_terms(bw, PRECISION)
        by_square = envelope.slopes(overlaps.gradient()) / len(self._data)
        by_square += square * envelope.peak_slopes()
        density = float(terms.sum())
        by_density = kernel.slopes(logs.gradient(terms)) + density * kernel.peak_slopes()
        return square - 2 * density, by_square - 2 * by_density

    def _plain_terms(
        self, bw: list[float], precision: float
    ) -> tuple[Estimates, Estimates, float, Floats]:
        """The rows' overlaps and log sums, ∫f², and each row's term of the mean density."""
        kernel, envelope = self._kernel_and_envelope(bw)
        n = len(self._data)
        overlap = statistics.Overlap(envelope.on_responses, envelope.ordered)
        overlaps = self._evaluate(overlap, envelope, precision, hide=None)
        logs = self._evaluate(statistics.LogTotal(kernel.log_peak), kernel, precision)
        terms = np.exp(logs.values) * (self._sample_weight / (n * self._mean_visible))
        return overlaps, logs, overlaps.mean() / n, terms

    def _pooled_squares(self, bw: list[float]) -> statistics.PooledSquaredError:
        kernel, envelope = self._kernel_and_envelope(bw)
        distinct, pools = self._distinct
        return statistics.PooledSquaredError(
            kernel=kernel.on_responses,
            envelope=envelope.on_responses,
            ordered=envelope.ordered,
            distinct=distinct,
            pools=pools,
        )

    def _kernel_and_envelope(self, bw: list[float]) -> tuple[Product, Product]:
        kernel = Product(self._responses, bw)
        if kernel.log_peak > MAX_LOG_PEAK:
            raise ValueError("the product of the bandwidths is under 1e-300: rescale the columns")
        return kernel, Product(self._responses, bw, convolved=True)

    def _evaluate(
        self,
        statistic: statistics.Statistic,
        weights: Product,
        negligible: float,
        hide: Hidden | None = OWN_ROW,
    ) -> Estimates:
        return self._rows.evaluate(
            statistic,
            smoothing=weights.smoothing,
            hide=hide,
            negligible=negligible,
            gradient=negligible <= PRECISION,  # A rough value needs none.
            threads=self._threads,
        )

    @cached_property
    def _distinct(self) -> tuple[list[Floats], Integers]:
        responses = self._data[:, [column.position for column in self._responses]]
        if [column.kind for column in self._responses] == ["c"]:
            responses -= responses[0]
        distinct, numbers = np.unique(responses, axis=0, return_inverse=True)
        if len(distinct) > MAX_DISTINCT:
            raise ValueError(
                f"least squares takes at most {MAX_DISTINCT:,} distinct rows of this endog, and "
                f"there are {len(distinct):,}: use 'cv_ml', or EstimatorSettings(efficient=True)"
            )
        return list(distinct.T), numbers.ravel()
