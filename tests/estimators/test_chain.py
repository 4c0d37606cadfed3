"""Several responses at once."""

import pickle

import numpy as np
import pandas as pd
import pytest
from condens import ConditionalKDE, DensityChain
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score


@pytest.fixture(scope="module")
def claims():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(20, 70, 1500), "town": rng.choice([*"abc"], 1500)})
    count = rng.poisson(X.age / 200)
    Y = pd.DataFrame({"cost": rng.gamma(4 * count, 25), "count": count, "late": count > 1})
    return X, Y, DensityChain(order=["count", "cost", "late"]).fit(X, Y)


def test_a_correlation_that_changes_with_x():
    rng = np.random.default_rng(0)
    x = rng.uniform(-0.9, 0.9, 4000)
    first, noise = rng.normal(size=(2, 4000))
    Y = np.c_[first, x * first + np.sqrt(1 - x * x) * noise]
    model = DensityChain().fit(x[:3000], Y[:3000])
    truth = stats.norm.logpdf(first) + stats.norm.logpdf(noise) - np.log(1 - x * x) / 2
    assert model.score(x[3000:], Y[3000:]) > truth[3000:].mean() - 0.06
    draws = model.predict_dist([-0.7, 0.7]).rvs((2000, 2), random_state=0)
    assert_allclose([np.corrcoef(draws[:, row].T)[0, 1] for row in (0, 1)], [-0.7, 0.7], atol=0.12)


def test_scenarios_keep_each_kind_and_agree_with_the_mean(claims):
    X, _, model = claims
    dist = model.predict_dist(X[:2])
    draws = dist.rvs((20_000, 2), random_state=0)
    cost, count, late = draws.transpose(2, 0, 1)
    assert (count % 1 == 0).all()
    assert set(late.flat) == {0, 1}
    assert np.mean((cost == 0) == (count == 0)) > 0.99
    assert_allclose(dist.mean()[:, :2], draws.mean(axis=0)[:, :2], rtol=0.06)
    assert_allclose(dist.mean()[:, 2], draws.mean(axis=0)[:, 2], atol=0.01)


def test_the_density_is_the_product_of_its_links(claims):
    X, Y, model = claims
    X, Y = X[:20], Y[:20]
    count, cost, late = model.estimators_
    expected = count.predict_dist(X).logpdf(Y["count"])
    expected += cost.predict_dist(X.join(Y["count"])).logpdf(Y.cost)
    expected += late.predict_dist(X.join(Y[["count", "cost"]])).logpdf(Y.late)
    dist = model.predict_dist(X[["town", "age"]])
    for outcomes in Y, Y[["late", "cost", "count"]], Y.to_numpy(float):
        assert_allclose(dist.logpdf(outcomes), expected)
    assert_allclose(dist.pdf(Y.to_numpy(float)[:, None]).diagonal(), np.exp(expected))
    assert_allclose(model.score(X, Y, np.arange(20)), np.average(expected, weights=np.arange(20)))
    assert_array_equal(dist.logpdf([[[np.nan, 0, 0]], [[np.inf, 0, 0]]])[:, 0], [np.nan, -np.inf])


def test_a_chain_and_its_distribution_pickle(claims):
    X, Y, model = claims
    dist = model.predict_dist(X[:5])
    twins = pickle.loads(pickle.dumps(dist)), pickle.loads(pickle.dumps(model)).predict_dist(X[:5])
    for twin in twins:
        assert_array_equal(twin.logpdf(Y[:5]), dist.logpdf(Y[:5]))


def test_it_works_in_scikit_learn_with_another_estimator_and_a_shared_name():
    x, first, noise = np.random.default_rng(0).normal(size=(3, 150))
    X, Y = pd.DataFrame({"a": x}), pd.DataFrame({"a": first, "b": first + 0.3 * noise})
    scores = cross_val_score(DensityChain(ConditionalKDE()), X, Y, cv=2, error_score="raise")
    assert (scores > -2.5).all()


def test_bad_input_is_refused(claims):
    X, Y, model = claims
    with pytest.raises(NotFittedError):
        DensityChain().predict(X)
    with pytest.raises(ValueError, match="each of the responses"):
        DensityChain(order=["cost", "cost", "late"]).fit(X, Y)
    with pytest.raises(ValueError, match="not a list"):
        DensityChain([]).fit(X, Y)
    with pytest.raises(ValueError, match=r"lacks the fitted responses \['late'\]"):
        model.score(X, Y[["cost", "count"]])
    with pytest.raises(ValueError, match="3 responses on its last axis"):
        model.predict_dist(X[:2]).pdf([0, 0])
    with pytest.raises(ValueError, match="Y has 3 rows, but X has 2"):
        model.predict_dist(X[:2]).pdf(Y[:3])
