"""Held-out scores of a forecast, on a response standardised by its training mean and deviation."""

import numpy as np

from benches.accuracy import real_data

# No row's density counts as lower than this.
FLOOR = 1e-6
# A forecast gives its quantiles at these levels. The mean pinball loss over them is half the CRPS.
LEVELS = (np.arange(210) + 0.5) / 210


def held_out(method, name):
    """The mean log density, CRPS and coverage of the central 90% interval on one data set.

    `method(X, y, X_new, y_new)` gives the densities at `y_new`, and a row of quantiles for each.
    """
    X, y, splits = real_data.load(name)
    rows = []
    for train, test in splits:
        standard = (y - y[train].mean()) / y[train].std(ddof=1)
        outcomes = standard[test]
        densities, quantiles = method(X.iloc[train], standard[train], X.iloc[test], outcomes)
        errors = outcomes[:, None] - quantiles
        crps = 2 * np.mean(errors * (LEVELS - (errors < 0)), axis=1)
        lower, upper = quantiles[:, np.isclose(abs(LEVELS - 0.5), 0.45)].T
        covered = (lower <= outcomes) & (outcomes <= upper)
        rows.append(np.c_[np.log(np.maximum(densities, FLOOR)), crps, covered])
    return np.vstack(rows).mean(axis=0)
