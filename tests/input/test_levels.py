"""Categories: their containers, their order, and values that the fit did not see."""

import enum
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from condens._input.schema import Schema
from condens._input.training import read_training
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("error")

SIZES = ["small", "medium", "large", "huge"]
ORDERED = pd.Categorical(["large", "small", None, "medium"], SIZES, ordered=True)
ARROW = pa.array(ORDERED)


def read(X, **options):
    rows = len(X["g"]) if isinstance(X, dict) else len(X)
    return read_training(X, np.sin(np.arange(rows)), **options)


def codes(training, values):
    return training.schema.encode({"g": values}, "")[:, 0]


@pytest.mark.parametrize(
    "X",
    [
        ORDERED,
        {"g": ORDERED},
        pd.Series(ORDERED),
        pd.CategoricalIndex(ORDERED),
        pd.DataFrame({"g": ORDERED}),
        ARROW,
        pa.chunked_array([ARROW[:1], ARROW[1:]]),
        pa.table({"g": ARROW}),
        pa.record_batch({"g": ARROW}),
        pa.table({"g": ARROW}).to_pandas(types_mapper=pd.ArrowDtype),
        pl.Series(["large", "small", None, "medium"], dtype=pl.Enum(SIZES)),
    ],
    ids=lambda X: type(X).__name__,
)
def test_order_survives_every_container(X):
    training = read(X)
    assert training.schema.used[0].kind == "ordered"
    assert_array_equal(training.predictors[0], [2, 0, np.nan, 1])
    assert training.schema.encode(["huge"], "") == 3


@pytest.mark.parametrize(
    "values",
    [
        ["b", "a", None, "b"],
        ["b", "a", np.nan, "b"],
        np.ma.masked_equal(["b", "a", "?", "b"], "?"),
        np.array(["b", "a", None, "b"], np.dtypes.StringDType(na_object=None)),
        pd.array(["b", "a", None, "b"], "string[pyarrow]"),
        pd.Categorical(["b", "a", None, "b"], ["a", "unused", "b"]),
        pd.array([True, False, None, True], "boolean"),
        pl.Series(["b", "a", None, "b"]),
        pl.Series(["b", "a", None, "b"], dtype=pl.Categorical),
        pl.Series([True, False, None, True]),
        pa.array(["b", "a", None, "b"]),
        pa.array([True, False, None, True]),
        pa.chunked_array(
            [pa.array(part).dictionary_encode() for part in (["b"], ["a", None, "b"])]
        ),
        pd.cut([2, 1, np.nan, 2], 2, ordered=True).as_unordered(),
    ],
    ids=lambda values: type(values).__name__,
)
def test_being_missing_is_a_level_of_an_unordered_column(values):
    training = read({"g": values})
    b, a, missing, b_again = training.predictors[0]
    assert ({a, b}, missing, b_again) == ({0, 1}, 2, b)
    assert training.schema.used[0].n_levels == 3
    assert_array_equal(codes(training, values), [b, a, np.nan, b])


@pytest.mark.parametrize(
    ("levels", "asked"),
    [
        (["north", "south west"], ["North ", "SOUTH  WEST"]),
        ([1, 2], ["1", " 2.0"]),
        (["1", "2"], [1, 2.0]),
        (["01", "02"], [1, 2]),
        ([False, True], ["FALSE", "true"]),
        ([False, True], [0, "1"]),
        ([0.1, 0.7], np.float32([0.1, 0.7])),
        (["caf\u00e9", "tea"], ["cafe\u0301", b"tea"]),
    ],
)
def test_a_level_is_known_in_another_case_or_type(levels, asked):
    training = read({"g": levels * 2}, categorical={"g": "unordered"})
    assert codes(training, asked).tolist() == [0, 1]


def test_a_value_like_two_levels_is_neither():
    training = read({"g": ["us", "US", "uk", "uk"]})
    with pytest.warns(UserWarning, match="'g'.*'Us'"):
        assert_array_equal(codes(training, ["US", "us", "Us", "UK", ""]), [0, 2, np.nan, 1, np.nan])


def test_one_warning_names_every_column_with_an_unseen_level():
    schema = read({"g": list("abab"), "h": list("ccdd")}).schema
    with pytest.warns(UserWarning, match="'g'.*'u', 'v', 'w' and 1 more.*'h'.*'z'") as caught:
        points = schema.encode({"g": list("uvwxa"), "h": list("zcccc")}, "")
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert np.isnan(points).sum(axis=0).tolist() == [4, 1]


def test_long_whole_numbers_stay_apart_beside_a_gap():
    labels = pl.Series([2**60, 2**60 + 1, None, 2**60])
    assert read({"g": labels}, categorical={"g": "unordered"}).predictors[0].tolist() == [
        0,
        1,
        2,
        0,
    ]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["9", "10", "1", "9"], [1, 2, 0, 1]),
        ([0.5, 4, 1, 1], [0.5, 4, 1, 1]),
        (pd.Categorical([11, 12, 1, 2], [11, 12, 1, 2], ordered=True), [0, 1, 2, 3]),
    ],
)
def test_ordered_levels_follow_their_declared_order_or_their_values(values, expected):
    assert read({"g": values}, categorical={"g": "ordered"}).predictors[0].tolist() == expected


def test_any_hashable_value_may_be_a_label():
    for labels in list(enum.Enum("Side", "left right")), [uuid.UUID(int=1), uuid.UUID(int=2)]:
        assert read({"g": labels * 2}).predictors[0].tolist() == [0, 1, 0, 1]
    with pytest.raises(ValueError, match="each cell of column 'g'"):
        read(pd.DataFrame({"g": [[1], [2], [1]]}))


def test_a_struct_is_refused():
    with pytest.raises(ValueError, match="'g' has several values in each cell"):
        read(pl.DataFrame({"g": [{"a": 1, "b": 2}] * 3}))


@pytest.mark.parametrize("spelling", ["${}.50", "{}%", "{},000,000", "{},5 €"])
def test_many_amounts_as_text_are_not_labels(spelling):
    amounts = [spelling.format(number) for number in range(1, 31)]
    assert read({"g": amounts[:5] * 2}).schema.used[0].n_levels == 5
    with pytest.raises(ValueError, match="numbers as text"):
        read({"g": amounts})


def test_codes_with_leading_zeros_are_labels():
    postal = [f"{code:05}" for code in range(9950, 10_050)] * 2
    assert read({"g": postal}).schema.used[0].n_levels == 100


def test_a_column_that_names_the_rows_is_ignored_and_may_be_left_out():
    with pytest.warns(UserWarning, match="'g' of X is ignored"):
        schema = read(
            {"x": np.arange(30), "g": [f"row {i}" if i % 5 else None for i in range(30)]}
        ).schema
    for X in {"x": [4], "g": ["new"]}, {"x": [4]}, [[4, "new"]]:
        assert schema.encode(X, "").tolist() == [[4]]


DAYS = pd.date_range("2020-01-01", periods=4, unit="ns")


def test_levels_that_are_times_refuse_another_clock():
    for fitted, asked in (DAYS, DAYS.tz_localize("UTC")), (DAYS.tz_localize("UTC"), DAYS):
        schema = read_training(fitted, range(4), categorical={0: "ordered"}).schema
        assert schema.encode(fitted, "").ravel().tolist() == [0, 1, 2, 3]
        with pytest.raises(ValueError, match=r"column 0 of X holds .*time zone"):
            schema.encode(asked, "")


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (DAYS, DAYS.asi8.tolist()),
        (DAYS.as_unit("s"), DAYS.asi8.tolist()),
        (DAYS - DAYS[0], [day * 86_400 * 10**9 for day in range(4)]),
        (DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo"), DAYS.to_pydatetime().tolist()),
    ],
)
def test_times_match_the_levels_that_format_1_made_of_them(values, levels):
    codes = {level: float(code) for code, level in enumerate(levels)}
    schema = Schema.from_state([{"name": None, "position": 0, "kind": "unordered", "codes": codes}])
    assert_array_equal(schema.encode(values.insert(4, pd.NaT), "").ravel(), [0, 1, 2, 3, np.nan])
