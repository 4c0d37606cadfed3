"""The scales on which the predictors and the response are smoothed."""

from dataclasses import dataclass, replace

import numpy as np

from condens import _core
from condens._bandwidth.rules import centre_and_spread
from condens._types import Booleans, Floats, Integers

# A query is followed this share of a column's range beyond it, and no farther.
MARGIN = 0.5
# A logarithm's origin lies beyond the short tail, by these multiples of that tail's last decile.
LOG_OFFSETS = (0.25, 1, 4, 16)
# Up to the first skewness no logarithm is tried, and up to the second none is preferred.
SLIGHT_SKEWNESS, MILD_SKEWNESS = 0.5, 1.0


def _skewness(values: Floats) -> float:
    deviations = values - values.mean()
    deviations /= abs(deviations).max()
    squares = deviations * deviations
    return float((squares * deviations).mean() / squares.mean() ** 1.5)


@dataclass(frozen=True)
class Warp:
    """t = (g(u) - shift)/stretch with u = (v - origin)/unit.

    g is asinh over the interval `bend`, and follows its tangents beyond.
    """

    origin: float = 0.0
    unit: float = 1.0
    bend: tuple[float, float] = (0.0, 0.0)
    shift: float = 0.0
    stretch: float = 1.0

    @classmethod
    def candidates(cls, values: Floats) -> list["Warp"]:
        """A warp that tames outliers alone, and logarithms that draw in the longer tail.

        The plain one comes first if it leaves little skewness, and otherwise the least skewed.
        """
        centre, spread = centre_and_spread(values, None)
        plain = cls(centre, spread)
        if plain(values).std() > 2:
            plain = cls(centre, 4 * spread).bent_over(values)
        skewness = _skewness(plain(values))
        if abs(skewness) <= SLIGHT_SKEWNESS:
            return [plain]
        side, end = (1, float(values.min())) if skewness > 0 else (-1, float(values.max()))
        decile = float(np.quantile(abs(values[values != end] - end), 0.1))
        offsets = [max(decile, 1e-9 * abs(end)) * offset for offset in LOG_OFFSETS]
        warps = [plain, *(cls(end - side * o, o / 4).bent_over(values) for o in offsets)]
        if abs(skewness) > MILD_SKEWNESS:
            warps.sort(key=lambda warp: abs(_skewness(warp(values))))
        return warps

    def standardising(self, values: Floats) -> "Warp":
        warped = self(values)
        return replace(self, shift=float(warped.mean()), stretch=float(warped.std()))

    def bent_over(self, values: Floats) -> "Warp":
        """This linear warp, bent from half to twice as far from its origin as the values lie."""
        ends = np.outer([0.5, 2], self(np.array([values.min(), values.max()])))
        return replace(self, bend=(float(ends.min()), float(ends.max())))

    def __call__(self, values: Floats) -> Floats:
        return _core.warp(self, values)[0]

    def slope(self, values: Floats) -> Floats:
        return _core.warp(self, values)[1]


@dataclass(frozen=True)
class Embedding:
    """Takes coded columns to points: the warped ones first, then those with unordered levels."""

    columns: Integers
    warps: list[Warp]
    lower: Floats
    upper: Floats

    @classmethod
    def choose(cls, X: Floats, unordered: Booleans) -> "Embedding":
        """An ordered column counts as a number, and so does one with two levels."""
        levels = [j for j in np.flatnonzero(unordered) if len(np.unique(X[:, j])) > 2]
        numbers = [j for j in range(X.shape[1]) if j not in levels]
        warps = [Warp.candidates(X[:, j])[0].standardising(X[:, j]) for j in numbers]
        ranges = np.column_stack([X.min(axis=0), X.max(axis=0)])
        ends = [warp(ranges[j]) for j, warp in zip(numbers, warps, strict=True)]
        return cls(np.array(numbers + levels, dtype=np.intp), warps, *np.reshape(ends, (-1, 2)).T)

    def __call__(self, X: Floats) -> Floats:
        points = X[:, self.columns]
        for j, warp in enumerate(self.warps):
            points[:, j] = warp(points[:, j])
        return self.clip(points, MARGIN)

    def clip(self, points: Floats, margin: float = 0.0) -> Floats:
        """Move points into the training range, widened by `margin` of itself at each end."""
        room, clipped = margin * (self.upper - self.lower), points.copy()
        numbers = clipped[:, : len(self.warps)]
        numbers.clip(self.lower - room, self.upper + room, out=numbers)
        return clipped
