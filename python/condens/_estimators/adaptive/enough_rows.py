"""How many rows of a very long table are worth their cost.

A model with k parameters that is fitted to n rows loses about k/2n of log density (Akaike 1974).
If a pilot shows that a small additive model is all there is to find, a subsample loses next to
nothing. Otherwise every row is used.
"""

from __future__ import annotations

import numpy as np

from condens._estimators.adaptive.additive_fitter import MAX_KNOTS
from condens._estimators.adaptive.locations import MIN_GAIN, Locations
from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.warp import Warp
from condens._types import Floats

PILOT_ROWS, ENOUGH_ROWS = 50_000, 150_000


def enough_rows(sample: Sample, y: Floats, n_jobs: int | None) -> tuple[Sample, Floats]:
    """All rows, or a subsample that keeps small groups and rare huge responses."""
    if len(sample) <= 2 * ENOUGH_ROWS:
        return sample, y
    levels = sum(len(np.unique(column)) for column in sample.points.T[sample.unordered])
    parameters = levels + MAX_KNOTS * np.count_nonzero(~sample.unordered)
    if parameters / (2 * ENOUGH_ROWS) > MIN_GAIN:
        return sample, y
    fewer, rows = sample.thin(ENOUGH_ROWS)
    pilot, pilot_rows = fewer.thin(PILOT_ROWS)
    values = y[rows[pilot_rows]]
    if not np.ptp(values):
        return sample, y
    warp = Warp.candidates(values)[0].standardising(values)
    locations = Locations(pilot, warp(values), n_jobs=n_jobs)
    if locations.excess_loss(locations.additive) > 2 * MIN_GAIN:
        return sample, y
    return fewer, y[rows]
