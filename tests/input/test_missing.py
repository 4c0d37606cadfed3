"""Gaps in every spelling, what is learnt of them, and the errors that remain."""

import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from condens._input.training import read_training
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.filterwarnings("error")

Y = [0.3, 1.1, 1.9, 3.4]
GAPPY = [1, None, 3, 7]
MASK = [False, True, False, False]
SPELLINGS = {
    **{repr(gap): [1, gap, 3, 7] for gap in (None, np.nan, pd.NA, pd.NaT, "")},
    "masked objects": np.fromiter([1, np.ma.masked, 3, 7], object),
    "decimals": [decimal.Decimal(text) for text in ("1", "NaN", "3", "7")],
    "masked integers": np.ma.array([1, -99, 3, 7], mask=MASK),
    "masked floats": np.ma.array([1, np.inf, 3, 7], np.float32, mask=MASK),
    "masked rows": list(np.ma.array([1, -99, 3, 7], mask=MASK)[:, None]),
    "masked records": np.ma.array([(1,), (0,), (3,), (7,)], [("a", int)], mask=MASK),
    "structured": np.array([(1,), (np.nan,), (3,), (7,)], [("a", float)]),
    "records": [{"a": 1}, {}, {"a": 3}, {"a": 7.0}],
    **{
        dtype: pd.Series(GAPPY, dtype=dtype) for dtype in ("Int8", "Float32", "int64[pyarrow]", "O")
    },
    "sparse pandas": pd.Series([1, np.nan, 3, 7], dtype="Sparse[float]"),
    "pandas array": pd.array(GAPPY),
    "Polars": pl.DataFrame({"a": GAPPY}),
    "Polars decimals": pl.Series(GAPPY).cast(pl.Decimal(5, 1)),
    "Arrow": pa.table({"a": GAPPY}),
    "Arrow array": pa.array(GAPPY, pa.float32()),
}


@pytest.mark.parametrize("X", SPELLINGS.values(), ids=SPELLINGS)
def test_each_spelling_of_a_missing_number(X):
    training = read_training(X, Y)
    assert_array_equal(training.predictors[0], [1, np.nan, 3, 7])
    assert training.schema.used[0].missing.share == 0.25
    assert_array_equal(read_training(Y, Y).schema.encode(X, "")[:, 0], [1, np.nan, 3, 7])


@pytest.mark.parametrize(
    "empty", [[None] * 4, np.full(4, np.nan), pl.Series([None] * 4), pa.nulls(4)]
)
def test_an_empty_column_is_ignored_whatever_it_holds_later(empty):
    schema = read_training({"x": Y, "empty": empty}, Y).schema
    assert schema.encode({"x": [1], "empty": ["text"]}, "").tolist() == [[1]]


@pytest.mark.parametrize(
    ("effect", "informative"),
    [
        (lambda z, noise: 10 * z + noise, False),
        (lambda z, noise: 10 * z + noise + 1, True),  # Small beside the spread of y.
        (lambda z, noise: 40 * noise, True),
    ],
)
def test_whether_being_missing_tells_something(effect, informative):
    rng = np.random.default_rng(0)
    x, z, noise = rng.standard_normal((3, 1000))
    lost = rng.random(1000) < 0.1
    y = np.where(lost, effect(z, noise), 10 * z + noise)
    schema = read_training(np.c_[np.where(lost, np.nan, x), z], y).schema
    assert schema.columns[0].missing.informative == informative


def test_random_gaps_seldom_pass_for_informative():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((500, 300))
    y = X[:, :3].sum(axis=1) + rng.standard_normal(500)
    X[rng.random(X.shape) < rng.uniform(0.01, 0.5, 300)] = np.nan
    assert sum(c.missing.informative for c in read_training(X, y).schema.used if c.missing) <= 5


@pytest.mark.parametrize("tick", [1.0, "yes", np.datetime64("2020-01-01")])
def test_a_box_that_is_ticked_or_left_empty(tick):
    ticked = np.arange(100) % 2 == 0
    box = [tick if is_ticked else None for is_ticked in ticked]
    noise = np.sin(np.arange(100))
    assert not read_training(box, noise).schema.used
    assert read_training(box, noise + 5 * ticked).schema.encode(box[:2], "").tolist() == [[0], [1]]


def test_the_cores_columns():
    X = {"hour": [6, None, 30, 12], "a": [1, 2, None, 9], "b": [0, 1, 2, 3], "g": list("xyxy")}
    training = read_training(X, Y, circular={"hour": 24})
    expansion, r = training.schema.expansion, 24 / (2 * np.pi)
    assert [column.name for column in training.schema.used] == ["a", "b", "hour", "g"]
    assert expansion.sources.tolist() == [0, 1, 2, 2, 3, 0, 2]
    expected = [
        [1, 2, 2, 9],
        [0, 1, 2, 3],
        [0, 0, 0, -r],
        [r, 0, r, 0],
        [0, 1, 0, 1],
        [0, 0, 1, 0],
        [0, 1, 0, 0],
    ]
    assert_allclose(expansion.rows(training.predictors), expected, atol=1e-14)
    point = training.schema.encode({"hour": -6, "a": None, "b": 1, "g": "y"}, "")
    assert_allclose(expansion.points(point), [[np.nan, 1, 0, -r, 1, np.nan, 0]], atol=1e-14)


def test_one_error_counts_the_bad_rows_of_every_column():
    X = {"a": [np.inf, 1, -np.inf, 2], "b": Y, "c": [1, np.nan, 3, np.inf]}
    message = "'a' of X has infinity in 2 rows.*'c' of X has infinity in row 3"
    with pytest.raises(ValueError, match=f"{message}.*y has a missing value.* in 3 rows"):
        read_training(X, [None, pd.NA, 1, np.nan])
    with pytest.raises(ValueError, match=message):
        read_training(dict.fromkeys("abc", Y), Y).schema.encode(X, "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": ["low", "high", "low", "low"]}, "text labels such as 'low'"),
        ({"y": pd.Categorical(list("abab"))}, "text labels"),
        ({"y": np.array([(True, 1.0)] * 4, [("event", bool), ("time", float)])}, "survival"),
        ({"groups": ["a", None, "b", "b"]}, "groups has a missing value"),
        ({"groups": [1, 1, 1, 1]}, "at least 2 groups"),
        ({"groups": [1, 2]}, "X and groups differ in length"),
        ({"circular": [0]}, "circular must map"),
        ({"circular": {"wind": 360}}, "circular names 'wind'"),
        ({"circular": {0: 0}}, "positive"),
        ({"circular": {0: "day"}}, r"circular\[0\]"),
        ({"circular": {0: 7}, "categorical": {0: "ordered"}}, "both"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        read_training(Y, **{"y": Y} | arguments)
