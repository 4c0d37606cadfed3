"""Small clusters that follow strands of rows, such as the path of a subject over the years.

This is single linkage, by Kruskal's algorithm over each row's nearest neighbours, except that no
cluster may grow past a limit.
"""

from __future__ import annotations

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from condens._types import Floats, Integers

NEIGHBOURS = 6
# A cluster has at most this many rows, and this share of all.
MAX_ROWS, MAX_SHARE = 30, 0.05


def link_neighbours(points: Floats) -> Integers:
    """The cluster of each row."""
    count = len(points)
    limit = min(MAX_ROWS, MAX_SHARE * count)
    # Equal distances must not be taken in the order of the rows.
    order = np.lexsort(points.T)
    distances, nearest = KDTree(points[order]).query(points[order], NEIGHBOURS + 1)
    rows, ranks = np.divmod(np.argsort(distances, axis=None, kind="stable"), NEIGHBOURS + 1)
    clusters = DisjointSet(range(count))
    for row, other in zip(rows.tolist(), nearest[rows, ranks].tolist(), strict=True):
        if clusters.subset_size(row) + clusters.subset_size(other) <= limit:
            clusters.merge(row, other)
    labels = np.empty(count, dtype=np.intp)
    labels[order] = np.unique([clusters[row] for row in range(count)], return_inverse=True)[1]
    return labels
