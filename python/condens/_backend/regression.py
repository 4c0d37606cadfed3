"""Predictions of trees and of radial basis functions, from plain arrays."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from condens import _core
from condens._types import Floats, Threads

# A split can tell this many levels of a column apart.
MAX_TREE_LEVELS = 64


class Trees(NamedTuple):
    """The first node of each tree, and then one entry for each node.

    A row goes left if its value in the node's column is under the threshold, or is a level whose
    bit is set in `left_levels`. Both children of a leaf are the leaf itself.
    """

    roots: NDArray[np.uint32]
    columns: NDArray[np.uint32]
    thresholds: NDArray[np.float32]
    left_levels: NDArray[np.uint64]
    left: NDArray[np.uint32]
    right: NDArray[np.uint32]
    values: NDArray[np.float32]


class Forest:
    """The sum of some trees."""

    def __init__(self, trees: Trees) -> None:
        self._core = _core.Forest(trees)

    def predict(self, points: NDArray[np.float32], threads: Threads) -> Floats:
        return self._core.predict(np.ascontiguousarray(points), threads)


class RadialBasis:
    """Σⱼ coefficients[j] exp(-|x - centres[j]|²/2)."""

    def __init__(self, centres: Floats, coefficients: Floats) -> None:
        self._core = _core.RadialBasis(np.ascontiguousarray(centres), coefficients)

    def predict(self, points: Floats, threads: Threads) -> Floats:
        return self._core.predict(np.ascontiguousarray(points), threads)
