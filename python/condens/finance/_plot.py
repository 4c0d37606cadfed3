"""Pictures of the way from quotes to kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from condens._report.axes import axes_or_new
from condens._runtime.extras import require
from condens.finance._checks import choice

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from condens.finance._density import RiskNeutralDensity
    from condens.finance._kernel import PricingKernel

PICTURES = ("history", "smile", "densities", "kernel", "utility", "risk_aversion")
RETURN_LABEL = "gross return R"
MOST_LEGEND_ENTRIES = 10


def smiles(densities: Sequence[RiskNeutralDensity], ax: Axes | None) -> Axes:
    """Each density's implied volatilities, through its quotes."""
    ax = axes_or_new(ax)
    shades = require("matplotlib", "plot").colormaps["viridis"](
        np.linspace(0, 0.85, len(densities))
    )
    every = -(-len(densities) // MOST_LEGEND_ENTRIES)
    for index, q in enumerate(densities):
        colour = shades[index] if len(densities) > 1 else "C0"
        low, high = q.quoted if q.quoted[0] > 0 else q.ppf([0.01, 0.99])
        R = np.linspace(low, high, 200)
        label = None if index % every else f"{q.method.capitalize()}, {q.days} days"
        ax.plot(R, 100 * q.implied_vol(R * q.spot), color=colour, lw=1.2, label=label)
        if q.expiry is not None:
            ax.plot(q.expiry.strike / q.spot, 100 * q.expiry.implied_vol, ".", color=colour, ms=4)
    ax.set(title="Quotes and fitted smile", xlabel="strike / spot", ylabel="implied volatility, %")
    ax.legend(frameon=False, fontsize="small")
    return ax


def kernel_pictures(kernel: PricingKernel, what: str | None, ax: Axes | None, band: bool) -> Any:
    """The picture called `what`, or a figure of all of them."""
    if what is None and ax is None:
        pyplot = require("matplotlib.pyplot", "plot")
        _, axes = pyplot.subplots(2, 3, figsize=(11, 6.2), layout="constrained")
        for name, panel in zip(PICTURES, axes.flat, strict=True):
            panel.spines[["top", "right"]].set_visible(False)
            kernel_pictures(kernel, name, panel, band)
        return axes
    what = choice("what", "kernel" if what is None else what, PICTURES)
    ax = axes_or_new(ax)
    R = np.linspace(*kernel.support, 300)
    match what:
        case "history":
            _history(kernel, ax)
        case "smile":
            smiles([kernel.q], ax)
        case "densities":
            _densities(kernel, ax)
        case "kernel":
            _kernel(kernel, ax, band)
        case "utility":
            ax.plot(R, kernel.utility(R))
            ax.set(title="Market utility", xlabel=RETURN_LABEL, ylabel="U(R)")
        case "risk_aversion":
            ax.axhline(0, color="0.7", lw=0.8)
            ax.plot(R, kernel.risk_aversion(R))
            ax.set(title="Relative risk aversion", xlabel=RETURN_LABEL, ylabel="−R K′(R) / K(R)")
    return ax


def _history(kernel: PricingKernel, ax: Axes) -> None:
    history = kernel.p.history
    if history.dates is None:
        ax.plot(np.arange(1 - len(history.closes), 1), history.closes, lw=0.8)
        ax.set_xlabel("trading days from today")
    else:
        ax.plot(history.dates, history.closes, lw=0.8)
        dates = require("matplotlib.dates", "plot")
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    ax.set(title="History of the index", ylabel="close")


def _densities(kernel: PricingKernel, ax: Axes) -> None:
    q, p = kernel.q, kernel.p
    ends = np.array([q.ppf([0.004, 0.998]), p.ppf([0.004, 0.998])])
    R = np.linspace(ends.min(), ends.max(), 400)
    ax.plot(R, q.pdf(R), label=f"q, {q.method}")
    ax.plot(R, p.pdf(R), "--", label=f"p, {p.method}")
    ax.set(title="Risk-neutral q and physical p", xlabel=RETURN_LABEL, ylabel="density")
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False, fontsize="small")


def _kernel(kernel: PricingKernel, ax: Axes, band: bool) -> None:
    R = np.linspace(*kernel.support, 300)
    values = kernel(R)
    ax.axhline(1, color="0.7", lw=0.8)
    (line,) = ax.plot(R, values)
    if band:
        returns, lower, upper = kernel.band()
        label = "95% band (error in p only)"
        ax.fill_between(returns, lower, upper, color=line.get_color(), alpha=0.2, lw=0, label=label)
        ax.legend(frameon=False, fontsize="small")
        # In the tails the band can dwarf the kernel.
        ax.set_ylim(0, 1.05 * min(upper.max(), 2 * values.max()))
    ax.set(title="Pricing kernel", xlabel=RETURN_LABEL, ylabel="K(R)")
