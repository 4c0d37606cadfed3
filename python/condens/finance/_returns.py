"""Densities of the gross return R, the underlying at the horizon over the underlying today."""

from __future__ import annotations

import datetime
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize.elementwise import find_root

from condens._density.plain import PlainDensity
from condens._distributions.draws import uniform_levels
from condens._input.arrays import as_floats
from condens._saving.saved import Saved
from condens._types import Floats, Seed, State
from condens.finance._options.black import ROOT_TWO_PI, black_price

BLOCK_SIZE = 2**16


class LogReturnLaw(Protocol):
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

    def variance(self) -> float:
        """The variance of exp(x)."""

    def state(self) -> State:
        """The arguments that rebuild it, as plain values."""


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
    """Normal laws with one standard deviation, `scale`, and weights that sum to 1."""

    centres: Floats
    weights: Floats
    scale: float

    @property
    def limits(self) -> tuple[float, float]:
        return self.centres.min() - 9 * self.scale, self.centres.max() + 9 * self.scale

    def pdf(self, x: Floats) -> Floats:
        return self._density.pdf(x[:, None])

    def cdf(self, x: Floats) -> Floats:
        return self._density.cdf(x[:, None])

    def price(self, k: Floats) -> Floats:
        log_means = self.centres + self.scale**2 / 2
        return in_blocks(
            lambda k: black_price(k[:, None], self.scale, log_means) @ self.weights,
            k,
            width=len(self.centres),
        )

    def growth(self) -> float:
        return float(self.weights @ np.exp(self.centres + self.scale**2 / 2))

    def variance(self) -> float:
        means = np.exp(self.centres + self.scale**2 / 2)
        within = means**2 * np.expm1(self.scale**2)
        return float(self.weights @ (within + (means - self.growth()) ** 2))

    def state(self) -> State:
        return {"centres": self.centres, "weights": self.weights, "scale": self.scale}

    @cached_property
    def _density(self) -> PlainDensity:
        return PlainDensity([self.centres], [self.scale], sample_weight=self.weights)


@dataclass(frozen=True, eq=False, kw_only=True)
class ReturnDensity(Saved):
    """The law of the gross return R over a horizon, where ln R is `shift` plus a draw of `law`."""

    law: LogReturnLaw = field(repr=False)
    shift: float = field(repr=False)
    method: str
    days: float
    date: datetime.date | None
    spot: float

    def pdf(self, returns: ArrayLike) -> Floats:
        """The density at gross returns, such as 1.05 for a gain of 5%."""
        return self._at(returns, lambda R: self.law.pdf(np.log(R) - self.shift) / R, 0.0)

    def cdf(self, returns: ArrayLike) -> Floats:
        """The probability of a gross return of at most `returns`."""
        return self._at(returns, lambda R: self.law.cdf(np.log(R) - self.shift), 1.0)

    def ppf(self, levels: ArrayLike) -> Floats:
        """The quantiles of the gross return; NaN for levels outside [0, 1], as in SciPy."""
        level = as_floats(levels, "levels")
        result = np.select([level == 0, level == 1], [0.0, np.inf], np.nan)
        inside = (level > 0) & (level < 1)
        wanted = level[inside]
        x = np.linspace(*self.law.limits, 129)
        table = np.maximum.accumulate(self.law.cdf(x))
        upper = np.searchsorted(table, wanted).clip(1, len(x) - 1)
        root = find_root(
            lambda x, level: self.law.cdf(x) - level,
            (x[upper - 1], x[upper]),
            args=(wanted,),
            tolerances={"xatol": 1e-12},
        )
        # A level within rounding of 0 or 1 may have no change of sign in its bracket.
        result[inside] = np.exp(self.shift + np.where(root.success, root.x, x[upper]))
        return result[()]

    def mean(self) -> float:
        """The mean gross return."""
        return float(np.exp(self.shift) * self.law.growth())

    def var(self) -> float:
        """The variance of the gross return."""
        return float(np.exp(2 * self.shift) * self.law.variance())

    def std(self) -> float:
        """The standard deviation of the gross return, over the horizon and not a year."""
        return float(np.sqrt(self.var()))

    def rvs(
        self,
        size: int | tuple[int, ...] | None = None,
        random_state: Seed | np.random.RandomState = None,
        *,
        rng: Seed = None,
    ) -> Floats:
        """Random gross returns, of shape `size`.

        `random_state` and `rng` are two names for the seed. Without one, draws follow
        `np.random.seed`, as SciPy's do.
        """
        return self.ppf(uniform_levels((), size, random_state if rng is None else rng))

    def _save(self) -> State:
        return {
            "law": self.law.state(),
            "shift": self.shift,
            "method": self.method,
            "days": self.days,
            "date": self.date,
            "spot": self.spot,
        }

    @staticmethod
    def _at(returns: ArrayLike, function: Callable[[Floats], Floats], at_infinity: float) -> Floats:
        R = as_floats(returns, "returns")
        result = np.select([R <= 0, np.isposinf(R)], [0.0, at_infinity], np.nan)
        inside = (R > 0) & np.isfinite(R)
        result[inside] = function(R[inside])
        return result[()]
