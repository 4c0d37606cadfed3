"""The market's utility U, and its inverse ψ, from the densities p and q or from their ratio.

With the pricing kernel K = q/p, U(x) = U(x0) + κ ∫ K from x0 to x, where κ = U'(x0) / K(x0)
(Härdle and Ritov, 2007). U increases, so one table of (x, U) serves ψ too.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import cumulative_simpson
from scipy.interpolate import CubicHermiteSpline, PchipInterpolator

from condens._errors import NotIdentifiedError
from condens._input.arrays import read_finite, read_range
from condens._input.scipy_laws import Law
from condens._saving.names import public
from condens._saving.saved import Saved
from condens._types import Floats, State
from condens.demix._inputs import Range, evaluate

NODES = 4097
TAIL = 1e-3  # By default, the mass that p and q may each have beyond either end of the range.


@public
class Anchor(NamedTuple):
    """The utility and its slope at one outcome: the two numbers that p and q leave open.

    Any tuple of three numbers serves. Every mixture of the exponential or the power family has
    the anchor (0, 0, 1).

    Attributes
    ----------
    x, utility, slope : float
        An outcome, U(x) and U'(x) > 0.
    """

    x: float
    utility: float
    slope: float


class Kernel(Protocol):
    """A pricing kernel: K(R) on the range of returns `support`."""

    @property
    def support(self) -> Range: ...

    def __call__(self, returns: ArrayLike, /) -> Floats: ...


class MarketUtility(Saved):
    """The market's utility U. Call it for U(x). Every method is NaN outside the table's range.

    Attributes
    ----------
    x, u, slopes : ndarray
        The table of outcomes, U(x) and U'(x). Read as (u, x), it tabulates ψ.
    """

    def __init__(self, x: Floats, u: Floats, slopes: Floats) -> None:
        self.x = x
        self.u = u
        self.slopes = slopes

    @property
    def support(self) -> Range:
        """The range of outcomes."""
        return float(self.x[0]), float(self.x[-1])

    def __call__(self, x: ArrayLike) -> Floats:
        """U(x). It is NaN outside `support`."""
        return within(self._utility, x)

    def inverse(self, u: ArrayLike) -> Floats:
        """ψ(u), the outcome at which the market has utility u."""
        return within(self._inverse, u)

    def weight(self, x: ArrayLike) -> Floats:
        """w(x) = 1/U'(x), which is p/q up to a constant factor."""
        return within(self._weight, x)

    def inverse_slope(self, u: ArrayLike) -> Floats:
        """ψ'(u), the weight at the outcome ψ(u)."""
        return self.weight(self.inverse(u))

    @cached_property
    def _utility(self) -> CubicHermiteSpline:
        return CubicHermiteSpline(self.x, self.u, self.slopes)

    @cached_property
    def _inverse(self) -> CubicHermiteSpline:
        return CubicHermiteSpline(self.u, self.x, 1 / self.slopes)

    @cached_property
    def _weight(self) -> PchipInterpolator:
        return PchipInterpolator(self.x, 1 / self.slopes)

    def _save(self) -> State:
        return {"x": self.x, "u": self.u, "slopes": self.slopes}

    def _restore(self, state: State) -> None:
        MarketUtility.__init__(self, state["x"], state["u"], state["slopes"])

    def __repr__(self) -> str:
        return f"<MarketUtility on [{self.support[0]:g}, {self.support[1]:g}]>"


def market_utility(
    p: Any,
    q: Any,
    *,
    anchor: tuple[float, float, float] | None = None,
    x_range: Range | None = None,
) -> MarketUtility:
    """The utility whose slope is proportional to q/p.

    Parameters
    ----------
    p, q : distribution or callable
        The observed (physical) and the natural (risk-neutral) law: SciPy distributions, densities
        from `condens.finance`, or functions that give a density up to a constant factor.
    anchor : (x, utility, slope)
        U and U' at one outcome. It has no default, because p and q fix U only up to
        A + B U, and what is inferred about the investors depends on both constants.
    x_range : (float, float), optional
        Where p and q are both well above zero. The default is where their central 99.8% overlap,
        widened to reach the anchor. It is required for functions.

    Returns
    -------
    MarketUtility

    Raises
    ------
    NotIdentifiedError
        If there is no anchor.

    Examples
    --------
    >>> p, q = (lambda x: (1 + 2 * x) * np.exp(-x)), (lambda x: np.exp(-x))
    >>> utility = market_utility(p, q, anchor=(0, 0, 1), x_range=(0, 5))
    >>> print(utility(1.5).round(8), (np.log(4) / 2).round(8))
    0.69314718 0.69314718
    """
    if anchor is None:
        raise NotIdentifiedError(
            "p and q fix the utility only up to A + B U. Pass anchor=(x, U(x), U'(x)): it is "
            "(0, 0, 1) for the exponential and power families, and for a switching family it is "
            "family.utility(x, xi) and its slope, at an x below every switch."
        )
    anchor = read_anchor(anchor)
    lower, upper = _overlap(p, q, anchor) if x_range is None else read_range(x_range, "x_range")
    if not lower <= anchor.x <= upper:
        raise ValueError(f"The anchor's x, {anchor.x:g}, must lie in x_range, {(lower, upper)}.")
    x = np.linspace(lower, upper, NODES)
    return integrate_kernel(x, _density(q, x, "q") / _density(p, x, "p"), anchor)


def integrate_kernel(x: Floats, kernel: Floats, anchor: Anchor) -> MarketUtility:
    """The anchored utility whose slope is proportional to the positive `kernel`."""
    integral = cumulative_simpson(kernel, x=x, initial=0)
    if np.any(np.diff(integral) <= 0):
        raise ValueError(
            f"q/p runs from {kernel.min():.3g} to {kernel.max():.3g}, too steeply to integrate. "
            "Narrow x_range to where p and q are both well above zero."
        )
    free = MarketUtility(x, integral, kernel)
    scale = anchor.slope * free.weight(anchor.x)
    return MarketUtility(x, anchor.utility + scale * (integral - free(anchor.x)), scale * kernel)


def owner_of_utility(market: Any) -> Any:
    """The kernel, if `market` is its `utility` method, and otherwise `market` itself."""
    owner = getattr(market, "__self__", None)
    return owner if owner is not None and market == getattr(owner, "utility", None) else market


def as_market_utility(market: MarketUtility | Kernel) -> MarketUtility:
    """`market` itself, or a kernel's utility, with U' = K and U = 0 at the return nearest 1."""
    market = owner_of_utility(market)
    if isinstance(market, MarketUtility):
        return market
    if not (callable(market) and hasattr(market, "support")):
        raise ValueError(
            "Expected a pricing kernel, its utility, or the result of market_utility; "
            f"got {market!r}."
        )
    x = np.linspace(*read_range(market.support, "The kernel's support"), NODES)
    kernel = _density(market, x, "the kernel")
    origin = float(np.clip(1, x[0], x[-1]))
    return integrate_kernel(x, kernel, Anchor(origin, 0, float(np.interp(origin, x, kernel))))


def read_anchor(anchor: Any) -> Anchor:
    values = read_finite(anchor, "anchor")
    if values.shape != (3,) or values[2] <= 0:
        raise ValueError(f"anchor must be (x, U(x), U'(x)), with U'(x) > 0; got {anchor!r}.")
    return Anchor(*values.tolist())


def continuous_law(distribution: Any, name: str) -> Law:
    law = Law(distribution, name)
    if law.discrete:
        raise ValueError(f"{name} must be a continuous distribution; got a discrete one.")
    return law


def _overlap(p: Any, q: Any, anchor: Anchor) -> Range:
    if not (hasattr(p, "cdf") and hasattr(q, "cdf")):
        raise ValueError("x_range is required unless p and q are both distributions.")
    ends = np.array([Law(law, name).ppf([TAIL, 1 - TAIL]) for law, name in [(p, "p"), (q, "q")]])
    lower, upper = ends[:, 0].max(), ends[:, 1].min()
    if lower >= upper:
        raise ValueError("p and q do not overlap. Are they in the same units?")
    return min(lower, anchor.x), max(upper, anchor.x)


def _density(law: Any, x: Floats, name: str) -> Floats:
    values = evaluate(continuous_law(law, name).pdf if hasattr(law, "cdf") else law, x, name)
    if np.any(values <= 0):
        raise ValueError(
            f"{name} must be positive on all of [{x[0]:g}, {x[-1]:g}], which has to hold the "
            f"anchor, but is not at {x[np.argmax(values <= 0)]:g}."
        )
    return values


def within(spline: Any, at: ArrayLike) -> Floats:
    """The spline's values, and NaN further than rounding beyond its ends."""
    at = np.asarray(at, dtype=float)
    inside = np.clip(at, spline.x[0], spline.x[-1])
    slack = 1e-9 * (spline.x[-1] - spline.x[0])
    return np.where(np.abs(at - inside) <= slack, spline(inside), np.nan)[()]
