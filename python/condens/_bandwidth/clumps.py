"""Clumps of copies or near-copies among the predictors, whatever the order of the rows.

Among independent rows in D dimensions, the distances to the j-th and the next neighbour make
(dⱼ / dⱼ₊₁)^(jD) uniform (Levina and Bickel, 2004). A row is in a clump if that is improbably small
for some j. The rows before that jump are its twins.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from condens._bandwidth.rules import in_spreads, median
from condens._types import Floats, Integers

# Clumps are many: each has at most this share of the rows.
MAX_CLUMP_SHARE = 0.1
# Numbers with fewer values than this are levels, and new rows will have the same ones.
MIN_VALUES = 8
# A clump ends where the distance to the next row jumps by this factor, and by more than chance
# would give: the j-th neighbour is tested at the level CHANCE / j², which adds up to 16%.
MIN_JUMP, CHANCE = 1.5, 0.1
# The rows come in clumps if this share have a twin, or this share have three (by chance, 4%).
MIN_WITH_ONE, MIN_WITH_THREE = 0.5, 0.22
# All rows are looked at only if this share of this many have a twin.
MIN_PROBED, PROBE_ROWS = 0.3, 48
# Twins are sought among this many rows more than twice those of a large clump.
SPARE_NEIGHBOURS = 8
# Cells are at least this wide, beside their place, so that doubles can tell their rows apart.
MIN_CELL = 1e-12
# Not a seed that users choose, whose simulated columns would then equal the dither.
DITHER_SEED = 0x5EED_D17E


def find_clumps(points: Floats) -> Integers | None:
    """A group for each row, if x comes in many small clumps of copies or near-copies.

    `points` come from `unrounded`. It suits up to some ten thousand rows.
    """
    n = len(points)
    if n * MAX_CLUMP_SHARE < 4:
        return None
    distances = _probe_distances(points, int(n * MAX_CLUMP_SHARE))
    # In D dimensions, twice as many neighbours lie within 2^(1/D) times the distance.
    doubling = median(distances[:, -1] / distances[:, distances.shape[1] // 2 - 1])
    dimensions = 1 / math.log2(min(max(doubling, 2 ** (1 / points.shape[1])), 2))
    twins = _count_twins(distances, dimensions)
    if np.count_nonzero(twins) < MIN_PROBED * PROBE_ROWS:
        return None

    reach = min(2 * int(np.quantile(twins, 0.9)) + SPARE_NEIGHBOURS, distances.shape[1])
    twins, nearest = _twins(points, reach, dimensions)
    if np.mean(twins >= 1) < MIN_WITH_ONE and np.mean(twins >= 3) < MIN_WITH_THREE:
        return None
    # A column that varies within subjects splits them, so measure each by its steps within them.
    for _ in range(2):
        points = points / np.median(np.abs(points[nearest[:, :2]] - points[:, None]), axis=(0, 1))
        twins, nearest = _twins(points, reach, dimensions)
    rows, ranks = np.nonzero(np.arange(reach) < twins[:, None])
    links = coo_array((np.ones(len(rows)), (rows, nearest[rows, ranks])), shape=(n, n))
    groups = connected_components(links, directed=False)[1].astype(np.intp)
    return groups if np.bincount(groups).max() < n / 2 else None


def probe_rows(points: Floats, count: int) -> Integers:
    """Rows that are spread along the first column, whatever their order."""
    return points[:, 0].argsort()[np.arange(count) * (len(points) - 1) // (count - 1)]


def is_gridded(columns: Sequence[Floats]) -> bool:
    """Whether the rows are distinct crossings of a few values, where distance shows no twins."""
    most_values = max((len(np.unique(column)) for column in columns), default=0)
    rows = np.transpose(columns)
    return most_values**2 < len(rows) < 2 * len(np.unique(rows, axis=0))


def _probe_distances(points: Floats, neighbours: int) -> Floats:
    """From a few rows to their nearest rows in order."""
    squares = cdist(points[probe_rows(points, PROBE_ROWS)], points, "sqeuclidean")
    squares.partition(neighbours)
    return np.sqrt(np.sort(squares[:, : neighbours + 1])[:, 1:])


def _twins(points: Floats, reach: int, dimensions: float) -> tuple[Integers, Integers]:
    """How many twins each row has, and its `reach` nearest rows, of which they are the first."""
    distances, nearest = KDTree(points).query(points, reach + 1)
    return _count_twins(distances[:, 1:], dimensions), nearest[:, 1:]


def unrounded(columns: Sequence[Floats], widths: Sequence[float] | Floats) -> Floats:
    """The rows in bandwidths, spread over the cells that rounding has put them in.

    Rows that agree only through rounding then lie no closer than independent ones do. `columns`
    are continuous and complete, and `widths` are a fit's bandwidths for them, so that columns which
    it ignores cannot hide any twins.
    """
    rng, spread = np.random.default_rng(DITHER_SEED), []
    for values, width in zip(columns, widths, strict=True):
        ordered = np.sort(values)
        steps = ordered[1:] - ordered[:-1]
        steps = np.sort(steps[steps > 0])
        if len(steps) + 1 >= MIN_VALUES:
            # A few values off the lattice, such as imputed ones, must not set its step.
            step = steps[len(steps) // 20]
            centre, unit = ordered[len(values) // 2], max(width, step)
            scaled = in_spreads(values, centre, unit)
            cells = np.maximum(step / unit, MIN_CELL * (1 + abs(scaled)))
            spread.append(scaled + rng.random(len(values)) * cells)
    return np.column_stack(spread) if spread else np.empty((0, 0))


def _count_twins(distances: Floats, dimensions: float) -> Integers:
    """How many of each row's neighbours, which are in order of distance, precede the first jump."""
    j = np.arange(1, distances.shape[1])
    least = np.maximum((j * j / CHANCE) ** (1 / (j * dimensions)), MIN_JUMP)
    is_jump = distances[:, 1:] > least * distances[:, :-1]
    return is_jump.any(axis=1) * (is_jump.argmax(axis=1) + 1)
