"""Two views of where y is likely to lie, as a predictor moves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from condens._input.scalars import read_levels
from condens._report.axes import axes_or_new
from condens._response.fill_values import find_fill_values
from condens._types import Floats
from condens.plot._response import response_scale
from condens.plot._scales import INK, blues
from condens.plot._sweep import Sweep

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A far, round value that has this probability somewhere is drawn, though it squeezes the rest.
MIN_DRAWN_PROBABILITY = 0.1


def hdr(
    model: Any,
    x: Any = None,
    *,
    levels: float | Sequence[float] = (0.5, 0.95),
    column: Any = None,
    at: Mapping[Any, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Bars over the highest-density regions that hold the probabilities `levels`, and the mode.

    A point mass that stands apart is a line, but a rare fill value such as -9999 is left out.
    `condens.plot` explains the other arguments.
    """
    sweep = Sweep(model, x=x, column=column, at=at, count=24)
    scale = response_scale(sweep.portrait)
    descending = np.unique(levels)[::-1].tolist()
    regions = [sweep.dist.hdr(level) for level in descending]
    hidden = _rare_fill_values(sweep, np.vstack(regions[0]).ravel())
    ax = axes_or_new(ax)
    ax.use_sticky_edges = False
    width = (0.5 if sweep.is_discrete else 0.75) * sweep.spacing
    # A bar covers the cells of its whole numbers.
    cell = np.array([-0.5, 0.5]) * scale.step
    for level, rows, shade in zip(descending, regions, blues(0.3, 0.7, len(regions)), strict=True):
        places = np.repeat(sweep.places, [len(intervals) for intervals in rows])
        ends = np.vstack(rows)
        is_shown = ~np.isin(ends, hidden).all(axis=1)
        places = places[is_shown]
        lower, upper = scale.places(ends[is_shown] + cell).T
        ax.bar(places, upper - lower, width, lower, color=shade, label=f"{100 * level:g}%")
        if (is_mass := lower == upper).any():
            centres = places[is_mass]
            ax.hlines(lower[is_mass], centres - width / 2, centres + width / 2, color=shade, lw=3)
    ax.plot(sweep.places, scale.places(sweep.dist.mode()), "o", ms=3.5, color=INK, label="mode")
    ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    scale.label(ax.yaxis)
    sweep.label(ax, ax.xaxis)
    return ax


def _rare_fill_values(sweep: Sweep, ends: Floats) -> Floats:
    values = find_fill_values(ends)[:, None]
    jumps = sweep.dist.cdf(values) - sweep.dist.cdf(np.nextafter(values, -np.inf))
    return values[(jumps < MIN_DRAWN_PROBABILITY).all(axis=1), 0]


def quantiles(
    model: Any,
    x: Any = None,
    *,
    levels: float | Sequence[float] = (0.05, 0.25, 0.5, 0.75, 0.95),
    column: Any = None,
    at: Mapping[Any, Any] | None = None,
    points: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """A curve for the quantile at each of `levels`. Those nearer the median are darker.

    With `points`, a model of one continuous predictor shows up to 1,000 of its training rows.
    `condens.plot` explains the other arguments.
    """
    descending = np.unique(read_levels("levels", levels))[::-1]
    sweep = Sweep(model, x=x, column=column, at=at, count=200)
    scale = response_scale(sweep.portrait)
    curves = scale.places(sweep.dist.ppf(descending[:, None]))
    ax = axes_or_new(ax)
    shades = blues(1.0, 0.4, 51)
    style: dict[str, Any] = {"drawstyle": "steps-mid"} if scale.step else {}
    if sweep.is_discrete:
        style = {"ls": "", "marker": "_", "ms": 16, "mew": 2}
    for level, curve in zip(descending.tolist(), curves, strict=True):
        shade = shades[round(100 * abs(level - 0.5))]
        ax.plot(sweep.places, curve, color=shade, lw=1.8, label=f"{100 * level:g}%", **style)
    if points:
        # The rows may reach much further than the curves, and must not squeeze them.
        (left, right), (low, high) = ax.get_xlim(), ax.get_ylim()
        sweep.scatter(ax)
        room = (high - low) / 2
        bottom, top = np.clip(ax.get_ylim(), low - room, high + room)
        ax.set(xlim=(left, right), ylim=(bottom, top))
    ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    scale.label(ax.yaxis)
    sweep.label(ax, ax.xaxis)
    return ax
