"""Numbers that stand for what a coded column cannot say by its value alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from condens._input.columns import Column
from condens._input.expansion import on_circle
from condens._types import Floats, State

# From this many rows that lack a column, or that are alone in their level, the regressions can
# learn what that means.
MIN_EXAMPLES = 30
# Two columns are close if one leaves a share of the other's variance in this range unexplained.
CLOSE = (1e-13, 0.04)


@dataclass(frozen=True)
class Derived:
    """Each field is keyed by the place of a coded column."""

    periods: dict[int, float]
    """A circular column becomes a cosine and a sine."""
    flags: dict[int, bool]
    """A column with gaps gets a flag. This says whether there were enough gaps to learn from."""
    level_counts: dict[int, Floats]
    """A column with many rare levels gets the log of its level's count."""
    substitutes: dict[int, int]
    """The level whose law is the pooled one, which a query takes where its own is unknown."""
    differences: dict[int, tuple[int, float]]
    """A column that is nearly a multiple of an earlier one gets what is left without that."""

    @classmethod
    def choose(cls, X: Floats, columns: Sequence[Column]) -> Self:
        derived = cls(
            periods={},
            flags={},
            level_counts={},
            substitutes={},
            differences=_close_pairs(X, columns),
        )
        for place, column in enumerate(columns):
            missing = column.missing
            many_gaps = missing is not None and missing.share * len(X) >= MIN_EXAMPLES
            if column.period is not None:
                derived.periods[place] = column.period
            if column.kind == "unordered":
                counts = np.bincount(X[:, place].astype(np.intp))
                if np.count_nonzero(counts == 1) >= MIN_EXAMPLES:
                    # An unseen level is like one that cross-validation meets in a single row.
                    derived.level_counts[place] = np.append(counts, 1.0)
                    derived.substitutes[place] = len(counts)
                if missing and many_gaps and not missing.informative:
                    derived.substitutes[place] = column.n_levels - 1
            elif missing:
                derived.flags[place] = many_gaps or missing.informative
        return derived

    def sources(self, width: int) -> list[int]:
        """The coded column behind each column of `extend`."""
        return [*range(width), *self.periods, *self.flags, *self.level_counts, *self.differences]

    def extend(self, X: Floats, *, training: bool) -> Floats:
        """X with the cosines in place of its angles, and then the other derived numbers."""
        extended = np.empty((len(X), len(self.sources(X.shape[1]))))
        extended[:, : X.shape[1]] = X
        spare = iter(extended.T[X.shape[1] :])
        for place, period in self.periods.items():
            extended[:, place], next(spare)[:] = on_circle(X[:, place], period)
        for place, is_learnt in self.flags.items():
            next(spare)[:] = np.isnan(X[:, place]) & (training or is_learnt)
        for place, level in self.substitutes.items():
            extended[np.isnan(X[:, place]), place] = level
        for place, counts in self.level_counts.items():
            next(spare)[:] = np.log(counts[extended[:, place].astype(np.intp)])
        for place, (partner, slope) in self.differences.items():
            next(spare)[:] = X[:, place] - slope * X[:, partner]
        return extended

    def save(self) -> State:
        return {
            "periods": self.periods,
            "flags": self.flags,
            "level_counts": self.level_counts,
            "substitutes": self.substitutes,
            "differences": self.differences,
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(**state)


def _close_pairs(X: Floats, columns: Sequence[Column]) -> dict[int, tuple[int, float]]:
    """The difference of a bid and an ask is too thin a direction for any regression to see."""
    plain = [j for j, c in enumerate(columns) if c.codes is None and not (c.period or c.missing)]
    if len(plain) < 2 or len(X) < MIN_EXAMPLES:
        return {}
    ranges = np.ptp(X[:, plain], axis=0)
    if not ranges.all():
        return {}
    covariances = np.cov(X[:, plain] / ranges, rowvar=False)
    slopes = covariances / np.diag(covariances)
    unexplained = 1 - slopes * slopes.T
    pairs = {}
    for j in range(1, len(plain)):
        k = int(unexplained[j, :j].argmin())
        if CLOSE[0] < unexplained[j, k] < CLOSE[1]:
            pairs[plain[j]] = plain[k], float(slopes[j, k] * ranges[j] / ranges[k])
    return pairs
