"""From a humped pricing kernel to the share of investors who have switched."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression

from condens._errors import NoEstimateError
from condens._input.arrays import as_floats, read_finite
from condens._report.axes import axes_or_new
from condens._report.summary import Summary, Table
from condens._saving.saved import Saved
from condens._types import Floats, State
from condens.demix._market import NO_SWITCHERS, MarketSwitching, largest_rise
from condens.demix._utility import Kernel, MarketUtility, as_market_utility, owner_of_utility

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SIGNIFICANT = 0.05


def investors(kernel: Kernel | MarketUtility) -> Investors:
    """Explain a pricing kernel's hump by investors who switch between two utilities.

    A kernel that was estimated is first tested for a hump, and the result opens with the verdict.

    Parameters
    ----------
    kernel : pricing kernel or MarketUtility
        A result of `finance.pricing_kernel` or `market_utility`, or any function K(R) that has
        a `support`.

    Returns
    -------
    Investors

    Examples
    --------
    >>> from condens import demix
    >>> hump = lambda x: 1 + 0.3 * np.sin(20 * (x - 1))
    >>> utility = demix.market_utility(np.ones_like, hump, anchor=(1, 0, 1), x_range=(0.8, 1.2))
    >>> np.round(investors(utility).zone, 2)
    array([0.92, 1.08])
    """
    utility = as_market_utility(kernel)
    test = getattr(owner_of_utility(kernel), "test_monotone", None)
    return Investors(utility, pvalue=None if test is None else float(test().pvalue))


class Investors(Saved):
    """The share of investors who have switched at each return. Get one from `investors`.

    If the kernel never rises, `family` and `zone` are None and every share is 0.

    Attributes
    ----------
    pvalue : float or None
        That of the kernel's `test_monotone`. Above 0.05 the rise may be error, and the shares then
        describe noise. It is None for a curve that has no such test.
    returns, shares : ndarray
        The share at each of a fine grid of gross returns.
    zone : (float, float) or None
        The returns at which the first and the last investor switch.
    rise : float
        The kernel at the end of the zone over the kernel at its start.
    misfit : float
        The largest error of the mixture's log kernel. It is 0 for a single hump.
    family : MarketSwitching or None
        The investors' two branches.
    utility : MarketUtility
        The market's utility.
    """

    def __init__(self, utility: MarketUtility, pvalue: float | None = None) -> None:
        self.utility = utility
        self.pvalue = pvalue
        self.returns = utility.x
        self.family: MarketSwitching | None = None
        self.zone: tuple[float, float] | None = None
        self.shares = self._flat = self._lower = self._upper = np.zeros_like(utility.x)
        self.rise = 1.0
        self.misfit = 0.0
        if (rise := largest_rise(utility.slopes)) is None:
            return
        self.family = MarketSwitching(utility)
        self.zone = self.family.zone
        self.rise = float(utility.slopes[rise[1]] / utility.slopes[rise[0]])
        self.shares = _shares(self.family, utility)
        # The share grows with the first slope and falls with the second.
        before, after = self.family.log_slopes
        self._flat = _shares(MarketSwitching(utility, (0.0, 0.0)), utility)
        self._lower = _shares(MarketSwitching(utility, (0.0, after)), utility)
        self._upper = _shares(MarketSwitching(utility, (before, 0.0)), utility)
        switched, unswitched = self.family.branch_slopes(utility.u)
        mixed = self.shares * switched + (1 - self.shares) * unswitched
        self.misfit = float(np.abs(np.log(mixed * utility.slopes)).max())

    def share(self, returns: ArrayLike, flat: bool = False) -> Floats:
        """The share who have switched at each gross return; NaN outside the kernel's support.

        Parameters
        ----------
        returns : array_like
            Gross returns.
        flat : bool
            Continue both branches across the zone with slope 0, in place of the fitted slopes.
        """
        return self._at(returns, self._flat if flat else self.shares)

    def band(self, returns: ArrayLike) -> tuple[Floats, Floats]:
        """The least and the greatest share as each assumed slope runs from 0 to its fitted value.

        It shows sensitivity to an assumption that the data cannot check, not sampling error.
        """
        return self._at(returns, self._lower), self._at(returns, self._upper)

    def quantile(self, level: ArrayLike) -> Floats:
        """The gross return at which the share `level` of investors have switched."""
        levels = read_finite(level, "level")
        if np.any((levels < 0) | (levels > 1)):
            raise ValueError(f"level must lie from 0 to 1; got {level!r}.")
        return self._quantile(levels, self.shares)

    def summary(self) -> Summary:
        """Whether there is a hump, the zone, the returns at which investors switch, and caveats."""
        facts: dict[str, object] = {"Returns": "{:.3f} to {:.3f}".format(*self.utility.support)}
        if self.family is None:
            return Summary(self._verdict, facts | {"Switching zone": "none"}, notes=[NO_SWITCHERS])
        facts |= {
            "Switching zone": "{:.3f} to {:.3f}".format(*self.family.zone),
            "Rise of the kernel": f"{self.rise:.3f} times",
            "Largest misfit of log K": f"{self.misfit:.4f}",
            "Slope of log g2' (before)": f"{self.family.log_slopes[0]:.2f}",
            "Slope of log g1' (after)": f"{self.family.log_slopes[1]:.2f}",
        }
        levels = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
        curves = {
            "at return": self.shares,
            "slopes 0": self._flat,
            "earliest": self._upper,
            "latest": self._lower,
        }
        table = Table(
            "share switched",
            [f"{level:.0%}" for level in levels],
            {name: self._quantile(levels, shares) for name, shares in curves.items()},
        )
        notes = [
            "Assumes that nobody has switched below the zone and everybody has above it. The data "
            "cannot check the two slopes; earliest and latest let each fall to 0.",
        ]
        if self.pvalue is None:
            notes.append("The kernel is taken as exact: nothing says whether its rise is real.")
        elif self.pvalue > SIGNIFICANT:
            notes.insert(0, "Error in p and q can account for the rise, and so for these shares.")
        if set(self.family.zone) & set(self.utility.support):
            notes.append(
                "The rise reaches the edge of the kernel's support and may go on beyond it, so "
                "the shares are of those who switch within the support."
            )
        return Summary(self._verdict, facts, [table], notes)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the share against the return, with the sensitivity band, and return the axes."""
        ax = axes_or_new(ax)
        label = "fitted slopes" if self.family else "the kernel never rises: nobody switches"
        (line,) = ax.plot(self.returns, self.shares, label=label)
        if self.family:
            color = line.get_color()
            ax.plot(self.returns, self._flat, "--", color=color, lw=1, label="slopes 0")
            band = self.returns, self._lower, self._upper
            ax.fill_between(*band, color=color, alpha=0.2, lw=0, label="sensitivity band")
        ax.set(xlabel="gross return", ylabel="share who have switched", ylim=(-0.03, 1.03))
        verdict = None if self.pvalue is None else self._verdict.replace(" (", "\n(")
        ax.legend(frameon=False, title=verdict, fontsize="small", title_fontsize="small")
        return ax

    def __repr__(self) -> str:
        if self.zone is None:
            return f"<{self._verdict}: the kernel never rises, so nobody switches>"
        return "<{}: the kernel rises from {:.3f} to {:.3f}>".format(self._verdict, *self.zone)

    def _save(self) -> State:
        return {"utility": self.utility, "pvalue": self.pvalue}

    def _restore(self, state: State) -> None:
        Investors.__init__(self, state["utility"], state["pvalue"])

    @property
    def _verdict(self) -> str:
        if self.zone is None:
            return "No hump to explain"
        if self.pvalue is None:
            return "Switching investors"
        verdict = "No hump to explain" if self.pvalue > SIGNIFICANT else "The hump is significant"
        return f"{verdict} (p = {self.pvalue:.2g})"

    def _at(self, returns: ArrayLike, shares: Floats) -> Floats:
        at = as_floats(returns, "returns")
        return np.interp(at, self.returns, shares, left=np.nan, right=np.nan)

    def _quantile(self, levels: Floats, shares: Floats) -> Floats:
        if self.zone is None:
            raise NoEstimateError(NO_SWITCHERS)
        return np.clip(np.interp(levels, shares, self.returns), *self.zone)


def _shares(family: MarketSwitching, utility: MarketUtility) -> Floats:
    shares = family.share_switched(utility.u, 1 / utility.slopes)
    # A dip within the rise would have investors switch back. Rounding must not move 0 or 1.
    return isotonic_regression(shares.round(10)).x.clip(0, 1)
