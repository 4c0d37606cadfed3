"""Samples that strain a fit on partitions, and its errors against the exact sums.

Each design takes a number of rows and a generator, and gives x, y, the weights and h_x.
"""

import numpy as np
from condens import ConditionalKDE

H_Y = 0.1


def _design(draw_x, h_x=0.05, noise="standard_normal", weigh=lambda x, rng: None):
    def sample(n, rng):
        x = draw_x(n, rng)
        return x, np.sin(2 * x) + 0.5 * getattr(rng, noise)(n), weigh(x, rng), h_x

    return sample


def _normal(n, rng):
    return rng.standard_normal(n)


def _outlier(n, rng):
    x, y, *rest = _design(_normal)(n, rng)
    x[n // 3], y[n // 2] = 1e9, 1e9
    return x, y, *rest


DESIGNS = {
    "normal": _design(_normal),
    "uniform": _design(lambda n, rng: rng.random(n)),
    "exponential": _design(lambda n, rng: rng.exponential(size=n)),
    "Cauchy": _design(lambda n, rng: rng.standard_cauchy(n), noise="standard_cauchy"),
    "lognormal": _design(lambda n, rng: rng.lognormal(0, 2, n)),
    "outlier at 1e9": _outlier,
    "sorted": _design(lambda n, rng: np.sort(rng.random(n))),
    "ties": _design(lambda n, rng: rng.poisson(3, n) * 0.02),
    "heap at zero": _design(lambda n, rng: rng.random(n) * (rng.random(n) < 0.02)),
    "clusters": _design(
        lambda n, rng: rng.choice([0, 0.2, 0.6, 50], n) + 0.003 * rng.standard_normal(n)
    ),
    "lognormal weights": _design(_normal, weigh=lambda x, rng: rng.lognormal(0, 4, len(x))),
    "step in the weights": _design(_normal, weigh=lambda x, rng: np.where(x > 0, 1, 1e-6)),
    "one heavy row": _design(
        _normal, weigh=lambda x, rng: np.where(np.arange(len(x)) == 7, len(x), 1.0)
    ),
    "tiny bandwidth": _design(_normal, h_x=1e-3),
    "huge bandwidth": _design(_normal, h_x=1e3),
}


def queries(x, h_x, count, rng):
    """Points among the rows, around them and their ends, and far outside."""
    anchors = np.concatenate([rng.choice(x, count), np.repeat([x.min(), x.max(), 0], count // 3)])
    shifts = rng.standard_normal(len(anchors)) * rng.choice([0.3, 1, 1, 3, 30, 1e4], len(anchors))
    return np.append(anchors + h_x * shifts, [x.min(), x.max(), -1e12, 1e12])


def errors(model, X, y, weights, points):
    """The largest errors of densities, as shares of their peaks, and of cdfs."""
    exact = ConditionalKDE(**model.get_params()).set_params(tol=0).fit(X, y, weights)
    got, expected = model.predict_dist(points), exact.predict_dist(points)
    grid = np.linspace(-4, 4, 161)[:, None]
    densities = expected.pdf(grid)
    peaks = np.maximum(densities.max(axis=0), expected.pdf(expected.median()))
    return (
        (abs(got.pdf(grid) - densities) / peaks).max(),
        abs(got.cdf(grid) - expected.cdf(grid)).max(),
    )
