"""A sample and its natural law q, reduced to a few hundred nodes."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from condens._laws import Law
from condens._types import Floats
from condens.demix._checks import Range

CELLS = 256


class Binned(NamedTuple):
    """The sample's counts and q's masses, both binned linearly on the nodes."""

    nodes: Floats
    counts: Floats
    masses: Floats
    heap: int  # The most observations that share a node, as rounded data do.


def bin_sample(ordered: Floats, q: Law, x_range: Range, cells: int = CELLS) -> Binned:
    """Bin on even steps, on quantiles that crowd into the tails, and on growing steps beyond."""
    levels = (1 - np.cos(np.linspace(0, np.pi, cells))) / 2
    quantiles = ordered[np.rint(levels * (len(ordered) - 1)).astype(int)]
    least, greatest = ordered[0], ordered[-1]
    step = (greatest - least) / cells
    below, above = (
        np.geomspace(step, step + gap, cells // 4 if gap > step else 2) - step
        for gap in (least - x_range[0], x_range[1] - greatest)
    )
    even = np.linspace(least, greatest, cells + 1)
    nodes = np.sort(np.concatenate([least - below, quantiles, even, greatest + above]))
    nodes = nodes[np.diff(nodes, prepend=-np.inf) > 1e-12 * np.abs(nodes)]
    nodes[[0, -1]] = x_range
    heap = np.max(
        np.searchsorted(ordered, quantiles, "right") - np.searchsorted(ordered, quantiles)
    )

    starts = np.searchsorted(ordered, nodes[:-1])
    counts = np.diff(starts, append=len(ordered))
    filled = counts > 0
    sums = np.zeros(len(counts))
    sums[filled] = np.add.reduceat(ordered, starts[filled])
    upper_counts = np.clip((sums - counts * nodes[:-1]) / np.diff(nodes), 0, counts)

    # Simpson's rule on q's cdf. It stays accurate where the density is steep or unbounded.
    halves = np.interp(np.arange(2 * len(nodes) - 1) / 2, np.arange(len(nodes)), nodes)
    left, right = cell_masses(q, halves).reshape(-1, 2).T
    masses = _spread(left + right, (left + 5 * right) / 6)
    return Binned(nodes, _spread(counts, upper_counts), masses, int(heap))


def cell_masses(q: Law, edges: Floats) -> Floats:
    """q's mass between the edges, with its digits kept in the upper tail if q has an `sf`."""
    cumulative = q.cdf(edges)
    masses = np.diff(cumulative)
    if (tail := np.searchsorted(cumulative, 1 - 1e-6)) < len(masses):
        with suppress(ValueError):
            masses[tail:] = -np.diff(q.sf(edges[tail:]))
    if not masses.sum() > 0:
        raise ValueError(
            f"q has no mass from {edges[0]:g} to {edges[-1]:g}, where x lies. "
            "Are they in the same units?"
        )
    return np.maximum(masses, 0)


def _spread(totals: Floats, upper_parts: Floats) -> Floats:
    """Give each cell's upper part to its upper node, and the rest to its lower."""
    return np.append(totals - upper_parts, 0) + np.append(0, upper_parts)
