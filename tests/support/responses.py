"""A response of each kind, with one or two predictors."""

import numpy as np


def simulate(kind, n=600, seed=0):
    """X and y."""
    rng = np.random.default_rng(seed)
    x, noise = rng.random(n), rng.standard_normal(n)
    amounts = np.exp(1 + x + 0.8 * noise)
    if kind == "caps":
        caps = rng.choice([4.0, 9.0, 1e3], n)
        return np.column_stack([x, np.log(caps)]), np.minimum(amounts, caps)
    return x, KINDS[kind](x, noise, amounts, rng)


KINDS = {
    "continuous": lambda x, noise, amounts, rng: x + noise,
    "amounts": lambda x, noise, amounts, rng: amounts,
    "zeros": lambda x, noise, amounts, rng: amounts * (rng.random(len(x)) < 0.2 + 0.5 * x),
    "censored": lambda x, noise, amounts, rng: (x + noise).clip(0, 1.5),
    "caps": None,
    "counts": lambda x, noise, amounts, rng: rng.poisson(amounts),
    "rare counts": lambda x, noise, amounts, rng: rng.poisson(0.1 + 0.2 * x),
    "ratings": lambda x, noise, amounts, rng: (3 + x + noise).round().clip(1, 5),
    "signed counts": lambda x, noise, amounts, rng: (5 * x + 2 * noise).round(),
    "booleans": lambda x, noise, amounts, rng: noise < x - 1,
}
