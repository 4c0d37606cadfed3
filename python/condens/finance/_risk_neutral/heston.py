"""Heston's (1993) model of stochastic volatility. `fourier` has the formulas."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import ArrayLike

from condens._input.arrays import read_positive
from condens._input.scalars import read_choice, read_number
from condens._saving.saved import Saved
from condens._types import Floats, State
from condens.finance._risk_neutral.density import RiskNeutralDensity, implied_vol
from condens.finance._risk_neutral.fourier import HestonLaw, Parameters
from condens.finance._units import DAYS_PER_YEAR, read_days

DEFAULT_TOL = 1e-10
_RANGES = {
    "v0": (0, 100),
    "kappa": (0, 1e4),
    "theta": (0, 100),
    "sigma": (0, 100),
    "rho": (-1, 1),
}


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
            object.__setattr__(self, name, read_number(name, getattr(self, name), *_RANGES[name]))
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
        strike = read_positive(strike, "strike")
        forward = read_positive(forward, "forward")
        names, which = np.unique(np.asarray(kind, dtype=str), return_inverse=True)
        kinds = [read_choice("kind", str(name), ("call", "put", "c", "p")) for name in names]
        side = np.array([1 if name.startswith("c") else -1 for name in kinds])[which]
        intrinsic = np.maximum(side * (forward - strike), 0)
        time_value = forward * self._each_maturity(HestonLaw.price, strike / forward, maturity, tol)
        return read_positive(discount, "discount") * (intrinsic + time_value)

    def implied_vol(
        self, strike: ArrayLike, maturity: ArrayLike, forward: ArrayLike = 1.0
    ) -> Floats:
        """Black volatilities, as fractions; NaN where the price is below 1e-8 of the forward."""
        ratio = read_positive(strike, "strike") / read_positive(forward, "forward")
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
        level = read_positive(np.maximum(level, 1e-200), "level")
        ratio = level / read_positive(forward, "forward")
        return self._each_maturity(HestonLaw.pdf, ratio, maturity, tol) / level

    def density(self, days: float, forward: float = 1.0, spot: float = 1.0) -> RiskNeutralDensity:
        """The risk-neutral density of the gross return over `days` calendar days."""
        days = read_days(days)
        return RiskNeutralDensity(
            law=HestonLaw.of(self._parameters, days / DAYS_PER_YEAR, DEFAULT_TOL, density=True),
            shift=float(np.log(read_positive(forward, "forward") / read_positive(spot, "spot"))),
            method="heston",
            days=days,
            date=None,
            spot=float(spot),
        )

    def _save(self) -> State:
        return {
            "v0": self.v0,
            "kappa": self.kappa,
            "theta": self.theta,
            "sigma": self.sigma,
            "rho": self.rho,
        }

    def _restore(self, state: State) -> None:
        Heston.__init__(self, **state)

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
        tol = read_number("tol", tol, 1e-15, 1e-3)
        k, maturity = np.broadcast_arrays(np.log(moneyness), read_positive(maturity, "maturity"))
        result = np.empty(k.shape)
        for years in np.unique(maturity):
            read_number("maturity (years, not days)", years, 0, 100)
            law = HestonLaw.of(self._parameters, years, tol, density=quantity is HestonLaw.pdf)
            chosen = maturity == years
            result[chosen] = quantity(law, k[chosen])
        return result
