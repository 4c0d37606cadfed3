"""A y that keeps to a few values, in no regular steps, has a point mass at each."""

import pickle

import numpy as np
import pytest
from condens import ConditionalKDE
from numpy.testing import assert_allclose, assert_array_equal

PAIRS = [(0.99, 49.99), (-0.94, 1.06), (678, 12345), (-3.3, 0), (1e9 + 0.123, 1e9 + 0.777)]


def two_values(values, rng):
    """The second has the probability 0.5 + 0.4 x."""
    x = rng.uniform(-1, 1, 600)
    return x, np.where(rng.random(600) < 0.5 + 0.4 * x, values[1], values[0])


@pytest.mark.parametrize("values", PAIRS)
def test_each_value_has_its_probability(Estimator, values, rng):
    model = Estimator().fit(*two_values(values, rng))
    assert_array_equal(model.point_masses_, values)
    dist = pickle.loads(pickle.dumps(model)).predict_dist([-0.5, 0.5])
    low, high = values
    assert_allclose(dist.pmf(high), [0.3, 0.7], atol=0.1)
    assert_allclose(dist.pmf(low) + dist.pmf(high), 1, atol=1e-4)
    assert_allclose((dist.mean() - low) / (high - low), dist.pmf(high), atol=1e-3)
    assert_array_equal(dist.interval(0.9), [[low, low], [high, high]])
    assert np.isfinite(dist.logpdf(2 * high - low)).all()


@pytest.mark.parametrize(
    "others", [[19.99], [0], [0, 0, 1.5], [99999] * 10, [1e20] * 10, [-9999, 7.5]]
)
def test_stray_rows_and_sentinels_leave_the_other_values_alone(Estimator, others, rng):
    x, y = two_values((0.99, 2.49), rng)
    y[: len(others)] = others
    dist = Estimator().fit(x, y).predict_dist([0.5])
    assert_allclose(dist.pmf([0.99, 2.49]), [0.3, 0.7], atol=0.1)


def test_weights_that_are_counts_make_a_value_common(Estimator):
    x, y = np.repeat([0, 1, 2, 3], 2), np.tile([0.99, 49.99], 4)
    counts = [90, 10, 70, 30, 40, 60, 10, 90]
    model = Estimator().fit(x, y, sample_weight=counts)
    assert_array_equal(model.point_masses_, [0.99, 49.99])


def test_the_bandwidths_rebuild_the_model_and_its_weights_give_its_probabilities(rng):
    x, y = two_values((0.99, 49.99), rng)
    model = ConditionalKDE().fit(x, y)
    chances = model.predict_dist(x[:3]).pmf(49.99)
    rebuilt = ConditionalKDE(bandwidth=model.bandwidth_).fit(x, y)
    assert_allclose(rebuilt.predict_dist(x[:3]).pmf(49.99), chances)
    assert_allclose(model.weights(x[:3]) @ (y == 49.99), chances, atol=1e-3)
    lower, upper = model.confidence_interval(x[:3], 49.99)
    assert ((lower < chances) & (chances < upper)).all()


def test_values_that_are_neighbouring_doubles(Estimator, rng):
    values = 1e6 + 0.123, np.nextafter(1e6 + 0.123, 2e6)
    dist = Estimator().fit(*two_values(values, rng)).predict_dist([0.5])
    assert_allclose(dist.pmf(values), [0.3, 0.7], atol=0.1)


@pytest.mark.parametrize(
    "counts", [(20, 70, 110, 80, 20), (1, 6, 7, 11), (6, 7, 11), (50, 41, 4, 5)]
)
def test_the_midpoints_of_classes_are_smoothed(Estimator, counts, rng):
    y = np.repeat(12.5 + 5 * np.arange(len(counts)), counts)
    assert not len(Estimator().fit(rng.random(len(y)), y).point_masses_)


def test_weights_neither_make_a_mass_of_one_row_nor_unmake_a_common_value(Estimator, rng):
    x, y = rng.standard_normal((2, 10))
    model = Estimator().fit(x, y, sample_weight=[1, 5, 5, 10, 1, 5, 10, 1, 5, 5])
    assert not len(model.point_masses_)
    prices = rng.choice([0.99, 9.99, 49.99], 150)
    model = Estimator().fit(rng.random(150), prices, sample_weight=1 / prices)
    assert_array_equal(model.point_masses_, [0.99, 9.99, 49.99])


@pytest.mark.parametrize(
    ("prices", "strays"),
    [
        ([4.99, 9.99, 19.99], []),
        ([0.99, 1.99, 2.99, 4.99], []),
        ([9.99, 19.99, 29.99], []),
        ([9.99, 19.99, 29.99], [12.49]),
        ([19.99, 39.99], [0]),
        ([9.99, 19.99], [14.99]),
        ([9.95, 19.95, 29.95], [0]),
        ([0, 14.99, 29.99], [7.49]),
        ([0, 9.99, 19.98], [4.99]),
        ([10, 20, 30], [12.49]),
        ([2.5, 5, 7.5, 10], [3.99]),
    ],
)
def test_prices_whose_steps_are_nearly_even_are_masses(Estimator, prices, strays, rng):
    y = np.append(strays, rng.choice(prices, 300))
    assert_array_equal(Estimator().fit(rng.random(len(y)), y).point_masses_, prices)


@pytest.mark.parametrize("stray", [47.5, -999])
def test_a_stray_row_leaves_classes_smooth(stray, rng):
    y = np.append(stray, 12.5 + 5 * rng.binomial(4, 0.5, 600))
    assert not len(ConditionalKDE().fit(rng.random(len(y)), y).point_masses_)


def test_a_standardised_rating_is_no_price_whatever_its_step(rng):
    y = 0.9902 * (rng.binomial(4, 0.5, 200) - 2.035)
    assert not len(ConditionalKDE().fit(rng.random(200), y).point_masses_)


def test_a_heavy_stray_is_one_row(Estimator, rng):
    x, y = two_values((0.99, 4.99), rng)
    months = rng.integers(1, 13, len(y))
    y[0], months[0] = 7.49, 12
    assert_array_equal(Estimator().fit(x, y, sample_weight=months / 12).point_masses_, [0.99, 4.99])


@pytest.mark.parametrize("least", [0, 0.99])
@pytest.mark.parametrize("strays", [(9999, 7.5), (9999, 5555, 7.5), (9999, 999)])
def test_far_strays_count_once_in_the_mean(Estimator, least, strays, rng):
    x, y = rng.random(600), rng.choice([least, 4.99, 19.99], 600)
    y[: len(strays)] = strays
    assert Estimator().fit(x, y).predict(x).mean() == pytest.approx(y.mean(), rel=0.2)


def test_two_strays_make_no_caps_of_close_values(rng):
    x, y = np.linspace(0, 1, 600), rng.choice([0.99, 1.0, 49.99], 600)
    y[[0, -1]] = -90, 140
    dist = ConditionalKDE().fit(x, y).predict_dist([0.5])
    assert_allclose(dist.pmf([0.99, 1.0, 49.99]), 1 / 3, atol=0.1)
    assert dist.mean() == pytest.approx(y.mean(), rel=0.2)
