"""Laws of a log return: what the densities need of one, and the mixture of normals."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtr

from condens._types import Floats
from condens.finance._black import ROOT_TWO_PI, black_price

BLOCK_SIZE = 2**16


class Law(Protocol):
    """The law of x, the log of the index's last value over a reference value."""

    @property
    def limits(self) -> tuple[float, float]:
        """An interval that holds all the mass, to working accuracy."""

    def pdf(self, x: Floats) -> Floats: ...

    def cdf(self, x: Floats) -> Floats: ...

    def price(self, k: Floats) -> Floats:
        """The mean payoff of a put at each log strike below 0, and of a call at the others."""

    def growth(self) -> float:
        """E exp(x)."""


def in_blocks(function: Callable[[Floats], Floats], x: Floats, width: int) -> Floats:
    """`function(x)`, a few points at a time, where each point needs `width` numbers of memory."""
    size = max(BLOCK_SIZE // width, 16)
    return np.concatenate([function(x[i : i + size]) for i in range(0, max(len(x), 1), size)])


def normal_table(x: Floats, centres: Floats, scale: float) -> Floats:
    """Normal densities, with a row for each x and a column for each centre."""
    z = np.subtract.outer(x / scale, centres / scale)
    return np.exp(-0.5 * z * z) / (scale * ROOT_TWO_PI)


@dataclass(frozen=True, eq=False)
class NormalMixture:
    """Normal laws with one standard deviation, `scale`."""

    centres: Floats
    weights: Floats
    scale: float

    @property
    def limits(self) -> tuple[float, float]:
        return self.centres.min() - 9 * self.scale, self.centres.max() + 9 * self.scale

    def pdf(self, x: Floats) -> Floats:
        return self._average(lambda x: normal_table(x, self.centres, self.scale), x)

    def cdf(self, x: Floats) -> Floats:
        total = self._average(lambda x: ndtr((x[:, None] - self.centres) / self.scale), x)
        return np.minimum(total, 1)

    def price(self, k: Floats) -> Floats:
        log_means = self.centres + self.scale**2 / 2
        return self._average(lambda k: black_price(k[:, None], self.scale, log_means), k)

    def growth(self) -> float:
        return float(self.weights @ np.exp(self.centres + self.scale**2 / 2))

    def _average(self, table: Callable[[Floats], Floats], x: Floats) -> Floats:
        return in_blocks(lambda x: table(x) @ self.weights, x, len(self.centres))
