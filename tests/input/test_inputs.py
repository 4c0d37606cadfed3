"""Data as users hold it gives one answer, and bad input a clear error."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from condens import ConditionalKDE
from numpy.testing import assert_allclose, assert_array_equal

X6, Y6 = [0, 1, 2, 3, 4, 5], [0.1, 0.9, 2.3, 2.8, 4.4, 4.9]
SIZES = ["small", "medium", "large"]


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.integers(80, size=200), "town": rng.choice(list("abc"), 200)})
    frame["owner"] = rng.random(200) < 0.4
    frame["size"] = pd.Categorical(rng.choice(SIZES, 200), SIZES, ordered=True)
    y = frame.age / 20 + (frame.town == "b") + frame.owner + frame["size"].cat.codes
    return frame, (y + rng.standard_normal(200)).rename("cost")


def answer(X, y, at=None, **options):
    return ConditionalKDE(**options).fit(X, y).predict_dist(X if at is None else at).cdf(2.5)


def test_every_kind_of_table_gives_one_answer(frame):
    X, y = frame
    codes = np.c_[X.age, X.town.map({"a": 50, "b": -1, "c": 7}), X.owner, X["size"].cat.codes]
    expected = answer(
        codes, y.to_numpy(), categorical={1: "unordered", 2: "unordered", -1: "ordered"}
    )
    columns = X.to_dict("list")
    polars = pl.DataFrame(columns, schema_overrides={"size": pl.Enum(SIZES)})
    for table in [
        X,
        X.astype({"age": "Int32", "town": "category", "owner": "boolean"}),
        X.astype({"age": "float32", "town": object}).set_index(X.index + 100),
        polars,
        polars.lazy(),
        polars.cast({"town": pl.Categorical, "age": pl.Decimal(10, 2)}),
    ]:
        assert_allclose(answer(table, y), expected, atol=1e-4)
    rows = X.assign(size=X["size"].cat.codes).to_numpy().tolist()
    assert_allclose(answer(rows, y.tolist(), categorical={3: "ordered"}), expected, atol=1e-4)
    assert_allclose(answer(X, pl.Series(y.to_numpy()), at=columns), expected, atol=1e-4)


def test_every_kind_of_vector_gives_one_answer():
    expected, x = answer(np.array(X6, dtype=float), Y6), np.array(X6)
    unaligned = np.frombuffer(b"\0" + x.astype(float).tobytes(), float, offset=1)
    start = datetime.datetime(2020, 1, 1)
    times = [start + datetime.timedelta(days=day) for day in X6]
    for same in [
        X6,
        tuple(X6),
        range(6),
        x.astype(np.uint8),
        x.astype(">f4")[:, None],
        x.repeat(2)[::2],
        unaligned,
        np.ma.array(x),
        [decimal.Decimal(value) for value in X6],
        pd.Series(X6),
        pd.Index(X6),
        pd.Series(times),
        pd.Series(times).dt.tz_localize("UTC"),
        pl.Series([time.date() for time in times]),
        x.astype("timedelta64[h]"),
    ]:
        assert_allclose(answer(same, Y6), expected, atol=1e-6)


def test_columns_are_matched_by_name(frame):
    X, y = frame
    model = ConditionalKDE().fit(X, y)
    assert model.feature_names_in_.tolist() == list(X)
    assert_array_equal(model.predict(X[list(X)[::-1]].assign(more=np.nan)), model.predict(X))
    with pytest.raises(ValueError, match=r"lacks.*'town'"):
        model.predict(X.rename(columns={"town": "Town"}))
    assert not hasattr(model.fit(X6, Y6), "feature_names_in_")


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("age", np.inf, "'age'.*infinity"),
        ("age", "old", "'age'.*'old'"),
    ],
)
def test_a_bad_cell_is_named(frame, column, value, message):
    X, y = frame
    bad = X.astype({column: object})
    bad.loc[3, column] = value
    with pytest.raises(ValueError, match=message):
        ConditionalKDE().fit(X, y).predict(bad)
    with pytest.raises(ValueError, match=message):
        ConditionalKDE().fit(bad, y)


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({}, (X6, [*Y6[:5], np.nan]), "y has a missing value.*row 5"),
        ({}, ([*X6[:5], -np.inf], Y6), "column 0 of X has infinity"),
        ({}, ([*X6[:5], 1e200], Y6), "beyond"),
        ({}, (pd.DataFrame({"a": ["0,1", "0,2", "1,5"] * 2}), Y6), "'a'.*numbers as text"),
        ({}, (X6, Y6[:5]), "differ in length: 6 and 5"),
        ({}, ([[1, 2], [3]], [1, 2]), "rows of X differ"),
        ({}, (np.ones((6, 1, 1)), Y6), "dimensions"),
        ({}, (np.ones((6, 2000)), Y6), "limit is 1000"),
        ({}, (X6, np.ones((6, 2))), "y must be one column"),
        ({}, (X6, list("abcdef")), "y must hold numbers"),
        ({}, ([1], [2]), "too few rows"),
        ({}, ([], []), "too few rows"),
        ({}, (X6, [7] * 6), "y is constant"),
        ({}, (X6, Y6, [1, 1, 1, -1, 1, 1]), "sample_weight is negative"),
        ({}, (X6, Y6, [0] * 6), "zero"),
        ({}, (X6, Y6, [1, 2]), "sample_weight differ in length"),
        ({"bandwidth": (0.5, 0)}, (X6, Y6), "bandwidth of y must be positive"),
        ({"bandwidth": (-0.5, 0.5)}, (X6, Y6), "bandwidth of column 0 of X must be positive"),
        ({"bandwidth": (np.nan, 0.5)}, (X6, Y6), "must be positive"),
        ({"bandwidth": (1e-120, 0.5)}, (X6, Y6), "too small"),
        ({"bandwidth": (1, 1e-200)}, (X6, Y6), "too small"),
        ({"bandwidth": ([0.5, 0.5], 0.5)}, (X6, Y6), "2 values for the 1 columns"),
        ({"bandwidth": [0.5, 0.5, 0.5]}, (X6, Y6), r"\(h_x, h_y\)"),
        ({"bandwidth": 0.5}, (X6, Y6), r"\(h_x, h_y\)"),
        ({"bandwidth": "cvml"}, (X6, Y6), "'cv_ml', 'cv_ls'"),
        ({"bandwidth": (0.9, 1), "categorical": {0: "unordered"}}, (X6, Y6), "from 0 to 0.833"),
        ({"bandwidth": (1, 1e4), "y_bounds": (0, 5)}, (X6, Y6), "y_bounds"),
        ({"method": "RNW"}, (X6, Y6), "method must be one of"),
        ({"kernel": ["gaussian"]}, (X6, Y6), "kernel must be one of"),
        ({"guard": "no"}, (X6, Y6), "guard"),
        ({"categorical": [0]}, (X6, Y6), "categorical must map"),
        ({"categorical": {1: "ordered"}}, (X6, Y6), "categorical names 1"),
        ({"categorical": {0: "nominal"}}, (X6, Y6), "'ordered' or 'unordered'"),
        ({"y_bounds": (1, 0)}, (X6, Y6), "lower < upper"),
        ({"y_bounds": (1, np.inf)}, (X6, Y6), "outside y_bounds"),
        ({"gap": -1}, (X6, Y6), "gap"),
        ({"gap": 3}, (X6, Y6), "gap=3 needs at least 8 rows"),
        ({"tol": -1e-3}, (X6, Y6), "tol"),
        ({"n_jobs": 0}, (X6, Y6), "n_jobs"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(options, data, message):
    model = ConditionalKDE().fit(Y6, X6)
    before = model.predict([2.5])
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(*data)
    assert_array_equal(model.set_params(n_jobs=None).predict([2.5]), before)


def test_the_callers_arrays_are_neither_changed_nor_kept():
    x, y, weights = np.array(X6, dtype=float), np.array(Y6), np.array([1, 2, 3, 1, 2, 3])
    weights.flags.writeable = False
    model = ConditionalKDE().fit(x, y, weights)
    dist = model.predict_dist(x)
    before = dist.mean()
    assert (x.tolist(), y.tolist()) == (X6, Y6)
    x[:], y[:] = 0, 0
    assert_array_equal([dist.mean(), model.predict(X6)], [before, before])


def test_constant_and_collinear_columns_just_work():
    x = np.array(X6)
    assert_array_equal(answer(np.c_[x, np.full(6, 7)], Y6, at=[[2.5, 99]]), answer(x, Y6, at=[2.5]))
    assert_allclose(ConditionalKDE().fit([7] * 6, Y6).predict([0, 7]), np.mean(Y6))
    for method, h in [("rnw", 1), ("nw", 1), ("local_linear", 1)]:
        model = ConditionalKDE(method, bandwidth=([h, 2 * h], 0.5)).fit(np.c_[x, 2 * x], Y6)
        assert 0.2 < model.predict_dist([[1, 2]]).pdf(0.9)[0] < 0.8
    assert model.diagnostics([[1, 2]]).guarded[0]


@pytest.mark.parametrize("rule", ["cv_ml", "cv_ls"])
@pytest.mark.parametrize(
    "y", [[0, 0.1, 0.2, 10, 10.1, 10.2], [1, 1, 1, 2, 2, 2], [0] * 9 + [1, 4], [3, 5]]
)
def test_tiny_samples_get_sensible_stable_bandwidths(rule, y):
    x = np.arange(len(y))
    model = ConditionalKDE(bandwidth=rule).fit(x, y)
    assert 0.02 < model.bandwidth_y_ < 20
    assert np.isfinite(model.predict_dist([1.5, 60, 1000]).logpdf([[0.1], [60]])).all()
    # This method has the same search, and does not take exact ties for counts or point masses.
    plain = ConditionalKDE("local_linear", bandwidth=rule)
    tied, nudged = (plain.fit(x, y + nudge * np.sin(x)).bandwidth_y_ for nudge in (0, 1e-9))
    assert_allclose(nudged, tied, rtol=0.01)


def test_a_level_with_one_row_survives_leaving_it_out():
    model = ConditionalKDE(categorical={0: "unordered"}).fit([0, 0, 0, 0, 0, 1], Y6)
    assert np.isfinite([model.search_.loss, model.score([0, 1], [1, 5])]).all()


def test_a_discrete_bandwidth_of_zero_splits_the_sample():
    model = ConditionalKDE(bandwidth=(0, 0.5)).fit(list("aaabbb"), Y6)
    assert_allclose(model.predict(["a", "b"]), [np.mean(Y6[:3]), np.mean(Y6[3:])])
