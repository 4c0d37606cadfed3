"""Four views of how the density of y changes with a predictor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from condens._backend.model import Model
from condens._estimators.base import ConditionalDensity
from condens._estimators.kde import ConditionalKDE
from condens._report.axes import axes_or_new
from condens._runtime.extras import require
from condens._types import Floats
from condens.plot._sweep import Sweep, response_name, text, y_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK = "#1b2a41"


def stacked(
    model: ConditionalDensity,
    x: Any = None,
    y: Any = None,
    *,
    column: Any = None,
    at: Mapping[Any, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The densities one behind another, each standing on its value of the predictor.

    They share one scale, so that their areas are equal, but the spike of a point mass is cut short.
    `condens.plot` explains the arguments.
    """
    sweep = Sweep(model, x, column, at, count=18)
    y = y_values(model, sweep.dist, y)
    densities = sweep.dist.pdf(y[:, None]).T
    heights = densities.max(axis=1)
    overlap = 2.2 if sweep.column.codes is None else 0.9
    scale = overlap * sweep.spacing / (max(np.median(heights), heights.max() / 2.5) or 1.0)
    ax = axes_or_new(ax)
    shades = _blues(0.2, 0.6, len(densities))
    layers = np.linspace(2, 1, len(densities), endpoint=False)
    for base, density, shade, layer in zip(sweep.places, densities, shades, layers, strict=True):
        ridge = base + scale * density.clip(max=heights.max())
        ax.fill_between(y, base, ridge, color=shade, alpha=0.92, lw=0, zorder=layer)
        ax.plot(y, ridge, color=INK, lw=0.8, zorder=layer)
    ax.set(xlabel=response_name(model), xlim=(y[0], y[-1]))
    sweep.label(ax, ax.yaxis)
    return ax


def hdr(
    model: ConditionalDensity,
    x: Any = None,
    *,
    levels: float | Sequence[float] = (0.5, 0.95),
    column: Any = None,
    at: Mapping[Any, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Bars over the highest-density regions that hold the masses `levels`, and the highest mode.

    `condens.plot` explains the other arguments.
    """
    sweep = Sweep(model, x, column, at, count=24)
    masses = np.unique(levels)[::-1].tolist()
    regions = [sweep.dist.hdr(mass) for mass in masses]
    tops = [
        modes[row.pdf(modes).argmax()]
        for row, modes in zip(sweep.dist, sweep.dist.modes(), strict=True)
    ]
    ax = axes_or_new(ax)
    ax.use_sticky_edges = False
    width = (0.75 if sweep.column.codes is None else 0.5) * sweep.spacing
    shades = _blues(0.3, 0.7, len(masses))
    for mass, rows, shade in zip(masses, regions, shades, strict=True):
        places, (lower, upper) = np.repeat(sweep.places, list(map(len, rows))), np.vstack(rows).T
        ax.bar(places, upper - lower, width, lower, color=shade, label=f"{100 * mass:g}%")
    ax.plot(sweep.places, tops, "o", ms=3.5, color=INK, label="mode")
    ax.set_ylabel(response_name(model))
    ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    sweep.label(ax, ax.xaxis)
    return ax


def heatmap(
    model: ConditionalDensity,
    x: Any = None,
    y: Any = None,
    *,
    column: Any = None,
    at: Mapping[Any, Any] | None = None,
    points: bool = True,
    colorbar: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The density as a colour.

    With `points`, a model of one continuous predictor shows up to 1,000 of its training rows.
    `condens.plot` explains the other arguments.
    """
    sweep = Sweep(model, x, column, at, count=200)
    y = y_values(model, sweep.dist, y)
    densities = sweep.dist.pdf(y[:, None])
    # One sharp density must not take the whole range of colours.
    heights = densities.max(axis=0)
    top = min(heights.max(), 2 * np.quantile(heights, 0.9)) or 1.0
    ax = axes_or_new(ax)
    edges = _edges(sweep.places), _edges(y).clip(y[0], y[-1])
    mesh = ax.pcolormesh(*edges, densities, cmap="Blues", vmin=0, vmax=top, rasterized=True)
    if points:
        sweep.scatter(ax, INK)
    if colorbar:
        bar = ax.figure.colorbar(mesh, ax=ax, extend="max" if top < densities.max() else "neither")
        bar.set_label("density")
    ax.set(ylabel=response_name(model), xlim=edges[0][[0, -1]], ylim=(y[0], y[-1]))
    sweep.label(ax, ax.xaxis)
    return ax


def slices(
    model: ConditionalDensity,
    x: Any = None,
    y: Any = None,
    *,
    level: float | None = 0.95,
    column: Any = None,
    at: Mapping[Any, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The densities at a few values of the predictor, on common axes.

    Each has its confidence band of this `level`, unless that is None or the model has no bands.
    `condens.plot` explains the other arguments.
    """
    sweep = Sweep(model, x, column, at, count=3, trim=0.02)
    y = y_values(model, sweep.dist, y)
    densities, bands = sweep.dist.pdf(y[:, None]).T, None
    if (
        level is not None
        and isinstance(model, ConditionalKDE)
        and isinstance(model._fit.rest.model, Model)
    ):
        bands = np.transpose(model.confidence_band(sweep.rows, y[:, None], level))
    ax = axes_or_new(ax)
    # A band that dwarfs the densities runs off the top. The margin is room for the legend.
    highest = densities.max(axis=1).max()
    top = 1.15 * (highest if bands is None else np.clip(bands.max(), highest, 2.5 * highest)) or 1.0
    for index, (value, density) in enumerate(zip(sweep.values, densities, strict=True)):
        # The space keeps a name that starts with an underscore in the legend.
        (line,) = ax.plot(y, density, lw=1.6, label=f" {sweep.name} = {text(value)}")
        if bands is not None:
            lower, upper = bands[index].clip(max=2 * top).T
            ax.fill_between(y, lower, upper, color=line.get_color(), alpha=0.16, lw=0)
    ax.set(xlabel=response_name(model), ylabel="density", xlim=(y[0], y[-1]))
    ax.set_ylim(min(0, 1.1 * densities.min()), top)
    title = None if bands is None or level is None else f"with {100 * level:g}% bands"
    ax.legend(frameon=False, fontsize="small", title=title, title_fontsize="small")
    sweep.label(ax, None)
    return ax


def _blues(lightest: float, darkest: float, count: int) -> Floats:
    return require("matplotlib", "plot").colormaps["Blues"](np.linspace(lightest, darkest, count))


def _edges(centres: Floats) -> Floats:
    if len(centres) == 1:
        return centres + np.array([-0.5, 0.5])
    padded = np.pad(centres, 1, "reflect", reflect_type="odd")
    return (padded[1:] + padded[:-1]) / 2
