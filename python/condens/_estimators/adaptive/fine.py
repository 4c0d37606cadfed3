"""A correction to a location, for structure that is too fine for a spline or a tree to follow.

A daily cycle in a column of hours is the usual case. The columns and their scales come from the
autocorrelation of the residuals, and the correction is a local-linear fit to those residuals, whose
kernel may narrow to a few rows.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from condens._bandwidth.fine_structure import fine_scale
from condens._estimators.adaptive.local import Local
from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.smoother import Smoother
from condens._estimators.adaptive.tuning import SCORED_ROWS
from condens._types import Floats, Integers

# The rows that are looked at hold at most this many values.
MAX_VALUES = 200_000
# Other regressions follow what is coarser than this many standard deviations of a column.
COARSE = 0.5
# The kernel widens only until it has this many rows, and the ridge keeps so few from running wild.
NEIGHBOURS, RIDGE = 2.0, 0.05
# The factors that are tried on the scales that the autocorrelation shows.
FACTORS = 2.0 ** np.arange(-3.5, 1.5, 0.5)
# On evenly spaced rows all narrow kernels err alike, but only the widest serves between the rows.
TIE = 1e-3


def fine_correction(
    sample: Sample, target: Floats, *, baseline: int, columns: Integers, n_jobs: int | None
) -> Local | None:
    """The column `baseline` plus its residuals' fine structure along `columns`, if any."""
    numbers = columns[~sample.unordered[columns]]
    residuals = target - sample.points[:, baseline]
    reference, rows = sample.thin(MAX_VALUES // max(len(numbers), 1))
    scales = {j: fine_scale(reference.points[:, j], [residuals[rows]], COARSE) for j in numbers}
    widths = {j: scale.start for j, scale in scales.items() if scale}
    if not widths:
        return None
    found = np.array(list(widths))
    start = Smoother(
        statistic="plane",
        columns=found,
        sample=reference.only(found),
        responses=residuals[rows],
        neighbours=NEIGHBOURS,
        log_bandwidths=np.log(list(widths.values())),
        log_size=np.log(RIDGE),
    )
    scored, scored_rows = sample.thin(SCORED_ROWS)
    queries = start.queries(scored, 0.0)

    def error(trial: Smoother) -> float:
        fitted = trial.values(trial.evaluate(start.index, queries, False, n_jobs))
        return float(scored.sample_weight @ np.abs(fitted - residuals[scored_rows]))

    trials = [replace(start, log_bandwidths=start.log_bandwidths + np.log(f)) for f in FACTORS]
    errors = np.array([error(trial) for trial in trials])
    widest = np.flatnonzero(errors <= (1 + TIE) * errors.min())[-1]
    return Local(trials[widest], baseline=baseline)
