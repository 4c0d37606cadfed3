"""Mixed columns for the drop-ins, and a way to build either library's density on them."""

import numpy as np


def simulate(types, n, seed=0):
    """Dependent columns, with four ordered or three unordered levels in the discrete ones."""
    rng = np.random.default_rng([seed, n])
    data = rng.standard_normal((n, len(types)))
    data[:, 0] = np.sin(2 * data[:, -1]) * (len(types) > 1) + 0.5 * data[:, 0]
    data[:, 1:-1] += 0.5 * data[:, -1:]
    for column, kind in zip(data.T, types, strict=True):
        if kind != "c":
            column[:] = np.digitize(column, [-0.7, 0, 0.7] if kind == "o" else [-0.5, 0.5])
    return data


def split(data, types):
    return np.hsplit(data, [len(types[0])]) if types[1] else [data]


def fit(module, data, types, bw):
    estimator = module.KDEMultivariateConditional if types[1] else module.KDEMultivariate
    return estimator(*split(data, types), *filter(None, types), bw, rng=0)
