"""The adaptive estimator as users meet it."""

import pickle
import pickletools

import numpy as np
import pandas as pd
import pytest
from condens import AdaptiveConditionalKDE, ConditionalKDE
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from scipy.stats import norm
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

from tests.support.designs import DESIGNS


def simulate(n, columns=2, seed=0):
    """X, y and the true law of y. Columns after the second are irrelevant."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, columns))
    law = norm(np.sin(2 * X[:, 0]) + 0.5 * X[:, 1], 0.3 + 0.2 * abs(X[:, 0]))
    return X, law.rvs(random_state=rng), law


def regret(model, columns=2):
    """How far the held-out log density is under the truth's."""
    X, y, law = simulate(1000, columns, seed=99)
    return law.logpdf(y).mean() - model.score(X, y)


def fit(X, y, sample_weight=None, **options):
    return AdaptiveConditionalKDE(**options).fit(X, y, sample_weight)


@pytest.fixture(scope="module")
def usual():
    X, y, _ = simulate(500)
    return X, y, fit(X, y)


def test_it_is_close_to_the_truth_and_calibrated(usual):
    X, y, model = usual
    assert regret(model) < min(0.05, regret(ConditionalKDE().fit(X, y)) / 2)
    X, y, _ = simulate(2000, seed=1)
    lower, upper = model.predict_dist(X).interval(0.9)
    assert 0.87 < np.mean((lower < y) & (y < upper)) < 0.93


def test_more_rows_than_a_search_takes_still_help():
    assert regret(fit(*simulate(12_000)[:2])) < 0.01


def test_twenty_rows_beat_the_plain_estimator():
    samples = [simulate(20, seed=seed)[:2] for seed in range(10)]
    adaptive = [regret(fit(*sample)) for sample in samples]
    assert max(adaptive) < 1.2
    assert np.mean(adaptive) < np.mean([regret(ConditionalKDE().fit(*s)) for s in samples]) - 0.2


@pytest.mark.parametrize("columns", [12, 25])
def test_irrelevant_columns_cost_little_and_are_unimportant(columns):
    model = fit(*simulate(500, columns)[:2])
    assert regret(model, columns) < 0.12
    importances = model.feature_importances_
    assert_allclose(importances.sum(), 1)
    assert importances[0] > importances[1] > 0.2
    assert importances[2:].max() < importances[1] / 10


def test_a_column_that_sets_only_the_spread_is_important():
    X = np.random.default_rng(0).standard_normal((500, 3))
    importances = fit(
        np.c_[np.ones(500), X[:, :2]], X[:, 2] * np.exp(X[:, 1] / 2)
    ).feature_importances_
    assert importances[0] == 0
    assert importances[2] > 0.9


def test_two_modes_are_kept():
    dist = fit(*DESIGNS["bimodal"].sample(1000, np.random.default_rng(0))).predict_dist([0.0])[0]
    assert_allclose(dist.hdr(0.8).mean(axis=1), [-1.5, 1.5], atol=0.2)


@pytest.mark.parametrize("step", [0.1, 0.5])
def test_rounding_leaves_no_spikes(step):
    X, y, _ = simulate(1000)
    model = fit(X, np.round(y / step) * step)
    assert model.point_masses_.size == 0
    assert regret(model) < 0.06


def test_heaps_among_exact_values_leave_no_spikes():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(600)
    y = x + rng.standard_normal(600)
    heaps = np.round(3 * y) / 3 + 0.002 * rng.integers(-2, 3, 600)
    model = fit(x, np.where(rng.random(600) < 0.7, heaps, y), gap=0)
    # If the members are tuned together with no guard, the peak is over 8.
    assert model.predict_dist([0.0]).pdf(np.linspace(-1, 1, 801)).max() < 1


def test_copies_of_rows_do_not_narrow_the_kernels(usual):
    X, y, model = usual
    assert regret(fit(np.tile(X, (3, 1)), np.tile(y, 3))) < regret(model) + 0.04


@pytest.mark.parametrize("kind", ["floor", "ceiling", "inside"])
def test_a_point_mass_leaves_the_cdf_right_on_both_sides(kind):
    X, y, _ = simulate(3000)
    queries, _, law = simulate(200, seed=1)
    if kind == "inside":
        y, at = np.where(np.arange(3000) % 3, y, 0), 0
        truths = [lambda y: 2 / 3 * law.cdf(y), lambda y: 1 - 2 / 3 * law.sf(y)]
    elif kind == "floor":
        y, at, truths = y.clip(-0.5), -0.5, [np.zeros_like, law.cdf]
    else:
        y, at, truths = y.clip(None, 1), 1, [law.cdf, np.ones_like]
    model = fit(X, y)
    dist = model.predict_dist(queries)
    assert_array_equal(model.point_masses_, [at])
    for side, truth in zip(at + np.array([-0.1, 0.1]) * y.std(), truths, strict=True):
        assert np.mean(abs(dist.cdf(side) - truth(side))) < 0.03
    assert np.median([len(modes) for modes in dist.modes()]) <= 2


def test_queries_beyond_a_skewed_column_stay_moderate():
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=500)
    y = x * rng.lognormal(sigma=0.3, size=500)
    dist = fit(x, y).predict_dist([-1e100, -5, 0, 1.5 * x.max(), 1e100])
    assert (abs(dist.mean()[:3]) < 1).all()
    assert (y.max() / 2 < dist.mean()[3:]).all()
    assert (dist.mean() + dist.std() < 20 * y.max())[:4].all()
    assert 20 * y.max() < dist.mean()[4] < 1e100  # The trend is followed, and stays finite.
    assert (dist.logpdf(-10.0) > -40).all()


def test_one_outlier_changes_little(usual):
    X, y, model = usual
    X, y = X.copy(), y.copy()
    X[0, 0], y[1] = 1e9, -1e9
    assert regret(fit(X, y)) < regret(model) + 0.1


def test_weights_undo_a_biased_sample():
    X, y, _ = simulate(3000)
    chances = np.where(y > np.sin(2 * X[:, 0]) + 0.5 * X[:, 1], 1, 0.25)
    kept = np.random.default_rng(1).random(3000) < chances
    assert regret(fit(X[kept], y[kept], 1 / chances[kept])) < 0.04
    assert regret(fit(X[kept], y[kept])) > 0.1


def test_a_gap_guards_against_dependent_rows():
    def series(seed):
        shocks = np.random.default_rng(seed).standard_normal((3, 600))
        first, second, noise = lfilter([0.3], [1, -0.95], shocks)
        return np.c_[first, second], first + noise

    tests = [np.concatenate(part) for part in zip(*map(series, range(1, 6)), strict=True)]
    model = fit(*series(0), gap="auto")
    assert model.gap_ > 5
    assert model.score(*tests) > fit(*series(0), gap=0).score(*tests)
    with pytest.raises(ValueError, match="gap=300 needs at least 602 rows"):
        fit(*series(0), gap=300)


def test_categories_are_used_and_their_labels_do_not_matter():
    rng = np.random.default_rng(0)
    codes, x = rng.integers(4, size=400), rng.standard_normal(400)
    y = np.array([2, -1, 0, 1])[codes] * x + 0.3 * rng.standard_normal(400)
    frames = [pd.DataFrame({"kind": np.array(list(s))[codes], "x": x}) for s in ("abcd", "zxwy")]
    first, second = (fit(frame, y).predict(frame) for frame in frames)
    assert np.std(first - y) < 0.35
    assert_allclose(first, second, atol=0.03)


@pytest.mark.parametrize("side", [1, -1])
def test_a_long_tail_is_drawn_in_wherever_its_origin_lies(side):
    X, y, _ = simulate(500)
    X_new, y_new, law = simulate(1000, seed=99)
    model = fit(np.exp(X) - 50, side * np.exp(2 * y) - 50)
    score = model.score(np.exp(X_new) - 50, side * np.exp(2 * y_new) - 50)
    assert np.mean(law.logpdf(y_new) - np.log(2) - 2 * y_new) - score < 0.1


def test_order_units_and_threads_do_not_matter(usual):
    X, y, model = usual
    expected, order = model.predict_dist(X).logpdf(y), np.random.default_rng(0).permutation(500)
    assert_array_equal(fit(X, y, n_jobs=1).predict_dist(X).logpdf(y), expected)
    assert_allclose(fit(X[order], y[order]).predict_dist(X).logpdf(y), expected, atol=1e-4)
    for unit in (1e-120, 1e120):
        logs = fit(X / unit, (y - 7) * unit).predict_dist(X / unit).logpdf((y - 7) * unit)
        assert_allclose(logs + np.log(unit), expected, atol=1e-4)


AWKWARD = {
    "two rows": ([0, 1], [1, 2], None),
    "constant x": (np.ones(50), np.arange(50) ** 2, None),
    "no noise": (np.arange(50), np.arange(50), None),
    "binary y": (np.arange(50), np.arange(50) % 2, None),
    "one other value": (np.arange(50), np.arange(50) == 7, None),
    "a step": (np.arange(50) % 2, np.arange(50) % 2, None),
    "one heavy row": (np.arange(50), np.sin(np.arange(50)), 10.0 ** (-2 * np.arange(50))),
    "a heavy mass": (np.arange(50), np.arange(50).clip(30), 10.0 ** (-2 * np.arange(50))),
    "wide": (np.sin(np.arange(150)).reshape(5, 30), np.arange(5), None),
    "a level for each row": ([f"id{row}" for row in range(50)], np.sin(np.arange(50)), None),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_samples_give_a_proper_law(name):
    X, y, weights = AWKWARD[name]
    model = fit(X, y, weights)
    dist = model.predict_dist(X)
    assert np.isfinite([dist.logpdf(y), dist.crps(y), dist.mean(), np.log(dist.std())]).all()
    quantiles = dist.ppf(0.3)
    assert (dist.cdf(quantiles) > 0.3 - 1e-4).all()
    assert (dist.cdf(np.nextafter(quantiles, -np.inf)) < 0.3 + 1e-4).all()
    assert np.isfinite(model.feature_importances_).all()


def test_a_pickle_holds_plain_values():
    X, y, _ = simulate(200)
    model = fit(X, y.clip(0))
    saved = pickle.dumps(model)
    names = {text for _, text, _ in pickletools.genops(saved) if str(text).startswith("condens")}
    assert names == {AdaptiveConditionalKDE.__module__}
    expected = model.predict_dist(X).logpdf(y)
    assert_array_equal(pickle.loads(saved).predict_dist(X).logpdf(y), expected)


def test_importances_need_a_fit():
    with pytest.raises(NotFittedError):
        _ = AdaptiveConditionalKDE().feature_importances_


DIFFERENCES = {
    "check_fit1d": "a 1-D X is one predictor",
    "check_sample_weight_equivalence_on_dense_data": "weights do not add to the sample's size",
}


@parametrize_with_checks([AdaptiveConditionalKDE()], expected_failed_checks=lambda _: DIFFERENCES)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
