"""A value with a probability of its own is the same value as a float32 and as a double."""

import numpy as np
import pytest
from condens import ConditionalKDE, Conformal
from numpy.testing import assert_allclose

RESPONSES = {
    "prices": lambda rng: rng.choice([0.99, 4.99, 19.99], 300),
    "tenths": lambda rng: rng.integers(0, 11, 300) / 10,
    "a cap": lambda rng: np.minimum(rng.random(300), 0.7),
}


def answers(model, x, y):
    dist = model.predict_dist(x)
    left_limits = dist.cdf(np.nextafter(y.astype(float), -np.inf))
    return [dist.pmf(y), dist.cdf(y), left_limits, dist.expect(ub=y)]


@pytest.mark.parametrize("response", RESPONSES)
@pytest.mark.parametrize(
    ("fitted", "asked"), [("float32", "float64"), ("float64", "float32"), ("float32", "float32")]
)
def test_any_precisions_give_the_answers_of_doubles(Estimator, response, fitted, asked, rng):
    x, y = rng.random(300), RESPONSES[response](rng)
    expected = answers(Estimator().fit(x, y), x, y)
    model = Estimator().fit(x, y.astype(fitted))
    assert_allclose(answers(model, x, y.astype(asked)), expected, atol=1e-3)


@pytest.mark.parametrize("response", RESPONSES)
def test_quantiles_are_spelled_as_y_was(Estimator, response, rng):
    x, y = rng.random(300), RESPONSES[response](rng).astype("float32")
    assert (Estimator().fit(x, y).predict_dist(x).ppf(0.98) == y.max()).all()
    assert np.isin(Estimator().fit(x, y).predict_dist(x).ppf(0.75), y).all()


@pytest.mark.parametrize("response", RESPONSES)
@pytest.mark.parametrize("fitted", ["float32", "float64"])
@pytest.mark.parametrize("asked", ["float32", "float64"])
def test_conformal_intervals_cover_in_any_precisions(Estimator, response, fitted, asked, rng):
    x = rng.random(300)
    model = Estimator().fit(x, RESPONSES[response](rng).astype(fitted))
    y = RESPONSES[response](rng).astype(asked)
    lower, upper = Conformal(model).fit(x, y).predict_interval(x, level=0.8)
    assert np.mean((lower <= y) & (y <= upper)) >= 0.8


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("price", [0.99, 19.99, -19.99])
def test_conformal_intervals_keep_to_a_likely_price(Estimator, precision, price, rng):
    x, y = rng.random(300), np.repeat([price, 4.99], [290, 10]).astype(precision)
    ends = Conformal(Estimator().fit(x, y)).fit(x, y).predict_interval([0.5], level=0.5)
    assert (np.array(ends) == y[0]).all()


def test_a_grid_of_tenths_meets_the_steps_of_a_float32(Estimator, rng):
    x, y, grid = rng.random(300), RESPONSES["tenths"](rng), np.linspace(0, 1, 11)
    single, double = (Estimator().fit(x, y.astype(t)).predict_dist([0.5]) for t in ("f4", "f8"))
    assert_allclose(single.cdf(grid), double.cdf(grid), atol=1e-3)


def test_limits_at_a_mass_hold_its_share(rng):
    y = RESPONSES["prices"](rng)
    model = ConditionalKDE().fit(rng.random(300), y.astype("float32"))
    lower, upper = model.confidence_interval([0.5], 0.99)
    assert lower < np.mean(y == 0.99) < upper


def test_a_value_with_more_digits_is_not_its_float32(rng):
    y = rng.choice([0.123456789, 4.99], 300)
    dist = ConditionalKDE().fit(rng.random(300), y).predict_dist([0.5])
    assert dist.pmf(np.float32(0.123456789)) == 0


def test_a_float32_at_a_bound_is_within_it(Estimator, rng):
    y = (rng.integers(-3, 4, 300) / 10).astype("float32")
    dist = Estimator(y_bounds=(-0.3, 0.3)).fit(rng.random(300), y).predict_dist([0.5])
    assert_allclose(dist.support(), [[-0.3], [0.3]])
