"""From coded columns to the points that the regressions and the kernels see."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from condens._estimators.adaptive.warp import Warp
from condens._saving.saved import State
from condens._types import Booleans, Floats, Integers

# A query is followed this share of a column's range beyond it, and no farther.
MARGIN = 0.5


@dataclass(frozen=True)
class Embedding:
    """A point has the numbers, each warped and standardised, and then the unordered levels."""

    columns: Integers
    """The coded column behind each of a point's."""
    warps: list[Warp]
    lower: Floats
    upper: Floats
    """The range of each warped number in training."""

    @classmethod
    def choose(cls, X: Floats, unordered: Booleans) -> Self:
        """An ordered column counts as a number, and so does one with two levels."""
        levels = [j for j in np.flatnonzero(unordered) if len(np.unique(X[:, j])) > 2]
        numbers = [j for j in range(X.shape[1]) if j not in levels]
        warps = [Warp.candidates(X[:, j])[0].standardising(X[:, j]) for j in numbers]
        ranges = np.column_stack([X.min(axis=0), X.max(axis=0)])
        ends = [warp(ranges[j]) for j, warp in zip(numbers, warps, strict=True)]
        lower, upper = np.reshape(ends, (-1, 2)).T
        return cls(np.array(numbers + levels, dtype=np.intp), warps, lower, upper)

    @property
    def unordered(self) -> Booleans:
        return np.arange(len(self.columns)) >= len(self.warps)

    def __call__(self, X: Floats) -> Floats:
        points = X[:, self.columns]
        for j, warp in enumerate(self.warps):
            points[:, j] = warp(points[:, j])
        return self.clip(points, MARGIN)

    def clip(self, points: Floats, margin: float = 0.0) -> Floats:
        """Move points into the training range, widened by `margin` of itself at each end."""
        room = margin * (self.upper - self.lower)
        clipped = points.copy()
        numbers = clipped[:, : len(self.warps)]
        numbers.clip(self.lower - room, self.upper + room, out=numbers)
        return clipped

    def save(self) -> State:
        return {
            "columns": self.columns,
            "warps": [warp.save() for warp in self.warps],
            "lower": self.lower,
            "upper": self.upper,
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        warps = [Warp.restore(warp) for warp in state["warps"]]
        return cls(state["columns"], warps, state["lower"], state["upper"])
