"""A rounded response, with each run of ties spread over the cell that was rounded to it.

Kernels then meet no ties, and have no reason to shrink to spikes. The offsets follow the golden
ratio, so they are even over any stretch of the rows, and they keep the mean of each run.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from condens._bandwidth.ties import Ties
from condens._types import Floats

GOLDEN_RATIO = (1 + 5**0.5) / 2


class Unrounded(NamedTuple):
    y: Floats
    half_widths: Floats
    """Half the width of each row's cell."""


def unround(ties: Ties, limits: tuple[float, float]) -> Unrounded:
    """For cells that the ties themselves suggest. Values are reflected into the `limits`."""
    half_widths = _half_widths(ties)
    y = ties.values[ties.of_row] + half_widths * _offsets(ties)
    reflected = 2 * y.clip(*limits) - y
    return Unrounded(reflected.clip(*limits), half_widths)


def unround_whole_numbers(y: Floats) -> Unrounded:
    """For cells of width 1. Each value stays in its own."""
    offsets = _offsets(Ties.find(y, spread=0.0)).clip(-1, 1)
    return Unrounded(y + offsets / 2, np.full(len(y), 0.5))


def _half_widths(ties: Ties) -> Floats:
    """On a lattice the cells meet. A heap's cell grows with the rows that it must have drawn in."""
    values, counts = ties.values, ties.counts
    ordered = np.repeat(values, counts)
    ends = np.cumsum(counts)
    drawn_in = np.maximum(1, counts // 3)
    below = values - ordered.take(ends - counts - drawn_in, mode="clip")
    above = ordered.take(ends - 1 + drawn_in, mode="clip") - values
    below[0], above[-1] = above[0], below[-1]
    return (np.minimum(below, above) / 2 * (counts > 1))[ties.of_row]


def _offsets(ties: Ties) -> Floats:
    """For each row a number from about -1 to 1."""
    order = np.argsort(ties.of_row, kind="stable")
    offsets = np.empty(len(order))
    offsets[order] = 2 * (np.arange(len(order)) * GOLDEN_RATIO % 1) - 1
    return offsets - (np.bincount(ties.of_row, offsets) / ties.counts)[ties.of_row]
