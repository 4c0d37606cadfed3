"""Ranks, on which a test holds for any law and no outlier can set its result."""

from __future__ import annotations

import numpy as np

from condens._types import Floats, Integers


def centred_ranks(values: Floats) -> Floats:
    """Centred mid-ranks, from -1/2 to 1/2. Missing values share the highest."""
    order = values.argsort()
    edges = run_edges(values[order])
    starts, ends = edges[:-1], edges[1:]
    ranks = np.empty(len(values))
    ranks[order] = ((starts + ends) / (2 * len(values)) - 0.5).repeat(ends - starts)
    return ranks


def run_edges(ordered: Floats) -> Integers:
    """Where each run of equal values starts, then where the last one ends. NaN is one value."""
    is_edge = np.ones(len(ordered) + 1, dtype=bool)
    is_edge[1:-1] = (ordered[:-1] != ordered[1:]) & ~np.isnan(ordered[:-1])
    return is_edge.nonzero()[0]
