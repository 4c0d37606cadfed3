"""Twins that only their distance shows, in the metric of a fit that may be leaning on them."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from condens._bandwidth.clumps import find_clumps, is_gridded, unrounded
from condens._bandwidth.clusters import find_clusters, has_voids
from condens._bandwidth.dependence import Dependence
from condens._bandwidth.sample import SearchSample
from condens._input.training import Training
from condens._types import Floats


def find_twins(
    training: Training, sample: SearchSample, log_widths: Floats, known: Dependence
) -> Dependence | None:
    """Clumps or, if no dependence is `known`, clusters along strands. They cover all the rows."""
    widths, _ = sample.in_units(log_widths)
    # Whole hours or months are on a lattice, which their cosines and sines are not.
    columns = [
        np.nan_to_num(values, nan=column.missing.fill) if column.missing else values
        for column, values in zip(training.schema.continuous, training.predictors, strict=False)
    ]
    drawn = [values[sample.rows] for values in columns]
    points = unrounded(drawn, widths)
    twins = Dependence("clumps", known.gap, find_clumps(points))
    # In one column, subjects overlap, and none can be told from its neighbours.
    has_room = np.count_nonzero(log_widths[: sample.continuous] < 0) > 1
    if twins.groups is None and known.kind == "independent" and has_room and has_voids(points):
        twins = Dependence("clusters", groups=find_clusters(points))
    if twins.groups is None or is_gridded(drawn):
        return None
    if len(twins.groups) == len(training.y):
        return twins
    # A row that is not in the sample joins the nearest that is.
    everyone = np.column_stack(columns) / widths
    _, nearest = KDTree(everyone[sample.rows]).query(everyone)
    return twins._replace(groups=twins.groups[nearest])
