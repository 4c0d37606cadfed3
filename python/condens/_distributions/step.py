"""The distance between the values of a discrete response. Its law is on the whole numbers."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from condens._input.precision import as_single, replace_alias
from condens._types import Floats

# A value within this share of a multiple of the step, as 3 * 0.1 is, stands for that multiple.
ROUNDING = 1e-7
# Beyond this many steps, a float32 cannot keep the multiples apart.
MAX_SINGLE_COUNT = 1e6


class Step(NamedTuple):
    """A fraction, so that three steps of a tenth are exactly 0.3."""

    numerator: int = 1
    denominator: int = 1
    is_single: bool = False
    """Whether y had the multiples as a float32 has them."""

    @property
    def size(self) -> float:
        return self.numerator / self.denominator

    def exact(self, y: Floats) -> Floats:
        """y with each multiple spelled as `value` spells it, be y a float32 or a double."""
        if self.denominator == 1:
            return y
        with np.errstate(over="ignore"):
            counts = np.round(y / self.size)
            value = self.value(counts)
            alias = self._replace(is_single=not self.is_single).value(counts)
        return replace_alias(y, alias, value)

    def counts(self, y: Floats) -> Floats:
        """y in steps. The result is whole only at a `value`, so rounding cannot move a jump."""
        if self.size == 1:
            return y
        y = self.exact(y)
        with np.errstate(over="ignore"):
            counts = y / self.size
            nearest = np.round(counts)
            at_nearest = self.value(nearest)
        under = np.minimum(counts, np.nextafter(nearest, -np.inf))
        over = np.maximum(counts, np.nextafter(nearest, np.inf))
        return np.select([y < at_nearest, y > at_nearest], [under, over], nearest)

    def forgiving_counts(self, y: Floats) -> Floats:
        """As `counts`, but whole at 3 * 0.1 too, which misses 0.3 only by rounding."""
        counts = self.counts(y)
        if self.denominator == 1:
            return counts
        nearest = np.round(counts)
        return np.where(np.isclose(counts, nearest, rtol=ROUNDING, atol=1e-12), nearest, counts)

    def value(self, counts: Any) -> Any:
        """The inverse of `counts`."""
        if self.size == 1:
            return counts
        values = counts * self.numerator / self.denominator
        if not self.is_single:
            return values
        is_multiple = (counts == np.round(counts)) & (abs(counts) < MAX_SINGLE_COUNT)
        return np.where(is_multiple, as_single(values), values)[()]

    def density(self, probability: Floats) -> Floats:
        """That of a probability which is spread over one step."""
        return probability if self.size == 1 else probability / self.size

    def log_density(self, log_probability: Floats) -> Floats:
        return log_probability if self.size == 1 else log_probability - np.log(self.size)


ONE = Step()
