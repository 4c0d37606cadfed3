"""What is decided about y, and the laws that follow, against the designs' own truths."""

import pickle

import numpy as np
import pandas as pd
import pytest
from condens import AdaptiveConditionalKDE, ConditionalKDE
from condens.datasets import load_geyser
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone

from tests.support.responses import KINDS, simulate


@pytest.mark.parametrize(("rate", "bounds"), [(0.05, (0, None)), (0.8, None), (4, None)])
def test_counts_keep_their_mean_and_their_zeros(Estimator, rate, bounds, rng):
    x = rng.random(1500)
    y = rng.poisson(rate * (0.5 + x))
    dist = Estimator(y_bounds=bounds).fit(x, y).predict_dist(x)
    assert dist.mean().mean() == pytest.approx(y.mean(), rel=0.05)
    assert dist.pmf(0).mean() == pytest.approx(np.mean(y == 0), abs=0.02)
    lower, upper = dist.interval(0.9)
    assert np.mean((lower <= y) & (y <= upper)) > 0.87


def test_yes_or_no(Estimator, rng):
    x = rng.random(3000)
    dist = Estimator().fit(x, rng.random(3000) < 0.02 + 0.2 * x).predict_dist([0.25, 0.75])
    assert dist.pmf(True) == pytest.approx([0.07, 0.17], abs=0.035)
    assert_array_equal(dist.support(), [[0, 0], [1, 1]])


def test_ratings_stay_on_their_scale(Estimator):
    X, y = simulate("ratings")
    dist = Estimator().fit(X, y).predict_dist(X)
    assert dist.sf(5).max() <= 1e-5
    assert dist.mean().mean() == pytest.approx(y.mean(), abs=0.05)


def test_nine_zeros(Estimator):
    dist = Estimator().fit(np.arange(11), [0] * 9 + [1, 4]).predict_dist([1])
    assert_array_equal(dist.ppf([0.05, 0.5]), [0, 0])


@pytest.mark.parametrize(
    ("y", "response"),
    [
        (np.arange(90) % 30, "discrete"),
        (np.arange(90) % 31, "continuous"),
        (np.minimum(np.arange(90) % 3 * 100 + 1, 200), "discrete"),
        (np.arange(90) % 3 * 101 + 1, "continuous"),
        (np.arange(90) % 21 / 2, "discrete"),
        (np.arange(90) % 22 / 2, "continuous"),
        (np.arange(90) % 5 / 2 - 1, "continuous"),
        (np.arange(90) % 5 + 0.5, "continuous"),
        (np.append(np.arange(200) % 5, 1e6), "discrete"),
    ],
)
def test_which_whole_numbers_are_discrete(Estimator, y, response):
    assert Estimator().fit(np.sin(np.arange(len(y))), y).response_ == response


def test_the_response_can_be_declared(Estimator, rng):
    x, y = rng.random(200), rng.poisson(5, 200)
    smooth = Estimator(response="continuous").fit(x, y).predict_dist([0.5])
    with pytest.raises(ValueError, match="response='discrete'"):
        smooth.pmf(5)
    wide = Estimator(response="discrete").fit(x, rng.integers(10_000, size=200))
    assert wide.predict_dist([0.5]).median() % 1 == 0
    with pytest.raises(ValueError, match=r"whole numbers.*but y has 0\.5"):
        Estimator(response="discrete").fit([0, 1, 2], [0.5, 1, 2])
    with pytest.raises(ValueError, match="response must be one of"):
        Estimator(response="count").fit(x, y)


@pytest.mark.parametrize("bounds", [None, (0, None)])
def test_a_mass_at_zero(Estimator, bounds, rng):
    x = rng.random(2000)
    y = np.where(rng.random(2000) < 0.6, 0, rng.gamma(3, 10, 2000))
    dist = Estimator(y_bounds=bounds).fit(x, y).predict_dist([0.5])[0]
    assert (dist.cdf(0), dist.pmf(0)) == pytest.approx((0.6, 0.6), abs=0.06)
    assert dist.ppf(0.3) == dist.mode() == 0
    assert dist.mean() == pytest.approx(12, rel=0.15)


def test_a_column_may_be_constant_away_from_the_mass(Estimator, rng):
    x, closed = rng.random(400), rng.random(400) < 0.3
    y = np.where(closed, 0, rng.gamma(3, 10, 400))
    dist = Estimator().fit(np.c_[x, closed], y).predict_dist([[0.5, 0], [0.5, 1]])
    assert dist.pmf(0) == pytest.approx([0, 1], abs=0.03)


def test_weights_count_in_finding_a_mass(Estimator, rng):
    rows = pd.DataFrame({"x": rng.random(3000).round(1)})
    rows["y"] = np.where(rng.random(3000) < 0.6, 0, rng.lognormal(3, 0.5, 3000).round(2))
    table = rows.value_counts().reset_index()
    model = Estimator().fit(table.x, table.y, sample_weight=table["count"])
    assert model.predict_dist([0.5]).cdf(0) == pytest.approx([0.6], abs=0.08)


def test_weights_that_are_counts_make_a_short_table_discrete(Estimator):
    x, y = np.repeat([0, 1], 6), np.tile(np.arange(6), 2)
    counts = np.ceil(300 * stats.poisson.pmf(y, 1 + x))
    assert Estimator().fit(x, y, sample_weight=counts).response_ == "discrete"


@pytest.mark.parametrize("side", [1, -1])
def test_a_cap_or_a_floor_that_differs_by_policy(Estimator, side, rng):
    x, cap = rng.random(2000), rng.choice([5000, 10000, 25000], 2000)
    y = side * np.minimum(rng.lognormal(8 + x, 1), cap)
    model = Estimator().fit({"x": x, "cap": cap}, y)
    assert_array_equal(np.sort(side * model.point_masses_), [5000, 10000, 25000])
    dist = model.predict_dist({"x": 0.5, "cap": [5000, 25000]})
    assert dist.pmf(side * 5000) == pytest.approx([0.49, 0], abs=0.08)
    beyond = dist.sf(5000) if side == 1 else dist.cdf(-5001)
    assert beyond[0] < 1e-5
    assert beyond[1] == pytest.approx(0.49, abs=0.08)


def test_the_geysers_heap_is_no_mass_and_its_fit_is_the_formulas(Estimator):
    model = Estimator().fit(*load_geyser())
    assert not len(model.point_masses_)
    assert_array_equal(model.predict_dist([80]).pmf(4.0), [0])
    if Estimator is ConditionalKDE:
        formula = ConditionalKDE(bandwidth=tuple(model.bandwidth_)).fit(*load_geyser())
        assert model.score(*load_geyser()) == formula.score(*load_geyser())


def test_prices_stay_positive(Estimator, rng):
    x = rng.uniform(0, 6, 500)
    dist = Estimator().fit(x, np.exp(x + 0.3 * rng.normal(size=500))).predict_dist([1.0])[0]
    assert dist.cdf(0) <= 1e-5
    assert dist.median() == pytest.approx(np.e, rel=0.2)


@pytest.mark.parametrize("zeros", [0, 2])
def test_very_skewed_amounts(Estimator, zeros, rng):
    x = rng.random(1000)
    y = 1e-11 * np.exp(x + 2 * rng.normal(size=1000))
    y[:zeros] = 0
    quartile = Estimator(y_bounds=(0, None)).fit(x, y).predict_dist([0.5]).ppf(0.25)
    assert stats.norm.cdf((np.log(quartile / 1e-11) - 0.5) / 2) == pytest.approx([0.25], abs=0.08)


def test_a_given_lower_bound_overrules_the_inferred_zero(Estimator, rng):
    x, y = rng.random((2, 100))
    assert Estimator(y_bounds=(-np.inf, np.inf)).fit(x, y).predict_dist([0.5]).cdf(0) > 1e-3


def test_a_duration_is_asked_as_it_was_fitted(Estimator, rng):
    x = rng.random(500)
    trips = (1800 + 900 * x + 900 * rng.random(500)).astype("m8[s]").astype("m8[ms]")
    dist = Estimator().fit(x, trips).predict_dist([0.5])
    assert dist.cdf(np.timedelta64(45, "m")) == pytest.approx([0.5], abs=0.12)
    assert dist.expect(np.ones_like, ub=pd.Timedelta(minutes=45)) == pytest.approx(
        dist.cdf(2700), 1e-3
    )


@pytest.mark.parametrize("rows", [100, 1000])
def test_the_spread_is_the_noise_and_not_the_trend(rows, rng):
    x = rng.uniform(0, 10, rows)
    dist = AdaptiveConditionalKDE().fit(x, 100 * x + rng.normal(size=rows)).predict_dist([2.0])[0]
    assert 0.7 < dist.std() < 1.5
    assert dist.ppf(0.999) < 210


def test_the_spread_of_a_cheap_item(rng):
    x = rng.uniform(0, 6, 2000)
    model = AdaptiveConditionalKDE().fit(x, np.exp(x + 0.3 * rng.normal(size=2000)))
    assert model.predict([0.5], return_std=True)[1] == pytest.approx([0.53], rel=0.3)


@pytest.mark.parametrize("kind", KINDS)
def test_the_fitted_bandwidth_rebuilds_the_model(kind):
    X, y = simulate(kind, 300)
    model = ConditionalKDE().fit(X, y)
    twin = clone(ConditionalKDE(bandwidth=model.bandwidth_)).fit(X, y)
    assert_allclose(twin.predict_dist(X).logpdf(y), model.predict_dist(X).logpdf(y), atol=1e-9)
    plain = ConditionalKDE(bandwidth=tuple(model.bandwidth_)).fit(X, y)
    assert (plain.response_, plain.y_scale_, len(plain.point_masses_)) == (
        "continuous",
        "linear",
        0,
    )


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("kind", ["amounts", "zeros", "counts", "booleans"])
def test_the_mean_is_the_weighted_mean_of_the_rows(kind, kernel):
    X, y = simulate(kind)
    model = ConditionalKDE(kernel=kernel, y_scale="log" if kind == "zeros" else "auto").fit(X, y)
    assert model.y_scale_ == ("log" if kind in ("amounts", "zeros") else "linear")
    assert_allclose(model.predict([0.2, 0.8]), model.weights([0.2, 0.8]) @ y, rtol=2e-3)


@pytest.mark.parametrize("rule", ["cv_ls", "plug_in", "normal_reference"])
@pytest.mark.parametrize("kind", ["zeros", "rare counts", "booleans"])
def test_every_rule_finds_the_zeros(kind, rule):
    X, y = simulate(kind)
    dist = ConditionalKDE(bandwidth=rule).fit(X, y).predict_dist(X)
    assert dist.pmf(0).mean() == pytest.approx(np.mean(y == 0), abs=0.03)


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"y_scale": "log"}, [-1, 1.5, 2], "needs a positive y, but y has -1"),
        ({"y_scale": "log", "response": "discrete"}, [1, 1, 2], "for a continuous response"),
        ({"y_scale": "log", "method": "local_linear"}, [1, 1.5, 2], "use method='rnw'"),
        ({"y_scale": "sqrt"}, [1, 1.5, 2], "y_scale must be one of"),
    ],
)
def test_a_scale_that_cannot_be_had_is_refused(options, y, message):
    with pytest.raises(ValueError, match=message):
        ConditionalKDE(**options).fit([0, 1, 2], y)


def test_the_mean_of_a_heavy_tail_does_not_run_away():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 3))
    # The scale of the logarithm grows with its location, until y saturates.
    logs = X[:, 0] + np.exp(0.4 * X[:, 0]) * rng.exponential(1.3, 1500)
    y = np.exp(9 * np.tanh(logs / 9))
    assert AdaptiveConditionalKDE().fit(X, y).predict(X).mean() == pytest.approx(y.mean(), rel=0.3)


def test_two_amounts_among_many_zeros(Estimator):
    y = np.zeros(200)
    y[[50, 120]] = 3.7, 12.5
    dist = Estimator().fit(np.sin(np.arange(200)), y).predict_dist([0.0])
    assert_array_equal(dist.interval(0.9), [[0], [0]])


@pytest.mark.parametrize("kind", ["long count", "whole days", "half units"])
def test_a_common_zero_is_a_mass_though_the_next_value_is_common_too(Estimator, kind, rng):
    x = rng.random(800)
    y = {
        "long count": np.floor(rng.lognormal(1 + x, 2)),
        "whole days": 86_400 * rng.poisson(0.5 + 2 * x),
        "half units": rng.binomial(3, 0.2 + 0.2 * x) / 2,
    }[kind]
    dist = Estimator().fit(x, y).predict_dist(x)
    assert dist.pmf(0).mean() == pytest.approx(np.mean(y == 0), abs=0.02)
    lower, upper = dist.interval(0.9)
    assert np.mean((lower <= y) & (y <= upper)) > 0.87


@pytest.mark.parametrize("fee", [2.5e-6, 4999.5])
@pytest.mark.parametrize("paying", [1, 90, 430])
def test_nothing_or_a_fixed_fee(Estimator, fee, paying, rng):
    x = rng.random(500)
    y = fee * (np.arange(500) < paying)
    model = Estimator().fit(x, rng.permutation(y))
    dist = model.predict_dist(x)
    assert dist.pmf(0).mean() == pytest.approx(np.mean(y == 0), abs=0.02)
    assert dist.mean().mean() == pytest.approx(y.mean(), rel=0.1)
    assert dist.ppf(0.001).min() == 0


def test_a_count_that_is_declared_continuous_keeps_its_mean(Estimator, rng):
    x = rng.random(500)
    y = rng.poisson(0.3 + x)
    model = Estimator(response="continuous").fit(x, y)
    assert not len(model.point_masses_)
    assert model.predict(x).mean() == pytest.approx(y.mean(), rel=0.05)


def test_a_region_stops_at_an_inferred_limit(Estimator, rng):
    x = rng.random(500)
    y = rng.exponential(100 + 50 * x) * (rng.random(500) < 0.7)
    regions = Estimator().fit(x, y).predict_dist([0.2, 0.8]).hdr(0.9)
    assert [region[0, 0] for region in regions] == [0, 0]


@pytest.mark.parametrize(("numerator", "denominator"), [(10, 1), (1, 2), (1, 10), (86_400, 1)])
def test_ratings_in_any_step_have_the_law_of_whole_ones(Estimator, numerator, denominator):
    x, stars = simulate("ratings", 300)
    y, step = stars * numerator / denominator, numerator / denominator
    model = Estimator().fit(x, y)
    dist, whole = model.predict_dist(x), Estimator().fit(x, stars).predict_dist(x)
    assert model.response_ == "discrete"
    assert np.isin(dist.ppf([[0.01], [0.5], [0.99]]), y).all()
    for spelling in y, stars * step, y.astype(np.float32):
        assert_allclose(dist.pmf(spelling), whole.pmf(stars))
    assert not dist.pmf(y + step / 100).any()
    assert_allclose(step * dist.pdf(y), whole.pmf(stars))
    assert_allclose(dist.cdf(np.nextafter(y, 0)), whole.cdf(stars - 1))
    assert_allclose(dist.crps(y), step * whole.crps(stars))
    assert_allclose(dist.expect(np.square, lb=y), step**2 * whole.expect(np.square, lb=stars))
    assert_allclose(dist.hdr(0.5)[0], step * whole.hdr(0.5)[0])
    for method in "mean", "std", "mode":
        assert_allclose(getattr(dist, method)(), step * getattr(whole, method)())
    assert_array_equal(pickle.loads(pickle.dumps(dist)).median(), dist.median())


def test_a_y_that_is_rounded_to_tenths_keeps_its_density(Estimator, rng):
    x = rng.random(500)
    truth = stats.norm(0.8 + 0.4 * x, 0.2)
    y = truth.rvs(random_state=rng).round(1)
    model = Estimator().fit(x, y)
    assert model.response_ == "discrete"
    assert model.score(x, y) == pytest.approx(truth.logpdf(y).mean(), abs=0.1)


def test_limits_for_ratings_in_tenths_hold_their_pdf():
    x, stars = simulate("ratings", 300)
    model = ConditionalKDE().fit(x, stars / 10)
    lower, upper = model.confidence_interval(x[:5], 0.3)
    pdf = model.predict_dist(x[:5]).pdf(0.3)
    assert ((lower < pdf) & (pdf < upper)).all()


def test_temperatures_that_happen_to_stop_at_100_may_pass_it(Estimator, rng):
    y = stats.norm(94, 2.1).ppf((np.arange(600) + 0.5) / 600).round().clip(max=100)
    model = Estimator().fit(rng.random(600), rng.permutation(y))
    assert model.predict_dist([0.5]).pmf(101) > 1e-5


@pytest.mark.parametrize("kind", ["shares", "mean ratings", "percentages", "zero or one"])
def test_y_stays_under_the_top_of_its_scale(Estimator, kind, rng):
    x = rng.random(500)
    shares = rng.beta(2 + 2 * x, 1.2)
    y, top = {
        "shares": (shares, 1),
        "mean ratings": ((5 * shares).round(1), 5),
        "percentages": ((100 * shares).round(), 100),
        "zero or one": ((shares < 0.3).astype(float), 1),
    }[kind]
    assert Estimator().fit(x, y).predict_dist(x).sf(top).max() <= 1e-5


@pytest.mark.parametrize(
    "amounts",
    [[1e6], [1234.56], [1e6, 2e6], [5, 1e6], [3.5, 1e6], [1e6, 2e6, 3e6], [1e5, 3e5, 1e6, 1e7]],
)
def test_a_few_huge_amounts_among_zeros(Estimator, amounts, rng):
    x, y = rng.random(200), np.pad(amounts, (0, 200 - len(amounts)))
    dist = Estimator().fit(x, y).predict_dist(x)
    assert dist.mean().mean() == pytest.approx(y.mean(), rel=0.1)
    assert_array_equal(dist.interval(0.9), 0)


def test_a_count_near_one_keeps_its_mean(rng):
    x = rng.random(1500)
    y = rng.poisson(1.1 * (0.5 + x))
    assert AdaptiveConditionalKDE().fit(x, y).predict(x).mean() == pytest.approx(y.mean(), rel=0.02)


def test_the_spread_of_profits_is_that_of_their_errors(rng):
    size = rng.lognormal(0, 1.3, 1000)
    y = 0.2 * size * (1 + rng.laplace(size=1000))
    mean, std = AdaptiveConditionalKDE().fit(size, y).predict(size, return_std=True)
    assert np.sqrt(np.mean(std**2)) == pytest.approx(np.std(y - mean), rel=0.5)


def test_a_heap_of_whole_numbers_keeps_most_of_its_probability(Estimator, rng):
    x = rng.random(800)
    hours = np.where(rng.random(800) < 0.5, 40, rng.normal(35 + 5 * x, 8).round())
    dist = Estimator().fit(x, hours).predict_dist(x)
    assert dist.pmf(40).mean() > 0.75 * np.mean(hours == 40)


def test_far_from_the_rows_a_bounded_law_flattens(rng):
    x = rng.random(100)
    model = AdaptiveConditionalKDE(y_bounds=(0, 2)).fit(x, 2 * rng.beta(2, 2, 100))
    assert model.predict([1e9], quantiles=[0.25, 0.75])[0] == pytest.approx([0.5, 1.5], abs=0.1)


def test_a_few_wildly_skewed_amounts_keep_their_median(rng):
    x, y = rng.random(15), rng.lognormal(0, 8, 15)
    median = ConditionalKDE().fit(x, y).predict([0.5], quantiles=0.5)
    assert np.quantile(y, 0.2) < median < np.quantile(y, 0.8)


def test_two_neighbouring_numbers_far_from_zero(Estimator, rng):
    x, y = rng.random(100), 1e12 + (rng.random(100) < 0.3)
    dist = Estimator(y_bounds=(1e12, 1e12 + 1)).fit(x, y).predict_dist(x)
    assert dist.pmf(1e12 + 1).mean() == pytest.approx(np.mean(y > 1e12), abs=0.03)


def test_a_very_skewed_count_with_some_zeros_keeps_its_low_quantiles(Estimator, rng):
    x = rng.standard_normal(2500)
    y = np.floor(np.exp(4 + 2 * x + 1.5 * rng.standard_normal(2500)))
    assert 0.02 < np.mean(y == 0) < 0.1
    dist = Estimator().fit(x[:1000], y[:1000]).predict_dist(x[1000:].clip(-2, 2))
    assert np.mean(y[1000:] < dist.ppf(0.1)) < 0.13


def test_a_single_event_keeps_its_value(Estimator, rng):
    x, y = rng.standard_normal(200), np.append(np.zeros(199), 1)
    assert Estimator().fit(x, y).predict_dist(x).pmf(1).sum() == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("seed", range(4))
def test_the_regions_of_an_amount_stay_positive(Estimator, seed):
    x, noise = np.random.default_rng(seed).standard_normal((2, 300))
    regions = Estimator().fit(x, np.exp(x + 2 * noise)).predict_dist(x).hdr(0.9)
    assert min(region.min() for region in regions) >= 0


def test_a_far_and_tight_cluster_does_not_hide_the_predictor(Estimator, rng):
    x = rng.uniform(-1, 1, 800)
    y = rng.standard_normal(800) + 1e7 * (rng.random(800) < 0.4 * x.clip(0) ** 0.1)
    chances = Estimator().fit(x, y).predict_dist([-0.5, 0.5]).sf(1e3)
    assert_allclose(chances, [0, 0.4 * 0.5**0.1], atol=0.12)


def test_rounding_errors_about_zero_do_not_set_the_bandwidth(Estimator, rng):
    x, noise, size = rng.standard_normal(600), rng.standard_normal(600), rng.lognormal(3, 1, 600)
    y = size * 1.1 - size - size * 0.1 + np.where(rng.random(600) < 0.2, 5 + x + noise, 0)
    density = Estimator().fit(x, y).predict_dist([0]).pdf(5)
    assert 0.25 < density / (0.2 * stats.norm.pdf(0)) < 2


def test_a_distant_bound_leaves_the_mean_of_a_count_alone(rng):
    x, y = rng.random(200), rng.poisson(3, 200)
    means = [ConditionalKDE(y_bounds=(low, None)).fit(x, y).predict(x) for low in (-1e3, -1e17)]
    assert_allclose(*means, rtol=1e-3)
