"""The picture of a population over its sample."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from condens._report.axes import axes_or_new, literal
from condens._types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GRID_SIZE, MAX_BINS = 400, 60


def draw(
    ax: Axes | None,
    kind: str,
    *,
    name: str,
    sample: Floats,
    population: Callable[[Floats], Floats],
    bulk: Floats,
    known: tuple[float, float],
) -> Axes:
    """The picture spans the `bulk` of the population and of the sample, as far as it is `known`."""
    ends = np.append(np.quantile(sample, [0.001, 0.999]), bulk[np.isfinite(bulk)])
    margin = 0.05 * (np.ptp(ends) or 1)
    lowest, highest = np.clip([ends.min() - margin, ends.max() + margin], *known)
    grid = np.linspace(lowest, highest, GRID_SIZE)
    # A population that has no such curve must fail before a figure is made.
    curve = population(grid)
    ax = axes_or_new(ax)
    if kind == "density":
        bins = min(int(2 * len(sample) ** (1 / 3)) + 1, MAX_BINS)
        counts, edges = np.histogram(sample, bins, range=(ends.min(), ends.max()))
        heights = counts / (len(sample) * np.diff(edges))
        ax.stairs(heights, edges, fill=True, color="0.82", label="as sampled")
        ax.plot(grid, curve, label="population")
    else:
        shares = np.sort(sample).searchsorted(grid, "right") / len(sample)
        ax.step(grid, shares, where="post", color="0.6", label="as sampled")
        ax.step(grid, curve, where="post", label="population")
    ax.set(xlabel=literal(name), ylabel=kind)
    ax.legend(frameon=False)
    return ax
