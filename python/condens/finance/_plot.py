"""Pictures of the way from quotes to kernel."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from condens._report.axes import axes_or_new
from condens._runtime.extras import require
from condens._types import Floats
from condens.finance._inference import Band
from condens.finance._real_world.history import History
from condens.finance._returns import ReturnDensity

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RETURN_LABEL = "gross return R"


def panels() -> Any:
    """The axes of a new figure, in two rows of three."""
    pyplot = require("matplotlib.pyplot", "plot")
    _, axes = pyplot.subplots(2, 3, figsize=(11, 6.2), layout="constrained")
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return axes


def history(history: History, ax: Axes | None) -> Axes:
    ax = axes_or_new(ax)
    if history.dates is None:
        ax.plot(np.arange(1 - len(history.closes), 1), history.closes, lw=0.8)
        ax.set_xlabel("trading days from today")
    else:
        ax.plot(history.dates, history.closes, lw=0.8)
        dates = require("matplotlib.dates", "plot")
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    ax.set(title="History of the index", ylabel="close")
    return ax


def densities(q: ReturnDensity, p: ReturnDensity, ax: Axes | None) -> Axes:
    ax = axes_or_new(ax)
    ends = np.array([q.ppf([0.004, 0.998]), p.ppf([0.004, 0.998])])
    R = np.linspace(ends.min(), ends.max(), 400)
    ax.plot(R, q.pdf(R), label=f"q, {q.method}")
    ax.plot(R, p.pdf(R), "--", label=f"p, {p.method}")
    ax.set(title="Risk-neutral q and physical p", xlabel=RETURN_LABEL, ylabel="density")
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False, fontsize="small")
    return ax


def kernel(R: Floats, values: Floats, band: Band | None, ax: Axes | None) -> Axes:
    ax = _curve(R, values, band, ax, neutral=1)
    ax.set(title="Pricing kernel", xlabel=RETURN_LABEL, ylabel="K(R)")
    if band is not None:  # In the tails the band can dwarf the kernel.
        ax.set_ylim(0, 1.05 * min(band.upper.max(), 2 * values.max()))
    return ax


def utility(R: Floats, values: Floats, ax: Axes | None) -> Axes:
    ax = axes_or_new(ax)
    ax.plot(R, values)
    ax.set(title="Market utility", xlabel=RETURN_LABEL, ylabel="U(R)")
    return ax


def risk_aversion(R: Floats, values: Floats, band: Band | None, ax: Axes | None) -> Axes:
    ax = _curve(R, values, band, ax, neutral=0)
    ax.set(title="Relative risk aversion", xlabel=RETURN_LABEL, ylabel="−R K′(R) / K(R)")
    return ax


def _curve(R: Floats, values: Floats, band: Band | None, ax: Axes | None, neutral: float) -> Axes:
    """A curve in its band, and the level that it has in a market that is neutral to risk."""
    ax = axes_or_new(ax)
    ax.axhline(neutral, color="0.7", lw=0.8)
    (line,) = ax.plot(R, values)
    if band is not None:
        ax.fill_between(*band, color=line.get_color(), alpha=0.2, lw=0, label="95% band")
        ax.legend(frameon=False, fontsize="small")
    return ax
