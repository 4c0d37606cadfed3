"""The pricing kernel K = q / p, and the utility and risk aversion that it implies."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline, PchipInterpolator

from condens._errors import NoEstimateError, warn
from condens._saving.saved import Saved
from condens._types import Floats, Seed
from condens.finance import _plot
from condens.finance._checks import choice, number
from condens.finance._density import RiskNeutralDensity
from condens.finance._inference import (
    POINTS,
    Band,
    MonotonicityTest,
    monotonicity_test,
    uniform_band,
)
from condens.finance._physical import PhysicalDensity

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from condens.demix import Investors

KNOTS = 513


class PricingKernel(Saved):
    """The pricing kernel K(R) = q(R) / p(R); call it with gross returns.

    K has mean 1 under p, and the stochastic discount factor is K times the discount factor.
    Every function of R is NaN outside `support`, where the data say nothing.

    Attributes
    ----------
    q : RiskNeutralDensity
    p : PhysicalDensity
    support : tuple of float
        The gross returns that both the quotes and the history cover.
    rise : float
        The largest K(R2) / K(R1) with R1 <= R2 in the support; 1 if K never rises.
    """

    def __init__(self, q: RiskNeutralDensity, p: PhysicalDensity, smooth: bool) -> None:
        self.q, self.p, self.smooth = q, p, smooth
        self._interpolate()

    def _save(self) -> dict[str, Any]:
        # Without the splines, whose layout changes between releases of SciPy.
        return {"q": self.q, "p": self.p, "smooth": self.smooth}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._interpolate()

    def _interpolate(self) -> None:
        q, p = self.q, self.p
        self.support = _support(q, p)
        R = np.geomspace(*self.support, KNOTS)
        numerator = _smoothed_like(p, q, R) if self.smooth else q.pdf(R)
        denominator = p.pdf(R)
        if min(numerator.min(), denominator.min()) < 1e-12:
            gap = R[np.minimum(numerator, denominator).argmin()]
            raise NoEstimateError(
                f"q or p has no mass near R = {gap:.3f}, inside their common range"
            )
        kernel = numerator / denominator
        self.rise = float(np.max(kernel / np.minimum.accumulate(kernel)))
        self._log_kernel = CubicSpline(R, np.log(kernel))
        utility = PchipInterpolator(R, kernel).antiderivative()
        utility.c[-1] -= utility(np.clip(1, *self.support))
        self._utility, self._inverse_utility = utility, PchipInterpolator(utility(R), R)

    def __call__(self, returns: ArrayLike) -> Floats:
        """K at gross returns."""
        return np.exp(_within(self.support, self._log_kernel, returns))

    def utility(self, returns: ArrayLike) -> Floats:
        """The market's utility: the integral of K from 1, or from the support's end nearest 1."""
        return _within(self.support, self._utility, returns)

    def inverse_utility(self, utility: ArrayLike) -> Floats:
        """The gross return that has each utility; NaN beyond the utilities of the support."""
        low, high = self.utility(self.support)
        return np.clip(_within((low, high), self._inverse_utility, utility), *self.support)

    def risk_aversion(self, returns: ArrayLike, kind: str = "relative") -> Floats:
        """Arrow and Pratt's "relative" risk aversion, -R K'/K, or the "absolute" one, -K'/K.

        It is negative where the kernel rises.
        """
        relative = choice("kind", kind, ("relative", "absolute")) == "relative"
        absolute = -_within(self.support, self._log_kernel.derivative(), returns)
        return absolute * np.asarray(returns, dtype=float) if relative else absolute

    def band(self, level: float = 0.95, *, replicates: int | None = None, rng: Seed = 0) -> Band:
        """A bootstrap confidence band for K, uniform over 21 returns that span the support.

        It covers the sampling error of p only: q and the volatility model are taken as right.

        Parameters
        ----------
        level : float
        replicates : int, optional
            By default 499 for "gjr", and 1999 for the other methods.
        rng : int or numpy.random.Generator
            With one integer seed, the bands and tests of one p share one bootstrap.

        Returns
        -------
        Band
            The named tuple (returns, lower, upper).
        """
        level = number("level", level, 0.01, 0.9999)
        return uniform_band(*self._bootstrap(replicates, rng), level)

    def test_monotone(self, *, replicates: int | None = None, rng: Seed = 0) -> MonotonicityTest:
        """Test that K never rises, as it cannot if the market is averse to risk.

        A small p-value says that the hump is not sampling error in p. The arguments, and what is
        taken as right, are those of `band`.
        """
        return monotonicity_test(*self._bootstrap(replicates, rng), self.rise)

    def investors(self) -> Investors:
        """The share of investors who have switched utility at each return, if that makes the hump.

        This is `condens.demix.investors` of the kernel.
        """
        from condens.demix import investors

        return investors(self)

    def plot(self, what: str | None = None, *, ax: Axes | None = None, band: bool = True) -> Any:
        """Draw one picture and return its axes, or all six and return their array.

        Parameters
        ----------
        what : {"history", "smile", "densities", "kernel", "utility", "risk_aversion"}, optional
            By default all of them, or the kernel if `ax` is given.
        ax : matplotlib.axes.Axes, optional
        band : bool
            Whether the kernel is drawn with its 95% band, which needs the bootstrap.
        """
        return _plot.kernel_pictures(self, what, ax, band)

    def __repr__(self) -> str:
        day = self.q.date or self.p.date
        low, high = self.support
        return (
            f"PricingKernel over {self.q.days} days{f' from {day}' if day else ''}: "
            f"{self.q.method} q, {self.p.method} p, R from {low:.3f} to {high:.3f}, "
            f"largest rise {self.rise:.2f}"
        )

    def _bootstrap(self, replicates: int | None, rng: Seed) -> tuple[Floats, Floats, Floats]:
        """The tested returns, K at each, and replicates of the error in ln p there."""
        if replicates is None:
            replicates = self.p.source.replicates
        count = int(number("replicates", replicates, 19, 20_000))
        R = np.geomspace(*self.support, POINTS)
        return R, self(R), self.p._log_errors(R, count, rng)


def _within(ends: tuple[float, float], curve: Callable[[Floats], Floats], at: ArrayLike) -> Floats:
    """`curve` between the ends, allowing for rounding, and NaN beyond them."""
    at = np.asarray(at, dtype=float)
    inside = np.clip(at, *ends)
    return np.where(np.abs(at - inside) <= 1e-12, curve(inside), np.nan)[()]


def _support(q: RiskNeutralDensity, p: PhysicalDensity) -> tuple[float, float]:
    ranges = np.array([q.quoted, q.ppf([0.01, 0.99]), p._bulk()])
    low, high = float(ranges[:, 0].max()), float(ranges[:, 1].min())
    if not low < high * (1 - 1e-6):
        strikes, bulk_q, bulk_p = (f"{a:.3f} to {b:.3f}" for a, b in ranges)
        raise NoEstimateError(
            f"No range of returns is covered by the strikes ({strikes}), by q ({bulk_q}) "
            f"and by p ({bulk_p})"
        )
    return low, high


def _smoothed_like(p: PhysicalDensity, q: RiskNeutralDensity, R: Floats) -> Floats:
    """The density of q at R, after the smoothing that the sample of p had."""
    x = np.log(R) - p.shift
    edges = np.arange(*p.smoother.reaching(x[0], x[-1]), p.smoother.step / 4)
    masses = np.diff(q.cdf(np.exp(edges + p.shift)))
    return p.smoother.smooth((edges[1:] + edges[:-1]) / 2, masses).pdf(x) / R


def pricing_kernel(
    q: RiskNeutralDensity, p: PhysicalDensity, *, smooth: bool = True
) -> PricingKernel:
    """The ratio of the risk-neutral to the physical density of one return.

    Parameters
    ----------
    q : RiskNeutralDensity
        From ``calibrate_heston(chain).density(days)`` or ``mixture_density(chain, days)``.
    p : PhysicalDensity
        From `physical_density`, for the same horizon and date.
    smooth : bool
        Smooth q exactly as p was smoothed. That averages the true kernel, and keeps a monotone
        one monotone. The plain ratio shows a hump even where the true kernel is flat.

    Returns
    -------
    PricingKernel

    Examples
    --------
    >>> from condens import finance
    >>> market = finance.simulate_market("hump")
    >>> q = finance.mixture_density(finance.OptionChain.from_frame(market.quotes), market.days)
    >>> kernel = finance.pricing_kernel(q, finance.physical_density(market.closes, market.days))
    >>> bool(kernel(1.03) > kernel(0.97))
    True
    """
    if not (isinstance(q, RiskNeutralDensity) and isinstance(p, PhysicalDensity)):
        raise ValueError(
            "pricing_kernel takes q, from fit.density(days) or mixture_density, and then p, from "
            f"physical_density; got {type(q).__name__} and {type(p).__name__}"
        )
    if abs(q.days - p.days) > 0.5:
        raise ValueError(f"q is for a horizon of {q.days} days, but p for {p.days} days")
    if q.date and p.date and q.date != p.date:
        raise ValueError(
            f"q is of {q.date}, but p is of {p.date}. Pass date=chain.date to physical_density."
        )
    if q.quoted[0] > 0 and abs(np.log(p.spot / q.spot)) > 0.05:
        warn(
            f"The closes end at {p.spot:g} but the quotes have a spot of {q.spot:g}. Make sure "
            "that the closes are of the same index, and end on the day of the quotes."
        )
    return PricingKernel(q, p._with_premium_over(q.mean()), smooth)
