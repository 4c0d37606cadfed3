"""f(x) = Σ wᵢ Π K((xⱼ - Xᵢⱼ)/hⱼ)/hⱼ / Σ wᵢ over the whole space (Parzen, 1962).

There are two routes. The direct sum visits the rows near each point. The factored one takes f as
Nadaraya-Watson's density of the last column given the others, times the density of those, and so
has `ConditionalKDE`'s bins and grids.

With `tolerance` 0 each value has a relative error under 1e-9, however small it is. Otherwise its
error is under `tolerance` times the peak of the density.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from condens._backend import statistics
from condens._backend.laws import Evaluator, Fitted
from condens._backend.leave_out import LogSmoother, Observations
from condens._backend.model import Model, Settings
from condens._backend.plain import plain_densities
from condens._input.training import LIGHTEST
from condens._types import ALL_CORES, ONE_THREAD, Floats, Threads

# The relative error of a direct sum with no tolerance.
PRECISION = 1e-10
# From this many rows and points, compressing the rows of a single column pays.
MIN_COMPRESSED = 200
# A compressed sum under this share of one kernel's largest value has too few digits.
MIN_PRECISE_SHARE = 1e-4
# By the number of columns, the rows from which bins pay. With more columns they never did.
MIN_BINNED_ROWS = {1: 20_000, 2: 20_000, 3: 100_000}
# The core's logarithm of a compact kernel is under this where the kernel is zero.
LOG_ZERO = -1e5
NO_PREDICTORS = np.empty((1, 0))


@cache
def standard_kernel(kernel: str) -> Evaluator:
    """The kernel as a law, with unit variance. It is the estimate from one row at 0."""
    model = Model([np.zeros(1)], Settings(kernel=kernel, y_bandwidth=1.0))
    return Evaluator(Fitted(model, NO_PREDICTORS), rows=1)


@cache
def _log_peak(kernel: str) -> float:
    return standard_kernel(kernel).evaluate("logpdf", np.zeros((1, 1)), ONE_THREAD).item()


class KernelSum:
    """`columns` must not change later. Points have shape (m, columns), and NaN gives NaN."""

    def __init__(
        self,
        columns: Sequence[Floats],
        bandwidths: Sequence[float],
        *,
        sample_weight: Floats | None = None,
        kernel: str = "gaussian",
        tolerance: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        if sample_weight is not None:
            sample_weight = sample_weight / sample_weight.max()
            if not (kept := sample_weight > LIGHTEST).all():
                columns = [column[kept] for column in columns]
                sample_weight = sample_weight[kept]
        self.columns = [np.ascontiguousarray(column) for column in columns]
        self.bandwidths = list(bandwidths)
        self.sample_weight = sample_weight
        self.kernel = kernel
        self.tolerance = tolerance
        self._threads = (n_jobs, None)
        self._rows = len(self.columns[0])
        has_many_rows = self._rows >= MIN_BINNED_ROWS.get(len(columns), math.inf)
        self.is_binned = has_many_rows and tolerance > 0 and kernel == "gaussian"

    def pdf(self, points: Floats, threads: Threads = ALL_CORES) -> Floats:
        if self._compresses(points):
            return self._compressed("pdf", points, threads)
        if not self.is_binned:
            return self._direct.exponentials(points, threads)
        densities = np.where(np.isnan(points).any(axis=1), np.nan, 0.0)
        finite = np.isfinite(points).all(axis=1)
        others, last = points[finite, :-1], points[finite, -1:]
        densities[finite] = self._factored(others, last, threads)[:, 0]
        return densities

    def logpdf(self, points: Floats, threads: Threads = ALL_CORES) -> Floats:
        """It does not underflow. Its error is small however far out a point is."""
        if self.is_binned or self._compresses(points):
            densities = self.pdf(points, threads)
            doubtful = ~(densities > MIN_PRECISE_SHARE * self._peak)
            logs = np.log(np.where(doubtful, 1.0, densities))
            if doubtful.any():
                logs[doubtful] = self._direct.logs(points[doubtful], threads)
        else:
            logs = self._direct.logs(points, threads)
        logs[np.isinf(points).any(axis=1) & ~np.isnan(logs)] = -np.inf
        if self.kernel != "gaussian":
            logs[logs < LOG_ZERO] = -np.inf
        return logs

    def cdf(self, points: Floats, threads: Threads = ALL_CORES) -> Floats:
        """The probability that every column is at most its value."""
        if self._compresses(points):
            return self._compressed("cdf", points, threads)
        return self._direct_cdf.exponentials(points, threads)

    def grid(self, axes: Sequence[Floats], threads: Threads = ALL_CORES) -> Floats:
        """The density at each combination of finite values. Its error is a share of the peak."""
        *leading, last = axes
        order = np.argsort(last, kind="stable")  # The core is fastest on ascending values.
        if leading:
            mesh = np.meshgrid(*leading, indexing="ij")
            others = np.stack(mesh, axis=-1).reshape(-1, len(leading))
            values = self._factored(others, last[None, order], threads)
        else:
            values = plain_densities(
                self.columns[0],
                last[order],
                sample_weight=self.sample_weight,
                kernel=self.kernel,
                bandwidth=self.bandwidths[0],
                tolerance=self.tolerance,
                threads=threads,
            )
        return values.take(np.argsort(order), axis=-1).reshape([len(axis) for axis in axes])

    def draw(self, size: int, rng: np.random.Generator | np.random.RandomState) -> Floats:
        shares = None if self.sample_weight is None else self.sample_weight / self._total
        rows = rng.choice(self._rows, size, p=shares)
        shape = size, len(self.columns)
        if self.kernel == "gaussian":
            noise = rng.standard_normal(shape)
        else:
            levels = rng.random((1, math.prod(shape)))
            noise = standard_kernel(self.kernel).evaluate("ppf", levels, self._threads)
        centres = np.stack([column[rows] for column in self.columns], axis=1)
        return centres + noise.reshape(shape) * self.bandwidths

    def folded(
        self, columns: Sequence[statistics.FoldedColumn], *, cumulative: bool
    ) -> LogSmoother:
        """The sum over every row, of kernels that are each summed over some images."""
        return self._over_all_rows(statistics.FoldedKernel(columns, self.kernel, cumulative))

    def _over_all_rows(
        self, kernel: statistics.FoldedKernel | statistics.ProductCdf
    ) -> LogSmoother:
        return LogSmoother(
            Observations(predictors=[], responses=self.columns, sample_weight=self.sample_weight),
            statistics.LogDensity(kernel),
            smoothing=statistics.Smoothing([]),
            negligible=PRECISION,
            threads=self._threads,
        )

    def _compresses(self, points: Floats) -> bool:
        is_many = min(len(points), self._rows) >= MIN_COMPRESSED
        return len(self.columns) == 1 and (self.is_binned or is_many)

    def _compressed(self, function: str, points: Floats, threads: Threads) -> Floats:
        """The route to many values of one column, which costs rows plus points."""
        law = Evaluator(Fitted(self._model, NO_PREDICTORS), rows=1)
        values = law.evaluate(function, points.T, threads)[0]
        if self.tolerance == 0:
            doubtful = values < MIN_PRECISE_SHARE * (self._peak if function == "pdf" else 1.0)
            if doubtful.any():
                direct = self._direct if function == "pdf" else self._direct_cdf
                values[doubtful] = direct.exponentials(points[doubtful], threads)
        return values

    def _factored(self, others: Floats, last: Floats, threads: Threads) -> Floats:
        """Shape (m, k), for m rows of the other columns and k values of the last at each."""
        law = Evaluator(Fitted(self._model, others), rows=len(others))
        densities = law.evaluate("pdf", last, threads)
        logs = self._model.log_marginals(np.ascontiguousarray(others), threads)
        logs = (logs + self._log_peak(self.bandwidths[:-1]))[:, None]
        # Narrow kernels in several columns can make a density too high for a double.
        with np.errstate(over="ignore", divide="ignore"):
            factors = np.exp(logs)
            if np.isinf(factors).any():
                return np.exp(np.log(densities) + logs)
            return densities * factors

    def _log_peak(self, bandwidths: Sequence[float]) -> float:
        return len(bandwidths) * _log_peak(self.kernel) - sum(map(math.log, bandwidths))

    @property
    def _peak(self) -> float:
        return math.exp(self._log_peak(self.bandwidths))

    @property
    def _total(self) -> float:
        return self._rows if self.sample_weight is None else float(self.sample_weight.sum())

    @cached_property
    def _model(self) -> Model:
        settings = Settings(
            bandwidths=self.bandwidths[:-1],
            y_bandwidth=self.bandwidths[-1],
            kernel=self.kernel,
            tolerance=self.tolerance / 2,  # Each of the two factors has half.
        )
        return Model(
            self.columns, settings, sample_weight=self.sample_weight, threads=self._threads
        )

    @cached_property
    def _direct(self) -> LogSmoother:
        columns = self.columns
        if len(columns) == 1 and self.sample_weight is None:
            columns = [np.sort(columns[0])]  # NumPy sorts ten times as fast as the tree would.
        return LogSmoother(
            Observations(predictors=columns, sample_weight=self.sample_weight),
            statistics.LogTotal(self._log_peak(self.bandwidths) - math.log(self._total)),
            smoothing=statistics.Smoothing(self.bandwidths, kernel=self.kernel),
            negligible=max(self.tolerance / 2, PRECISION),
            threads=self._threads,
        )

    @cached_property
    def _direct_cdf(self) -> LogSmoother:
        if self.kernel == "gaussian":  # With no images to sum, this takes half as long.
            normals = [statistics.NormalCdf(width) for width in self.bandwidths]
            return self._over_all_rows(statistics.ProductCdf(normals))
        columns = [statistics.FoldedColumn(width) for width in self.bandwidths]
        return self.folded(columns, cumulative=True)
