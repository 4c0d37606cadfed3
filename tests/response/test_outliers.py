"""A few wild responses must leave the law of the others in view."""

import pickle

import numpy as np
import pytest
from condens import AdaptiveConditionalKDE, KernelDensity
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


@pytest.mark.parametrize("rows", [15, 40])
@pytest.mark.parametrize("wild", [[1e20], [-9999], [999999, -9999, 999999]])
def test_a_small_sample_keeps_its_law_and_its_mean(rows, wild, rng):
    x = rng.standard_normal(rows + len(wild))
    y = np.append(15 + 3 * x[:rows] + rng.standard_normal(rows), wild)
    clean = AdaptiveConditionalKDE().fit(x[:rows], y[:rows]).predict_dist([-1, 0, 1])
    model = pickle.loads(pickle.dumps(AdaptiveConditionalKDE().fit(x, y)))
    dist = model.predict_dist([-1, 0, 1])
    lower, upper = clean.interval(0.8)
    assert dist.cdf(upper) - dist.cdf(lower) == pytest.approx(0.8 * rows / len(y), abs=0.05)
    assert dist.mean() == pytest.approx((rows * clean.mean() + sum(wild)) / len(y), rel=1e-3)


def test_a_count_keeps_its_mean_beside_a_wild_one(rng):
    x = rng.standard_normal(60)
    y = np.append(9999, rng.poisson(np.exp(1 + 0.5 * x[1:])))
    dist = AdaptiveConditionalKDE().fit(x, y).predict_dist(x)
    assert dist.mean().mean() == pytest.approx(y.mean(), rel=0.02)
    assert np.median(dist.ppf(0.9)) < 10


def test_a_huge_y_at_a_huge_x_stays_there(rng):
    x = np.append(3000, rng.lognormal(size=99))
    y = x * rng.lognormal(0, 0.2, 100)
    assert AdaptiveConditionalKDE().fit(x, y).predict([1, 2]) == pytest.approx([1, 2], rel=0.2)


@pytest.mark.parametrize("rule", ["cv_ml", "scott"])
def test_a_plain_density_keeps_the_scale_of_the_ordinary_rows(rule, rng):
    values = rng.standard_normal(600)
    values[:20] *= 1e9
    assert KernelDensity(rule).fit(values).pdf([0]) == pytest.approx(stats.norm.pdf(0), rel=0.2)
