"""`KernelDensity` as users meet it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from condens import KernelDensity
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import neighbors
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

X = np.random.default_rng(0).gamma(2, size=(200, 2))
FRAME = pd.DataFrame({"wind": 100 * X[:, 0], "speed": X[:, 1]})
EXPECTED_FAILURES = {
    "check_dtype_object": "a cell that is no number raises ValueError, as all bad input does",
    "check_fit1d": "a 1-D X is one column",
}


@parametrize_with_checks([KernelDensity()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_it_scores_as_scikit_learn_does():
    weights = np.arange(1, 201)
    ours = KernelDensity(0.4, tol=0).fit(X, sample_weight=weights)
    theirs = neighbors.KernelDensity(bandwidth=0.4).fit(X, sample_weight=weights)
    assert_allclose(ours.score_samples(X + 0.1), theirs.score_samples(X + 0.1), atol=1e-9)
    assert_allclose(ours.score(X), theirs.score(X))
    assert GridSearchCV(ours, {"bandwidth": [0.02, "cv_ml", 9]}).fit(X).best_index_ == 1


def test_each_column_gets_its_own_bandwidth():
    rng = np.random.default_rng(0)
    rows = np.c_[rng.standard_normal(1000), rng.normal(rng.choice([-1, 1], 1000), 0.05)]
    # The bandwidths that minimise the asymptotic error are 0.35 and 0.018.
    for unit in 1, 1e-9:
        assert_allclose(
            KernelDensity().fit(unit * rows).bandwidth_ / unit, [0.35, 0.018], rtol=0.35
        )


def test_a_search_on_a_sample_carries_over_to_all_rows():
    x = np.random.default_rng(0).standard_normal(200_000)
    assert_allclose(KernelDensity().fit(x).bandwidth_, 1.06 * len(x) ** -0.2, rtol=0.4)


def test_a_bound_keeps_the_density_up_at_the_edge():
    x = np.random.default_rng(0).uniform(size=3000)
    model = KernelDensity(bounds=(0, 1)).fit(x)
    assert_allclose(model.pdf([-0.01, 0, 0.5, 1, 1.01]), [0, 1, 1, 1, 0], atol=0.1)


def test_a_period_joins_the_ends():
    angles = np.degrees(np.random.default_rng(0).vonmises(0, 4, 3000))
    model, at = KernelDensity(circular={0: 360}).fit(angles), np.array([-20, 0, 20, 340, 720])
    assert_allclose(model.pdf(at), np.radians(stats.vonmises.pdf(np.radians(at), 4)), rtol=0.1)


def test_a_circular_cdf_rises_to_one_at_the_period():
    model = KernelDensity([30, 0.4], circular={"wind": 360}).fit(FRAME)
    at = pd.DataFrame({"wind": [0, 360, 90, 450], "speed": 1000})
    start, end, quarter, next_turn = model.cdf(at)
    assert_allclose([start, end, next_turn], [0, 1, quarter], atol=1e-9)


@pytest.mark.parametrize("bounds", [(0, None), [None, (0, np.inf)], {"speed": (0, None)}])
def test_a_frame_with_a_period_and_a_bound(bounds):
    model = KernelDensity([30, 0.4], bounds=bounds, circular={"wind": 360}).fit(FRAME)
    (wind, speed), values = model.grid([73, 201])
    assert (wind[0], wind[-1], speed[0]) == (0, 360, 0)
    assert_allclose(np.trapezoid(np.trapezoid(values, speed), wind), 1, atol=1e-4)
    by_name = model.pdf(pd.DataFrame({"speed": speed[:73], "wind": wind}))
    assert_allclose(by_name, values.diagonal(), atol=1e-4 * values.max())
    draws = model.sample(500, random_state=0)
    assert_array_equal(draws, draws.clip(0, [360, np.inf]))
    twin = pickle.loads(pickle.dumps(model))
    assert_array_equal(twin.logpdf(FRAME), model.logpdf(FRAME))
    assert twin.feature_names_in_.tolist() == ["wind", "speed"]


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize("law", [stats.norm(), stats.lognorm(1.5), stats.t(2)], ids=["n", "l", "t"])
def test_a_grid_on_many_rows_keeps_the_tolerance(columns, law):
    rows = law.rvs((40_000, columns), random_state=0)
    axes, values = KernelDensity(0.1).fit(rows).grid(25, ranges=[(-3, 9)] * columns)
    kernels = [stats.norm.pdf(a[:, None], c, 0.1) for a, c in zip(axes, rows.T, strict=True)]
    exact = kernels[0].mean(axis=1) if columns == 1 else kernels[0] @ kernels[1].T / len(rows)
    assert_allclose(values, exact, rtol=0, atol=1e-4 * exact.max())


def test_dates_are_measured_in_seconds():
    days = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(X[:, 0], "D"))
    in_days = KernelDensity(0.5).fit(X[:, 0]).pdf(X[:5, 0])
    assert_allclose(86_400 * KernelDensity(43_200).fit(days).pdf(days[:5]), in_days, rtol=1e-6)


def test_a_row_without_weight_is_absent():
    weighted = KernelDensity().fit(np.r_[X, [[np.nan, -1e9]]], sample_weight=[1] * 200 + [0])
    assert_allclose(weighted.pdf(X), KernelDensity().fit(X).pdf(X))


def test_the_callers_rows_are_not_kept():
    x = X[:, 0].copy()
    model = KernelDensity(0.3).fit(x)
    x[:] = 0
    assert_array_equal(model.pdf(X[:, 1]), KernelDensity(0.3).fit(X[:, 0]).pdf(X[:, 1]))


@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ({"bandwidth": "cv"}, X, "bandwidth must be one of"),
        ({"bandwidth": [1, 2, 3]}, X, "one for each of 2"),
        ({"bandwidth": 0}, X, "bandwidth must be positive"),
        ({"bandwidth": 1e-200}, X, "under 1e-100"),
        ({"bandwidth": 50, "bounds": (0, 15)}, X, "over 3 times the range"),
        ({"bounds": (1, None)}, X, "column 0 of X runs from .* outside its bounds"),
        ({"bounds": [(0, None)] * 3}, X, "for each of 2"),
        ({"bounds": {"gust": (0, 1)}}, FRAME, "bounds names 'gust'"),
        ({"bounds": {0: (0, 9)}, "circular": {0: 9}}, X, "both bounds and circular"),
        ({"kernel": "tophat"}, X, "kernel must be"),
        ({}, FRAME.assign(site="a"), "'site' of X holds labels"),
        ({}, FRAME.assign(year=2024), "'year' of X is constant"),
        ({}, FRAME.shift(1), "'wind' of X has a missing value"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(options, rows, message):
    model = KernelDensity(0.5).fit(X)
    before = model.pdf(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**{"bandwidth": "cv_ml", **options}).fit(rows)
    assert_array_equal(model.pdf(X), before)


def test_a_huge_grid_is_refused():
    with pytest.raises(ValueError, match="smaller size"):
        KernelDensity(0.5).fit(X).grid(100_000)
