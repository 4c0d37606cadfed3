"""Whether being missing says anything about y.

If it does not, a query that lacks a column is answered from all rows, by the columns that it has.
If it does, the query is answered from the rows that lack the column too, wherever there are any.

The test compares those rows with the others in the first three Legendre polynomials of y's rank,
which is Neyman's smooth test (1937), and in the mean of what the other columns leave unexplained.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander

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
    present = values[~gaps]
    ordered = np.sort(present[_spread_out(len(present), MAX_TESTED_ROWS)])
    low, median, high = ordered[(np.array([0.1, 0.5, 0.9]) * len(ordered)).astype(int)]
    return Missing(
        share=float(gaps.mean()),
        present=len(present),
        fill=float(median),
        distance=float(high - low or np.ptp(present)),
        informative=informative,
    )


def find_informative(gaps: Sequence[Booleans], numeric: Sequence[Floats], y: Floats) -> list[bool]:
    """For each pattern of `gaps`, whether y differs there. `numeric` columns may explain y."""
    chosen = [_spread_out(len(y), MAX_TESTED_ROWS)]
    for lacking in map(np.flatnonzero, gaps):
        chosen.append(lacking[_spread_out(len(lacking), max(MAX_TESTED_ROWS // len(gaps), 100))])
    rows = np.unique(np.concatenate(chosen))
    shapes = legvander(_centred_ranks(y[rows]), 3)[:, 1:].astype(float)
    scores = np.column_stack([shapes, _residuals([v[rows] for v in numeric], shapes[:, 0])])
    return [_differs(scores, lacking[rows]) for lacking in gaps]


def _spread_out(count: int, at_most: int) -> Integers:
    if count <= at_most:
        return np.arange(count)
    return np.random.default_rng(0).choice(count, at_most, replace=False, shuffle=False)


def _centred_ranks(values: Floats) -> Floats:
    """From -1 to 1, with ties at their mean rank, and 0 for a missing value."""
    present = np.sort(values[~np.isnan(values)])
    doubled = present.searchsorted(values, "left") + present.searchsorted(values, "right")
    return np.where(np.isnan(values), 0.0, doubled / max(len(present), 1) - 1)


def _residuals(columns: list[Floats], y: Floats) -> Floats:
    design = np.column_stack([np.ones(len(y)), *map(_centred_ranks, columns)])
    # The ridge of one row keeps collinear columns, and more columns than rows, solvable.
    gram = design.T @ design + np.eye(design.shape[1])
    return y - design @ np.linalg.solve(gram, design.T @ y)


def _differs(scores: Floats, lacking: Booleans) -> bool:
    inside, outside = scores[lacking], scores[~lacking]
    if not len(outside):
        return False
    # Rows that lack a useful column have wider residuals, up to the spread of y's rank itself. A
    # few such rows cannot show that, so their variance starts from it.
    overall = scores.var(axis=0)
    widest = np.append(overall[:-1], overall[0])
    own = np.average([inside.var(axis=0), widest], axis=0, weights=[len(inside), FEW_ROWS])
    error = np.sqrt(np.maximum(own, overall) * (1 / len(inside) + 1 / len(outside)))
    # The fewer the rows, the more a false alarm costs, as they alone would then give the answer.
    critical = CRITICAL_Z * math.sqrt(1 + FEW_ROWS / len(inside))
    difference = np.abs(inside.mean(axis=0) - outside.mean(axis=0))
    return bool((difference > critical * error + 1e-12).any())
