"""How alike the values of a sequence are to those that follow them.

Among n independent values, each autocorrelation is close to normal with variance 1/n (Bartlett,
1946). On ranks that holds for any law, and no outlier can set it.
"""

from __future__ import annotations

import math
import sys

import numpy as np
from scipy.fft import next_fast_len

from condens._input.ranks import centred_ranks
from condens._types import Floats

# An autocorrelation counts if it is over this many standard errors, and is gone under this many.
SIGNIFICANT, QUIET = 3.0, 2.0
SIGNIFICANT_AT_ANY_LAG = 4.5
# Neither limit is ever above this. A short series seldom reaches three standard errors, and hiding
# a few neighbours costs independent rows next to nothing.
MAX_LIMIT = 0.2
# A column that changes direction at most this often is sorted, or a curve in one that is.
MAX_TURNS = 4
# A column with memory is rougher over this many rows than over one, by at least this factor.
MEMORY_LAG, MIN_ROUGHENING = 5, 1.25


def autocorrelations(values: Floats, max_lag: int | None = None) -> Floats:
    """Of centred values along the last axis, from lag 0 to `max_lag` (by default half of them)."""
    n = values.shape[-1]
    max_lag = n // 2 if max_lag is None else max_lag
    length = next_fast_len(n + max_lag, real=True)
    spectrum = np.fft.rfft(values, length)
    covariances = np.fft.irfft(spectrum * spectrum.conj(), length)[..., : max_lag + 1]
    return covariances / np.maximum(covariances[..., :1], sys.float_info.min)


def is_persistent(values: Floats, max_limit: float = MAX_LIMIT) -> bool:
    """Whether the first autocorrelation of centred values counts."""
    least = min(SIGNIFICANT / math.sqrt(len(values)), max_limit)
    return bool(values[1:] @ values[:-1] > least * (values @ values))


def first_quiet_lag(values: Floats) -> int:
    """Where the rank autocorrelation is gone, up to a quarter of the rows. 0 if there is none."""
    n, ranks = len(values), centred_ranks(values)
    if not is_persistent(ranks):
        return 0
    correlations = autocorrelations(ranks, (n - 1) // 4)
    quiet = np.flatnonzero(correlations <= min(QUIET / math.sqrt(n), MAX_LIMIT))
    return int(quiet[0]) if quiet.size else len(correlations) - 1


def count_turns(values: Floats) -> int:
    """How often the values change direction."""
    steps = values[1:] - values[:-1]
    signs = np.sign(steps[steps != 0])
    return int(np.count_nonzero(signs[1:] != signs[:-1]))


def has_memory(column: Floats, is_sorted: bool, runs: int = 1) -> bool:
    """Whether neighbours in order are alike in a way that sorting does not explain."""
    # Sorted rows have passed the tests on y already, so this one must be strict.
    if (
        not is_persistent(column, 1.0 if is_sorted else MAX_LIMIT)
        or count_turns(column) <= MAX_TURNS * runs
    ):
        return False

    # Sorting leaves a smooth trend plus white noise, whose second differences ignore the lag.
    # The largest are left out, since they may be the steps between runs.
    def roughness(lag: int) -> float:
        bends = np.abs(column[2 * lag :] - 2 * column[lag:-lag] + column[: -2 * lag])
        return float(np.sort(bends)[: len(bends) * 9 // 10].mean())

    error = SIGNIFICANT / math.sqrt(len(column))
    return not is_sorted or roughness(MEMORY_LAG) > (MIN_ROUGHENING + error) * roughness(1)
