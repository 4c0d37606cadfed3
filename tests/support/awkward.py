"""Samples on which shortcuts tend to fail."""

import numpy as np


def _columns(name, n, rng):
    noise = rng.standard_normal(n)
    x, weights, h = rng.standard_normal(n), None, (0.15, 0.15)
    match name:
        case "uniform":
            x, h = rng.random(n), (0.05, 0.05)
            return x, rng.random(n), weights, h
        case "exponential":
            return rng.exponential(size=n), rng.exponential(size=n), weights, h
        case "cauchy":
            return rng.standard_cauchy(n), rng.standard_cauchy(n), weights, (0.3, 0.3)
        case "lognormal":
            return np.exp(2 * x), np.exp(x + noise), weights, (0.3, 0.3)
        case "outlier":
            x[7], noise[11] = 1e9, 1e9
        case "ties":
            return (2 * x).round() / 2, (x + noise).round(), weights, (0.4, 0.1)
        case "point masses":
            return np.maximum(x, 0), np.maximum(x + noise, 0), weights, (0.2, 0.02)
        case "clusters":
            x = rng.choice([0, 0.5, 1.7, 40], n, p=[0.6, 0.01, 0.3, 0.09]) + 0.01 * x
            noise = 10 * rng.integers(2, size=n) + 0.01 * noise
        case "uneven weights":
            weights = np.exp(6 * rng.standard_normal(n))
        case "tiny bandwidths":
            h = (1e-4, 1e-3)
        case "huge bandwidths":
            h = (1e3, 1e2)
        case "narrow in y":
            h = (0.5, 0.003)
    return x, np.sin(2 * x) + 0.4 * noise, weights, h


NAMES = (
    "normal",
    "uniform",
    "exponential",
    "cauchy",
    "lognormal",
    "outlier",
    "ties",
    "point masses",
    "clusters",
    "uneven weights",
    "tiny bandwidths",
    "huge bandwidths",
    "narrow in y",
)


def sample(name, n, seed=0):
    """x, y, weights, bandwidths, and points inside the data, at each edge and outside."""
    x, y, weights, h = _columns(name, n, np.random.default_rng(seed))
    near = h[0] * np.array([-30, -5, -2, -0.5, -0.01, 0, 0.001, 0.03, 0.1, 0.2, 0.4, 0.7, 1, 2])
    inside = np.quantile(x, [0.001, 0.02, 0.2, 0.45, 0.605, 0.8, 0.98, 0.999]) + 0.1 * h[0]
    return x, y, weights, h, np.concatenate([x.min() + near, inside, x.max() - near])


def table(name, n, d):
    """The same with d such predictors. The first of each point is that of `sample`."""
    x, y, weights, h, at = sample(name, n)
    others = np.column_stack([sample(name, n, seed)[0] for seed in range(1, d)])
    return np.c_[x, others], y, weights, h, np.c_[at, others[: len(at)]]


def random_design(seed):
    """X, y, weights, bandwidths and points: columns of any shape, often correlated or weighted."""
    rng = np.random.default_rng(seed)
    n, d = 30_000, rng.choice([1, 2, 2])
    normal = rng.standard_normal((d, n))
    shapes = (
        lambda z: z,
        np.exp,
        lambda z: np.maximum(z, 0),
        lambda z: np.sign(z) * (0.7 + rng.random(n)),
        lambda z: 2 * np.sin(9 * z),
    )
    X = np.column_stack([shapes[rng.integers(len(shapes))](z) for z in normal])
    if d > 1 and rng.random() < 0.6:
        X[:, 1] = X[:, 0] + 0.2 * X[:, 1]
    y = np.sin(3 * X[:, 0]) + rng.choice([0.02, 0.3]) * rng.standard_normal(n)
    few_heavy = np.where(rng.random(n) < 2e-4, 3e3, 1.0)
    weights = (None, np.exp(2 * rng.standard_normal(n)), few_heavy)[rng.integers(3)]
    h_x = np.exp(rng.uniform(np.log(0.05 * d * d), np.log(0.7 * d), d))
    points = X[:100] + h_x * rng.standard_normal((100, d)) * rng.choice([0.3, 1, 3], (100, 1))
    return X, y, weights, (h_x, 0.1), points
