"""From coded columns to the points that the regressions and the kernels see."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from condens._estimators.adaptive.derived import Derived
from condens._estimators.adaptive.warp import Warp
from condens._input.columns import Column
from condens._types import Booleans, Floats, Integers, State


@dataclass(frozen=True, kw_only=True)
class Embedding:
    """A point has the numbers, each warped and standardised, and then the unordered levels.

    It has NaN where the coded row has.
    """

    derived: Derived
    columns: Integers
    """The column of `derived.extend` behind each of a point's."""
    warps: list[Warp]
    lower: Floats
    upper: Floats
    """The range of each warped number in training."""

    @classmethod
    def choose(cls, X: Floats, columns: Sequence[Column], identifiers: Sequence[int] = ()) -> Self:
        """An ordered column counts as a number, and so does one with two levels.

        `identifiers` are the places of columns, such as a subject's name, whose levels
        cross-validation hides whole. The spread then allows for an unseen level already, so such a
        level has no effect of its own.
        """
        derived = Derived.choose(X, columns)
        no_effect = {place: columns[place].n_levels for place in identifiers}
        derived = replace(derived, substitutes=no_effect | derived.substitutes)
        levels = [j for j, c in enumerate(columns) if c.kind == "unordered" and c.n_levels > 2]
        numbers, warps, ends = [], [], []
        for j, column in enumerate(derived.extend(X, training=True).T):
            values = column[~np.isnan(column)]
            extremes = np.array([values.min(), values.max()])
            if j not in levels and extremes[0] < extremes[1]:
                numbers.append(j)
                warps.append(Warp.candidates(values, is_response=False)[0].standardising(values))
                ends.append(warps[-1](extremes))
        lower, upper = np.reshape(ends, (-1, 2)).T
        order = np.array(numbers + levels, dtype=np.intp)
        return cls(derived=derived, columns=order, warps=warps, lower=lower, upper=upper)

    @property
    def unordered(self) -> Booleans:
        return np.arange(len(self.columns)) >= len(self.warps)

    def sources(self, width: int) -> Integers:
        """The coded column behind each of a point's. There are `width` coded columns."""
        return np.array(self.derived.sources(width), dtype=np.intp)[self.columns]

    def __call__(self, X: Floats, *, training: bool = False) -> Floats:
        points = self.derived.extend(X, training=training).take(self.columns, axis=1)
        for j, warp in enumerate(self.warps):
            points[:, j] = warp(points[:, j])
        return points

    def clip(self, points: Floats) -> Floats:
        """Move points into the training range."""
        clipped = points.copy()
        numbers = clipped[:, : len(self.warps)]
        numbers.clip(self.lower, self.upper, out=numbers)
        return clipped

    def save(self) -> State:
        return {
            "derived": self.derived.save(),
            "columns": self.columns,
            "warps": [warp.save() for warp in self.warps],
            "lower": self.lower,
            "upper": self.upper,
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(
            derived=Derived.restore(state["derived"]),
            columns=state["columns"],
            warps=[Warp.restore(warp) for warp in state["warps"]],
            lower=state["lower"],
            upper=state["upper"],
        )
