"""Linear binning, which shares each point's weight between the two nodes beside it.

The nearer node gets more, so the sum of any function that is linear between the nodes is kept
(Jones and Lotwick, 1984).
"""

from __future__ import annotations

import numpy as np

from condens._types import Floats, Integers


def bin_linearly(positions: Floats, weights: Floats | Integers | float, nodes: int) -> Floats:
    """The weight at each node. `positions` count in nodes, and beyond an end go to that end.

    They may have a sample in each row, and then so does the result.
    """
    positions = positions.clip(0, nodes - 1)
    left = np.minimum(positions.astype(np.intp), nodes - 2)
    to_right = (positions - left) * weights
    totals = np.zeros((*positions.shape[:-1], nodes))
    left += np.arange(0, totals.size, nodes).reshape(*positions.shape[:-1], 1)
    flat = totals.ravel()
    flat += np.bincount(left.ravel(), (weights - to_right).ravel(), flat.size)
    flat[1:] += np.bincount(left.ravel(), to_right.ravel(), flat.size - 1)
    return totals
