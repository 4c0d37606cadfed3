"""A kernel density within bounds and periods: the sum of `KernelSum` over each point's images."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from condens._density.domains import Domain, Images, add_logs, images_of
from condens._density.sums import KernelSum
from condens._types import ALL_CORES, Booleans, Floats, Threads

# In bandwidths: a kernel underflows beyond the first, and falls by 1e-16 within the second.
UNDERFLOW_REACH, ROUNDING_REACH = 39.0, 8.6
# A wider kernel than this many lengths of its domain has too many images, and is flat to 1e-19.
MAX_BANDWIDTH_IN_LENGTHS = 3.0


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
        self._exact_reaches = [
            min(UNDERFLOW_REACH * width, math.hypot(domain.length, ROUNDING_REACH * width))
            for domain, width in pairs
        ]
        self._short_reaches = [ROUNDING_REACH * width for width in bandwidths]

    def pdf(self, points: Floats, threads: Threads = ALL_CORES) -> Floats:
        if not self._has_images:
            return self.sum.pdf(np.ascontiguousarray(points), threads)
        reaches = self._short_reaches if self.tolerance else self._exact_reaches
        images = images_of(points, self.domains, reaches)
        densities = np.bincount(images.sources, self.sum.pdf(images.points, threads), len(points))
        return np.where(self._is_undefined(points), np.nan, densities)

    def logpdf(self, points: Floats, threads: Threads = ALL_CORES) -> Floats:
        if not self._has_images:
            return self.sum.logpdf(np.ascontiguousarray(points), threads)
        images = images_of(points, self.domains, self._exact_reaches)
        logs = add_logs(self.sum.logpdf(images.points, threads), images.sources, len(points))
        return np.where(self._is_undefined(points), np.nan, logs)

    def cdf(self, points: Floats, threads: Threads = ALL_CORES) -> Floats:
        """The probability that every column is at most its value. A circle starts at 0."""
        terms = map(_cdf_terms, points.T, self.domains, self._short_reaches)
        total = np.zeros(len(points))
        for corner in itertools.product(*terms):
            signs, columns = zip(*corner, strict=True)
            at = np.stack(np.broadcast_arrays(*columns), axis=1)
            total += math.prod(signs) * self.sum.cdf(at, threads)
        return total.clip(0, 1)

    def grid(self, axes: Sequence[Floats], threads: Threads = ALL_CORES) -> Floats:
        """The density at each combination of the finite values of `axes`."""
        images: list[Images] = list(map(Domain.images, self.domains, axes, self._short_reaches))
        values = self.sum.grid([image.points for image in images], threads)
        for axis, (domain, image) in enumerate(zip(self.domains, images, strict=True)):
            if not domain.is_whole_line:
                values = np.moveaxis(values, axis, 0)
                folded = np.zeros((len(axes[axis]), *values.shape[1:]))
                np.add.at(folded, image.sources, values)
                values = np.moveaxis(folded, 0, axis)
        return values

    def draw(self, size: int, rng: np.random.Generator | np.random.RandomState) -> Floats:
        """Shape (size, columns)."""
        draws = self.sum.draw(size, rng)
        return np.stack(list(map(Domain.fold, self.domains, draws.T)), axis=1)

    def _is_undefined(self, points: Floats) -> Booleans:
        return np.isnan(list(map(Domain.wrap, self.domains, points.T))).any(axis=0)


def _cdf_terms(x: Floats, domain: Domain, reach: float) -> list[tuple[float, Floats]]:
    """The signs and the points of the unbounded cdfs that add up to the mass up to x."""
    x = domain.wrap(x).clip(domain.lower, domain.upper)
    terms = []
    for sign, offset in domain.maps(reach):
        terms.append((sign, sign * x + offset))
        if (start := sign * domain.lower + offset) > -math.inf:
            terms.append((-sign, np.array([start])))
    return terms
