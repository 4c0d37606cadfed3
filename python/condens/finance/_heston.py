"""Heston's model of stochastic volatility: prices and densities."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from condens._saving.saved import Saved
from condens._types import Floats
from condens.finance._black import black_price, price_ceiling
from condens.finance._checks import DAYS_PER_YEAR, choice, horizon, number, positive
from condens.finance._density import RiskNeutralDensity, implied_vol
from condens.finance._fourier import (
    Complexes,
    Exponent,
    Parameters,
    Phases,
    cut_off,
    midpoints,
    table_shape,
    tails,
)
from condens.finance._laws import in_blocks

MOST_NODES = 2**20
DEFAULT_TOL = 1e-10
_RANGES = {
    "v0": (0, 100),
    "kappa": (0, 1e4),
    "theta": (0, 100),
    "sigma": (0, 100),
    "rho": (-1, 1),
}


class HestonLaw:
    """The law of ln(S_T / F) at one maturity.

    The nodes depend on the model alone, so a value does not depend on the others asked for.
    """

    def __init__(self, model: Parameters, maturity: float, tol: float, *, density: bool) -> None:
        maturities = np.array([maturity])
        low, high = tails(model, maturities, tol / 100)
        step, count = midpoints(high - low, cut_off(model, maturities, tol, density=density))
        if count[0] > MOST_NODES:
            raise ValueError(
                f"This Heston model needs over {MOST_NODES} quadrature nodes at maturity "
                f"{maturity:g}: its variance is nearly always 0, or |rho| is too near 1. "
                "Raise tol, v0 or kappa * theta, or lower sigma or |rho|."
            )
        self.limits = float(low[0]), float(high[0])
        self.step, self.shape = float(step[0]), table_shape(int(count[0]), strikes=1000)
        self.u = (np.arange(self.shape[0] * self.shape[1]) + 0.5) * self.step
        self.spread = float(np.sqrt(model.mean_variance(maturity)))
        self.transform = np.exp(Exponent(model, self.u - 0.5j, maturity).value)

    def pdf(self, x: Floats) -> Floats:
        return np.maximum(self._sum(self.transform, x, -0.5), 0)

    def cdf(self, x: Floats) -> Floats:
        correction = self._sum(self._gap_to_black() * (0.5 - 1j * self.u), x, -0.5)
        return np.clip(ndtr(x / self.spread + self.spread / 2) + correction, 0, 1)

    def price(self, k: Floats) -> Floats:
        price = black_price(k, self.spread) + self._sum(self._gap_to_black(), k, 0.5)
        return np.clip(price, 0, price_ceiling(k))

    def growth(self) -> float:
        return 1.0

    def _gap_to_black(self) -> Complexes:
        a = self.u**2 + 0.25
        return (np.exp(-(self.spread**2) / 2 * a) - self.transform) / a

    def _sum(self, coefficients: Complexes, k: Floats, power: float) -> Floats:
        """exp(power * k) times the Fourier sum; 0 beyond the limits, where only aliases remain."""
        inside = np.clip(k, *self.limits)
        total = in_blocks(
            lambda k: Phases(k, self.step, self.shape).sum(coefficients), inside, 8 * self.shape[0]
        )
        return np.where(k == inside, np.exp(power * inside) * total, 0.0)


@dataclass(frozen=True)
class Heston(Saved):
    """Heston's model, in which the variance V of the index is itself random.

    dV = kappa (theta - V) dt + sigma sqrt(V) dW, and W has correlation rho with the index.

    Parameters
    ----------
    v0 : float
        Today's variance a year: 0.04 for a volatility of 20%.
    kappa : float
        The speed at which the variance reverts to `theta`.
    theta : float
        The long-run variance.
    sigma : float
        The volatility of the variance. At 0 the model is Black's.
    rho : float
        The correlation between the index and its variance.

    Examples
    --------
    >>> model = Heston(v0=0.04, kappa=2.0, theta=0.04, sigma=0.6, rho=-0.7)
    >>> model.implied_vol([90, 100, 110], 0.5, forward=100).round(3)
    array([0.217, 0.178, 0.147])
    """

    v0: float
    kappa: float
    theta: float
    sigma: float
    rho: float

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            object.__setattr__(self, name, number(name, getattr(self, name), *_RANGES[name]))
        if self.v0 == 0 and self.kappa * self.theta == 0:
            raise ValueError("v0 or kappa * theta must be positive, or the index never moves")

    def price(
        self,
        strike: ArrayLike,
        maturity: ArrayLike,
        forward: ArrayLike = 1.0,
        discount: ArrayLike = 1.0,
        kind: ArrayLike = "call",
        *,
        tol: float = DEFAULT_TOL,
    ) -> Floats:
        """Prices of European options, always within the no-arbitrage bounds.

        Parameters
        ----------
        strike, maturity, forward, discount : array_like
            The maturity is in years, and `discount` is the discount factor. All broadcast.
        kind : {"call", "put"} or array_like of them
        tol : float
            The absolute error allowed, as a share of the forward.
        """
        strike, forward = positive("strike", strike), positive("forward", forward)
        names, which = np.unique(np.asarray(kind, dtype=str), return_inverse=True)
        sides = [
            -1 if "p" in choice("kind", str(n), ("call", "put", "c", "p")) else 1 for n in names
        ]
        intrinsic = np.maximum(np.array(sides)[which] * (forward - strike), 0)
        time_value = forward * self._each_maturity(HestonLaw.price, strike / forward, maturity, tol)
        return positive("discount", discount) * (intrinsic + time_value)

    def implied_vol(
        self, strike: ArrayLike, maturity: ArrayLike, forward: ArrayLike = 1.0
    ) -> Floats:
        """Black volatilities, as fractions; NaN where the price is below 1e-8 of the forward."""
        ratio = positive("strike", strike) / positive("forward", forward)
        price = self._each_maturity(HestonLaw.price, ratio, maturity, 1e-12)
        return implied_vol(*np.broadcast_arrays(np.log(ratio), price, maturity))

    def pdf(
        self,
        level: ArrayLike,
        maturity: ArrayLike,
        forward: ArrayLike = 1.0,
        *,
        tol: float = DEFAULT_TOL,
    ) -> Floats:
        """The risk-neutral density of the index at `level`, after `maturity` years."""
        # Far below the forward the density is exactly 0, as it must be at 0 and below.
        level = positive("level", np.maximum(level, 1e-200))
        ratio = level / positive("forward", forward)
        return self._each_maturity(HestonLaw.pdf, ratio, maturity, tol) / level

    def density(self, days: float, forward: float = 1.0, spot: float = 1.0) -> RiskNeutralDensity:
        """The risk-neutral density of the gross return over `days` calendar days."""
        days = horizon(days)
        return RiskNeutralDensity(
            law=HestonLaw(self._parameters, days / DAYS_PER_YEAR, DEFAULT_TOL, density=True),
            shift=float(np.log(positive("forward", forward) / positive("spot", spot))),
            method="heston",
            days=days,
            date=None,
            spot=float(spot),
        )

    @property
    def _parameters(self) -> Parameters:
        # The formulas reach their limit at kappa = 0 from any tiny kappa.
        return Parameters(self.v0, max(self.kappa, 1e-30), self.theta, self.sigma, self.rho)

    def _each_maturity(
        self,
        quantity: Callable[[HestonLaw, Floats], Floats],
        moneyness: Floats,
        maturity: ArrayLike,
        tol: float,
    ) -> Floats:
        tol = number("tol", tol, 1e-15, 1e-3)
        k, maturity = np.broadcast_arrays(np.log(moneyness), positive("maturity", maturity))
        result = np.empty(k.shape)
        for years in np.unique(maturity):
            number("maturity (years, not days)", years, 0, 100)
            law = HestonLaw(self._parameters, years, tol, density=quantity is HestonLaw.pdf)
            chosen = maturity == years
            result[chosen] = quantity(law, k[chosen])
        return result
