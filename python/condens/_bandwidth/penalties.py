"""A discrete column's bandwidth λ, and the penalty that the core takes in its place.

Between two different levels the log kernel is -rate if they are unordered (Aitchison and Aitken,
1976), and -rate |difference| if they are ordered (Li and Racine, 2007, section 4.5).
"""

from __future__ import annotations

import math

# Stands for the infinite rate of a bandwidth of 0. It is finite so that, where no row has a
# point's level, the other columns still decide the weights.
SEPARATION = 1e6


def pooling(kind: str, levels: int) -> float:
    """The bandwidth λ at which a discrete column has no effect."""
    return 1.0 if kind == "ordered" else 1 - 1 / levels


def rate_of(bandwidth: float, kind: str, levels: int) -> float:
    """The rate of a bandwidth λ from 0 to `pooling`."""
    ratio = bandwidth if kind == "ordered" else bandwidth / ((levels - 1) * (1 - bandwidth))
    return max(-math.log(ratio), 0.0) if ratio > 0 else SEPARATION


def bandwidth_of(rate: float, kind: str, levels: int) -> float:
    """The inverse of `rate_of`."""
    if kind == "ordered":
        return math.exp(-rate)
    odds = (levels - 1) * math.exp(-rate)
    return odds / (1 + odds)
