"""Small clusters that follow strands of rows, such as the path of a subject over the years.

The clusters are those of single linkage, by Kruskal's algorithm over each row's nearest neighbours,
except that none may grow past a limit. Two tests tell when to seek them.

Along strands the residuals' variogram (Matheron 1963, "Principles of geostatistics") rises steeply
over the nearest rows. So it does among independent rows about a mean with fine detail. But those
fill the space between them, and strands leave voids.
"""

from __future__ import annotations

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from condens._bandwidth.clumps import PROBE_ROWS, probe_rows
from condens._types import Floats, Integers

MIN_ROWS = 100
# The variogram compares the nearest row with the outer half of this many. The first few are linked.
NEIGHBOURS, LINKED_NEIGHBOURS = 20, 6
# It is steep under this ratio. Independent rows about a smooth mean give 0.9 or more.
STEEP = 0.75
# A cluster has at most this many rows, and this share of all. It should hold a long strand whole,
# since hiding too much costs less than hiding too little.
MAX_ROWS, MAX_SHARE = 100, 0.05
# Voids are sought halfway to this neighbour, which is seldom on the row's own strand.
FAR_NEIGHBOUR = 40
# Numbers of rows to probe in turn, each with the emptiness that they must show. Independent rows
# from a smooth density have 0.8 to 1, and most real panels over 1.2.
PROBES = (PROBE_ROWS, 1.0), (400, 1.08)


def find_clusters(points: Floats, max_rows: int = MAX_ROWS) -> Integers:
    """The cluster of each row."""
    # In this order, copies are linked alike wherever they stand in X.
    order = np.lexsort(points.T)
    distances, nearest = KDTree(points[order]).query(points[order], LINKED_NEIGHBOURS + 1)
    clusters = np.empty(len(points), dtype=np.intp)
    clusters[order] = _link(distances, nearest, min(max_rows, MAX_SHARE * len(points)))
    return clusters


def has_steep_variogram(points: Floats, residuals: Floats) -> bool:
    """Whether the nearest rows have residuals far more alike than those of the next ones."""
    if len(points) < MIN_ROWS:
        return False
    # Copies are scrambled, so that neither their order in X nor their residuals break ties.
    order = np.lexsort((np.sin(1e6 * residuals), *points.T))
    _, nearest = KDTree(points[order]).query(points[order], NEIGHBOURS + 1)
    differences = abs(residuals[order][nearest] - residuals[order, None])
    is_other = nearest != np.arange(len(points))[:, None]
    near = differences[:, :2].mean(where=is_other[:, :2])
    return bool(near < STEEP * differences[:, NEIGHBOURS // 2 + 1 :].mean())


def has_voids(points: Floats) -> bool:
    """Whether the points between rows are further from any row than the rows themselves are."""
    return len(points) >= MIN_ROWS and all(
        _emptiness(points, probe_rows(points, min(count, len(points)))) > least
        for count, least in PROBES
    )


def _emptiness(points: Floats, rows: Integers) -> float:
    """The typical ratio of those two distances: a local form of Hopkins and Skellam's index."""
    probes = np.arange(len(rows))
    from_rows = cdist(points[rows], points, "sqeuclidean")
    far = from_rows.argpartition(FAR_NEIGHBOUR)[:, FAR_NEIGHBOUR]
    from_between = cdist((points[rows] + points[far]) / 2, points, "sqeuclidean")
    from_rows[probes, rows] = from_between[probes, rows] = from_between[probes, far] = np.inf
    # Two rows can still coincide, if they lie as far out as a sentinel does.
    own, between = (squares.min(axis=1) + 1e-300 for squares in (from_rows, from_between))
    log_ratios = (np.log(between) - np.log(own)) / 2
    return float(np.exp(log_ratios.clip(-2, 2).mean()))


def _link(distances: Floats, nearest: Integers, limit: float) -> Integers:
    count, neighbours = nearest.shape
    rows, ranks = np.divmod(np.argsort(distances, axis=None, kind="stable"), neighbours)
    clusters = DisjointSet(range(count))
    for row, other in zip(rows.tolist(), nearest[rows, ranks].tolist(), strict=True):
        if clusters.subset_size(row) + clusters.subset_size(other) <= limit:
            clusters.merge(row, other)
    return np.unique([clusters[row] for row in range(count)], return_inverse=True)[1]
