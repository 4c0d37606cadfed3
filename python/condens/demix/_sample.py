"""A sample and its natural law q, reduced to a few hundred nodes.

Linear binning (Jones and Lotwick, 1984) shares each point between its two nodes. That keeps the
sum of any function that is linear between them, so the likelihood no longer costs n.
"""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from condens._bandwidth.ties import Ties
from condens._density.linear_binning import bin_linearly
from condens._input.scipy_laws import Law
from condens._types import Floats
from condens.demix._inputs import Range

CELLS = 256
MIN_REPEATS_IF_ROUNDED = 5  # Of the sample's typical value.


class Binned(NamedTuple):
    """The sample's counts and q's masses, both binned linearly on the nodes."""

    nodes: Floats
    counts: Floats
    masses: Floats


def bin_sample(ordered: Floats, q: Law, x_range: Range, cells: int = CELLS) -> Binned:
    """Reduce a sorted sample, and q truncated to `x_range`, to the same nodes."""
    levels = (1 - np.cos(np.linspace(0, np.pi, cells))) / 2
    quantiles = ordered[np.rint(levels * (len(ordered) - 1)).astype(int)]
    nodes = _nodes(quantiles, x_range)
    repeats = np.searchsorted(ordered, quantiles, "right") - np.searchsorted(ordered, quantiles)
    if np.median(repeats) >= MIN_REPEATS_IF_ROUNDED:
        return _bin_rounded(ordered, q, nodes)

    starts = np.searchsorted(ordered, nodes[:-1])
    counts = np.diff(starts, append=len(ordered))
    filled = counts > 0
    sums = np.zeros(len(counts))
    sums[filled] = np.add.reduceat(ordered, starts[filled])
    upper_counts = np.clip((sums - counts * nodes[:-1]) / np.diff(nodes), 0, counts)
    masses, upper_masses = _masses_and_moments(q, nodes)
    _require_mass(q, ordered[starts[filled & (masses == 0)]])
    return Binned(nodes, _to_nodes(counts, upper_counts), _to_nodes(masses, upper_masses))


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


def _nodes(quantiles: Floats, x_range: Range) -> Floats:
    """The quantiles, as many even steps between them, and growing steps out to `x_range`."""
    least, greatest = quantiles[[0, -1]]
    cells = len(quantiles)
    step = (greatest - least) / cells
    below, above = (
        np.geomspace(step, step + gap, cells // 4 if gap > step else 2) - step
        for gap in (least - x_range[0], x_range[1] - greatest)
    )
    even = np.linspace(least, greatest, cells + 1)
    nodes = np.sort(np.concatenate([least - below, quantiles, even, greatest + above]))
    nodes = nodes[np.diff(nodes, prepend=-np.inf) > 1e-12 * np.abs(nodes)]
    nodes[[0, -1]] = x_range
    return nodes


def _bin_rounded(ordered: Floats, q: Law, nodes: Floats) -> Binned:
    """Round q as the sample was rounded. Otherwise each heap would pass for a peak of w."""
    ties = Ties.find(ordered)
    values = ties.values
    padded = np.pad(values, 1, "reflect", reflect_type="odd")
    edges = np.clip((padded[1:] + padded[:-1]) / 2, nodes[0], nodes[-1])
    masses, moments = _masses_and_moments(q, edges)
    _require_mass(q, values[masses == 0])
    centroids = edges[:-1] + np.diff(edges) * moments / np.where(masses > 0, masses, 1)
    positions = np.interp(centroids, nodes, np.arange(len(nodes)))
    binned = (bin_linearly(positions, weights, len(nodes)) for weights in (ties.counts, masses))
    return Binned(nodes, *binned)


def _masses_and_moments(q: Law, edges: Floats) -> tuple[Floats, Floats]:
    """q's mass in each cell, and that times how far through the cell its centroid lies."""
    # Simpson's rule on q's cdf. It stays accurate where the density is steep or unbounded.
    halves = np.interp(np.arange(2 * len(edges) - 1) / 2, np.arange(len(edges)), edges)
    left, right = cell_masses(q, halves).reshape(-1, 2).T
    return left + right, (left + 5 * right) / 6


def _require_mass(q: Law, suspects: Floats) -> None:
    """Refuse observations that q rules out. A cell's mass may also be 0 by rounding alone."""
    if len(suspects) and len(impossible := suspects[q.pdf(suspects) == 0]):
        raise ValueError(
            f"x holds the value {impossible[0]:g}, where q has no mass. Is it a code for a "
            "missing value, or in other units?"
        )


def _to_nodes(totals: Floats, upper_parts: Floats) -> Floats:
    """Give each cell's upper part to its upper node, and the rest to its lower."""
    return np.append(totals - upper_parts, 0) + np.append(0, upper_parts)
