"""Simulated biased samples whose populations are known."""

import numpy as np
from scipy import stats

PREFERENCE = np.array([0.5, -1.0, 2.0])
BAITS = {
    "Uniform(0, 1)": stats.uniform(0, 1),
    "N(0, 0.5²)": stats.norm(0, 0.5),
    "uniform on {0, 0.5, 1}": stats.rv_discrete(values=([0, 0.5, 1], [1 / 3] * 3)),
    "Beta(2, 3)": stats.beta(2, 3),
}
GAMMA_WEIGHTS = [lambda x: x < 3, lambda x: x, lambda x: x**2]


def gamma_samples(size, rng):
    """Gamma(3) seen through each of GAMMA_WEIGHTS."""
    truncated = stats.gamma.ppf(rng.random(size) * stats.gamma.cdf(3, 3), 3)
    return [truncated, rng.gamma(4, size=size), rng.gamma(5, size=size)]


def tilted_samples(count, size, rng, largest=2.0):
    """N(0, 1) under `count` evenly spaced exponential tilts, and the (N, K) log weights."""
    tilts = np.linspace(0, largest, count)
    samples = [rng.normal(tilt, size=size) for tilt in tilts]
    return samples, np.outer(np.concatenate(samples), tilts)


def detection_samples(size, rng):
    """Exp(1) drawn fairly, and detected with chance 1 - exp(-x)."""
    return [rng.exponential(size=size), rng.exponential(size=size) + rng.exponential(0.5, size)]


def detection_log_weights(x, theta):
    """The detection rate is exp(theta)."""
    return np.column_stack([np.zeros_like(x), np.log(-np.expm1(-np.exp(theta[0]) * x))])


def animals(size, rng):
    return np.column_stack([np.ones(size), rng.integers(2, size=size), rng.uniform(-1, 1, size)])


def catch(baits, size, rng):
    """Baits and animals, where an encounter is a catch in proportion to exp(u PREFERENCE·z)."""
    caught = np.empty((0, 4))
    while len(caught) < size:
        Z = animals(8 * size, rng)
        t = Z @ PREFERENCE
        if baits.support() == (0, 1):
            u = baits.ppf(rng.random(len(t))) if hasattr(baits, "xk") else baits.rvs(len(t), rng)
            log_chance = u * t - 2.5
        else:  # A normal of mean 0, whose tilt is known.
            u = rng.normal(baits.var() * t, baits.std())
            log_chance = baits.var() * (t**2 - 2.5**2) / 2
        kept = rng.random(len(t)) < np.exp(log_chance)
        caught = np.vstack([caught, np.column_stack([u, Z])[kept]])
    return caught[:size, 0], caught[:size, 1:]
