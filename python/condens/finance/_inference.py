"""Uniform bands, and the test that the kernel never rises, from replicates of an error.

Each error is divided by its standard deviation over the replicates. A band's half-width is a
quantile of the largest such error over the returns. The test's statistic is the largest rise of
ln K between two returns, in standard errors; under a flat K, the least favourable case of the null,
it has the law of the largest rise of the errors. Compare Golubev, Härdle and Timofeev (2014).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from condens._saving.names import public
from condens._saving.saved import Saved
from condens._types import Floats, State

POINTS = 21
CAVEAT = (
    "Errors in the history, today's volatility and the quotes count; models are taken as right."
)


@public
class Band(NamedTuple):
    """A confidence band that holds at all of `returns` at once."""

    returns: Floats
    lower: Floats
    upper: Floats

    def __repr__(self) -> str:
        rows = (f"{R:8.3f}{low:8.3f}{high:8.3f}" for R, low, high in zip(*self, strict=True))
        return "\n".join(["  return   lower   upper", *rows, CAVEAT])


@dataclass(frozen=True, repr=False)
class MonotonicityTest(Saved):
    """The test of the hypothesis that the pricing kernel never rises.

    Attributes
    ----------
    statistic : float
        The largest rise of ln K between two of 21 returns, in standard errors.
    pvalue : float
    interval : tuple of float
        The two returns that give the statistic.
    rise : float
        The largest K(R2) / K(R1) with R1 <= R2 in the support; 1 if K never rises.
    replicates : int
    """

    statistic: float
    pvalue: float
    interval: tuple[float, float]
    rise: float
    replicates: int

    def __repr__(self) -> str:
        low, high = self.interval
        finding = (
            f"The estimate rises by a factor of up to {self.rise:.2f}, most clearly from "
            f"R = {low:.3f} to {high:.3f} ({self.statistic:.2f} standard errors)."
            if self.statistic > 0
            else "The estimate falls from each tested return to the next."
        )
        heading = f"Test that the kernel never rises: p-value {self.pvalue:.3f}"
        return f"{heading} ({self.replicates} replicates).\n{finding}\n{CAVEAT}"

    def _save(self) -> State:
        return {
            "statistic": self.statistic,
            "pvalue": self.pvalue,
            "interval": self.interval,
            "rise": self.rise,
            "replicates": self.replicates,
        }

    def _restore(self, state: State) -> None:
        MonotonicityTest.__init__(self, **state)


def half_widths(errors: Floats, level: float) -> Floats:
    """Bounds that all the errors of a row keep within, in the share `level` of the rows."""
    deviation = errors.std(axis=0)
    return deviation * np.quantile(np.abs(errors / deviation).max(axis=1), level)


def monotonicity_test(
    returns: Floats, kernel: Floats, errors: Floats, rise: float
) -> MonotonicityTest:
    """`errors` has a replicate of the error in ln K in each row."""
    low, high = np.triu_indices(len(returns), 1)
    false_rises = errors[:, high] - errors[:, low]
    deviation = false_rises.std(axis=0)
    scores = np.log(kernel[high] / kernel[low]) / deviation
    pair = scores.argmax()
    as_large = np.count_nonzero((false_rises / deviation).max(axis=1) >= scores[pair])
    return MonotonicityTest(
        statistic=float(scores[pair]),
        pvalue=float((1 + as_large) / (1 + len(errors))),
        interval=(float(returns[low[pair]]), float(returns[high[pair]])),
        rise=rise,
        replicates=len(errors),
    )
