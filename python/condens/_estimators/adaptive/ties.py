"""Tied responses: which are point masses, and which come from rounding."""

from dataclasses import dataclass

import numpy as np

from condens._bandwidth.rules import centre_and_spread
from condens._types import Floats, Integers

# A value stands out if it has this many times the rows of the values next to it.
PROMINENCE = 4
# The share of the rows that makes a point mass: at zero or an end of the range, and elsewhere.
NATURAL_MASS, ANY_MASS = 0.01, 0.25
GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class Ties:
    """The distinct values of a response, their counts, and which of them each row has."""

    values: Floats
    counts: Integers
    of_row: Integers

    @classmethod
    def find(cls, y: Floats) -> "Ties":
        """Values that differ by rounding error are the same value."""
        distinct, of_row = np.unique(y, return_inverse=True)
        first = np.r_[True, np.diff(distinct) > 1e-9 * centre_and_spread(y, None)[1]]
        of_row = (np.cumsum(first) - 1)[of_row]
        return cls(distinct[first], np.bincount(of_row), of_row)

    def point_masses(self) -> Floats:
        """The values that are too common to be rounding, if enough others remain to be smooth."""
        padded = np.pad(self.counts, 1)
        prominent = self.counts > PROMINENCE * np.maximum(padded[:-2], padded[2:])
        natural = self.values == 0
        natural[[0, -1]] = True
        common = self.counts >= np.where(natural, NATURAL_MASS, ANY_MASS) * len(self.of_row)
        masses = prominent & common
        return self.values[masses & (np.count_nonzero(~masses) >= 5)]

    def unrounded(self, lower: float, upper: float) -> tuple[Floats, Floats]:
        """The responses with each run of ties spread over its cell, and the cells' half widths."""
        half_widths = self._half_widths()
        y = self.values[self.of_row] + half_widths * self._offsets()
        reflected = 2 * y.clip(lower, upper) - y
        return reflected.clip(lower, upper), half_widths

    def _half_widths(self) -> Floats:
        """For each row, half the width of the cell that was rounded to its value.

        On a lattice the cells meet. A heap's cell grows with the rows that it must have drawn in.
        """
        ordered = np.repeat(self.values, self.counts)
        ends, reach = np.cumsum(self.counts), np.maximum(1, self.counts // 3)
        below = self.values - ordered.take(ends - self.counts - reach, mode="clip")
        above = ordered.take(ends - 1 + reach, mode="clip") - self.values
        below[0], above[-1] = above[0], below[-1]
        return (np.minimum(below, above) / 2 * (self.counts > 1))[self.of_row]

    def _offsets(self) -> Floats:
        """For each row a number in (-1, 1), evenly spaced over any run of rows with one value."""
        order = np.argsort(self.of_row, kind="stable")
        offsets = np.empty(len(order))
        offsets[order] = 2 * (np.arange(len(order)) * GOLDEN_RATIO % 1) - 1
        return offsets - (np.bincount(self.of_row, offsets) / self.counts)[self.of_row]
