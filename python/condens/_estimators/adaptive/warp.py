"""Changes of scale that tame the skewness and the outliers of a predictor or the response."""

from dataclasses import replace

import numpy as np

from condens._backend.warps import Asinh
from condens._bandwidth.rules import MANY_OUTLIERS, VOID, centre_and_spread
from condens._response.log_scale import skewness
from condens._types import Floats

# A logarithm's origin lies beyond the short tail, by these multiples of that tail's last decile.
LOG_OFFSETS = (0.25, 1, 4, 16)
# Up to the first skewness no logarithm is tried, and up to the second none is preferred.
SLIGHT_SKEWNESS, MILD_SKEWNESS = 0.5, 1.0


class Warp(Asinh):
    """A warp that is fitted to some values."""

    @classmethod
    def candidates(cls, values: Floats, *, is_response: bool = True) -> list["Warp"]:
        """A warp that tames outliers alone, and logarithms that draw in the longer tail.

        The plain one comes first if it leaves little skewness, and otherwise the least skewed.
        """
        centre, spread = centre_and_spread(values, outliers=MANY_OUTLIERS if is_response else 0)
        plain = cls(centre, spread)
        if plain(values).std() > 2:
            plain = cls(centre, 4 * spread).bent_over(values)
        skew = skewness(plain(values))
        if abs(skew) <= SLIGHT_SKEWNESS:
            return [plain]
        side = 1 if skew > 0 else -1
        end = float(values.min() if skew > 0 else values.max())
        # A logarithm whose origin lies past an outlier would squeeze the other values together.
        if abs(end - centre) > VOID * spread:
            return [plain]
        decile = float(np.quantile(abs(values[values != end] - end), 0.1))
        offsets = [max(decile, 1e-9 * abs(end)) * offset for offset in LOG_OFFSETS]
        logarithms = [cls(end - side * offset, offset / 4).bent_over(values) for offset in offsets]
        warps = [plain, *logarithms]
        if abs(skew) > MILD_SKEWNESS:
            warps.sort(key=lambda warp: abs(skewness(warp(values))))
        return warps

    def standardising(self, values: Floats) -> "Warp":
        warped = self(values)
        return replace(self, shift=float(warped.mean()), stretch=float(warped.std()))

    def reach(self, values: Floats) -> tuple[float, float]:
        """Twice as far from the origin as the values lie, warped. Only a long tail has one."""
        ends = self(self.origin + 2 * (np.array([values.min(), values.max()]) - self.origin))
        lower, upper = np.where([self.bend[0] < 0, self.bend[1] > 0], ends, [-np.inf, np.inf])
        return float(lower), float(upper)

    def bent_over(self, values: Floats) -> "Warp":
        """This linear warp, bent from half to twice as far from its origin as the values lie."""
        ends = np.outer([0.5, 2], self(np.array([values.min(), values.max()])))
        return replace(self, bend=(float(ends.min()), float(ends.max())))
