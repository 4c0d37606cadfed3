"""A few wild responses must leave the law of the others in view."""

import numpy as np
import pytest
from condens import KernelDensity
from scipy import stats

NOISE = 0.5
# Each changes the first rows of y. Climate files fill their gaps with 1e20 or 9.97e36.
MISTAKES = {
    "a fill value": lambda y: [1e20],
    "other units": lambda y: 1e6 * y[: len(y) // 30],
    "far other units": lambda y: 1e12 * y[: len(y) // 30],
}


@pytest.mark.parametrize(("rows", "decimals"), [(120, 9), (600, 1)])
@pytest.mark.parametrize("mistake", MISTAKES)
def test_intervals_keep_the_scale_of_the_ordinary_rows(Estimator, rows, decimals, mistake, rng):
    X = rng.standard_normal((rows + 200, 2))
    y = np.round(X.sum(axis=1) + NOISE * rng.standard_normal(len(X)), decimals)
    wild = MISTAKES[mistake](y[:rows])
    y[: len(wild)] = wild
    lower, upper = Estimator().fit(X[:rows], y[:rows]).predict_dist(X[rows:]).interval(0.5)
    assert np.mean((lower < y[rows:]) & (y[rows:] < upper)) > 0.4
    true_width = 2 * stats.norm.ppf(0.75, scale=NOISE)
    assert np.median(upper - lower) < 3 * true_width


@pytest.mark.parametrize("rule", ["cv_ml", "scott"])
def test_a_plain_density_keeps_the_scale_of_the_ordinary_rows(rule, rng):
    values = rng.standard_normal(600)
    values[:20] *= 1e9
    assert KernelDensity(rule).fit(values).pdf([0]) == pytest.approx(stats.norm.pdf(0), rel=0.2)
