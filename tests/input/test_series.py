"""Lags of vectors and frames, by rows and by time."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from condens import lagged
from numpy.testing import assert_array_equal

DAYS = pd.to_datetime(["2020-01-01", "2020-01-02", "2020-01-03", "2020-01-10", "2020-01-11"])
LOAD = [1.0, 2.0, 3.0, 10.0, 11.0]


def test_a_missing_value_drops_only_the_row_that_it_is_the_response_of():
    X, y = lagged([1, 2, None, 4, 5], 1)
    assert_array_equal(X[:, 0], [1, np.nan, 4])
    assert y.tolist() == [2, 4, 5]


def test_a_frame_keeps_its_types_and_its_index():
    sky = pd.Categorical(list("abbab"), ["b", "a"], ordered=True)
    frame = pd.DataFrame({"load": LOAD, "sky": sky}, DAYS)
    X, y = lagged(frame, [1, 2], horizon=2, target="load")
    expected = {f"{name}_lag{k}": frame[name].shift(k + 1) for name in frame for k in (1, 2)}
    pd.testing.assert_frame_equal(X, pd.DataFrame(expected)[3:])
    pd.testing.assert_series_equal(y, frame.load[3:])


def test_a_hole_gives_a_missing_value_in_a_column_of_any_type():
    frame = pd.DataFrame({"load": LOAD, "count": range(5), "sky": list("abcde"), "wet": True}, DAYS)
    X, y = lagged(frame.iloc[::-1], 1, target="load", freq="D")
    assert y.index.equals(DAYS[1:])
    assert X.loc["2020-01-10"].isna().all()
    assert X.dropna().to_numpy().tolist() == [
        [1, 0, "a", True],
        [2, 1, "b", True],
        [10, 3, "d", True],
    ]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_column_of_dates_serves_as_the_index(make):
    frame = make({"day": list(DAYS.to_pydatetime()), "load": LOAD})
    X, y = lagged(frame, 1, freq=dt.timedelta(days=1))
    assert type(X) is type(frame)
    assert_array_equal(np.asarray(X["load_lag1"]), [1, 2, np.nan, 10])
    assert np.asarray(y).tolist() == LOAD[1:]


@pytest.mark.parametrize(
    ("index", "freq"),
    [
        (pd.date_range("2020-01-01", periods=6, freq="MS"), "MS"),
        (pd.date_range("2020-01-01", periods=6, freq="QE"), "QE"),
        (pd.date_range("2020-01-02", periods=6, freq="B"), "B"),
        (pd.date_range("2020-01-01", periods=6, freq="W-WED"), "W"),
        (pd.date_range("2020-03-07", periods=6, freq="D", tz="America/New_York"), "D"),
        (pd.date_range("2020-11-01", periods=6, freq="h", tz="America/New_York"), "h"),
        (pd.period_range("2020-01", periods=6, freq="M"), "M"),
        (pd.timedelta_range(0, periods=6, freq="15min"), "15min"),
        (pd.Index(pd.date_range("2020-01-01", periods=6).date), "D"),
        (pd.Index(range(1990, 2020, 5)), 5),
    ],
)
def test_steps_follow_the_calendar(index, freq):
    X, y = lagged(pd.Series(range(6), index).drop(index[3]), 1, freq=freq)
    assert_array_equal(X[:, 0], [0, 1, np.nan, 4])
    assert y.tolist() == [1, 2, 4, 5]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_dates_as_text_give_the_steps(library):
    days = ["2020-01-01", "2020-01-02", "2020-01-04", "2020-01-05"]
    X, y = lagged(library({"day": days, "load": [1.0, 2.0, 4.0, 5.0]}), freq="D")
    assert_array_equal(np.c_[X, y], [[1, 2], [np.nan, 4], [4, 5]])
    assert_array_equal(lagged(pd.Series([1, 2, 4, 5], days), freq="D")[0], X)
    with pytest.raises(ValueError, match="looks like a date"):
        lagged(pd.Series([1, 2, 4, 5], [*days[:3], "05/01/2020"]), freq="D")


def test_rows_out_of_time_order_get_a_warning():
    with pytest.warns(UserWarning, match="not in time order"):
        lagged(pd.Series(LOAD, DAYS[::-1]))


@pytest.mark.parametrize(
    ("series", "options", "message"),
    [
        (
            pd.DataFrame({"a": LOAD, "b": LOAD}),
            {},
            r"target must be one of the columns \['a', 'b'\]",
        ),
        (LOAD, {"target": "a"}, "not a frame"),
        (LOAD, {"freq": "D"}, "freq needs series to have a time index"),
        (pd.Series(LOAD), {"freq": "D"}, "freq needs series to have a time index"),
        (pd.Series(LOAD, DAYS), {"freq": "daily"}, "freq must be a step"),
        (pd.Series(LOAD, DAYS), {"freq": "-1D"}, "forward"),
        (pd.Series(LOAD, DAYS), {"freq": "h"}, "no two times"),
        (pd.Series(LOAD, DAYS[[0, 1, 1, 2, 3]]), {"freq": "D"}, "repeated"),
        (LOAD, {"lags": 10**12}, "need 1000000000001 values"),
        ([1, np.inf, 2], {}, "infinity"),
    ],
)
def test_bad_input_is_named(series, options, message):
    with pytest.raises(ValueError, match=message):
        lagged(series, **options)
