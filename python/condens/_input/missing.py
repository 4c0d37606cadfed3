"""Whether being missing says anything about y.

If it does not, a query that lacks a column is answered from all rows, by the columns that it has.
If it does, the query is answered from the rows that lack the column too, wherever there are any.

The test compares those rows with the others in the first three Legendre polynomials of y's rank,
which is Neyman's smooth test (1937), and in the mean of what the other columns leave unexplained.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from condens._input.ranks import centred_ranks
from condens._types import Booleans, Floats, Integers

# Each of the four statistics is near normal, so they raise a false alarm in under 1% of columns.
CRITICAL_Z = 3.1
FEW_ROWS = 5
# The test takes about this many rows from the table, and as many more from the columns' gaps.
MAX_TESTED_ROWS = 4000


class Missing(NamedTuple):
    """What a fit learnt of the rows that lack a column."""

    share: float
    present: int
    """The number of rows that have the column."""
    fill: float
    """The coded value that stands in for theirs."""
    distance: float
    """How far they count as being from the other rows, in the column's units."""
    informative: bool
    """Whether their responses differ from those of the other rows."""


def describe_gaps(values: Floats, gaps: Booleans, informative: bool) -> Missing:
    """The median fills the gaps, which lie an interdecile range away from the other rows."""
    present = len(values) - int(np.count_nonzero(gaps))
    # These rows have about MAX_TESTED_ROWS values, and a sort puts their gaps last.
    rows = _spread_out(len(values), MAX_TESTED_ROWS * len(values) // present)
    ordered = np.sort(values[rows])[: np.count_nonzero(~gaps[rows])]
    low, median, high = (float(ordered[int(level * len(ordered))]) for level in (0.1, 0.5, 0.9))
    return Missing(
        share=(len(values) - present) / len(values),
        present=present,
        fill=median,
        distance=high - low or float(np.ptp(values[~gaps])),
        informative=informative,
    )


def find_informative(gaps: Sequence[Booleans], numeric: Sequence[Floats], y: Floats) -> list[bool]:
    """For each pattern of `gaps`, whether y differs there. `numeric` columns may explain y."""
    rows = _tested_rows(gaps)
    ranks = 2 * centred_ranks(y[rows])
    squares = ranks * ranks
    legendre = ranks, 1.5 * squares - 0.5, (2.5 * squares - 1.5) * ranks
    scores = np.array([*legendre, _residuals([values[rows] for values in numeric], ranks)])
    return _differ(scores.T, np.array([lacking[rows] for lacking in gaps], dtype=float)).tolist()


def _tested_rows(gaps: Sequence[Booleans]) -> Integers | slice:
    if len(gaps[0]) <= MAX_TESTED_ROWS:
        return slice(None)
    chosen = [_spread_out(len(gaps[0]), MAX_TESTED_ROWS)]
    for lacking in map(np.flatnonzero, gaps):
        chosen.append(lacking[_spread_out(len(lacking), max(MAX_TESTED_ROWS // len(gaps), 100))])
    return np.unique(np.concatenate(chosen))


def _spread_out(count: int, at_most: int) -> Integers:
    if count <= at_most:
        return np.arange(count)
    return np.random.default_rng(0).choice(count, at_most, replace=False, shuffle=False)


def _scores(values: Floats) -> Floats:
    """Ranks from -1 to 1, and 0 for a missing value."""
    is_present = ~np.isnan(values)
    scores = np.zeros(len(values))
    scores[is_present] = 2 * centred_ranks(values[is_present])
    return scores


def _residuals(columns: list[Floats], y: Floats) -> Floats:
    design = np.array([np.ones(len(y)), *map(_scores, columns)]).T
    # The ridge of one row keeps collinear columns, and more columns than rows, solvable.
    gram = design.T @ design + np.eye(design.shape[1])
    return y - design @ np.linalg.solve(gram, design.T @ y)


def _differ(scores: Floats, lacking: Floats) -> Booleans:
    """`scores` has a column for each statistic, and `lacking` a row of 0s and 1s for each test."""
    rows = len(scores)
    centred = scores - scores.sum(axis=0) / rows
    squares = centred * centred
    inside = lacking.sum(axis=1, keepdims=True)
    outside = np.maximum(rows - inside, 1)
    # The centred scores add up to 0, so the sum inside is minus the sum outside.
    sums = lacking @ centred
    difference = abs(sums) * (1 / inside + 1 / outside)
    # Rows that lack a useful column have wider residuals, up to the spread of y's rank itself. A
    # few such rows cannot show that, so their variance starts from it.
    overall = squares.sum(axis=0) / rows
    widest = overall[[0, 1, 2, 0]]
    own = (lacking @ squares - sums * sums / inside + FEW_ROWS * widest) / (inside + FEW_ROWS)
    error = np.sqrt(np.maximum(own, overall) * (1 / inside + 1 / outside))
    # The fewer the rows, the more a false alarm costs, as they alone would then give the answer.
    critical = CRITICAL_Z * np.sqrt(1 + FEW_ROWS / inside)
    return (difference > critical * error + 1e-12).any(axis=1)
