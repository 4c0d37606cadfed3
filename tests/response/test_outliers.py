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
@pytest.mark.parametrize("wild", [[1e20], [-9999], [65535], [999999, -9999, 999999]])
def test_a_small_sample_keeps_its_law_beside_fill_values(rows, wild, rng):
    x = np.append(rng.standard_normal(rows), np.linspace(-0.5, 0.5, len(wild)))
    y = np.append(15 + 3 * x[:rows] + rng.standard_normal(rows), wild)
    clean = AdaptiveConditionalKDE().fit(x[:rows], y[:rows]).predict_dist([-1, 0, 1])
    model = pickle.loads(pickle.dumps(AdaptiveConditionalKDE().fit(x, y)))
    dist = model.predict_dist([-1, 0, 1])
    lower, upper = clean.interval(0.8)
    assert model.point_masses_.tolist() == sorted(set(wild))
    ordinary = 1 - dist.pmf(model.point_masses_[:, None]).sum(axis=0)
    assert (dist.cdf(upper) - dist.cdf(lower)) / ordinary == pytest.approx(0.8, abs=0.03)
    assert model.predict(x).mean() == pytest.approx(y.mean(), rel=0.2)


def test_a_count_keeps_its_mean_beside_a_wild_one(rng):
    x = rng.standard_normal(60)
    y = np.append(9999, rng.poisson(np.exp(1 + 0.5 * x[1:])))
    dist = AdaptiveConditionalKDE().fit(x, y).predict_dist(x)
    assert dist.mean().mean() == pytest.approx(y.mean(), rel=0.05)
    assert np.median(dist.ppf(0.9)) < 10


def test_a_huge_y_at_a_huge_x_stays_there(rng):
    x = np.append(3000, rng.lognormal(size=99))
    y = x * rng.lognormal(0, 0.2, 100)
    assert AdaptiveConditionalKDE().fit(x, y).predict([1, 2]) == pytest.approx([1, 2], rel=0.2)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_round_y_that_continues_a_trend_is_no_fill_value(sign, rng):
    x = np.append(10_000, rng.lognormal(size=99))
    y = x * np.append(1, rng.lognormal(0, 0.2, 99))
    model = AdaptiveConditionalKDE().fit(sign * x, y)
    assert model.predict([sign, 2 * sign]) == pytest.approx([1, 2], rel=0.2)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("trend", ["straight", "quadratic", "exponential", "count"])
def test_a_trend_reaches_a_round_y_in_the_units_of_x(trend, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 3, 300)
    noise = rng.standard_normal(300)
    y, far_x, mean = {
        "straight": (10 * x + noise, 1000, 10),
        "quadratic": (x**2 + 0.2 * noise, 100, 1),
        "exponential": (np.exp(x + 0.1 * noise), np.log(10_000), np.e),
        "count": (rng.poisson(np.exp(x)), np.log(10_000), np.e),
    }[trend]
    model = AdaptiveConditionalKDE().fit(np.append(x, far_x), np.append(y, 10_000))
    assert model.predict([1]) == pytest.approx([mean], rel=0.2)


def test_exponential_growth_may_pass_any_size(rng):
    x = np.append(np.linspace(0, 1, 30), [1.4, 1.5])
    y = 10 ** (8 + 6 * x + rng.normal(0, 0.2, len(x)))
    model = AdaptiveConditionalKDE().fit(x, y)
    assert np.log10(model.predict([0.1, 0.5])) == pytest.approx([8.6, 11], abs=0.3)


def test_a_fill_value_against_the_trend_is_one_at_any_x(rng):
    x = np.append(6, rng.standard_normal(30))
    y = np.append(-9999, 15 + 3 * x[1:] + rng.standard_normal(30))
    assert AdaptiveConditionalKDE().fit(x, y).point_masses_.tolist() == [-9999]


def test_a_gentle_trend_does_not_reach_the_fill_value_of_an_unreported_year(rng):
    x = np.repeat([2020, 2021, 2022, 2023], [60, 60, 60, 3])
    y = np.where(x == 2023, -9999, 20 - (x - 2020) + rng.standard_normal(len(x)))
    assert AdaptiveConditionalKDE().fit(x, y).point_masses_.tolist() == [-9999]


def test_a_fill_value_among_half_stars_has_its_probability(rng):
    y = np.append(99999, rng.integers(1, 11, 199) / 2)
    dist = AdaptiveConditionalKDE(response="discrete").fit(rng.random(200), y).predict_dist([0.5])
    assert dist.pmf(99999) == pytest.approx(1 / 200, rel=0.5)


def test_a_rare_tier_keeps_its_huge_responses(rng):
    x = np.append([2] * 4, rng.integers(0, 2, 296))
    y = np.where(x == 2, rng.normal(5000, 300, 300), rng.normal(100, 10, 300))
    means = AdaptiveConditionalKDE().fit(x, y).predict([0, 1, 2])
    assert means == pytest.approx([100, 100, 5000], rel=0.1)


@pytest.mark.parametrize("rule", ["cv_ml", "scott"])
def test_a_plain_density_keeps_the_scale_of_the_ordinary_rows(rule, rng):
    values = rng.standard_normal(600)
    values[:20] *= 1e9
    assert KernelDensity(rule).fit(values).pdf([0]) == pytest.approx(stats.norm.pdf(0), rel=0.2)
