"""Six simulated designs with one predictor, each with its true conditional density.

design = DESIGNS["sine"]
x, y = design.sample(1000, np.random.default_rng(0))
x_grid, y_grid = design.grid()
truth = design.pdf(y_grid[:, None], x_grid)
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit
from scipy.stats import gamma, norm

AR_COEFFICIENT = 0.8


@dataclass(frozen=True)
class Design:
    """`sample(n, rng)` gives x and y; `pdf(y, x)` is the true density, and broadcasts."""

    sample: Callable
    pdf: Callable

    def grid(self, x_points=21, y_points=301):
        """Quantiles of x from 10% to 90%, and an even grid that holds nearly all of y there."""
        x, y = self.sample(100_000, np.random.default_rng(0))
        x_grid = np.quantile(x, np.linspace(0.1, 0.9, x_points))
        inside = y[(x >= x_grid[0]) & (x <= x_grid[-1])]
        margin = 0.5 * inside.std()
        return x_grid, np.linspace(inside.min() - margin, inside.max() + margin, y_points)


def _normal_design(draw_x, mean, spread=np.ones_like):
    def sample(n, rng):
        x = draw_x(n, rng)
        return x, mean(x) + spread(x) * rng.standard_normal(n)

    return Design(sample, lambda y, x: norm.pdf(y, mean(x), spread(x)))


def _sample_bimodal(n, rng):
    x = rng.standard_normal(n)
    upper = rng.random(n) < expit(1.5 * x)
    return x, np.where(upper, 1.5 + 0.5 * x, -1.5) + 0.5 * rng.standard_normal(n)


def _bimodal_pdf(y, x):
    upper = expit(1.5 * x)
    return upper * norm.pdf(y, 1.5 + 0.5 * x, 0.5) + (1 - upper) * norm.pdf(y, -1.5, 0.5)


def _sample_skewed(n, rng):
    x = rng.standard_normal(n)
    return x, np.exp(x / 2) * rng.gamma(3, size=n)


def _sample_autoregression(n, rng):
    shocks = rng.standard_normal(n + 1)
    shocks[0] /= np.sqrt(1 - AR_COEFFICIENT**2)  # Starts in the stationary law.
    series = lfilter([1], [1, -AR_COEFFICIENT], shocks)
    return series[:-1], series[1:]


DESIGNS = {
    "steep": _normal_design(lambda n, rng: rng.standard_normal(n), lambda x: 3 * x),
    "clustered": _normal_design(
        lambda n, rng: rng.choice([-1, 1], n) + 0.35 * rng.standard_normal(n), lambda x: 3 * x
    ),
    "sine": _normal_design(
        lambda n, rng: rng.random(n),
        lambda x: 2 * np.sin(2 * np.pi * x),
        lambda x: 0.25 + 0.75 * x,
    ),
    "bimodal": Design(_sample_bimodal, _bimodal_pdf),
    "skewed": Design(_sample_skewed, lambda y, x: gamma.pdf(y, 3, scale=np.exp(x / 2))),
    "AR(1)": Design(_sample_autoregression, lambda y, x: norm.pdf(y, AR_COEFFICIENT * x)),
}
