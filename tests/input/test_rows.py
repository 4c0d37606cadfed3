"""One row, however it comes, and rows that may not go together."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from condens._input.training import read_training
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("error")

Y = [0.3, 1.1, 1.9, 3.4]
X = pd.DataFrame(
    {
        "day": pd.date_range("1970-01-01", periods=4),
        "wait": pd.to_timedelta([5, 6, 7, 8], "s"),
        "": [1, 2, 3, 4],
        "open": [True, False, True, False],
        "town": list("abba"),
    }
)
ROWS = {
    "series": X.iloc[2],
    "series in another order": X.assign(more=[[]] * 4).iloc[2, ::-1],
    "dict": X.iloc[2].to_dict(),
    "records": X[2:3].to_dict("records"),
    "generator": (row for row in X[2:3].to_dict("records")),
    "named tuples": list(X[2:3].itertuples(index=False)),
    "objects": X[2:3].to_numpy(),
    "NumPy scalars": [[np.datetime64("1970-01-03", "ns"), np.timedelta64(7000, "ms"), 3, 1, "b"]],
    "text": {"day": "1970-01-03", "wait": "7", "": "3", "open": "true", "town": "B"},
    "Polars": pl.from_pandas(X).rename(lambda name: name.replace("column_2", ""))[2],
    "one value beside columns": X[2:3].to_dict("list") | {"day": dt.date(1970, 1, 3)},
}


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
def test_one_row_however_it_comes(row):
    assert read_training(X, Y).schema.encode(row, "").tolist() == [[172_800, 7, 3, 1, 1]]


def test_a_structured_array_has_names_and_rows():
    table = np.array([(1, 2.5), (2, 0.5), (3, 1), (4, 0)], [("a", int), ("b", float)])
    schema = read_training(table, Y).schema
    assert schema.encode(table[["b", "a"]][1], "").tolist() == [[2, 0.5]]


def test_rows_that_carry_the_fitted_names_are_matched_by_them():
    schema = read_training({"a": Y, "b": Y}, Y).schema
    frame = pd.DataFrame({"b": [1, 2], "a": [3, 4]})
    tuples = list(frame.itertuples())
    for rows in tuples, [row for _, row in frame.iterrows()], frame.to_dict():
        assert schema.encode(rows, "").tolist() == [[3, 1], [4, 2]]
    assert schema.encode(tuples[0], "").tolist() == [[3, 1]]
    assert schema.encode([], "").shape == (0, 2)


def test_one_value_stands_for_every_row():
    schema = read_training({"a": Y, "town": list("abab")}, Y).schema
    assert schema.encode({"a": [1, 2], "town": "b"}, "").tolist() == [[1, 1], [2, 1]]
    with pytest.raises(ValueError, match="differ in length"):
        schema.encode({"a": [1, 2], "town": ["b"]}, "")


def test_a_series_is_a_column_unless_its_index_holds_the_names():
    numbered = read_training(pd.DataFrame(Y), Y).schema
    assert numbered.encode(pd.Series([5, 6]), "").tolist() == [[5], [6]]
    named = read_training({"a": Y}, Y).schema
    assert named.encode(pd.Series([5, 6], ["a", "b"], name="a"), "").tolist() == [[5], [6]]
    assert named.encode(pd.Series([5, 6], ["b", "a"], name=3), "").tolist() == [[6]]
    with pytest.raises(ValueError, match=r"lacks.*'town'"):
        read_training(X, Y).schema.encode(X.iloc[0, :-1], "")


def test_a_duration_in_a_row_does_not_make_its_neighbours_durations():
    rows = [
        [np.timedelta64(hours, "h"), count]
        for hours, count in zip(range(4), [5, 3, 8, 1], strict=True)
    ]
    assert_array_equal(read_training(rows, Y).predictors, [[0, 3600, 7200, 10_800], [5, 3, 8, 1]])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_column_that_varies_only_by_rounding_is_constant(dtype):
    size = np.random.default_rng(0).uniform(1, 9, 200).astype(dtype)
    columns = {
        "share": size * dtype(0.1) / size,
        "serial": (2**23 + np.arange(200) % 2).astype(dtype),
    }
    assert np.ptp(columns["share"]) > 0
    assert [column.name for column in read_training(columns, size).schema.used] == ["serial"]


def test_indexes_in_different_orders_get_a_warning():
    y = pd.Series(Y)
    with pytest.warns(UserWarning, match="X and y have the same index in different orders"):
        read_training(X[::-1], y)
    for same in y[::-1], y.set_axis(list("abcd")), Y:
        read_training(X[::-1], same)
    read_training(X.set_axis([0, 2, 3, 3]), y)


def test_groups_may_be_any_labels():
    for groups in list("baab"), [7, 2.5, 2.5, 7], pd.to_datetime(["2021", "2020", "2020", "2021"]):
        assert read_training(X, Y, groups=groups).groups.tolist() == [1, 0, 0, 1]
