"""Permutation importance (Breiman 2001), measured on the quantiles and so on the whole law."""

from __future__ import annotations

import numpy as np

from condens._estimators.adaptive.fit import AdaptiveFit
from condens._types import Floats

# The quantiles are compared at these levels, at this many training rows.
LEVELS, ROWS = np.arange(0.05, 1, 0.1)[:, None], 256


def column_importances(fit: AdaptiveFit, n_jobs: int | None) -> Floats:
    sketch, schema = fit.description.sketch, fit.description.schema
    weights = sketch["masses"]
    probabilities = None if weights is None else weights / weights.sum()
    rows = np.random.default_rng(0).choice(len(sketch["y"]), ROWS, p=probabilities)
    probe = np.reshape([values[rows] for values in sketch["predictors"]], (-1, ROWS)).T

    def quantiles(coded: Floats) -> Floats:
        return fit.response.warped(fit.distribution(coded, n_jobs).ppf(LEVELS).ravel())

    unshuffled = quantiles(probe)
    moves = np.zeros(len(schema.columns))
    for place, column in enumerate(schema.used):
        shuffled = probe.copy()
        shuffled[:, place] = np.roll(shuffled[:, place], 1)
        moves[column.position] = np.mean((quantiles(shuffled) - unshuffled) ** 2)
    return moves / (moves.sum() or 1.0)
