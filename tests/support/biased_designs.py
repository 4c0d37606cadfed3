"""Simulated biased samples whose populations are known."""

import numpy as np
from scipy import stats
from scipy.signal import lfilter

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


def chain(coefficient, size, rng):
    """A stationary first-order autoregression whose marginal law is N(0, 1)."""
    shocks = rng.normal(size=size)
    shocks[1:] *= np.sqrt(1 - coefficient**2)
    return lfilter([1], [1, -coefficient], shocks)


def tilted_chains(coefficient, size, rng):
    """Chains from N(0, 1) and its tilt N(1, 1), whose log ratio is 1/2, and the log weights."""
    samples = [chain(coefficient, size, rng), 1 + chain(coefficient, size, rng)]
    return samples, np.outer(np.concatenate(samples), [0, 1])


def umbrella_windows(size, rng):
    """Harmonic windows across a barrier of 12 kT at π, between wells at 0 and 2π."""
    centres = np.arange(-0.3, 6.6, 0.3)
    grid = np.linspace(-1.5, 7.8, 9001)
    walls = 50 * ((-0.6 - grid).clip(0) ** 2 + (grid - 6.9).clip(0) ** 2)
    chances = np.exp(-6 * (1 - np.cos(grid)) - walls - 25 * (grid - centres[:, None]) ** 2)
    windows = [rng.choice(grid, size, p=row / row.sum()) for row in chances]
    return windows, -25 * (np.concatenate(windows)[:, None] - centres) ** 2


def two_strata(size, rng):
    """Rows (age, age × Gamma(3)), drawn apart below 3.5 and above 3.3, and the strata's weights."""
    age = rng.uniform(1, 2, 12 * size)
    first, second = np.split(np.column_stack([age, age * rng.gamma(3, size=len(age))]), 2)
    samples = [first[first[:, 1] < 3.5][:size], second[second[:, 1] > 3.3][:size]]
    return samples, [lambda points: points[:, 1] < 3.5, lambda points: points[:, 1] > 3.3]


TRUNCATIONS = ["late entry", "late entry and censoring", "upper limits", "both limits"]


def truncated_rows(design, size, rng):
    """The arguments of `truncated`, for one of TRUNCATIONS of Gamma(3)."""
    x = rng.gamma(3, size=10 * size)
    start = rng.uniform(-2, 4, len(x)).clip(0)
    if design == "both limits":
        start = rng.uniform(-6, 16, len(x))
    limits = {
        "late entry": {"lower": start},
        "late entry and censoring": {"lower": start},
        "upper limits": {"upper": np.where(start == 0, np.inf, 2 * start)},
        "both limits": {"lower": start, "upper": start + rng.uniform(4, 10, len(x))},
    }[design]
    seen = (x > limits.get("lower", 0)) & (x <= limits.get("upper", np.inf))
    rows = {name: values[seen][:size] for name, values in {"x": x, **limits}.items()}
    if "censoring" in design:
        leaving = rows["lower"] + rng.exponential(5, size)
        rows |= {"x": np.minimum(rows["x"], leaving), "observed": rows["x"] <= leaving}
    return rows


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
