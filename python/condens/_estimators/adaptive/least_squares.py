"""A linear trend in the columns' own units: y = a + Σ bⱼ xⱼ, plus an effect of each level.

A skewed column's warp bends a straight line, which the other regressions would have to learn again.
Each slope is shrunk as far as the evidence says, as in `additive_fitter`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from condens._estimators.adaptive.additive import Additive
from condens._estimators.adaptive.additive_fitter import AdditiveFitter
from condens._estimators.adaptive.features import FittedRegression
from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.warp import Warp
from condens._saving.saved import State
from condens._types import Floats, Integers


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


def fit_least_squares(sample: Sample, target: Floats, warps: Sequence[Warp]) -> FittedRegression:
    """`warps` made the first columns of `sample`."""
    bent = {}
    for column, warp in enumerate(warps):
        if warp.bend[0] < warp.bend[1]:
            in_units = replace(warp, origin=0.0, unit=1.0)
            values = in_units.inverse(sample.points[:, column])
            spread = float(values.std()) or 1.0
            bent[column] = replace(warp, origin=-float(values.mean()) / spread, unit=1 / spread)
    straight = replace(sample, points=_straightened(sample.points, bent))
    lines, held_out = AdditiveFitter(straight, max_knots=2).mean(target)
    return FittedRegression(LeastSquares(bent, lines), held_out)


def _straightened(points: Floats, warps: dict[int, Warp]) -> Floats:
    straight = points.copy()
    for column, warp in warps.items():
        straight[:, column] = warp.inverse(points[:, column])
    return straight
