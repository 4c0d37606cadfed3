"""The distance between the values of a discrete response. Its law is on the whole numbers."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from condens._types import Floats


class Step(NamedTuple):
    """A fraction, so that three steps of a tenth are exactly 0.3."""

    numerator: int = 1
    denominator: int = 1

    @property
    def size(self) -> float:
        return self.numerator / self.denominator

    def counts(self, y: Floats) -> Floats:
        """y in steps. The result is whole only at a `value`, so rounding cannot move a jump."""
        if self.size == 1:
            return y
        with np.errstate(over="ignore"):
            counts = y / self.size
            nearest = np.round(counts)
            at_nearest = self.value(nearest)
        under = np.minimum(counts, np.nextafter(nearest, -np.inf))
        over = np.maximum(counts, np.nextafter(nearest, np.inf))
        return np.select([y < at_nearest, y > at_nearest], [under, over], nearest)

    def value(self, counts: Any) -> Any:
        """The inverse of `counts`."""
        return counts if self.size == 1 else counts * self.numerator / self.denominator


ONE = Step()
