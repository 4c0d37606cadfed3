"""The training rows, and what cross-validation hides from each."""

from dataclasses import dataclass, replace

import numpy as np

from condens._types import Booleans, Floats, Integers


@dataclass(frozen=True)
class Sample:
    """Cross-validation hides from each row its group, and all rows within `gap` of it in time."""

    points: Floats
    continuous: int
    """The columns after this many hold unordered levels."""
    masses: Floats
    groups: Floats
    times: Floats
    gap: int

    @classmethod
    def arrange(
        cls, points: Floats, continuous: int, y: Floats, masses: Floats, times: Floats, gap: int
    ) -> tuple["Sample", Floats]:
        """The rows and their y, in an order that their values fix. Copies share a group."""
        keys = np.zeros(len(y))
        for j, column in enumerate(points.T):
            keys += np.sqrt(j + np.pi) * column
        order = np.lexsort((masses, y, keys))
        groups = np.empty(len(y))
        groups[order] = np.cumsum(~_repeats_previous(keys[order], y[order]))
        return cls(points, continuous, masses, groups, times, gap).take(order), y[order]

    def __len__(self) -> int:
        return len(self.masses)

    def take(self, rows: Integers, masses: Floats | None = None) -> "Sample":
        """Masses are rescaled to add up to their effective number."""
        masses = self.masses[rows] if masses is None else masses
        masses = masses / masses.max()
        masses *= masses.sum() / np.square(masses).sum()
        points, groups, times = self.points[rows], self.groups[rows], self.times[rows]
        return Sample(points, self.continuous, masses, groups, times, self.gap)

    def only(self, columns: Integers) -> "Sample":
        """The sample in some ascending columns."""
        continuous = int(np.count_nonzero(columns < self.continuous))
        return replace(self, points=self.points[:, columns], continuous=continuous)

    def thin(self, count: int) -> tuple["Sample", Integers]:
        """At most `count` rows, evenly spaced by mass, and their numbers."""
        if len(self) <= count:
            return self, np.arange(len(self))
        ends = np.cumsum(self.masses)
        picks = np.searchsorted(ends, (np.arange(count) + 0.5) * (ends[-1] / count))
        rows, repeats = np.unique(picks, return_counts=True)
        return self.take(rows, repeats.astype(float)), rows

    def folds(self, count: int) -> list[Integers]:
        """The rows of folds that keep each group together, or else stretches of time."""
        stretch = min(4 * self.gap + 1, max(1, len(self) // count))
        folds = (self.times // stretch if self.gap else self.groups) % count
        return [np.flatnonzero(folds == fold) for fold in np.unique(folds)]


def _repeats_previous(keys: Floats, y: Floats) -> Booleans:
    """Which of the sorted rows are copies. Where x and y take few values, rows agree by chance."""

    def frequencies(labels: Integers) -> Integers:
        return np.bincount(labels)[labels]

    new_x = np.r_[True, keys[1:] != keys[:-1]]
    new_row = new_x | np.r_[True, y[1:] != y[:-1]]
    with_same_y = frequencies(np.unique(y, return_inverse=True)[1])
    rivals = np.minimum(frequencies(np.cumsum(new_x)), with_same_y)
    unlikely = (2 * frequencies(np.cumsum(new_row)) > rivals) & (rivals <= max(3, len(y) / 20))
    return ~new_row & unlikely
