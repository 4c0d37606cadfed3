"""statsmodels' criteria for the bandwidths of a density, put together from leave-out statistics.

Each gives its value and, if asked, a slope for each bandwidth. A slope that the core lacks is NaN.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from condens._backend import statistics
from condens._backend.leave_out import OWN_ROW, Estimates, Hidden, LeaveOut, Observations
from condens._types import Floats, Integers, Threads
from condens.compat._inputs import Column
from condens.compat._kernels import NO_SLOPES, Product, in_core_order

# The relative error of each row's density: in a result, in a descent, and in a rough one.
PRECISION, DESCENT_PRECISION, ROUGH_PRECISION = 1e-11, 1e-7, 1e-4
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
        self._threads = threads
        self._is_conditional = not all(column.is_response for column in columns)
        self._responses = in_core_order(c for c in columns if c.is_response)
        self._y = [data[:, column.position] for column in self._responses]
        if self._is_conditional:
            self._weighed = in_core_order(c for c in columns if not c.is_response)
            if [column.kind for column in self._responses] == ["c"]:
                self._y = [self._y[0] - self._y[0][0]]  # The lattice is finest near 0.
        else:
            # A plain density is the sum of the weights, if its columns are taken for predictors.
            self._weighed, self._y = self._responses, []
        rows = Observations(
            predictors=[data[:, column.position] for column in self._weighed],
            responses=self._y,
            sample_weight=sample_weight,
            groups=groups,
        )
        smoothing = Product(self._weighed, typical).smoothing
        self._rows = LeaveOut(rows, smoothing=smoothing, threads=threads)
        self._count = len(data)
        # In the mean left-out density, each row's sum is divided by the rows that a row sees.
        hidden = 1 if groups is None else np.square(np.bincount(groups)).sum() / len(data)
        weights = 1.0 if sample_weight is None else sample_weight
        self._sum_factors = weights / (len(data) * (len(data) - hidden))

    def log_likelihoods(self, bw: list[float]) -> Floats:
        """Each row's log density.

        As in statsmodels, a density with no predictors is a sum over the others, not their mean.
        """
        return self._log_densities(*self._kernels(bw), PRECISION, gradient=False).values

    def likelihood(self, bw: list[float], rough: bool, slopes: bool) -> tuple[float, Floats]:
        weights, kernel = self._kernels(bw)
        precision = ROUGH_PRECISION if rough else DESCENT_PRECISION
        logs = self._log_densities(weights, kernel, precision, gradient=slopes)
        if not slopes:
            return -logs.mean(), NO_SLOPES
        gradient = logs.gradient()
        by_bw = weights.slopes(gradient) + kernel.peak_slopes()
        if self._is_conditional:
            by_bw += kernel.slopes(gradient.of_responses(kernel.smoothing))
        return -logs.mean(), -by_bw

    def least_squares(self, bw: list[float], rough: bool, slopes: bool) -> tuple[float, Floats]:
        precision = ROUGH_PRECISION if rough else PRECISION
        if not self._is_conditional:
            return self._plain_squares(bw, precision, slopes)
        first, *others = self._responses
        width = bw[first.position]
        statistic: statistics.Statistic
        if first.kind == "c" and not others and first.extent <= MAX_LATTICE_POINTS * width:
            statistic = statistics.SquaredError(width, precise=not rough)
        else:
            kernel, envelope = self._kernel_and_envelope(bw)
            statistic = statistics.PooledSquaredError(
                kernel.on_responses, envelope.on_responses, envelope.ordered, *self._distinct
            )
        weights = Product(self._weighed, bw)
        errors = self._evaluate(statistic, weights, precision, gradient=slopes)
        if not slopes:
            return errors.mean(), NO_SLOPES
        gradient = errors.gradient()
        by_bw = weights.slopes(gradient)
        by_bw[: len(self._responses)] = gradient.statistic if gradient.statistic.size else math.nan
        return errors.mean(), by_bw

    def _plain_squares(
        self, bw: list[float], precision: float, slopes: bool
    ) -> tuple[float, Floats]:
        """∫f², less twice the mean left-out density."""
        kernel, envelope = self._kernel_and_envelope(bw)
        overlap = statistics.Overlap(envelope.on_responses, envelope.ordered)
        overlaps = self._evaluate(overlap, envelope, precision, gradient=slopes, hide=None)
        square = overlaps.mean() / self._count
        logs = self._log_densities(kernel, kernel, precision, gradient=slopes)
        terms = np.exp(logs.values) * self._sum_factors
        density = float(terms.sum())
        if not slopes:
            return square - 2 * density, NO_SLOPES
        by_square = envelope.slopes(overlaps.gradient()) / self._count
        by_square += square * envelope.peak_slopes()
        by_density = kernel.slopes(logs.gradient(terms)) + density * kernel.peak_slopes()
        return square - 2 * density, by_square - 2 * by_density

    def _log_densities(
        self, weights: Product, kernel: Product, precision: float, *, gradient: bool
    ) -> Estimates:
        if not self._is_conditional:
            total = statistics.LogTotal(kernel.log_peak)
            return self._evaluate(total, weights, precision, gradient=gradient)
        density = statistics.LogDensity(kernel.on_responses, precision=precision)
        return self._evaluate(density, weights, MARGIN * precision, gradient=gradient)

    def _kernels(self, bw: list[float]) -> tuple[Product, Product]:
        """That of the weights, and that of the responses."""
        kernel = Product(self._responses, bw)
        return Product(self._weighed, bw) if self._is_conditional else kernel, kernel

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
        *,
        gradient: bool,
        hide: Hidden | None = OWN_ROW,
    ) -> Estimates:
        return self._rows.evaluate(
            statistic,
            smoothing=weights.smoothing,
            hide=hide,
            negligible=negligible,
            gradient=gradient,
            threads=self._threads,
        )

    @cached_property
    def _distinct(self) -> tuple[list[Floats], Integers]:
        """The columns of the distinct responses, and the number of each row's among them."""
        distinct, numbers = np.unique(np.transpose(self._y), axis=0, return_inverse=True)
        if len(distinct) > MAX_DISTINCT:
            raise ValueError(
                f"least squares takes at most {MAX_DISTINCT:,} distinct rows of this endog, and "
                f"there are {len(distinct):,}: use 'cv_ml', or EstimatorSettings(efficient=True)"
            )
        return list(distinct.T), numbers.ravel()
