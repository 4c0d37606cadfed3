"""The uniform band and the test of monotonicity, from replicates of the error in ln p."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from condens._types import Floats

POINTS = 21


class Band(NamedTuple):
    """A confidence band that holds at all of `returns` at once.

    It covers the sampling error of p only: q and the volatility model are taken as right.
    """

    returns: Floats
    lower: Floats
    upper: Floats

    def __repr__(self) -> str:
        rows = (f"{R:8.3f}{low:8.3f}{high:8.3f}" for R, low, high in zip(*self, strict=True))
        return "\n".join(["  return   lower   upper", *rows, CAVEAT])


CAVEAT = "This counts the sampling error of p only: q and the volatility model are taken as right."


@dataclass(frozen=True, repr=False)
class MonotonicityTest:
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


def uniform_band(returns: Floats, kernel: Floats, errors: Floats, level: float) -> Band:
    deviation = errors.std(axis=0)
    critical = np.quantile(np.abs(errors / deviation).max(axis=1), level)
    with np.errstate(over="ignore"):  # A short history may give no upper bound.
        factor = np.exp(critical * deviation)
    return Band(returns, kernel / factor, kernel * factor)


def monotonicity_test(
    returns: Floats, kernel: Floats, errors: Floats, rise: float
) -> MonotonicityTest:
    low, high = np.triu_indices(len(returns), 1)
    # An error in ln p is the opposite error in ln K. A flat K is the worst case of the null.
    false_rises = errors[:, low] - errors[:, high]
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
