"""The domain of one column, and the method of images that keeps each kernel's mass within it.

The density in the domain is Σ f(sign × x + offset), over the images of x. A bound is a mirror
(Schuster, 1985), and a period repeats x for ever, which gives the wrapped kernel (Mardia and
Jupp, 2000, section 3.5.7). Two bounds mirror each other, so their images repeat as well.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from condens._backend.statistics import FoldedColumn
from condens._types import Booleans, Floats, Integers


class Images(NamedTuple):
    points: Floats
    sources: Integers
    """The number of the point that each is an image of."""


class Domain(NamedTuple):
    lower: float = -math.inf
    upper: float = math.inf
    is_circular: bool = False

    @classmethod
    def circle(cls, period: float) -> Domain:
        return cls(0.0, period, is_circular=True)

    @property
    def length(self) -> float:
        return self.upper - self.lower

    @property
    def is_whole_line(self) -> bool:
        return self.lower == -math.inf and self.upper == math.inf

    def contains(self, x: Floats) -> Booleans:
        return (x >= self.lower) & (x <= self.upper)

    def wrap(self, x: Floats) -> Floats:
        """On a circle, x within one period. An infinite angle is NaN."""
        if not self.is_circular:
            return x
        with np.errstate(invalid="ignore"):
            return np.where(self.contains(x), x, (x - self.lower) % self.length + self.lower)

    def fold(self, x: Floats) -> Floats:
        """The point of the domain that any x is an image of."""
        if self.is_circular:
            return self.wrap(x)
        if math.isfinite(self.length):
            x = (x - self.lower) % (2 * self.length) + self.lower
        x = np.where(x < self.lower, 2 * self.lower - x, x)
        return np.where(x > self.upper, 2 * self.upper - x, x).clip(self.lower, self.upper)

    def maps(self, radius: float) -> list[tuple[float, float]]:
        """The sign and the offset of each image of the domain that comes within `radius` of it."""
        if not math.isfinite(self.length):
            bounds = filter(math.isfinite, (self.lower, self.upper))
            return [(1.0, 0.0), *((-1.0, 2 * bound) for bound in bounds)]
        count = math.ceil(radius / self.length)
        return [
            (1.0, step * self.length)
            if self.is_circular or step % 2 == 0
            else (-1.0, self.lower + self.upper + step * self.length)
            for step in range(-count, count + 1)
        ]

    def count_images(self, radius: float) -> float:
        """How many images of a typical point are within `radius`, the point itself included."""
        if math.isfinite(self.length):
            return 1 + 2 * radius / self.length
        return len(self.maps(radius))

    def folded_column(self, bandwidth: float, radius: float) -> FoldedColumn:
        return FoldedColumn(bandwidth, self.maps(radius), self.lower)

    def images(self, x: Floats, radius: float) -> Images:
        """Those within `radius` of the domain. A point outside it has none."""
        x = self.wrap(x)
        signs, offsets = np.array(self.maps(radius)).T
        images = signs[:, None] * x + offsets[:, None]
        is_near = (images >= self.lower - radius) & (images <= self.upper + radius)
        kept = is_near & self.contains(x)
        return Images(images[kept], np.nonzero(kept)[1])


def images_of(points: Floats, domains: Sequence[Domain], radii: Sequence[float]) -> Images:
    """Every combination of the images in each column, for `points` of shape (m, columns)."""
    sources = np.arange(len(points))
    for column, (domain, radius) in enumerate(zip(domains, radii, strict=True)):
        if not domain.is_whole_line:
            values, rows = domain.images(points[:, column], radius)
            points, sources = points[rows], sources[rows]
            points[:, column] = values
    return Images(points, sources)


def add_logs(logs: Floats, sources: Integers, count: int) -> Floats:
    """For each of `count` points, the log of the sum of its images' values."""
    largest = np.full(count, np.finfo(float).min)
    np.fmax.at(largest, sources, logs)
    with np.errstate(divide="ignore"):
        return largest + np.log(np.bincount(sources, np.exp(logs - largest[sources]), count))
