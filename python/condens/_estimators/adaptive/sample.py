"""The training rows, and what cross-validation hides from each.

Invariant: no held-out prediction for a row uses a row of its group, or one within `gap` of it in
time. Kernels hide those rows one query at a time, and other regressions fold by fold.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.ndimage import maximum_filter1d
from scipy.sparse.csgraph import connected_components

from condens._bandwidth.subsample import Subsample, subsample
from condens._estimators.adaptive.warp import Warp
from condens._types import Booleans, Floats, Integers


class Fold(NamedTuple):
    scored: Integers
    hidden: Integers
    """The scored rows, and those that must not help to predict them."""


@dataclass(frozen=True)
class Sample:
    points: Floats
    unordered: Booleans
    """Which columns hold levels with no order."""
    sample_weight: Floats
    """They add up to the effective number of rows."""
    groups: Integers
    times: Floats
    gap: int
    y: Floats | None = None
    """The response as it was given. A subsample keeps its rare huge values."""
    warps: Sequence[Warp] = ()
    """Those that made the first columns."""
    tie: float = 0.0
    """Kernels also hide the rows whose y is closer than this to a row's own."""
    subsamples: dict[int, Subsample] = field(default_factory=dict)
    """By size. They are kept as columns are added, so that every search scores the same rows."""

    @classmethod
    def arrange(
        cls,
        points: Floats,
        unordered: Booleans,
        y: Floats,
        *,
        sample_weight: Floats,
        times: Floats,
        gap: int,
        groups: Integers | None = None,
        warps: Sequence[Warp] = (),
    ) -> tuple[Sample, Integers]:
        """The rows in an order that their values fix, and that order. Copies share a group."""
        keys = np.zeros(len(y))
        for j, column in enumerate(points.T):
            keys += np.sqrt(j + np.pi) * column
        order = np.lexsort((sample_weight, y, keys))
        copies = np.empty(len(y), dtype=np.intp)
        copies[order] = np.cumsum(~_repeats_previous(keys[order], y[order]))
        sample = cls(points, unordered, sample_weight, copies, times, gap, y, warps).take(order)
        if groups is not None:
            sample = replace(sample, groups=_merge_groups(sample.groups, groups[order]))
        return sample, order

    def __len__(self) -> int:
        return len(self.sample_weight)

    def take(self, rows: Integers, sample_weight: Floats | None = None) -> Sample:
        weights = self.sample_weight[rows] if sample_weight is None else sample_weight
        weights = weights / weights.max()
        weights *= weights.sum() / np.square(weights).sum()
        return replace(
            self,
            points=self.points[rows],
            sample_weight=weights,
            groups=self.groups[rows],
            times=self.times[rows],
            y=None if self.y is None else self.y[rows],
            subsamples={},
        )

    def only(self, columns: Integers) -> Sample:
        points, unordered = self.points[:, columns], self.unordered[columns]
        return replace(self, points=points, unordered=unordered, warps=())

    def with_column(self, numbers: Floats) -> Sample:
        points = np.column_stack([self.points, numbers])
        return replace(self, points=points, unordered=np.append(self.unordered, False))

    def thin(self, count: int) -> tuple[Sample, Integers]:
        """At most `count` rows, and their numbers."""
        if len(self) <= count:
            return self, np.arange(len(self))
        if count not in self.subsamples:
            self.subsamples[count] = subsample(
                list(self.points.T),
                count,
                y=self.y,
                sample_weight=self.sample_weight,
                discrete=np.flatnonzero(self.unordered),
            )
        rows, weights, _ = self.subsamples[count]
        return self.take(rows, np.ones(len(rows)) if weights is None else weights), rows

    def folds(self, count: int) -> list[Fold]:
        """Up to `count` folds of whole groups. With a gap they are dealt in stretches of time."""
        labels = self.groups
        if self.gap:
            first_times = np.full(self.groups.max() + 1, np.inf)
            np.minimum.at(first_times, self.groups, self.times)
            stretch = min(4 * self.gap + 1, max(1, len(self) // count))
            labels = (first_times[self.groups] // stretch).astype(np.intp)
        fold_of_row = labels % count
        scored = [np.flatnonzero(fold_of_row == fold) for fold in range(count)]
        return [Fold(rows, self._within_gap(rows)) for rows in scored if len(rows)]

    def _within_gap(self, rows: Integers) -> Integers:
        if not self.gap:
            return rows
        ticks = self.times.astype(np.intp)
        taken = np.zeros(ticks.max() + 1, dtype=bool)
        taken[ticks[rows]] = True
        return np.flatnonzero(maximum_filter1d(taken, 2 * self.gap + 1)[ticks])


def _merge_groups(first: Integers, second: Integers) -> Integers:
    """Rows are in one group if a chain of shared labels joins them. Numbers follow `first`."""
    second = first.max() + 1 + np.unique(second, return_inverse=True)[1]
    size = second.max() + 1
    links = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(size, size))
    return connected_components(links, directed=False)[1][first]


def _repeats_previous(keys: Floats, y: Floats) -> Booleans:
    """Which of the sorted rows are copies. Where x and y take few values, rows agree by chance."""

    def frequencies(labels: Integers) -> Integers:
        return np.bincount(labels)[labels]

    new_x = np.r_[True, keys[1:] != keys[:-1]]
    new_row = new_x | np.r_[True, y[1:] != y[:-1]]
    if new_row.all():
        return ~new_row
    with_same_y = frequencies(np.unique(y, return_inverse=True)[1])
    rivals = np.minimum(frequencies(np.cumsum(new_x)), with_same_y)
    unlikely = (2 * frequencies(np.cumsum(new_row)) > rivals) & (rivals <= max(3, len(y) / 20))
    return ~new_row & unlikely
