"""Both estimators on tables with gaps, new levels, dates and angles, against the true laws."""

import pickle
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from condens import AdaptiveConditionalKDE, ConditionalKDE, plot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.model_selection import cross_val_score

both = pytest.mark.parametrize("estimator", [ConditionalKDE, AdaptiveConditionalKDE])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@both
@pytest.mark.parametrize("gaps", [0, 0.002, 0.15])
def test_a_missing_value_costs_only_its_own_column(estimator, gaps, rng):
    X = pd.DataFrame(rng.uniform(0, 10, (1000, 2)), columns=["a", "b"])
    y = X.a + X.b + 0.3 * rng.normal(size=1000)
    model = estimator().fit(X.mask(rng.random(X.shape) < gaps), y)
    whole, nothing = model.predict_dist({"a": [3, None], "b": [5, None]})
    assert whole.mean() == pytest.approx(8, abs=0.5)
    assert whole.std() < 1.2
    assert (nothing.mean(), nothing.std()) == pytest.approx((10, 4.1), rel=0.15)
    parts = model.predict_dist({"a": np.linspace(1, 5, 9), "b": None})
    assert parts.mean().mean() == pytest.approx(8, abs=1.2)
    assert parts.std().mean() == pytest.approx(2.9, rel=0.15)


@both
def test_being_missing_can_matter(estimator, rng):
    x, lost = rng.random(1000), rng.random(1000) < 0.2
    y = x + 5 * lost + 0.3 * rng.normal(size=1000)
    for X in np.where(lost, np.nan, x), np.where(lost, None, np.where(x < 0.5, "low", "high")):
        model = estimator().fit(X, y)
        assert model.predict(X)[lost].mean() == pytest.approx(5.5, abs=0.2)
        assert model.predict(X)[~lost].mean() == pytest.approx(0.5, abs=0.2)


@both
def test_a_gap_where_the_fit_had_none_nearby_keeps_the_other_columns(estimator, rng):
    a, b = rng.uniform(0, 10, (2, 1500))
    model = estimator().fit(
        np.c_[a, np.where(a < 3, np.nan, b)], a + b + 0.3 * rng.normal(size=1500)
    )
    dist = model.predict_dist([[1.5, np.nan], [8, np.nan]])
    assert dist.mean() == pytest.approx([6.5, 13], abs=1.5)
    assert dist.std() == pytest.approx([2.9, 2.9], rel=0.3)


@both
def test_a_value_where_no_row_nearby_had_one(estimator, rng):
    a, b = rng.uniform(0, 10, (2, 1500))
    y = a + b + 0.3 * rng.normal(size=1500)
    model = estimator().fit(np.c_[a, np.where(a < 3, np.nan, b)], y)
    blind, seen = pickle.loads(pickle.dumps(model)).predict_dist([[1.5, 5], [8, 5]])
    assert blind.mean() == pytest.approx(6.5, abs=0.8)
    assert blind.ppf(0.05) < 6.5 < blind.ppf(0.95)
    assert seen.mean() == pytest.approx(13, abs=0.4)
    assert seen.std() < 0.7


def test_a_site_that_never_records_two_columns(rng):
    site, (b, c, other) = rng.integers(3, size=900), rng.uniform(0, 10, (3, 900))
    X = pd.DataFrame({"b": b, "c": c, "other": other, "site": np.array(list("pqr"))[site]})
    X.loc[site == 0, ["b", "c"]] = np.nan
    model = ConditionalKDE().fit(X, b + c + other / 2 + 4 * site + 0.3 * rng.normal(size=900))
    dist = model.predict_dist({"b": 5, "c": 5, "other": 4, "site": list("pqr")})
    assert dist.mean() == pytest.approx([12, 16, 20], abs=1.2)
    assert dist.std()[0] == pytest.approx(4.1, rel=0.25)
    # With no site the values count, whichever row happens to be nearest in the other column.
    nowhere = model.predict({"b": 9, "c": 9, "other": np.linspace(2, 8, 30), "site": None})
    assert nowhere.min() > 20


def test_a_value_counts_wherever_a_few_rows_have_one(rng):
    a, b = rng.uniform(0, 10, (2, 30_000))
    X = np.c_[a, np.where((a < 3) & (rng.random(30_000) > 0.02), np.nan, b)]
    model = ConditionalKDE(bandwidth=(0.2, 0.2)).fit(X, a + b)
    assert model.predict_dist(np.c_[np.linspace(0.5, 2.5, 20), np.full(20, 5)]).std().max() < 1


@both
def test_an_unseen_level_gets_the_pooled_law(estimator, rng):
    town, x = rng.integers(4, size=800), rng.uniform(0, 10, 800)
    y = x + 2 * town - 3 + 0.3 * rng.normal(size=800)
    model = estimator().fit({"x": x, "town": np.array(list("abcd"))[town]}, y)
    with pytest.warns(UserWarning, match="town") as caught:
        seen, new, missing = model.predict_dist({"x": 5, "town": ["A", "z", None]})
    assert len(caught) == 1
    assert seen.mean() == pytest.approx(2, abs=0.4)
    assert (new.mean(), new.std()) == pytest.approx((5, 2.26), rel=0.2)
    assert new.cdf(4) == missing.cdf(4)


@both
def test_thousands_of_levels_and_rare_ones(estimator, rng):
    shop = np.minimum(rng.zipf(1.15, 4000), 10**6)
    X = pd.DataFrame({"x": rng.random(4000), "shop": [f"shop {number}" for number in shop]})
    y = 3 * X.x + 2 * (shop == 1) + 0.3 * rng.normal(size=4000)
    assert X.shop.nunique() > 1000
    model = estimator().fit(X[:3500], y[:3500])
    with pytest.warns(UserWarning, match="shop"):
        assert model.score(X[3500:], y[3500:]) > stats.norm(0, 0.6).logpdf(0.6)


@both
def test_an_angle_wraps_round(estimator, rng):
    angle = rng.uniform(0, 360, 1000)
    y = np.sin(np.radians(angle)) + 0.3 * rng.normal(size=1000)
    angle[:100] = np.nan
    model = estimator(circular={"wind": 360}).fit({"wind": angle}, y)
    grid = np.arange(0, 360, 15)
    assert_allclose(model.predict(grid), np.sin(np.radians(grid)), atol=0.2)
    assert_allclose(model.predict(grid - 720), model.predict(grid))
    assert_allclose(model.predict([359.999]), model.predict([0.001]), atol=1e-3)
    assert model.predict_dist([None]).std() == pytest.approx(0.77, rel=0.15)


@both
@pytest.mark.parametrize("period", [7, 12, 24])
def test_whole_hours_and_months_wrap_round(estimator, period, rng):
    at = rng.integers(period, size=600)
    means = 2 * np.cos(2 * np.pi * np.arange(period) / period)
    model = estimator(circular={0: period}).fit(at, means[at] + 0.3 * rng.normal(size=600))
    assert_allclose(model.predict(np.arange(period) + period), means, atol=0.2)


@pytest.mark.parametrize("method", ["rnw", "nw", "local_linear"])
def test_a_circular_kernel_is_von_mises(method, rng):
    hour, y = rng.uniform(0, 24, 50), rng.normal(size=50)
    model = ConditionalKDE(method, bandwidth=(2, 0.5), circular={0: 24}, tol=0).fit(hour, y)
    weights = stats.vonmises.pdf((hour - 23) * np.pi / 12, kappa=(12 / np.pi / 2) ** 2)
    assert_allclose(model.weights([23]).toarray()[0], weights / weights.sum(), atol=1e-12)


@pytest.mark.parametrize("method", ["rnw", "nw", "local_linear"])
def test_without_a_value_the_fit_is_that_on_the_other_columns(method, rng):
    X = pd.DataFrame({"a": rng.random(300), "b": rng.random(300), "g": rng.choice(["p", "q"], 300)})
    y, grid = X.a + X.b + rng.normal(size=300), np.linspace(-2, 4, 7)[:, None]
    whole = ConditionalKDE(method, bandwidth=(0.2, 0.4), tol=0).fit(X, y)
    for lacking in ["a"], ["g"], ["b", "g"]:
        fewer = ConditionalKDE(method, bandwidth=(0.2, 0.4), tol=0).fit(X.drop(columns=lacking), y)
        got = whole.predict_dist(X[:5].assign(**dict.fromkeys(lacking)))
        assert_allclose(got.pdf(grid), fewer.predict_dist(X[:5]).pdf(grid), atol=1e-9)


@pytest.mark.parametrize("unit", [1e-9, 1e-4, 1e6])
def test_an_ordered_column_in_any_unit(unit, rng):
    dose = rng.integers(5, size=500)
    y = 0.5 * dose + rng.normal(size=500)
    model = ConditionalKDE(categorical={0: "ordered"})
    plain, scaled = (model.fit(dose * u, y).predict(np.arange(5) * u) for u in (1, unit))
    assert_allclose(scaled, plain, atol=0.01)
    group_means = [y[dose == level].mean() for level in range(5)]
    for bandwidth, expected in (model.bandwidth_, scaled), ((0, 0.5), group_means):
        model.set_params(bandwidth=bandwidth).fit(dose * unit, y)
        assert_allclose(model.predict(np.arange(5) * unit), expected, atol=1e-3)


@pytest.fixture(scope="module")
def untidy():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "day": pd.Timestamp("2020", tz="UTC") + pd.to_timedelta(rng.permutation(300), "D"),
            "size": pd.Categorical.from_codes(rng.integers(3, size=300), list("SML"), ordered=True),
            "town": rng.choice(list("abc"), 300),
            "hour": rng.uniform(0, 24, 300),
        }
    )
    y = X.day.dt.day_of_year / 100 + X["size"].cat.codes + np.cos(X.hour * np.pi / 12)
    return X.mask(rng.random(X.shape) < 0.1), y + 0.3 * rng.normal(size=300)


@both
def test_an_untidy_table_is_scored_saved_and_drawn(estimator, untidy):
    X, y = untidy
    model = estimator(circular={"hour": 24})
    assert (
        cross_val_score(model, X, y, cv=2).mean() > stats.norm(*stats.norm.fit(y)).logpdf(y).mean()
    )
    model.fit(X, y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    assert_allclose([model.predict(X.iloc[row])[0] for row in range(20)], model.predict(X[:20]))
    for column in X:
        assert plot.stacked(model, column=column).has_data()


@pytest.mark.parametrize("rule", ["cv_ml", "cv_ls", "plug_in", "normal_reference"])
def test_every_rule_and_its_inference_take_an_untidy_table(rule, untidy):
    X, y = untidy
    model = ConditionalKDE(bandwidth=rule, circular={"hour": 24}).fit(X, y)
    assert np.corrcoef(model.predict(X), y)[0, 1] > 0.8
    assert_allclose(model.weights(X).sum(axis=1), 1)
    assert np.isfinite(model.diagnostics(X).tilt).all()
    lower, upper = model.confidence_interval(X, y)
    assert (lower < upper).all()
    assert np.isfinite(model.asymptotics(X, y).bias).all()


def test_a_query_during_a_refit_answers_for_the_old_model_or_the_new(rng):
    x = rng.random(200)
    tables = [({"a": x}, x), ({"g": np.where(x < 0.5, "p", "q"), "a": -x}, 100 + x)]
    query, model = {"a": [0.3], "g": ["p"]}, ConditionalKDE(bandwidth=(0.1, 0.1))
    allowed = {model.fit(*table).predict(query).item() for table in tables}
    refits = threading.Thread(target=lambda: [model.fit(*table) for table in tables * 50])
    refits.start()
    while refits.is_alive():
        assert model.predict(query).item() in allowed


@pytest.mark.parametrize("stderr", [None, SimpleNamespace(write=len)])
def test_a_service_may_have_replaced_stderr(stderr, monkeypatch, rng):
    monkeypatch.setattr(sys, "stderr", stderr)
    assert np.isfinite(ConditionalKDE().fit(*rng.random((2, 50))).predict([0.5])).all()
