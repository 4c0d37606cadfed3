"""Tied responses, and a search that they cannot mislead.

A row that has a twin is predicted ever better as y's bandwidth falls, so with enough ties
cross-validation runs to 0 (Silverman, 1986, section 3.4.3). Hiding each row's twins stops that.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from condens._bandwidth.rules import MANY_OUTLIERS, centre_and_spread
from condens._bandwidth.search import Minimum, Space
from condens._types import Floats, Integers

# Responses that are closer than this many spreads differ by rounding error alone.
TIE = 1e-6
# If this share of the rows repeat another, no criterion gains by a narrow bandwidth.
HARMLESS_SHARE = 0.02

# From a start, a space and whether to hide the rows that tie, to a minimum.
TiedSearch: TypeAlias = Callable[[Floats, Space, bool], Minimum]


@dataclass(frozen=True)
class Ties:
    """The distinct values of a response, their counts, and which of them each row has."""

    values: Floats
    counts: Integers
    of_row: Integers

    @classmethod
    def find(cls, y: Floats, spread: float | None = None) -> Ties:
        spread = centre_and_spread(y, outliers=MANY_OUTLIERS)[1] if spread is None else spread
        order = y.argsort()
        ordered = y[order]
        is_first = np.ones(len(y), dtype=bool)
        is_first[1:] = ordered[1:] - ordered[:-1] > TIE * spread
        of_row = np.empty(len(y), dtype=np.intp)
        of_row[order] = is_first.cumsum() - 1
        return cls(ordered[is_first], np.bincount(of_row), of_row)

    @property
    def any(self) -> bool:
        return len(self.values) < len(self.of_row)

    @property
    def can_mislead(self) -> bool:
        """Whether there are more than the few that chance leaves among many rows."""
        return len(self.values) < (1 - HARMLESS_SHARE) * len(self.of_row)

    def resolution(self) -> float:
        """A typical row's distance to the next larger value, which more rows do not shorten."""
        steps = np.diff(self.values).repeat(self.counts[:-1])
        return float(np.median(steps)) if steps.size else 0.0


def minimise_despite_ties(
    search: TiedSearch, start: Floats, space: Space, tied: Sequence[int]
) -> Minimum:
    """`tied` has the positions of the log bandwidths of the responses that have ties.

    Hiding the ties smooths a little too much, so with them restored those may then fall by half.
    """
    hidden = search(start, space, True)
    if not len(tied):
        return hidden
    lower = hidden.parameters.copy()
    lower[list(tied)] -= math.log(2)
    near = space._replace(lower=lower, upper=hidden.parameters)
    restored = search(hidden.parameters, near, False)
    return hidden._replace(
        parameters=restored.parameters,
        loss=restored.loss,
        evaluations=hidden.evaluations + restored.evaluations,
    )
