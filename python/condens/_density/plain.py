"""A kernel density within bounds and periods.

It is the sum of `KernelSum` over the images of a point, which keeps that sum's speed. But the
numbers of images in the columns multiply, so where they are many, each kernel is folded instead and
all rows are summed.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from condens._backend.leave_out import LogSmoother
from condens._density.domains import Domain, add_logs, images_of
from condens._density.sums import KernelSum
from condens._types import ALL_CORES, Booleans, Floats, Threads

# In bandwidths: a kernel underflows beyond the first, and falls by 1e-16 within the second.
UNDERFLOW_RADIUS = 39.0
ROUNDING_RADIUS = 8.6
# A wider kernel than this many lengths of its domain has too many images, and is flat to 1e-19.
MAX_BANDWIDTH_IN_LENGTHS = 3.0
# The images of a point that cost about as much as folded kernels do: without bins, and with them.
MAX_IMAGES, MAX_BINNED_IMAGES = 30, 1000
# The images of a grid may fill this many points, or twice as many as the grid has.
MAX_GRID_IMAGES = 10_000_000


class PlainDensity:
    """The density of weighted rows, which integrates to 1 over the `domains` of the columns.

    The rows must be finite and within their bounds, and must not change later. Points have shape
    (m, columns). `KernelSum` says what `tolerance` promises.
    """

    def __init__(
        self,
        columns: Sequence[Floats],
        bandwidths: Sequence[float],
        *,
        sample_weight: Floats | None = None,
        domains: Sequence[Domain] | None = None,
        kernel: str = "gaussian",
        tolerance: float = 0.0,
        n_jobs: int | None = None,
    ) -> None:
        self.domains = [Domain()] * len(columns) if domains is None else list(domains)
        pairs = list(zip(self.domains, bandwidths, strict=True))
        for domain, width in pairs:
            if width > MAX_BANDWIDTH_IN_LENGTHS * domain.length:
                raise ValueError(
                    f"a bandwidth of {width:g} is over {MAX_BANDWIDTH_IN_LENGTHS:g} times the "
                    f"{'period' if domain.is_circular else 'range'} of its column "
                    f"({domain.length:g})"
                )
        self.tolerance = tolerance
        limited = sum(not domain.is_whole_line for domain in self.domains)
        self._has_images = limited > 0
        self.sum = KernelSum(
            [domain.wrap(column) for domain, column in zip(self.domains, columns, strict=True)],
            bandwidths,
            sample_weight=sample_weight,
            kernel=kernel,
            # In a corner, the errors of this many images add up.
            tolerance=tolerance / 2**limited,
            n_jobs=n_jobs,
        )
        # Some row is within a length of each point, and dwarfs those that are much further away.
        self.exact_radii = [
            min(UNDERFLOW_RADIUS * width, math.hypot(domain.length, ROUNDING_RADIUS * width))
            for domain, width in pairs
        ]
        self._short_radii = [ROUNDING_RADIUS * width for width in bandwidths]

    def pdf(self, points: Floats, threads: Threads = ALL_CORES) -> Floats:
        if not self._has_images:
            return self.sum.pdf(np.ascontiguousarray(points), threads)
        radii = self._short_radii if self.tolerance else self.exact_radii
        if self._has_too_many_images(radii):
            densities = self._folded(points, threads)
        else:
            images, sources = images_of(points, self.domains, radii)
            densities = np.bincount(sources, self.sum.pdf(images, threads), len(points)).astype(
                float, copy=False
            )
        return np.where(self._is_undefined(points), np.nan, densities)

    def logpdf(self, points: Floats, threads: Threads = ALL_CORES) -> Floats:
        if not self._has_images:
            return self.sum.logpdf(np.ascontiguousarray(points), threads)
        if self._has_too_many_images(self.exact_radii):
            logs = self._folded_logs(points, threads)
            # Where their product underflows, the nearest images give the size of the logarithm.
            if (is_zero := np.isneginf(logs)).any():
                nearest = [0.0] * len(self.domains)
                logs[is_zero] = self._logs_of_images(points[is_zero], nearest, threads)
        else:
            logs = self._logs_of_images(points, self.exact_radii, threads)
        return np.where(self._is_undefined(points), np.nan, logs)

    def cdf(self, points: Floats, threads: Threads = ALL_CORES) -> Floats:
        """The probability that every column is at most its value. A circle starts at 0."""
        if not self._has_images:
            return self.sum.cdf(np.ascontiguousarray(points), threads).clip(0, 1)
        lower, upper, _ = zip(*self.domains, strict=True)
        points = self._wrap(points).clip(lower, upper)
        if len(self.domains) > 1:
            return self._folded_cdf.exponentials(points, threads).clip(0, 1)
        total = np.zeros(len(points))
        for sign, offset in self.domains[0].maps(self._short_radii[0]):
            cdfs = self.sum.cdf(sign * np.vstack([lower, points]) + offset, threads)
            total += sign * (cdfs[1:] - cdfs[0])
        return total.clip(0, 1)

    def grid(self, axes: Sequence[Floats], threads: Threads = ALL_CORES) -> Floats:
        """The density at each combination of the finite values of `axes`."""
        shape = [len(axis) for axis in axes]
        images = list(map(Domain.images, self.domains, axes, self._short_radii))
        count = math.prod(len(image.points) for image in images)
        if count > max(MAX_GRID_IMAGES, 2 * math.prod(shape)):
            mesh = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
            return self._folded(mesh, threads).reshape(shape)
        values = self.sum.grid([image.points for image in images], threads)
        for axis, (domain, image) in enumerate(zip(self.domains, images, strict=True)):
            if not domain.is_whole_line:
                values = np.moveaxis(values, axis, 0)
                folded = np.zeros((shape[axis], *values.shape[1:]))
                np.add.at(folded, image.sources, values)
                values = np.moveaxis(folded, 0, axis)
        return values

    def draw(self, size: int, rng: np.random.Generator | np.random.RandomState) -> Floats:
        """Shape (size, columns)."""
        draws = self.sum.draw(size, rng)
        return np.stack(list(map(Domain.fold, self.domains, draws.T)), axis=1)

    def _has_too_many_images(self, radii: list[float]) -> bool:
        count = math.prod(map(Domain.count_images, self.domains, radii))
        return count > (MAX_BINNED_IMAGES if self.sum.is_binned else MAX_IMAGES)

    def _logs_of_images(self, points: Floats, radii: list[float], threads: Threads) -> Floats:
        images, sources = images_of(points, self.domains, radii)
        return add_logs(self.sum.logpdf(images, threads), sources, len(points))

    def _folded(self, points: Floats, threads: Threads) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(self._folded_logs(points, threads))

    def _folded_logs(self, points: Floats, threads: Threads) -> Floats:
        points = self._wrap(points)
        is_inside = np.all(list(map(Domain.contains, self.domains, points.T)), axis=0)
        return np.where(is_inside, self._folded_pdf.logs(points, threads), -np.inf)

    def _wrap(self, points: Floats) -> Floats:
        return np.stack(list(map(Domain.wrap, self.domains, points.T)), axis=1)

    def _is_undefined(self, points: Floats) -> Booleans:
        return np.asarray(np.isnan(self._wrap(points)).any(axis=1))

    @cached_property
    def _folded_pdf(self) -> LogSmoother:
        columns = map(Domain.folded_column, self.domains, self.sum.bandwidths, self.exact_radii)
        return self.sum.folded(list(columns), cumulative=False)

    @cached_property
    def _folded_cdf(self) -> LogSmoother:
        columns = map(Domain.folded_column, self.domains, self.sum.bandwidths, self._short_radii)
        return self.sum.folded(list(columns), cumulative=True)
