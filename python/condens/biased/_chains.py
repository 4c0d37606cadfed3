"""Samples that are Markov chains: how to recognise them, and what they do to a variance.

A sum over a chain has τ = 1 + 2 Σ ρ(lag) times the variance of a sum of independent terms. The sum
of the autocorrelations stops at the first pair of them that is not positive (Geyer, 1992).
τ is never under 1, and is exactly 1 for a sample whose order shows no memory.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from condens._input.ranks import centred_ranks
from condens._types import Floats

# A sample's order is judged from this many of its rows. Memory that they miss adds under 8% to τ.
MAX_ROWS = 10_000
# It takes this many rows to see memory, and more to tell it from what sorting does.
MIN_ROWS, MIN_SORTED_ROWS = 20, 100
# Independent samples are taken for chains in about this share of the fits.
FALSE_ALARMS = 2e-4
# Once some sample is a chain, this many standard errors make another one a chain too.
SUSPECT = 2.0
# A column is sorted, at least in stretches, if this share of its steps go the same way.
ONE_WAY = 0.9
# Values rise or fall along the rows if their correlation with the order is this many errors.
CLEAR_TREND = 4.0
# A curve in a sorted column changes direction at under this share of its steps.
MIN_TURNS = 0.05


class Inflation(NamedTuple):
    """What chains multiply some variances by, and Student's degrees of freedom for each."""

    factor: Floats
    df: Floats


def autocorrelation_times(columns: Sequence[Floats], samples: Sequence[slice]) -> Floats:
    """For each sample, the longest τ among the columns, or 1 if it is not a chain."""
    from scipy.special import ndtri

    recent = [slice(max(rows.start, rows.stop - MAX_ROWS), rows.stop) for rows in samples]
    scores = np.array([_memory([column[rows] for column in columns]) for rows in recent])
    pooled = scores.sum(axis=0) / math.sqrt(len(samples))
    # One long chain shows in its own score, and many short ones in their sum.
    is_found = any(z.max() > -ndtri(FALSE_ALARMS / 2 / z.size) for z in (scores, pooled))
    times = np.ones(len(samples))
    if is_found:
        for sample, sample_scores in enumerate(scores):
            with_memory = np.flatnonzero(sample_scores > SUSPECT).tolist()
            chains = (columns[column][recent[sample]] for column in with_memory)
            times[sample] = max((_time(chain)[0] for chain in chains), default=1.0)
    return times


def inflation(influence: Floats, samples: Sequence[slice], times: Floats) -> Inflation:
    """For estimates whose errors are the sums of the columns of `influence`, of shape (N, m).

    The samples' estimated variances are combined by Satterthwaite's (1946) rule.
    """
    plain, inflated, noise = np.zeros((3, influence.shape[1]))
    for rows, time in zip(samples, times, strict=True):
        for column, terms in enumerate(influence[rows].T):
            variance = len(terms) * terms.var()
            factor, df = _time(terms) if time > 1 else (1.0, math.inf)
            plain[column] += variance
            inflated[column] += factor * variance
            noise[column] += (factor * variance) ** 2 / df
    return Inflation(
        factor=np.divide(inflated, plain, out=np.ones_like(plain), where=plain > 0),
        df=np.divide(inflated**2, noise, out=np.full_like(noise, np.inf), where=noise > 0),
    )


def _time(chain: Floats) -> tuple[float, float]:
    """τ, and the degrees of freedom of the variance that it gives."""
    from condens._bandwidth.autocorrelation import autocorrelations

    if not (extent := np.ptp(chain)):
        return 1.0, math.inf
    size = len(chain)
    correlations = autocorrelations((chain - chain.mean()) / extent)[: 2 * (size // 8)]
    pairs = correlations.reshape(-1, 2).sum(axis=1)
    pairs = pairs[np.minimum.accumulate(pairs) > 0]
    lags = max(4 * len(pairs) - 1, 1)  # On both sides of 0.
    # Centring on the chain's own mean lowers every autocorrelation by τ/n.
    time = (2 * pairs.sum() - 1) / (1 - lags / size)
    return max(time, 1.0), size / lags


def _memory(columns: list[Floats]) -> Floats:
    """Each column's lag-one rank autocorrelation over its error, or 0 if sorting explains it."""
    scores = np.zeros(len(columns))
    if len(columns[0]) < MIN_ROWS:
        return scores
    stretch = _longest_sorted_stretch(columns)
    for position, column in enumerate(columns):
        if stretch is None or _has_memory_of_its_own(column[stretch]):
            ranks = centred_ranks(column)
            score = _lag_one_score(ranks)
            scores[position] = 0.0 if score > SUSPECT and _follows_a_key(ranks) else score
    return scores


def _lag_one_score(centred: Floats) -> float:
    # The products' own spread keeps two rare values that lie side by side from counting.
    products = centred[1:] * centred[:-1]
    return float(products.sum()) / (math.sqrt(products @ products) or 1.0)


def _follows_a_key(ranks: Floats) -> bool:
    """Whether it is a steady rise or fall plus independent noise, as in rows sorted by another key.

    A chain that drifts keeps its memory about any such trend.
    """
    from scipy.optimize import isotonic_regression

    size = len(ranks)
    trend = np.corrcoef(ranks, np.arange(size))[0, 1] * math.sqrt(size)
    if size < MIN_SORTED_ROWS or abs(trend) < CLEAR_TREND:
        return False
    residuals = ranks - isotonic_regression(ranks, increasing=bool(trend > 0)).x
    return _lag_one_score(residuals) < SUSPECT


def _longest_sorted_stretch(columns: list[Floats]) -> slice | None:
    """None if no column is sorted. A stretch ends where a sorted column takes a rare step."""
    size = len(columns[0])
    breaks = []
    for column in columns:
        steps = np.diff(column)
        rises, falls = np.flatnonzero(steps > 0), np.flatnonzero(steps < 0)
        if max(len(rises), len(falls)) > ONE_WAY * (len(rises) + len(falls)):
            breaks += [rows + 1 for rows in (rises, falls) if len(rows) < (1 - ONE_WAY) * size]
    if not breaks:
        return None
    edges = np.unique(np.concatenate([[0, size], *breaks]))
    longest = np.diff(edges).argmax()
    return slice(edges[longest], edges[longest + 1])


def _has_memory_of_its_own(values: Floats) -> bool:
    """Whether a column in a sorted stretch is more than a curve with independent noise."""
    from condens._bandwidth.autocorrelation import count_turns, has_memory

    if len(values) < MIN_SORTED_ROWS or count_turns(values) < MIN_TURNS * len(values):
        return False
    return has_memory(centred_ranks(values), is_sorted=True)
