"""The normal equations of a weighted least-squares fit, for all rows and for each fold.

Invariant: a fold's equations are those of all rows less those of the rows that it hides. So
cross-validation costs one more pass over the rows at most, and one solve for each fold.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from condens._types import Floats, Integers

# The design is made dense this many rows at a time.
BATCH = 2048


class Grams(NamedTuple):
    """BᵀWB for a design B."""

    whole: Floats
    hidden: list[Floats]
    """Over the rows that each fold hides."""


def weighted_grams(
    design: Callable[[Integers], Floats], weights: Floats, hidden: Sequence[Integers]
) -> Grams:
    """`design` gives a new array with some rows of B."""

    def gram(rows: Integers) -> Floats:
        total: Floats | float = 0.0
        for batch in np.array_split(rows, len(rows) // BATCH + 1):
            weighted = design(batch)
            weighted *= np.sqrt(weights[batch, None])
            total = total + weighted.T @ weighted
        return np.asarray(total)

    grams = [gram(rows) for rows in hidden]
    times_hidden = np.zeros(len(weights), dtype=np.intp)
    for rows in hidden:
        times_hidden[rows] += 1
    if times_hidden.max() > 1:
        return Grams(gram(np.arange(len(weights))), grams)
    return Grams(sum(grams, gram(np.flatnonzero(times_hidden == 0))), grams)
