"""Small clusters that follow strands of rows, such as the path of a subject over the years.

They are sought only if the residuals' variogram (Matheron 1963, "Principles of geostatistics")
rises steeply over the nearest rows. The clusters are those of single linkage, by Kruskal's
algorithm over each row's nearest neighbours, except that none may grow past a limit.
"""

from __future__ import annotations

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from condens._types import Floats, Integers

MIN_ROWS = 100
# The variogram compares the nearest row with the outer half of this many. The first few are linked.
NEIGHBOURS, LINKED_NEIGHBOURS = 20, 6
# It is steep under this ratio. Independent rows about a smooth mean give 0.9 or more.
STEEP = 0.75
# A cluster has at most this many rows, and this share of all.
MAX_ROWS, MAX_SHARE = 30, 0.05


def find_clusters(points: Floats, residuals: Floats) -> Integers | None:
    """The cluster of each row, if near rows have alike residuals."""
    if len(points) < MIN_ROWS:
        return None
    # Copies are scrambled, so that neither their order in X nor their residuals break ties.
    order = np.lexsort((np.sin(1e6 * residuals), *points.T))
    distances, nearest = KDTree(points[order]).query(points[order], NEIGHBOURS + 1)
    differences = abs(residuals[order][nearest] - residuals[order, None])
    is_other = nearest != np.arange(len(points))[:, None]
    near = differences[:, :2].mean(where=is_other[:, :2])
    if near >= STEEP * differences[:, NEIGHBOURS // 2 + 1 :].mean():
        return None
    clusters = np.empty(len(points), dtype=np.intp)
    linked = np.s_[:, : LINKED_NEIGHBOURS + 1]
    clusters[order] = _link(distances[linked], nearest[linked])
    return clusters


def _link(distances: Floats, nearest: Integers) -> Integers:
    count, neighbours = nearest.shape
    limit = min(MAX_ROWS, MAX_SHARE * count)
    rows, ranks = np.divmod(np.argsort(distances, axis=None, kind="stable"), neighbours)
    clusters = DisjointSet(range(count))
    for row, other in zip(rows.tolist(), nearest[rows, ranks].tolist(), strict=True):
        if clusters.subset_size(row) + clusters.subset_size(other) <= limit:
            clusters.merge(row, other)
    return np.unique([clusters[row] for row in range(count)], return_inverse=True)[1]
