"""What the trees, the learnt directions and the linear trends add."""

import multiprocessing
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from condens import AdaptiveConditionalKDE
from condens._estimators.adaptive.locations import Locations
from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.shares import best_shares
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

from tests.support import adaptive_oracle


def fit(X, y, **options):
    return AdaptiveConditionalKDE(gap=0, **options).fit(X, y)


def error_of_mean(X, mean, noise, rows):
    """The root mean square error on the rows after the first `rows`, which it is fitted to."""
    y = mean + noise * np.random.default_rng(1).standard_normal(len(mean))
    return np.sqrt(np.mean((fit(X[:rows], y[:rows]).predict(X[rows:]) - mean[rows:]) ** 2))


def mixed_table(rows):
    """Steps that interact with a level, a slanted wave, and irrelevant columns."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((rows, 13))).add_prefix("x")
    level = rng.integers(8, size=rows)
    mean = 2 * (X.x0 > 0) * (X.x1 > 0.5) * (level % 2) + np.sin(X.x2 + X.x3 + X.x4)
    X["kind"] = np.array(list("abcdefgh"))[level]
    return X, mean.to_numpy(), mean.to_numpy() + 0.2 * rng.standard_normal(rows)


@pytest.fixture(scope="module")
def mixed():
    X, mean, y = mixed_table(2500)
    return X[2000:], mean[2000:], fit(X[:2000], y[:2000], n_jobs=1)


def test_steps_that_interact_are_found_among_many_columns(mixed):
    X, mean, model = mixed
    assert model.shares_["boosted"] > 0.5
    assert np.mean(abs(model.predict(X) - mean)) < 0.2  # No additive model is under 0.6.


def test_each_regression_matches_its_formula(mixed, monkeypatch):
    monkeypatch.setattr("condens._estimators.adaptive.smoother.NEGLIGIBLE", 1e-14)
    X, _, model = mixed
    fitted, coded = model._query(X[:5])
    points = fitted.embedding(coded)
    regressions = fitted.stack.save()["regressions"]
    assert {"boosted", "directions"} <= {kind for kind, _ in regressions}
    expected = [adaptive_oracle.with_predictions(regressions, point) for point in points]
    assert_allclose(fitted.stack.predictions(points, 1), expected, atol=1e-7)


def test_threads_batches_and_pickles_change_nothing(mixed):
    X, mean, model = mixed
    expected = model.predict_dist(X).logpdf(mean)
    train, _, y = mixed_table(2500)
    assert_array_equal(fit(train[:2000], y[:2000], n_jobs=3).predict_dist(X).logpdf(mean), expected)
    assert_array_equal(model.predict_dist(X[7:8]).logpdf(mean[7]), expected[7:8])
    saved = pickle.dumps(model)
    assert b"hessboost" not in saved
    assert_array_equal(pickle.loads(saved).predict_dist(X).logpdf(mean), expected)


def small_fit():
    X, _, y = mixed_table(600)
    return fit(X.iloc[:, :3], y, n_jobs=2).predict(X.iloc[:3, :3])


@pytest.mark.skipif(sys.platform != "linux", reason="forking is only safe on Linux")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_trees_grow_in_a_forked_child():
    expected = small_fit()
    context = multiprocessing.get_context("fork")
    answers = context.Queue()
    context.Process(target=lambda: answers.put(small_fit()), daemon=True).start()
    assert_array_equal(answers.get(timeout=120), expected)


def test_a_slanted_wave():
    X = np.random.default_rng(0).standard_normal((2000, 6))
    assert error_of_mean(X, np.sin(0.8 * X.sum(axis=1)), noise=0.2, rows=1500) < 0.1


def test_the_gap_between_two_close_columns():
    rng = np.random.default_rng(0)
    bid, spread = rng.lognormal(4, 1, 700), rng.random(700)
    assert error_of_mean(np.c_[bid, bid + spread], np.sin(5 * spread), noise=0.2, rows=400) < 0.08


@pytest.mark.parametrize("shape", [np.asarray, np.exp], ids=["normal", "skewed"])
def test_a_linear_trend_is_as_good_as_by_least_squares(shape):
    rng = np.random.default_rng(0)
    X = shape(rng.standard_normal((900, 8)))
    mean = X @ rng.uniform(0.5, 2, 8)
    y = mean + np.random.default_rng(1).standard_normal(900)
    design = np.c_[np.ones(900), X]
    least_squares = design[400:] @ np.linalg.lstsq(design[:400], y[:400])[0]
    ours = fit(X[:400], y[:400]).predict(X[400:])
    errors = [np.median(abs(prediction - mean[400:])) for prediction in (ours, least_squares)]
    assert errors[0] < 1.25 * errors[1]


def test_no_regression_sees_a_row_s_own_group():
    """The columns tell the subject, and y is the subject's own noise. Nothing can predict it."""
    rng = np.random.default_rng(0)
    who = np.arange(300).repeat(4)
    points = np.c_[rng.standard_normal((300, 3))[who], who]
    y = rng.standard_normal(300)[who] + 0.1 * rng.standard_normal(1200)
    sample, order = Sample.arrange(
        points,
        np.arange(4) == 3,
        y,
        sample_weight=np.ones(1200),
        times=np.arange(1200.0),
        gap=0,
        groups=who,
    )
    predictions = Locations(sample, y[order], n_jobs=1).sample.points[:, 4:]
    assert np.std(predictions - y[order, None], axis=0).min() > 0.95 * y.std()


def test_the_shares_are_those_of_greatest_likelihood():
    draws = np.random.default_rng(0).standard_t(3, 2000)
    densities = stats.norm.pdf(draws, scale=[[0.8], [4.0]])
    best = optimize.minimize_scalar(
        lambda share: -np.log([share, 1 - share] @ densities).sum(), bounds=(0, 1)
    )
    assert_allclose(best_shares(densities, np.ones(2000)), [best.x, 1 - best.x], atol=2e-3)
