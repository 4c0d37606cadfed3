"""A few responses that lie across a void from all others, such as a fill value of 1e20.

So few say nothing of x, yet they would pull the location and the scale of every member. They are
set aside as bumps with their share of the weight, which keeps their part of the mean. Each bump is
nearly lognormal, since the next such value may be of another size.
"""

from __future__ import annotations

from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from condens._backend.laws import Law, Mixture, Normal, PerRow, Transformed
from condens._backend.warps import Asinh
from condens._bandwidth.rules import VOID, median
from condens._estimators.adaptive.sample import Sample
from condens._response.tail import EVERYWHERE
from condens._types import Floats, Integers

# More rows, or more of the weight, are left to the members, which can learn where they occur.
MAX_ROWS, MAX_SHARE = 4, 0.2
# An x is far out at this many times the distance of all others, since y may grow as its square.
FAR_X = VOID**0.5
# The standard deviation of the logarithm of a bump's distance from the centre.
WIDTH = 0.3
# A bump lies this many units of its warp from the centre, where the warp is a logarithm.
UNITS = 1e3


class Outliers(NamedTuple):
    centre: float = 0.0
    """The median of y."""
    values: tuple[float, ...] = ()
    shares: tuple[float, ...] = ()

    @classmethod
    def find(cls, sample: Sample, y: Floats) -> tuple[Outliers, Integers]:
        """The outliers, and the rows that remain."""
        centre = median(y)
        distances = abs(y - centre)
        furthest = np.argsort(-distances, kind="stable")[:MAX_ROWS]
        shares = sample.sample_weight / sample.sample_weight.sum()
        for count in range(len(furthest), 0, -1):
            rows = furthest[:count]
            if (
                shares[rows].sum() <= MAX_SHARE
                and _is_void(float(distances[rows[-1]]), np.delete(distances, rows))
                and _have_usual_x(sample, rows)
            ):
                outliers = cls(centre, tuple(y[rows].tolist()), tuple(shares[rows].tolist()))
                return outliers, np.delete(np.arange(len(y)), rows)
        return cls(), np.arange(len(y))

    def added_to(self, law: Law, limits: tuple[PerRow, PerRow]) -> Law:
        if not self.values:
            return law
        bumps = [self._bump(value, limits) for value in self.values]
        return Mixture([law, *bumps], [1 - sum(self.shares), *self.shares])

    def _bump(self, value: float, limits: tuple[PerRow, PerRow]) -> Law:
        """Its mean is `value`, since E sinh(μ + σZ) = sinh(μ) exp(σ²/2)."""
        distance = value - self.centre
        location = float(np.sign(distance) * np.arcsinh(UNITS * np.exp(-(WIDTH**2) / 2)))
        warp = Asinh(self.centre, abs(distance) / UNITS, EVERYWHERE)
        return Transformed(Normal(), location, WIDTH, warp, limits)


def _is_void(distance: float, others: Floats) -> bool:
    """Whether a distance from the centre is far beyond the others, even for a tail like theirs."""
    if not others.any():
        return False
    greatest = float(others.max())
    ratio = distance / greatest
    return ratio > VOID and ratio > greatest / median(others[others > 0])


def _have_usual_x(sample: Sample, rows: Integers) -> bool:
    """If x is far out too, or at a level of its own, it may be what explains y."""
    for column, warp in zip_longest(sample.points.T, sample.warps):
        if warp is None:
            is_usual = np.isin(column[rows], np.delete(column, rows)).all()
        else:
            numbers = warp.inverse(column)
            distances = abs(numbers - median(numbers))
            is_usual = distances[rows].max() <= FAR_X * np.delete(distances, rows).max()
        if not is_usual:
            return False
    return True
