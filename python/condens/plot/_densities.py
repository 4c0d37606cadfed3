"""Three views of how the density of y changes with a predictor."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from condens._report.axes import axes_or_new
from condens.plot._response import Densities
from condens.plot._scales import INK, blues, edges, text
from condens.plot._sweep import Sweep

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MASS_COLOUR = "#c8501e"
# A point mass with less probability is not drawn.
MIN_MASS = 0.002
# A heatmap marks each point mass at about this many values of the predictor.
MASS_MARKS = 20


def stacked(
    model: Any,
    x: Any = None,
    y: Any = None,
    *,
    column: Any = None,
    at: Mapping[Any, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The densities one behind another, each standing on its value of the predictor.

    They share one scale, so that their areas are their probabilities. A point mass is a stem, which
    would reach the next density's base if it were certain. `condens.plot` explains the arguments.
    """
    sweep = Sweep(model, x=x, column=column, at=at, count=18)
    densities = Densities(sweep.portrait, sweep.dist, y)
    peaks = densities.values.max(axis=1)
    overlap = 0.9 if sweep.is_discrete or densities.is_discrete else 2.2
    usual_peak = peaks.max() if densities.is_discrete else max(np.median(peaks), peaks.max() / 2.5)
    scale = overlap * sweep.spacing / (usual_peak or 1.0)
    ax = axes_or_new(ax)
    shades = blues(0.2, 0.6, len(peaks))
    layers = np.linspace(2, 1, len(peaks), endpoint=False)
    for row, base in enumerate(sweep.places):
        places, ridge = densities.outline(base + scale * densities.values[row])
        ax.fill_between(
            places, base, ridge, color=shades[row], alpha=0.92, lw=0, zorder=layers[row]
        )
        ax.plot(places, ridge, color=INK, lw=0.8, zorder=layers[row])
    rows, masses = np.nonzero(densities.masses >= MIN_MASS)
    if len(rows):
        bases = sweep.places[rows]
        tops = bases + sweep.spacing * densities.masses[rows, masses]
        places = densities.mass_places[masses]
        ax.vlines(places, bases, tops, color=MASS_COLOUR, lw=3, zorder=3, label="point mass")
        ax.legend(fontsize="small", loc="upper right")
    ax.set_xlim(densities.limits)
    densities.scale.label(ax.xaxis)
    sweep.label(ax, ax.yaxis)
    return ax


def heatmap(
    model: Any,
    x: Any = None,
    y: Any = None,
    *,
    column: Any = None,
    at: Mapping[Any, Any] | None = None,
    points: bool = True,
    colorbar: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The density as a colour, and each point mass as a row of discs whose areas show its size.

    With `points`, a model of one continuous predictor shows up to 1,000 of its training rows.
    `condens.plot` explains the other arguments.
    """
    sweep = Sweep(model, x=x, column=column, at=at, count=200)
    densities = Densities(sweep.portrait, sweep.dist, y)
    # One sharp density must not take the whole range of colours.
    peaks = densities.values.max(axis=1)
    top = min(peaks.max(), 2 * np.quantile(peaks, 0.9)) or 1.0
    ax = axes_or_new(ax)
    x_edges = edges(sweep.places.astype(float))
    mesh = ax.pcolormesh(
        x_edges,
        densities.edges,
        densities.values.T,
        cmap="Blues",
        vmin=0,
        vmax=top,
        rasterized=True,
    )
    if points:
        sweep.scatter(ax)
    if len(densities.mass_places):
        _mark_masses(ax, sweep, densities)
    if colorbar:
        bar = ax.figure.colorbar(mesh, ax=ax, extend="max" if top < peaks.max() else "neither")
        bar.set_label(densities.quantity)
    ax.set(xlim=x_edges[[0, -1]], ylim=densities.limits)
    densities.scale.label(ax.yaxis)
    sweep.label(ax, ax.xaxis)
    return ax


def _mark_masses(ax: Axes, sweep: Sweep, densities: Densities) -> None:
    def discs(x: Any, y: Any, probabilities: Any, **options: Any) -> None:
        ax.scatter(x, y, 160 * probabilities, MASS_COLOUR, lw=0, clip_on=False, zorder=3, **options)

    stride = max(len(sweep.places) // MASS_MARKS, 1)
    marked = slice(stride // 2, None, stride)
    x, y = np.meshgrid(sweep.places[marked], densities.mass_places, indexing="ij")
    discs(x, y, densities.masses[marked])
    for probability in 0.1, 0.5:
        discs([], [], probability, label=f"mass of {probability}")
    ax.legend(fontsize="small", loc="upper left")


def slices(
    model: Any,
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
    Point masses are stems, read on a second axis. `condens.plot` explains the other arguments.
    """
    sweep = Sweep(model, x=x, column=column, at=at, count=3, trim=0.02)
    densities = Densities(sweep.portrait, sweep.dist, y)
    bands, title = None, None
    top = densities.values.max()
    if level is not None and sweep.portrait.has_bands:
        bands = np.transpose(model.confidence_band(sweep.rows, densities.y[:, None], level))
        bands = densities.unit * bands
        title = f"with {100 * level:g}% bands"
        # A band that dwarfs the densities runs off the top.
        top = np.clip(bands.max(), top, 2.5 * top)
    # The margin is room for the legend.
    top = 1.15 * top or 1.0

    ax = axes_or_new(ax)
    colours = []
    for row, value in enumerate(sweep.values):
        # The space keeps a name that starts with an underscore in the legend.
        label = f" {sweep.scale.name} = {text(value)}"
        (line,) = ax.plot(*densities.outline(densities.values[row]), lw=1.6, label=label)
        colours.append(line.get_color())
        if bands is not None:
            (places, lower), (_, upper) = map(densities.outline, bands[row].clip(max=2 * top).T)
            ax.fill_between(places, lower, upper, color=line.get_color(), alpha=0.16, lw=0)
    if len(densities.mass_places):
        _stems(ax.twinx(), densities, colours)
    ax.set(ylabel=densities.quantity, xlim=densities.limits)
    ax.set_ylim(min(0, 1.1 * densities.values.min()), top)
    ax.legend(frameon=False, fontsize="small", title=title, title_fontsize="small")
    densities.scale.label(ax.xaxis)
    sweep.label(ax, None)
    return ax


def _stems(ax: Any, densities: Densities, colours: list[Any]) -> None:
    for probabilities, colour in zip(densities.masses, colours, strict=True):
        shown = probabilities >= MIN_MASS
        places, heights = densities.mass_places[shown], probabilities[shown]
        ax.vlines(places, 0, heights, color="0.6", lw=1)
        ax.plot(places, heights, "o", color=colour, clip_on=False)
    ax.set(ylabel="probability of a point mass (dots)", ylim=(0, 1))
    ax.spines["top"].set_visible(False)
