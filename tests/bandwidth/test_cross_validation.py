"""Searches minimise their criteria, and survive ties, outliers and dependence."""

import numpy as np
import pytest
from condens import ConditionalKDE, ConvergenceWarning, lagged
from condens._backend.leave_out import Hidden, LeaveOut, Observations
from condens._backend.statistics import GaussianKernel, LogDensity, Smoothing, SquaredError
from condens._bandwidth import cross_validation
from numpy.testing import assert_allclose
from scipy import stats
from scipy.integrate import simpson
from sklearn.base import clone

from tests.support import oracle


def criterion(X, y, s, parameters, bounds, floors, gap, tie):
    """For a continuous, an unordered and an ordered column."""
    log_h, penalty, decay, log_h_y = parameters
    distances = abs(X[:, None] - X)
    logs = -0.5 * (distances[..., 0] / np.exp(log_h)) ** 2
    w = s * np.exp(logs - penalty * (distances[..., 1] > 0) - decay * distances[..., 2])
    rows = np.arange(len(y))
    w *= (abs(rows[:, None] - rows) > gap) & (abs(y[:, None] - y) >= tie)
    w /= w.sum(axis=1, keepdims=True)
    own = np.diag(oracle.mixture("pdf", w.T, y, np.exp(log_h_y), y, bounds=bounds))
    if floors is not None:
        return np.average(-np.log(own + floors), weights=s)
    grid = np.linspace(*np.clip([-9, 9], *bounds), 601)
    squares = oracle.mixture("pdf", w.T, y, np.exp(log_h_y), grid, bounds=bounds) ** 2
    return np.average(simpson(squares, x=grid, axis=0) - 2 * own, weights=s)


@pytest.mark.parametrize("floors", [np.linspace(1e-3, 1e-2, 45), None], ids=["ml", "ls"])
@pytest.mark.parametrize("bounds", [(-np.inf, np.inf), (-1, np.inf), (-np.inf, 1), (-1, 1)])
@pytest.mark.parametrize("h_y", [0.1, 0.7])
def test_criteria_and_gradients(floors, bounds, h_y):
    rng = np.random.default_rng(0)
    X = np.c_[rng.standard_normal(45), rng.integers(3, size=45), rng.choice([0, 1, 4], 45)]
    y, s = np.tanh(X[:, 0] + rng.standard_normal(45)).round(1), rng.exponential(size=45)
    smoothing = Smoothing([0.6], [(0.7, 0), (0, 0.4)])
    rows = Observations(predictors=list(X.T), responses=[y], sample_weight=s)
    likelihood = LogDensity(GaussianKernel(h_y, bounds), floors)
    sign, statistic = (1, SquaredError(h_y, bounds)) if floors is None else (-1, likelihood)
    leave_out = LeaveOut(rows, smoothing=smoothing)
    score = leave_out.evaluate(statistic, smoothing=smoothing, hide=Hidden(gap=2, tie=1e-6))
    by = score.gradient()
    slopes = by.log_bandwidths[0], by.penalties[0], by.decays[1], by.statistic[0]
    at, rest = np.array([np.log(0.6), 0.7, 0.4, np.log(h_y)]), (bounds, floors, 2, 1e-6)
    assert_allclose(sign * score.mean(), criterion(X, y, s, at, *rest), atol=2e-6)
    for slope, step in zip(slopes, 1e-5 * np.eye(4), strict=True):
        rise = criterion(X, y, s, at + step, *rest) - criterion(X, y, s, at - step, *rest)
        assert_allclose(sign * slope, rise / 2e-5, atol=3e-5)


@pytest.mark.parametrize("rule", ["cv_ml", "cv_ls"])
def test_the_search_ends_at_the_minimum(rule):
    X, y = oracle.simulate(120, 1)
    model = ConditionalKDE(bandwidth=rule).fit(X, y)
    floors = stats.t.pdf(y, 3, np.median(y), y.std()) / 119 if rule == "cv_ml" else None
    best = np.array([np.log(model.bandwidth_x_[0]), 0, 0, np.log(model.bandwidth_y_)])

    def loss(parameters):
        unbounded = (-np.inf, np.inf)
        return criterion(
            np.c_[X, 0 * X, 0 * X], y, np.ones(120), parameters, unbounded, floors, 0, 0
        )

    assert all(
        loss(best + step) > loss(best) for step in 0.03 * np.r_[np.eye(4), -np.eye(4)][[0, 3, 4, 7]]
    )
    assert_allclose(model.search_.loss, loss(best), atol=1e-3)
    assert (model.search_.rule, model.search_.converged, model.search_.rows) == (rule, True, 120)


def test_normal_reference():
    X, y = oracle.simulate(200, 2)
    model = ConditionalKDE(bandwidth="normal_reference").fit(X, y)
    expected = 1.06 * np.c_[X, y].std(axis=0) * 200 ** (-1 / 7)
    assert_allclose([*model.bandwidth_x_, model.bandwidth_y_], expected)


@pytest.mark.parametrize("rule", ["cv_ml", "cv_ls"])
@pytest.mark.parametrize("noise", [0, 1e-12])
def test_ties_do_not_collapse_the_bandwidth(rule, noise):
    X, y = oracle.simulate(600, 1)
    jitter = noise * np.random.default_rng(0).standard_normal(600)
    clean = ConditionalKDE(bandwidth=rule).fit(X, y)
    fine = ConditionalKDE(bandwidth=rule).fit(X, y.round(1) + jitter)
    assert_allclose(fine.bandwidth_y_, clean.bandwidth_y_, rtol=0.45)
    # Under half a step, the density would be a row of spikes.
    coarse = ConditionalKDE(bandwidth=rule).fit(X, (2 * y).round() / 2 + jitter)
    assert 0.2 < coarse.bandwidth_y_ < 0.5
    doubled = ConditionalKDE(bandwidth=rule).fit(np.r_[X, X], np.r_[y, y + jitter])
    assert_allclose(doubled.bandwidth_x_, clean.bandwidth_x_, rtol=0.2)
    assert_allclose(doubled.bandwidth_y_, clean.bandwidth_y_, rtol=0.2)


@pytest.mark.usefixtures("small_samples")
@pytest.mark.parametrize(("rule", "n"), [("cv_ml", 400), ("cv_ls", 400), ("cv_ml", 5000)])
@pytest.mark.parametrize("outlier", [50, 1e9, 1e60])
def test_an_outlier_does_not_set_a_bandwidth(rule, outlier, n):
    X, y = oracle.simulate(n, 1)
    clean = ConditionalKDE(bandwidth=rule).fit(X, y)
    X[3], y[5] = outlier, -outlier
    model = ConditionalKDE(bandwidth=rule).fit(X, y)
    assert_allclose(model.bandwidth_x_, clean.bandwidth_x_, rtol=0.3)
    assert_allclose(model.bandwidth_y_, clean.bandwidth_y_, rtol=0.3)


@pytest.mark.parametrize("rule", ["cv_ml", "cv_ls"])
@pytest.mark.parametrize(("d", "trend"), [(1, 0), (1, 3), (3, 0)])
def test_fine_structure_is_found(rule, d, trend):
    rng = np.random.default_rng(d)
    X = rng.random((1000, d))
    y = np.sin(60 * X[:, -1]) + trend * X[:, 0] + 0.2 * rng.standard_normal(1000)
    assert ConditionalKDE(bandwidth=rule).fit(X, y).bandwidth_x_[-1] < 0.01


@pytest.mark.parametrize("rule", ["cv_ml", "plug_in"])
@pytest.mark.parametrize("sentinel", [-999, 1e30])
@pytest.mark.parametrize("count", [20, 400])
def test_a_sentinel_does_not_hide_its_column(rule, sentinel, count):
    X, y = oracle.simulate(700, 1)
    clean = ConditionalKDE(bandwidth=rule).fit(X[count:], y[count:])
    X[:count] = sentinel
    model = ConditionalKDE(bandwidth=rule).fit(X, y)
    # The plug-in averages its error over the sentinel's rows too, which widens its kernels.
    assert 0.5 < model.bandwidth_x_[0] / clean.bandwidth_x_[0] < (1.5 if rule == "cv_ml" else 2.5)


@pytest.mark.parametrize("kind", [bool, float])
def test_a_flag_on_one_row_does_not_leave_its_queries_with_that_row(kind):
    X, y = oracle.simulate(2000, 1)
    model = ConditionalKDE().fit({"x": X[:, 0], "flag": (np.arange(2000) == 0).astype(kind)}, y)
    off, on = (model.score({"x": X[:, 0], "flag": np.full(2000, v, kind)}, y) for v in (0, 1))
    assert on == pytest.approx(off, abs=0.02)


def test_a_spread_that_changes_smoothly_needs_no_second_search(rng):
    x = rng.normal(size=5000)
    y = np.where(rng.random(5000) < stats.norm.cdf(x), 1.5, -1.5) + 0.5 * rng.normal(size=5000)
    assert ConditionalKDE().fit(x, y).search_.evaluations < 9


def test_a_clean_cycle_is_followed_between_the_rows_too(rng):
    hour = np.arange(168.0)
    model = ConditionalKDE().fit(hour, 10 * np.sin(np.pi * hour / 12) + 0.3 * rng.normal(size=168))
    new = np.array([30, 42, 48.3, 60.7])
    assert_allclose(model.predict(new), 10 * np.sin(np.pi * new / 12), atol=0.6)


def test_a_cycle_of_seven_rows_is_not_flattened(rng):
    day = np.arange(300.0)
    wave = np.sin(2 * np.pi * day / 7)
    model = ConditionalKDE().fit(day, wave + 0.1 * rng.normal(size=300))
    assert np.std(model.predict(day) - wave) < 0.15


def test_fine_structure_in_the_spread_is_found(rng):
    x = rng.random(2000)
    model = ConditionalKDE().fit(x, np.exp(np.sin(100 * np.pi * x)) * rng.normal(size=2000))
    wide, narrow = model.predict(np.array([20.25, 20.75]) / 50, return_std=True)[1]
    assert wide > 2 * narrow


@pytest.mark.usefixtures("small_samples")
def test_structure_that_is_too_fine_for_the_sample_is_found(rng):
    x = rng.random(200_000)
    model = ConditionalKDE().fit(x, np.sin(6000 * np.pi * x) + 0.2 * rng.normal(size=200_000))
    assert_allclose(model.predict(np.array([1500.25, 1500.75]) / 3000), [1, -1], atol=0.3)


@pytest.mark.usefixtures("small_samples")
@pytest.mark.parametrize("kind", [bool, float])
def test_more_rows_do_not_erase_a_small_group(rng, kind):
    n = 300_000
    x, flagged = rng.uniform(-1, 1, n), rng.permutation(n) < 200
    y = np.where(flagged, -3, 3) * x + rng.normal(size=n)
    model = ConditionalKDE().fit({"x": x, "flagged": flagged.astype(kind)}, y)
    means = model.predict({"x": [-0.7, 0.7], "flagged": np.ones(2, kind)})
    assert_allclose(means, [2.1, -2.1], atol=0.8)


@pytest.mark.usefixtures("small_samples")
def test_more_rows_do_not_turn_rounded_responses_into_spikes():
    X, y = oracle.simulate(400_000, 1)
    few, many = (
        ConditionalKDE(response="continuous").fit(X[:n], (4 * y[:n]).round()) for n in (3000, None)
    )
    assert 0.45 < many.bandwidth_y_ < few.bandwidth_y_
    assert many.bandwidth_x_ < 0.8 * few.bandwidth_x_


def test_irrelevant_columns_are_smoothed_away():
    rng = np.random.default_rng(2)
    X, levels = rng.standard_normal((1500, 2)), rng.integers(4, size=(1500, 3))
    y = X[:, 0] + 3 * (levels[:, 0] == 2) + levels[:, 1] + 0.5 * rng.standard_normal(1500)
    columns = {
        "x": X[:, 0],
        "noise": X[:, 1],
        "a": levels[:, 0],
        "b": levels[:, 1],
        "c": levels[:, 2],
    }
    model = ConditionalKDE(categorical={"a": "unordered", "b": "ordered", "c": "unordered"})
    h_x, h_noise, a, b, c = model.fit(columns, y).bandwidth_x_
    assert h_x < 0.4
    assert h_noise > 2
    assert max(a, b) < 0.1
    assert c > 0.5
    again = clone(model).set_params(bandwidth=(model.bandwidth_x_, model.bandwidth_y_))
    assert_allclose(again.fit(columns, y).score(columns, y), model.score(columns, y), rtol=1e-12)


def test_a_column_that_says_nothing_ends_on_its_bound():
    x, y = oracle.simulate(300, 1)
    # Each row comes at both levels, so that the level cannot help even by chance.
    table = {"x": np.r_[x, x][:, 0], "side": ["left"] * 300 + ["right"] * 300}
    model = ConditionalKDE().fit(table, np.r_[y, y], groups=np.arange(600) % 300)
    assert model.search_.at_bound == ("side",)
    assert_allclose(model.bandwidth_x_[1], 0.5, rtol=1e-5)


def test_a_number_that_says_nothing_gets_a_bandwidth_that_the_core_skips():
    x, y = oracle.simulate(300, 1)
    X = np.c_[np.r_[x, x], np.repeat([0.0, 1.0], 300)]
    model = ConditionalKDE().fit(X, np.r_[y, y], groups=np.arange(600) % 300)
    assert model.bandwidth_x_[1] > 1e8
    assert np.isfinite(model.confidence_interval(X[:5], y[:5])).all()


def test_a_search_on_a_sample_is_as_good_as_the_whole(monkeypatch):
    train, test = oracle.simulate(6000, 2), oracle.simulate(6000, 2, seed=1)
    whole = ConditionalKDE().fit(*train)
    monkeypatch.setattr(cross_validation, "search_rows", lambda *_: 2000)
    sampled = ConditionalKDE().fit(*train)
    assert (whole.search_.rows, sampled.search_.rows) == (6000, 2000)
    assert sampled.score(*test) > whole.score(*test) - 0.005


def test_a_stalled_search_warns(monkeypatch):
    monkeypatch.setattr(cross_validation, "MAX_EVALUATIONS", 1)
    with pytest.warns(ConvergenceWarning, match="cv_ml"):
        assert not ConditionalKDE().fit(*oracle.simulate(300, 2)).search_.converged


def test_lagged():
    X, y = lagged(np.arange(8), lags=[1, 3], horizon=2)
    assert X.tolist() == [[2, 0], [3, 1], [4, 2], [5, 3]]
    assert y.tolist() == [4, 5, 6, 7]
    for arguments in [(0,), (1.5,), ([],), (1, 0), (8,)]:
        with pytest.raises(ValueError, match=r"lags|horizon"):
            lagged(np.arange(8), *arguments)
