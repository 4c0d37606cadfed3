"""Missing values and unseen levels, against the laws that they should give."""

import pickle

import numpy as np
import pandas as pd
import pytest
from condens import AdaptiveConditionalKDE
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.saved.models import FOLDER, FRAME

pytestmark = pytest.mark.filterwarnings("ignore:unseen categories")


@pytest.fixture(scope="module")
def correlated():
    """y = a + 2b + noise, where b given a is N(0.8a, 0.6²)."""
    a, own, noise = np.random.default_rng(0).standard_normal((3, 1000))
    b = 0.8 * a + 0.6 * own
    return np.c_[a, b], a + 2 * b + 0.1 * noise


@pytest.mark.parametrize("share", [0, 0.15])
def test_a_gap_gives_the_law_given_the_other_column(correlated, share):
    X, y = correlated
    gaps = np.random.default_rng(1).random(X.shape) < share
    model = AdaptiveConditionalKDE().fit(np.where(gaps, np.nan, X), y)
    a = np.linspace(-1.5, 1.5, 300)
    truth = stats.norm(2.6 * a, np.hypot(1.2, 0.1))
    draws = truth.rvs(random_state=0)
    dist = model.predict_dist(np.c_[a, np.full(300, np.nan)])
    assert dist.logpdf(draws).mean() > truth.logpdf(draws).mean() - 0.1
    assert model.predict_dist([[0.5, 0.4]]).interval(0.9)[1] < 1.3 + 0.3


def test_a_row_with_gaps_does_not_depend_on_its_batch(correlated):
    model = AdaptiveConditionalKDE().fit(*(part[:200] for part in correlated))
    queries = np.array([[0.5, 0.1], [np.nan, 1.0], [np.nan, np.nan], [0.0, 0.0], [1.0, np.nan]])
    dist = model.predict_dist(queries)
    alone = [model.predict_dist(query[None]).ppf(0.8)[0] for query in queries]
    assert_array_equal(dist.ppf(0.8), alone)
    assert_array_equal(dist[[4, 0, 1]].ppf(0.8), np.take(alone, [4, 0, 1]))


def test_an_unseen_level_gets_each_level_s_mode():
    rng = np.random.default_rng(0)
    town, x = rng.integers(3, size=450), rng.random(450)
    X = {"x": x, "town": np.array(list("abc"))[town]}
    model = AdaptiveConditionalKDE().fit(X, 5 * town + x + 0.3 * rng.standard_normal(450))
    dist = model.predict_dist({"x": [0.5], "town": ["new"]})[0]
    assert_allclose(dist.cdf([3, 8]), [1 / 3, 2 / 3], atol=0.12)
    assert dist.pdf([3, 8]).max() < 0.01


@pytest.mark.parametrize("rows_per_level", [2, 6])
def test_thousands_of_levels(rows_per_level):
    rng = np.random.default_rng(0)
    count = 1000 * rows_per_level
    effects, level, x = rng.standard_normal(1000), rng.integers(1000, size=count), rng.random(count)
    X = pd.DataFrame({"x": x, "shop": pd.Categorical(level)})
    model = AdaptiveConditionalKDE().fit(X, x + effects[level] + 0.3 * rng.standard_normal(count))
    errors = model.predict(X[:500]) - (x + effects[level])[:500]
    assert errors.std() < 0.45 / rows_per_level**0.5
    new = model.predict_dist({"x": [0.5], "shop": [-1]})
    assert_allclose([new.mean()[0], new.std()[0]], [0.5, np.hypot(1, 0.3)], atol=0.3)


def test_a_model_of_format_1_takes_gaps():
    model, _ = pickle.loads((FOLDER / "adaptive.1.pickle").read_bytes())
    whole, part = model.predict(FRAME), model.predict(FRAME.assign(site=None))
    assert whole.min() < part.min() <= part.max() < whole.max()


def test_the_law_at_a_completed_row_can_be_pickled():
    x, other, noise = np.random.default_rng(0).normal(size=(3, 100))
    model = AdaptiveConditionalKDE().fit(np.c_[x, other], x + noise)
    dist = model.predict_dist([[np.nan, 0], [1, 0]])
    assert (pickle.loads(pickle.dumps(dist)).ppf(0.3) == dist.ppf(0.3)).all()


def test_the_integrals_at_a_completed_row_agree_with_its_cdf():
    x, other, noise = np.random.default_rng(0).normal(size=(3, 100))
    model = AdaptiveConditionalKDE().fit(np.c_[x, other], np.exp(x + 0.1 * noise))
    dist = model.predict_dist([[np.nan, 0]])[0]
    assert dist.expect(np.ones_like, ub=1.3) == pytest.approx(dist.cdf(1.3), abs=1e-4)
    assert dist.expect() == pytest.approx(dist.mean(), rel=1e-4)
