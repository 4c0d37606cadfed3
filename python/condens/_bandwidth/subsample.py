"""The rows that a search can afford, and how its bandwidths carry over to all rows.

The rows are drawn by priority sampling (Duffield, Lund and Thorup, 2007). Each has an importance s
and a uniform number u, and those with the largest s/u are kept. If τ is the largest s/u that is
left out, a kept row stands for max(1, τ/s) rows, and every weighted sum is unbiased.

A row is important if it is heavy, if its response is huge, or if it is in a small group. The last
depends on x alone, so it leaves the law of y given x as it is, and is not undone by the weights.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from condens._types import Booleans, Floats, Integers

# A response is huge beyond this many mean absolute deviations. The inverse bounds their share.
HUGE_RESPONSE = 4
# A small group keeps this many rows, as long as small groups fill at most this share of the sample.
GROUP_ROWS, MAX_GROUPS_SHARE = 300, 0.25
# Numbers are read as groups if this many rows show at most this many values.
PROBE_ROWS, MAX_GROUP_VALUES = 1000, 16


class Subsample(NamedTuple):
    rows: Integers
    """Ascending."""
    sample_weight: Floats | None
    """Weights under which y given x has the law of all rows. None if they are equal."""
    oversampling: Floats
    """How many times too common each row's x is. For the law of x, divide the weights by it."""


def subsample(
    columns: Sequence[Floats],
    max_rows: int,
    *,
    y: Floats | None = None,
    sample_weight: Floats | None = None,
    discrete: Collection[int] = (),
) -> Subsample:
    """At most `max_rows` rows, in a choice that depends on neither their order nor their units.

    `discrete` has the positions of the columns that hold levels.
    """
    values = list(columns) if y is None else [y, *columns]
    n = len(values[0])
    if n <= max_rows:
        return Subsample(np.arange(n), sample_weight, np.ones(n))
    order = _order_by_value(values)
    probe = order[:: max(n // PROBE_ROWS, 1)]
    grouping = [
        column
        for position, column in enumerate(columns)
        if position in discrete or len(np.unique(column[probe])) <= MAX_GROUP_VALUES
    ]
    oversampling = _oversampling(grouping, n, max_rows)
    weights = oversampling if sample_weight is None else oversampling * sample_weight
    importance = weights if y is None else weights * _hugeness(y, sample_weight)

    priorities = importance[order] / (1 - np.random.default_rng(0).random(n))
    threshold = np.partition(priorities, -max_rows - 1)[-max_rows - 1]
    rows = np.sort(order[priorities > threshold])
    kept = np.maximum(weights[rows] / threshold, weights[rows] / importance[rows])
    return Subsample(rows, kept / kept.max() if np.ptp(kept) else None, oversampling[rows])


def _order_by_value(columns: list[Floats]) -> Integers:
    """The rows along one slanted direction, on which only equal rows tie."""
    key = np.zeros(len(columns[0]))
    for index, values in enumerate(columns):
        if extent := np.ptp(values):
            key += (values - values[0]) * (math.sqrt(2 + index * math.pi) / extent)
    return np.argsort(key)


def _hugeness(y: Floats, sample_weight: Floats | None) -> Floats:
    """1 for an ordinary response. A huge one counts in proportion to its pull on the mean."""
    distances = np.abs(y - np.average(y, weights=sample_weight))
    distances /= HUGE_RESPONSE * np.average(distances, weights=sample_weight) or 1.0
    return np.maximum(distances, 1, out=distances)


def _oversampling(columns: list[Floats], n: int, max_rows: int) -> Floats:
    """For each row, the factor on its chance that lets its smallest group keep enough rows."""
    share = max_rows / n
    tallies = [np.unique_counts(column) for column in columns]
    small_groups = sum(np.count_nonzero(share * counts < GROUP_ROWS) for _, counts in tallies)
    wanted = min(GROUP_ROWS, MAX_GROUPS_SHARE * max_rows / max(small_groups, 1))
    factors = np.ones(n)
    for column, (levels, counts) in zip(columns, tallies, strict=True):
        by_level = np.minimum(counts, wanted) / (share * counts)
        if by_level.max() > 1:
            np.maximum(factors, by_level[levels.searchsorted(column)], out=factors)
    return factors


class Rescaled(NamedTuple):
    log_widths: Floats
    log_factor: float
    """What the log bandwidth of a continuous response gains."""


def rescale(
    log_widths: Floats,
    is_discrete: Booleans,
    *,
    growth: float,
    responses: int = 1,
    level_distance: float = 1.0,
) -> Rescaled:
    """The predictors' log widths, in spreads, for `growth` times as many rows.

    With d continuous columns, `responses` included, h goes as n^(-1/(4 + d)) and λ as h². A column
    that is smoothed away adds no dimension and stays away (Hall, Racine and Li, 2004). A discrete
    column's width h stands for the rate `level_distance` / 2h².
    """
    relevance = relevance_of(log_widths)
    dimensions = responses + relevance[~is_discrete].sum()
    log_factor = -math.log(growth) / (4 + dimensions)
    rates = level_distance / 2 * np.exp(-2 * log_widths) - 2 * min(log_factor, 0) * relevance
    discrete = np.log(level_distance / (2 * rates)) / 2
    continuous = log_widths + log_factor * relevance
    return Rescaled(np.where(is_discrete, discrete, continuous), float(log_factor))


def relevance_of(log_widths: Floats) -> Floats:
    """From 1, for a column that is smoothed little, to 0 for one that is smoothed away."""
    return 1 / (1 + np.exp(4 * log_widths))
