"""The adaptive estimator's intervals on rows unlike those that it was tuned on."""

import pickle

import numpy as np
import pytest
from condens import AdaptiveConditionalKDE
from condens._estimators.adaptive.overfit import Overfit
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.signal import lfilter

from tests.support.panels import SPLITS


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def coverage(model, X, y):
    lower, upper = model.predict_dist(X).interval(0.9)
    return np.mean((lower <= y) & (y <= upper))


def panel(rng):
    """A function from subjects to their visits. The best log density for a known one is -0.31."""
    traits, own = rng.normal(size=(1200, 3)), rng.normal(size=1200)
    return lambda who: (traits[who], traits[who, 0] + own[who] + 0.3 * rng.normal(size=len(who)))


@pytest.mark.parametrize("layout", ["by subject", "by visit", "shuffled", "shuffled, with groups"])
def test_it_is_sharp_for_known_subjects_and_wide_for_new_ones(layout, rng):
    visits = panel(rng)
    who = np.tile(np.arange(150), 5) if layout == "by visit" else np.repeat(np.arange(150), 5)
    who = rng.permutation(who) if "shuffled" in layout else who
    model = AdaptiveConditionalKDE().fit(*visits(who), groups=who if "groups" in layout else None)
    assert 0.82 < coverage(model, *visits(np.arange(200, 1200))) < 0.96
    assert model.score(*visits(np.arange(150))) > -0.7


def test_gap_0_asserts_that_rows_are_independent(rng):
    visits = panel(rng)
    model = AdaptiveConditionalKDE(gap=0).fit(*visits(np.repeat(np.arange(100), 5)))
    assert coverage(model, *visits(np.arange(200, 1200))) < 0.7


def test_both_fits_are_saved_and_a_row_does_not_depend_on_its_batch(rng):
    visits = panel(rng)
    who = np.repeat(np.arange(60), 4)
    model = AdaptiveConditionalKDE().fit(*visits(who), groups=who)
    X, _ = visits(np.array([0, 1, 500, 501]))
    X[1, 1], X[3, 0] = np.nan, 9
    expected = model.predict(X, quantiles=0.9)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X, quantiles=0.9), expected)
    assert_allclose([model.predict(row[None], quantiles=0.9)[0] for row in X], expected, rtol=1e-9)


def test_a_subject_that_is_named_but_unseen_is_new(rng):
    own = 3 * rng.normal(size=80)
    who = np.repeat(np.arange(80), 6)
    X = {"who": [f"s{i}" for i in who], "x": rng.normal(size=480)}
    model = AdaptiveConditionalKDE().fit(X, own[who] + X["x"] + rng.normal(size=480), groups=who)
    with pytest.warns(UserWarning, match="who"):
        known, new = model.predict_dist({"who": ["s3", "stranger"], "x": [0, 0]}).std()
    assert known < 1.8
    assert new == pytest.approx(np.hypot(own.std(), 1), rel=0.25)


def test_later_rows_of_a_persistent_series(rng):
    def persistent(c):
        return lfilter([np.sqrt(1 - c * c)], [1, -c], rng.normal(size=4000))

    X = np.column_stack([persistent(0.98) for _ in range(3)])
    y = X[:, 0] + 0.5 * persistent(0.95)
    model = AdaptiveConditionalKDE().fit(X[:1000], y[:1000])
    assert model.gap_ > 10
    assert coverage(model, X[1000::3], y[1000::3]) > 0.78


def test_new_subjects_of_a_real_panel_that_was_shuffled(rng):
    covered = []
    for X, y, X_new, y_new in SPLITS["road deaths"]():
        order = rng.permutation(len(y))
        covered.append(
            coverage(AdaptiveConditionalKDE().fit(X.iloc[order], y[order]), X_new, y_new)
        )
    assert np.mean(covered) > 0.75


@pytest.mark.parametrize(
    ("mean", "far"),
    [(lambda x: 2 * x, [12, 20, 50]), (lambda x: 10 * np.sqrt(x), [12, 15, 20])],
    ids=["line", "root"],
)
def test_it_follows_a_trend_with_growing_doubt(mean, far, rng):
    x, far = rng.uniform(0, 10, 1000), np.array(far)
    model = AdaptiveConditionalKDE().fit(x, mean(x) + rng.normal(size=1000))
    lower, upper = model.predict_dist(far).interval(0.9)
    assert np.all((lower < mean(far)) & (mean(far) < upper))
    assert np.all(np.diff(upper - lower) > 0)
    assert np.all(upper - lower < 4 * far - 30)


def test_it_follows_no_swing_of_a_cycle(rng):
    x = rng.uniform(0, 10, 500)
    y = 5 * np.cos(2 * np.pi * x / 10) + rng.normal(size=500)
    model = AdaptiveConditionalKDE().fit(x, y)
    assert_allclose(model.predict([-10, 20]), 5, atol=2)


def test_a_level_that_has_wandered_may_wander_on(rng):
    time = np.arange(900.0)
    y = 3 * np.sin(2 * np.pi * time / 200) + rng.normal(size=900)
    model = AdaptiveConditionalKDE().fit(time[:650], y[:650])
    # The rows end at a crest, where the members alone would hold under half of what follows.
    assert coverage(model, time[650:], y[650:]) > 0.8
    assert model.predict_dist([325]).std() < 1.3


def test_a_far_value_in_an_idle_column_costs_little(rng):
    X = rng.random((500, 2))
    model = AdaptiveConditionalKDE().fit(X, 100 * X[:, 0] + rng.normal(size=500))
    mean, std = model.predict([[0.5, 2]], return_std=True)
    assert_allclose(mean, 50, atol=1)
    assert std < 2


@pytest.mark.parametrize("degrees", [5, 8, 40])
def test_the_wide_law_is_students_t(degrees):
    t = np.linspace(0, 5, 21)
    cdf = sum(
        share * stats.norm.cdf(t / scale) for share, scale in Overfit(degrees=degrees).normals()
    )
    assert_allclose(cdf, stats.t.cdf(t, degrees), atol=3e-3)


@pytest.mark.parametrize(("rows", "columns", "repeats"), [(8, 1, 30), (100, 50, 3)])
def test_the_spread_allows_for_what_the_search_chose(rows, columns, repeats, rng):
    covered, widths = [], []
    for _ in range(repeats):
        X = rng.normal(size=(rows + 200, columns))
        y = X[:, 0] + rng.normal(size=rows + 200)
        model = AdaptiveConditionalKDE().fit(X[:rows], y[:rows])
        covered.append(coverage(model, X[rows:], y[rows:]))
        widths.append(np.diff(model.predict(X[rows:], quantiles=[0.05, 0.95])).mean())
    assert np.mean(covered) > 0.84
    assert np.median(widths) < 7  # Ignoring x gives 4.7.
