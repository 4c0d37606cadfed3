"""A linear trend in the columns' own units: y = a + Σ bⱼ xⱼ, plus an effect of each level.

A skewed column's warp bends a straight line, which the other regressions would have to learn again.
Each slope is shrunk as far as the evidence says, as in `additive_fitter`.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar, Self, cast

from condens._estimators.adaptive.additive import Additive
from condens._estimators.adaptive.additive_fitter import AdditiveFitter
from condens._estimators.adaptive.features import FittedRegression
from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.warp import Warp
from condens._types import Floats, Integers, State


@dataclass(frozen=True)
class LeastSquares:
    kind: ClassVar[str] = "least squares"

    warps: dict[int, Warp]
    """For each column that is bent, the warp that takes its standardised values to a point's."""
    lines: Additive

    @property
    def columns(self) -> Integers:
        return self.lines.columns

    def predict(self, points: Floats, n_jobs: int | None) -> Floats:
        return self.lines.predict(_straightened(points, self.warps), n_jobs)

    def save(self) -> State:
        warps = {column: warp.save() for column, warp in self.warps.items()}
        return {"warps": warps, "lines": self.lines.save()}

    @classmethod
    def restore(cls, state: State) -> Self:
        warps = {column: Warp.restore(warp) for column, warp in state["warps"].items()}
        return cls(warps, Additive.restore(state["lines"]))


class LeastSquaresFitter:
    def __init__(self, sample: Sample) -> None:
        self._warps = {}
        for column, warp in enumerate(sample.warps):
            if warp.bend[0] < warp.bend[1]:
                values = replace(warp, origin=0.0, unit=1.0).inverse(sample.points[:, column])
                centre, spread = float(values.mean()), float(values.std()) or 1.0
                self._warps[column] = replace(warp, origin=-centre / spread, unit=1 / spread)
        straight = replace(sample, points=_straightened(sample.points, self._warps))
        self._fitter = AdditiveFitter(straight, max_knots=2)

    def mean(self, target: Floats) -> FittedRegression:
        lines, held_out = self._fitter.mean(target)
        return FittedRegression(LeastSquares(self._warps, cast(Additive, lines)), held_out)


def _straightened(points: Floats, warps: dict[int, Warp]) -> Floats:
    straight = points.copy()
    for column, warp in warps.items():
        straight[:, column] = warp.inverse(points[:, column])
    return straight
