"""Families of investors, each given by its inverse utility g(u; ξ), which increases with u.

The families are those of Härdle and Ritov (2007), with the corrections that the manual lists.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.differentiate import derivative
from scipy.optimize.elementwise import bracket_root, find_root

from condens._input.scalars import read_number
from condens._saving.saved import Saved
from condens._types import Floats, State


class Family(Saved, ABC):
    """Investors who differ in one number, ξ. Subclass it to bring your own.

    Only `inverse_utility` is required. `slope` and `utility` are found numerically unless you
    give their formulas, which is faster. Every method broadcasts its two arguments.

    Examples
    --------
    >>> class Quadratic(Family):
    ...     def inverse_utility(self, u, xi):
    ...         return u + xi * u**2
    >>> print(Quadratic().utility(3.0, 2.0).round(9))
    1.0
    """

    @abstractmethod
    def inverse_utility(self, u: ArrayLike, xi: ArrayLike) -> Floats:
        """g(u; ξ), the outcome at which investor ξ has utility u. It must increase with u."""

    def slope(self, u: ArrayLike, xi: ArrayLike) -> Floats:
        """The derivative of g(u; ξ) in u."""
        return _derivative(self.inverse_utility, u, xi)

    def utility(self, x: ArrayLike, xi: ArrayLike) -> Floats:
        """U(x; ξ), the inverse of g. It is NaN at an outcome that g never reaches."""
        return _root(lambda u, x, xi: self.inverse_utility(u, xi) - x, x, xi)

    @property
    def identified_moments(self) -> int | None:
        """The number of moments of ξ that fix the mixture, or None if no finite number does."""
        return None

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def _save(self) -> State:
        # A family's attributes are its parameters, and a user's subclass may have any.
        return dict(vars(self))

    def _restore(self, state: State) -> None:
        vars(self).update(state)


@dataclass(frozen=True)
class Exponential(Family):
    """g(u; ξ) = (exp(uξ) - 1)/ξ: investors with the logarithmic utility log(1 + ξx)/ξ.

    The distribution of ξ is identified, but is learnt more slowly than any power of the sample
    size. Its mean, and the weight, are learnt well.
    """

    def inverse_utility(self, u: ArrayLike, xi: ArrayLike) -> Floats:
        return _over_xi(np.expm1, u, xi)

    def slope(self, u: ArrayLike, xi: ArrayLike) -> Floats:
        return np.exp(np.multiply(u, xi))

    def utility(self, x: ArrayLike, xi: ArrayLike) -> Floats:
        return _over_xi(np.log1p, x, xi)


@dataclass(frozen=True)
class Power(Family):
    """g(u; ξ) = ((1 + uξ)^α - 1)/(αξ), for 1 + uξ > 0.

    Parameters
    ----------
    alpha : float
        The power, above 1. If it is an integer, a mixture depends on the first α - 1 moments of
        ξ alone, and a fit returns `Moments` in place of a `Mixture`.
    """

    alpha: float

    def __post_init__(self) -> None:
        if read_number("alpha", self.alpha) <= 1:
            raise ValueError(f"alpha must be above 1; got {self.alpha!r}.")

    def inverse_utility(self, u: ArrayLike, xi: ArrayLike) -> Floats:
        return _over_xi(lambda t: np.expm1(self.alpha * np.log1p(t)) / self.alpha, u, xi)

    def slope(self, u: ArrayLike, xi: ArrayLike) -> Floats:
        return np.exp((self.alpha - 1) * np.log1p(np.multiply(u, xi)))

    def utility(self, x: ArrayLike, xi: ArrayLike) -> Floats:
        return _over_xi(lambda t: np.expm1(np.log1p(self.alpha * t) / self.alpha), x, xi)

    @property
    def identified_moments(self) -> int | None:
        return int(self.alpha) - 1 if float(self.alpha).is_integer() else None


class TwoBranches(Family):
    """Investors who switch: g(u; ξ) = min(g2(u), g1(u) + ξ). Subclass it to bring your own.

    Everyone starts on g2. Investor ξ moves to g1 once the gap h = g2 - g1, which must increase,
    passes ξ. Only `branches` is required.
    """

    @abstractmethod
    def branches(self, u: Floats) -> tuple[Floats, Floats]:
        """g1(u) and g2(u)."""

    def branch_slopes(self, u: Floats) -> tuple[Floats, Floats]:
        """The derivatives of g1 and g2."""
        after = _derivative(lambda level: self.branches(level)[0], u)
        before = _derivative(lambda level: self.branches(level)[1], u)
        return after, before

    def gap(self, u: ArrayLike) -> Floats:
        """h(u), the ξ of the investor who switches at utility u."""
        after, before = self.branches(np.asarray(u, dtype=float))
        return before - after

    def switch_point(self, xi: ArrayLike) -> Floats:
        """The outcome x at which investor ξ switches. It is NaN if there is none."""
        return self.branches(_root(lambda u, xi: self.gap(u) - xi, xi))[1]

    def share_switched(self, u: ArrayLike, market_slope: ArrayLike) -> Floats:
        """F(h(u)) = (g2' - ψ')/h', the share who have switched, from the market's ψ'(u)."""
        after, before = self.branch_slopes(np.asarray(u, dtype=float))
        if np.any(before <= after):
            raise ValueError("The gap g2 - g1 must increase at every u that is given.")
        return (before - np.asarray(market_slope, dtype=float)) / (before - after)

    def inverse_utility(self, u: ArrayLike, xi: ArrayLike) -> Floats:
        after, before = self.branches(np.asarray(u, dtype=float))
        return np.minimum(before, np.add(after, xi))

    def slope(self, u: ArrayLike, xi: ArrayLike) -> Floats:
        after, before = self.branch_slopes(np.asarray(u, dtype=float))
        return np.where(np.greater(self.gap(u), xi), after, before)


def check_family(family: object) -> None:
    if not isinstance(family, Family):
        raise ValueError(
            "family must be Exponential(), Power(alpha), Switching(alpha1, alpha2, c) or an "
            f"instance of your own subclass of demix.Family; got {family!r}."
        )


def _over_xi(fn: Callable[[Floats], Floats], value: ArrayLike, xi: ArrayLike) -> Floats:
    """fn(value ξ)/ξ, and its limit at ξ = 0, for an fn with fn(0) = 0 and fn'(0) = 1."""
    value, xi = np.asarray(value, dtype=float), np.asarray(xi, dtype=float)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(xi == 0, value, fn(value * xi) / xi)[()]


def _derivative(fn: Callable[..., Floats], u: ArrayLike, *arguments: ArrayLike) -> Floats:
    """fn's slope in u: a central difference, or a forward one at the lower edge of its domain."""
    u = np.asarray(u, dtype=float)
    step = 1e-5 * np.abs(u) + 1e-7 * (min(1, np.abs(u).max()) or 1)
    with np.errstate(invalid="ignore"):
        at_edge = np.isnan(fn(u - step, *arguments))
        # One short step: longer ones would straddle a kink or leave the domain.
        result = derivative(
            fn,
            u,
            args=arguments,
            order=2,
            maxiter=1,
            initial_step=step,
            step_direction=at_edge.astype(int),
        )
    return result.df


def _root(fn: Callable[..., Floats], *arguments: ArrayLike) -> Floats:
    """The zero of an increasing fn(u, *arguments), or NaN."""
    args = tuple(np.asarray(argument, dtype=float) for argument in arguments)
    with np.errstate(all="ignore"):
        # Families often end at u = 0, or fold back below it, so look there only if need be.
        floor = np.where(fn(np.zeros(()), *args) <= 0, 0.0, -np.inf)
        search = bracket_root(fn, 0.0, 1.0, xmin=floor, args=args)
        root = find_root(fn, search.bracket, args=args)
    return np.where(root.success, root.x, np.nan)[()]
