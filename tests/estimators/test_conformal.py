"""Conformal intervals hold whatever the model believes."""

import pickle

import numpy as np
import pytest
from condens import AdaptiveConditionalKDE, ConditionalKDE, Conformal
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


class Known:
    """A model whose law at x is one of SciPy's."""

    def __init__(self, law):
        self.law = law

    def predict_dist(self, X):
        return self.law(np.asarray(X, float))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def model(rng):
    x = rng.normal(size=300)
    return ConditionalKDE(bandwidth=(0.3, 0.2)).fit(x, x + 0.5 * rng.normal(size=300))


def held_in_turn(model, x, y, level):
    """The share of rows that the others' interval holds, which the guarantee fixes exactly."""
    held = []
    for row in range(len(y)):
        conformal = Conformal(model).fit(np.delete(x, row), np.delete(y, row))
        lower, upper = conformal.predict_interval(x[[row]], level)
        held.append(lower[0] <= y[row] <= upper[0])
    return np.mean(held)


@pytest.mark.parametrize("shift", [1, 500], ids=["wrong", "so wrong that its tails underflow"])
@pytest.mark.parametrize("level", [0.5, 0.9])
def test_the_coverage_of_a_wrong_model_is_the_level(model, shift, level, rng):
    x = rng.uniform(-1, 1, 20)
    y = x + shift * (1 + rng.standard_t(3, 20))
    assert held_in_turn(model, x, y, level) == level


def test_a_normal_model_gives_the_interval_of_its_absolute_errors(rng):
    x, errors = rng.uniform(1, 5, 99), 3 * rng.normal(size=99)
    conformal = Conformal(Known(lambda x: stats.norm(0, x))).fit(x, x * errors)
    lower, upper = conformal.predict_interval([1, 4], level=0.9)
    assert_allclose(upper, np.sort(abs(errors))[89] * np.array([1, 4]), rtol=1e-3)
    assert_allclose(lower, -upper)


@pytest.mark.parametrize("rate", [0.05, 1, 6])
def test_counts_whose_scores_tie_are_held(rate, rng):
    x, y = rng.integers(1, 3, 40), rng.poisson(rate, 40)
    assert held_in_turn(Known(stats.poisson), x, y, 0.8) >= 0.8


def test_an_interval_for_counts_is_no_wider_than_it_must_be():
    y = np.repeat([0, 1, 2, 3, 9], [36, 37, 18, 6, 2])
    conformal = Conformal(Known(stats.poisson)).fit(np.ones(99), y)
    assert_array_equal(conformal.predict_interval([1], level=0.9), [[0], [2]])


def test_impossible_outcomes_leave_no_limit():
    conformal = Conformal(Known(stats.uniform)).fit(np.zeros(9), np.arange(9.0))
    assert_array_equal(conformal.predict_interval([0]), [[-np.inf], [np.inf]])


def test_it_says_how_many_rows_a_level_needs(model):
    conformal = Conformal(model).fit(np.zeros(9), np.linspace(-1, 1, 9))
    assert np.isfinite(conformal.predict_interval([0], level=0.9)).all()
    with pytest.raises(ValueError, match=r"level=0.95 needs at least 19, and fit got 9"):
        conformal.predict_interval([0], level=0.95)


def test_a_refit_a_pickle_and_a_clone_change_nothing(model, rng):
    x, y = rng.normal(size=(2, 50))
    conformal = Conformal(model).fit(x, y)
    expected = conformal.predict_interval([0, 1])
    assert_array_equal(clone(conformal).fit(x, y).predict_interval([0, 1]), expected)
    model.fit(x, 100 * y)
    assert_array_equal(conformal.predict_interval([0, 1]), expected)
    assert_array_equal(pickle.loads(pickle.dumps(conformal)).predict_interval([0, 1]), expected)


def test_it_looks_inside_a_search_and_a_pipeline(rng):
    X = 100 + rng.normal(size=(200, 1))
    y = X[:, 0] + rng.normal(size=200)
    pipeline = make_pipeline(StandardScaler(), AdaptiveConditionalKDE())
    search = GridSearchCV(pipeline, {}, cv=2).fit(X[:100], y[:100])
    scaler, inner = search.best_estimator_
    scaled = scaler.transform(X[100:])
    assert_array_equal(
        Conformal(search).fit(X[100:], y[100:]).predict_interval(X[100:]),
        Conformal(inner).fit(scaled, y[100:]).predict_interval(scaled),
    )


def test_misuse_names_its_cause(model):
    with pytest.raises(NotFittedError, match="call fit"):
        Conformal(model).predict_interval([0])
    with pytest.raises(NotFittedError, match="ConditionalKDE"):
        Conformal(ConditionalKDE()).fit([0], [0])
    with pytest.raises(ValueError, match="predict_dist"):
        Conformal(LinearRegression()).fit([0], [0])
    with pytest.raises(ValueError, match="differ in length"):
        Conformal(model).fit([0, 1], [0])
    with pytest.raises(ValueError, match="level"):
        Conformal(model).fit([0], [0]).predict_interval([0], level=90)
