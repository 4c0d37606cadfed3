"""The pricing kernel K = q / p, and the utility and risk aversion that it implies.

p is a sample smoothed by a kernel H, which flattens its peak. So q is smoothed alike:

    K(x) = ∫ H(x, X) q(X) dX / p(x).

That is an average of the true kernel, and is monotone if the true kernel is. The market's utility
has U' = K (Jackwerth, 2000; Aït-Sahalia and Lo, 2000).
"""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from condens._errors import NoEstimateError
from condens._input.arrays import as_floats
from condens._input.scalars import read_choice, read_number
from condens._saving.saved import Saved
from condens._types import Floats, Seed, State
from condens.demix import Investors, investors
from condens.demix._utility import as_market_utility, within
from condens.finance import _plot
from condens.finance._inference import (
    POINTS,
    Band,
    MonotonicityTest,
    half_widths,
    monotonicity_test,
)
from condens.finance._real_world.density import PhysicalDensity
from condens.finance._real_world.history import MAX_DAILY_FACTOR, read_accept
from condens.finance._returns import normal_table
from condens.finance._risk_neutral.density import RiskNeutralDensity
from condens.finance._risk_neutral.smile_plot import plot_smiles
from condens.finance._units import SAME_HORIZON

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PICTURES = ("history", "smile", "densities", "kernel", "utility", "risk_aversion")
KNOTS = 513
MIN_SPOT_GAP = 0.02
SPOT_GAP_DEVIATIONS = 3  # Quotes taken during the day may be a day's move from the close.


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
        self.q = q
        self.p = p
        self.smooth = smooth
        self.support = _support(q, p)
        R = np.geomspace(*self.support, KNOTS)
        numerator = self._numerator(R)
        denominator = p.pdf(R)
        if min(numerator.min(), denominator.min()) < 1e-12:
            gap = R[np.minimum(numerator, denominator).argmin()]
            raise NoEstimateError(
                f"q or p has no mass near R = {gap:.3f}, inside their common range"
            )
        kernel = numerator / denominator
        self.rise = float(np.max(kernel / np.minimum.accumulate(kernel)))
        self._log_kernel = CubicSpline(R, np.log(kernel))
        self._utility = as_market_utility(self)

    def __call__(self, returns: ArrayLike) -> Floats:
        """K at gross returns."""
        return np.exp(within(self._log_kernel, returns))

    def utility(self, returns: ArrayLike) -> Floats:
        """The market's utility: the integral of K from 1, or from the support's end nearest 1."""
        return self._utility(returns)

    def inverse_utility(self, utility: ArrayLike) -> Floats:
        """The gross return that has each utility; NaN beyond the utilities of the support."""
        return self._utility.inverse(utility)

    def risk_aversion(self, returns: ArrayLike, kind: str = "relative") -> Floats:
        """Arrow and Pratt's "relative" risk aversion, -R K'/K, or the "absolute" one, -K'/K.

        It is negative where the kernel rises.
        """
        return -within(self._log_kernel.derivative(), returns) * _aversion_factor(returns, kind)

    def band(self, level: float = 0.95, *, replicates: int | None = None, rng: Seed = 0) -> Band:
        """A bootstrap confidence band for K, uniform over 21 returns that span the support.

        It allows for the sampling error of p, for the error in today's volatility, and for the
        noise in the quotes. It does not allow for a model of q that misfits, as Heston's may.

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
        level = read_number("level", level, 0.01, 0.9999)
        R = np.geomspace(*self.support, POINTS)
        with np.errstate(over="ignore"):  # A short history may give no upper bound.
            factor = np.exp(half_widths(self._log_errors(R, replicates, rng), level))
        return Band(R, self(R) / factor, self(R) * factor)

    def risk_aversion_band(
        self,
        level: float = 0.95,
        kind: str = "relative",
        *,
        replicates: int | None = None,
        rng: Seed = 0,
    ) -> Band:
        """A uniform confidence band for `risk_aversion`. The other arguments are as in `band`."""
        level = read_number("level", level, 0.01, 0.9999)
        R = np.geomspace(*self.support, POINTS)
        factor = _aversion_factor(R, kind)
        step = 1e-4 * np.ptp(R)
        errors = self._log_errors(np.r_[R - step, R + step], replicates, rng)
        slopes = (errors[:, POINTS:] - errors[:, :POINTS]) / (2 * step)
        estimate = self.risk_aversion(R, kind)
        half_width = factor * half_widths(slopes, level)
        return Band(R, estimate - half_width, estimate + half_width)

    def test_monotone(self, *, replicates: int | None = None, rng: Seed = 0) -> MonotonicityTest:
        """Test that K never rises, as it cannot if the market is averse to risk.

        A small p-value says that the errors which `band` allows for cannot explain the hump. The
        arguments are those of `band`.
        """
        R = np.geomspace(*self.support, POINTS)
        return monotonicity_test(R, self(R), self._log_errors(R, replicates, rng), self.rise)

    def investors(self) -> Investors:
        """Whether there is a hump to explain, and the switching investors who would make it.

        This is `condens.demix.investors` of the kernel. It runs `test_monotone`.
        """
        return investors(self)

    def plot(self, what: str | None = None, *, ax: Axes | None = None, band: bool = True) -> Any:
        """Draw one picture and return its axes, or all six and return their array.

        Parameters
        ----------
        what : {"history", "smile", "densities", "kernel", "utility", "risk_aversion"}, optional
            By default all of them, or the kernel if `ax` is given.
        ax : matplotlib.axes.Axes, optional
        band : bool
            Whether the kernel and the risk aversion get their 95% bands, which need the bootstrap.
        """
        if what is None and ax is None:
            axes = _plot.panels()
            for name, panel in zip(PICTURES, axes.flat, strict=True):
                self.plot(name, ax=panel, band=band)
            return axes
        R = np.linspace(*self.support, 300)
        match read_choice("what", "kernel" if what is None else what, PICTURES):
            case "history":
                return _plot.history(self.p.history, ax)
            case "smile":
                return plot_smiles([self.q], ax)
            case "densities":
                return _plot.densities(self.q, self.p, ax)
            case "kernel":
                return _plot.kernel(R, self(R), self.band() if band else None, ax)
            case "utility":
                return _plot.utility(R, self.utility(R), ax)
            case "risk_aversion":
                limits = self.risk_aversion_band() if band else None
                return _plot.risk_aversion(R, self.risk_aversion(R), limits, ax)

    def __repr__(self) -> str:
        day = self.q.date or self.p.date
        low, high = self.support
        return (
            f"PricingKernel over {self.q.days} days{f' from {day}' if day else ''}: "
            f"{self.q.method} q, {self.p.method} p, R from {low:.3f} to {high:.3f}, "
            f"largest rise {self.rise:.2f}"
        )

    def _save(self) -> State:
        # Without the splines, whose layout changes between releases of SciPy.
        return {"q": self.q, "p": self.p, "smooth": self.smooth}

    def _restore(self, state: State) -> None:
        PricingKernel.__init__(self, **state)

    def _numerator(self, R: Floats) -> Floats:
        """The density of q at R, after the smoothing that the sample of p had."""
        if not self.smooth:
            return self.q.pdf(R)
        smoother = self.p.smoother
        x = np.log(R) - self.p.shift
        edges = np.arange(*smoother.sources(x.min(), x.max()), smoother.step / 4)
        masses = np.diff(self.q.cdf(np.exp(edges + self.p.shift)))
        middles = (edges[1:] + edges[:-1]) / 2
        return masses.sum() * smoother.smooth(middles, masses / masses.sum()).pdf(x) / R

    def _log_errors(self, R: Floats, replicates: int | None, rng: Seed) -> Floats:
        """Replicates of the error in ln K at R, one in each row."""
        if replicates is None:
            replicates = self.p.source.replicates
        count = int(read_number("replicates", replicates, 19, 20_000))
        # A child of the seed, so that the errors of q are independent of those of p.
        (q_rng,) = np.random.default_rng(rng).spawn(1)
        return self._errors_of_q(R, count, q_rng) - self.p._log_errors(R, count, rng)

    def _errors_of_q(self, R: Floats, count: int, rng: np.random.Generator) -> Floats | float:
        """Replicates of the error in the log of the numerator, to first order."""
        if (errors := self.q.errors) is None:
            return 0.0
        log_returns = errors.x + self.q.shift
        if self.smooth:
            centres = self.p.shift + self.p.smoother.shrunk(log_returns - self.p.shift)
            table = normal_table(np.log(R), centres, self.p.smoother.bandwidth)
            directions = table @ errors.directions * (errors.x[1] - errors.x[0])
        else:
            directions = CubicSpline(log_returns, errors.directions)(np.log(R))
        draws = rng.standard_normal((count, directions.shape[1]))
        return draws @ directions.T / (R * self._numerator(R))


def _aversion_factor(returns: ArrayLike, kind: str) -> Floats | float:
    """What turns the absolute risk aversion into that of `kind`."""
    relative = read_choice("kind", kind, ("relative", "absolute")) == "relative"
    return as_floats(returns, "returns") if relative else 1.0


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


def _check_spot(q: RiskNeutralDensity, p: PhysicalDensity) -> None:
    """Refuse closes that end further from the quotes' spot than the days between them explain."""
    days_apart = max(p.history.missing_days, 1)
    deviation = p.history.returns[-20:].std() * np.sqrt(days_apart)
    if abs(np.log(p.spot / q.spot)) > max(MIN_SPOT_GAP, SPOT_GAP_DEVIATIONS * deviation):
        last_day = "" if p.history.dates is None else f" on {p.history.dates[-1]}"
        raise ValueError(
            f"The closes end at {p.spot:g}{last_day}, but the quotes"
            f"{f' of {q.date}' if q.date else ''} have a spot of {q.spot:g}. The closes must be of "
            "the same index, and end on the day of the quotes. If they do, pass accept='spot'."
        )


def pricing_kernel(
    q: RiskNeutralDensity,
    p: PhysicalDensity,
    *,
    smooth: bool = True,
    accept: str | Collection[str] = (),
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
    accept : {"spot"}, optional
        Go on although the last close is far from the quotes' spot, as after a crash during the
        day, or with an index's closes for a fund's options.

    Returns
    -------
    PricingKernel
        If the closes end before the day of the quotes, its `p` is estimated again with the
        quotes' spot as that day's close.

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
    if abs(q.days - p.days) > SAME_HORIZON:
        raise ValueError(f"q is for a horizon of {q.days} days, but p for {p.days} days")
    if q.date and p.date and q.date != p.date:
        raise ValueError(
            f"q is of {q.date}, but p is of {p.date}. Pass date=chain.date to physical_density."
        )
    accepted = read_accept(accept, ("spot",))
    if q.quoted[0] > 0:  # Else q is a model's, and has no real spot.
        if "spot" not in accepted:
            _check_spot(q, p)
        same_units = abs(np.log(q.spot / p.spot)) < np.log(MAX_DAILY_FACTOR)
        if p.history.missing_days and same_units:
            p = p._from_spot(q.spot)
    return PricingKernel(q, p._with_premium_over(q.mean()), smooth)
