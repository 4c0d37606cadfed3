"""Past returns over the horizon, weighted equally or by how like today their start was.

The weights of the conditional method are Nadaraya and Watson's, in the log volatility at the start
of each return. With weights w on returns of h days, the sample is worth 1 / (h Σ w²) independent
returns.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from condens._bandwidth.rules import reference_factor
from condens._errors import NoEstimateError
from condens._input.training import effective_size
from condens._types import Floats, State
from condens.finance._real_world.gjr import GJR
from condens.finance._real_world.history import History

MIN_PERIODS = 4
MIN_EFFECTIVE_SIZE = 10
MAX_VOL_AGE = 5  # In closes.
DRAWS_AT_ONCE = 20_000
RISK_METRICS = GJR(omega=0.0, alpha=0.06, gamma=0.0, beta=0.94)


@dataclass(frozen=True, eq=False)
class OverlappingReturns:
    """Past returns over the horizon, with their weights."""

    points: Floats
    weights: Floats
    effective_size: float

    replicates = 1999

    def resamples(
        self, count: int, log_variance_error: float, rng: np.random.Generator
    ) -> Iterator[Floats]:
        """Rows of independent draws, each about as informative as the overlapping sample.

        Each is also stretched, by another guess at today's variance.
        """
        # Overlap makes n returns worth about 1.5 n / h; a block bootstrap is too narrow.
        size = round(1.5 * self.effective_size)
        cumulative = np.cumsum(self.weights)[:-1]
        mean = self.weights @ self.points
        stretches = rng.lognormal(sigma=log_variance_error / 2, size=(count, 1))
        for stretch in np.array_split(stretches, -(-count * size // DRAWS_AT_ONCE)):
            drawn = self.points[np.searchsorted(cumulative, rng.random((len(stretch), size)))]
            yield mean + stretch * (drawn - mean)

    def state(self) -> State:
        return {
            "points": self.points,
            "weights": self.weights,
            "effective_size": self.effective_size,
        }


def overlapping_returns(history: History, steps: int, *, conditional: bool) -> OverlappingReturns:
    path = np.append(0, np.cumsum(history.returns))
    points = path[steps:] - path[:-steps]
    if conditional:
        return _like_today(points, _log_vol(history), steps)
    return OverlappingReturns(points, np.full(len(points), 1 / len(points)), len(points) / steps)


def _log_vol(history: History) -> Floats:
    """The log of the volatility known at each close, or NaN."""
    if history.vol is None:
        variance = RISK_METRICS.variances(history.returns)
        return np.log(np.where(variance > 0, variance, np.nan)) / 2
    if ((history.vol <= 0) | np.isinf(history.vol)).any():
        raise ValueError("vol must be positive and finite, or blank where it is not known")
    return np.log(history.vol)


def _like_today(points: Floats, log_vol: Floats, steps: int) -> OverlappingReturns:
    """Nadaraya-Watson weights on the returns, given the volatility at their start."""
    recent = log_vol[-MAX_VOL_AGE:][~np.isnan(log_vol[-MAX_VOL_AGE:])]
    if len(recent) == 0:
        raise ValueError(f"vol has no value for the last {MAX_VOL_AGE} closes, so none for today")
    known = ~np.isnan(log_vol[:-steps])
    points = points[known]
    starts = log_vol[:-steps][known]
    periods = len(points) / steps
    if periods < MIN_PERIODS:
        raise NoEstimateError(
            f"vol is known at the start of {len(points)} returns; {MIN_PERIODS * steps} are needed"
        )
    if np.ptp(starts) == 0:
        raise ValueError("vol never changes, so it says nothing: use method='historical'")
    bandwidth = reference_factor(periods, dimensions=1) * starts.std()
    while True:
        weights = softmax(-0.5 * ((starts - recent[-1]) / bandwidth) ** 2)
        size = effective_size(weights, len(weights)) / steps
        if size >= min(MIN_EFFECTIVE_SIZE, periods / 2):
            return OverlappingReturns(points, weights, size)
        bandwidth *= 1.1
