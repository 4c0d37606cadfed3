"""Every type of date, time and duration comes to the same seconds."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from condens import ConditionalKDE
from condens._input.training import read_training
from numpy.testing import assert_allclose, assert_array_equal

Y = [0.3, 1.1, 1.9, 3.4]
DAYS = [dt.date(1969, 12, 1), dt.date(2020, 2, 1), None, dt.date(2021, 7, 1)]
DAY_SECONDS = np.array([-31, 18_293, np.nan, 18_809]) * 86_400
MOMENTS = ["2020-03-08 01:30:00", "2020-03-08 03:30:00", None, "2020-11-01 12:00:00"]
NEW_YORK = pd.Series(pd.to_datetime(MOMENTS)).dt.tz_localize("America/New_York")
UTC_SECONDS = [1_583_649_000, 1_583_652_600, np.nan, 1_604_250_000]
SPANS = [dt.timedelta(seconds=-90), dt.timedelta(days=2), None, dt.timedelta(milliseconds=500)]
CLOCK = [dt.time(0, 30), dt.time(23, 59, 30), None, dt.time(12, 0, 0, 500_000)]

DATES = {
    "objects": DAYS,
    **{unit: np.array(DAYS, f"M8[{unit}]") for unit in ("M", "D", "s", "ns")},
    "NumPy scalars": list(np.array(DAYS, "M8[ns]")),
    "NumPy scalars as objects": np.fromiter(np.array(DAYS, "M8[ns]"), object),
    "masked": np.ma.masked_array(np.array([*DAYS[:2], *DAYS[1::2]], "M8[D]"), [0, 0, 1, 0]),
    "index": pd.to_datetime(DAYS),
    "timestamps": list(pd.to_datetime(DAYS)),
    "periods": pd.Series(pd.to_datetime(DAYS).to_period("M")),
    "period index": pd.to_datetime(DAYS).to_period("M"),
    "period objects": list(pd.to_datetime(DAYS).to_period("D")),
    "pandas on Arrow": pd.Series(DAYS, dtype="date32[pyarrow]"),
    "pandas on Arrow times": pd.Series(pd.to_datetime(DAYS)).astype("timestamp[ms][pyarrow]"),
    "Polars": pl.Series(DAYS),
    "Polars times": pl.Series(DAYS).cast(pl.Datetime("ns")),
    "Arrow": pa.array(DAYS),
    "Arrow in milliseconds": pa.chunked_array([DAYS], pa.date64()),
    "text": ["1969-12-01", "2020-02-01", None, "2021-07-01"],
    "untidy text": [" 1969-12-01 ", "2020-02-01 12:00 am", "", "2021-07-01T00:00:00.000"],
    "NumPy text": np.array(DAYS, "M8[D]").astype(str),
    "Polars text": pl.Series(DAYS).cast(pl.String),
    "pandas text": pd.Series(["1969-12-01", "2020-02-01", None, "2021-07-01"], dtype="string"),
    "a mixture": [DAYS[0], "2020-02-01", np.nan, dt.datetime(2021, 7, 1)],
}
ZONED = {
    "pandas": NEW_YORK,
    "another zone": pd.Index(NEW_YORK).tz_convert("Asia/Tokyo"),
    "timestamps": list(NEW_YORK),
    "pandas on Arrow": NEW_YORK.astype(pd.ArrowDtype(pa.timestamp("s", "America/New_York"))),
    "Polars": pl.from_pandas(NEW_YORK),
    "Arrow": pa.array(NEW_YORK),
    "text": ["2020-03-08T01:30-05:00", "2020-03-08 07:30:00 UTC", None, "2020-11-01 5:00 PM +0000"],
}
DURATIONS = {
    "objects": SPANS,
    "NumPy": np.array(SPANS, "m8[ms]"),
    "NumPy scalars as objects": np.fromiter(np.array(SPANS, "m8[ns]"), object),
    "pandas": pd.to_timedelta(SPANS),
    "pandas on Arrow": pd.Series(SPANS, dtype="duration[us][pyarrow]"),
    "Polars": pl.Series(SPANS),
    "Arrow": pa.array(SPANS),
}
TIMES_OF_DAY = {
    "objects": CLOCK,
    "pandas on Arrow": pd.Series(CLOCK, dtype="time64[us][pyarrow]"),
    "Polars": pl.Series(CLOCK),
    "Arrow": pa.array(CLOCK),
}
SPELLINGS = [
    pytest.param(values, value_type, seconds, id=f"{value_type}: {name}")
    for spellings, value_type, seconds in [
        (DATES, "naive time", DAY_SECONDS),
        (ZONED, "zoned time", UTC_SECONDS),
        (DURATIONS, "duration", [-90, 172_800, np.nan, 0.5]),
        (TIMES_OF_DAY, "time of day", [1800, 86_370, np.nan, 43_200.5]),
    ]
    for name, values in spellings.items()
]


@pytest.mark.parametrize(("values", "value_type", "seconds"), SPELLINGS)
def test_each_spelling_gives_the_same_seconds(values, value_type, seconds):
    training = read_training({"at": values}, Y)
    (column,) = training.schema.used
    assert column.value_type == value_type
    assert_array_equal(training.predictors[0], seconds)
    for query in values, column.decode(training.predictors[0]):
        assert_array_equal(training.schema.encode({"at": query}, "")[:, 0], seconds)


@pytest.mark.parametrize(
    ("fitted", "asked", "message"),
    [
        (NEW_YORK, DAYS, "'at'.*no time zone, but the fit had times with a time zone"),
        (DAYS, NEW_YORK, "'at'.*with a time zone, but the fit had dates"),
        (DAYS, [2020, 2021], "'at'.*plain numbers"),
        (DAYS, SPANS, "'at'.*durations"),
        (Y, DAYS, "'at'.*dates.*plain numbers"),
        (DAYS, ["01/02/2020"], "'at'.*'01/02/2020' looks like a date"),
        (DAYS, [DAYS[0], NEW_YORK[0]], "'at'.*mixes"),
        (SPANS, np.array([1], "m8[M]"), "'at'.*months and years"),
    ],
)
def test_times_that_cannot_be_compared_are_refused(fitted, asked, message):
    with pytest.raises(ValueError, match=message):
        read_training({"at": fitted}, Y).schema.encode({"at": asked}, "")


@pytest.mark.parametrize("gap", [None, np.nan, pd.NaT, pd.NA, np.datetime64("NaT"), ""])
@pytest.mark.parametrize("fitted", [NEW_YORK, Y])
def test_a_lone_gap_suits_a_column_of_any_type(fitted, gap):
    schema = read_training({"at": fitted}, Y).schema
    assert np.isnan(schema.encode(pd.DataFrame({"at": [gap]}), "")).all()


@pytest.mark.parametrize(
    "spelling",
    [
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%Y/%m/%d %H:%M",
        "%d/%m/%y",
        "%b %d, %Y",
        "%d %B %Y",
        "%d-%b-%y",
        "%A, %d %B %Y",
        "%Y-%m-%d %H:%M EST",
    ],
)
def test_other_text_that_looks_like_dates_is_refused(spelling):
    text = pd.date_range("2020-01-30", periods=4).strftime(spelling)
    with pytest.raises(ValueError, match=r"'at'.*looks like dates"):
        read_training({"at": text}, Y)


def test_a_stray_word_among_dates_is_named():
    with pytest.raises(ValueError, match="looks like dates, but has 'unknown'"):
        read_training(["2020-01-01", "2020-01-02", "unknown", "2020-01-04"], Y)


@pytest.mark.parametrize("text", [["2020-01", "2020-02"], ["2020Q1", "2020Q2"], ["9:30", "14:00"]])
def test_parts_of_dates_are_labels_with_a_warning(text):
    with pytest.warns(UserWarning, match="looks like dates or times"):
        assert read_training(text * 2, Y).schema.used[0].kind == "unordered"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", [["1.2.10", "1.3.0"], ["2019-20", "2020-21"], ["May", "June"]])
def test_labels_that_only_resemble_dates_are_left_alone(text):
    assert read_training(text * 2, Y).schema.used[0].kind == "unordered"


@pytest.mark.filterwarnings("error")
def test_dates_may_be_declared_levels_and_match_in_any_spelling():
    text = ["2020-01-01", "2020-02-01"] * 2
    for X, categorical in [
        (pd.Categorical(text), None),
        (text, {0: "unordered"}),
        (np.array(text, "M8[ns]"), {0: "ordered"}),
    ]:
        schema = read_training(X, Y, categorical=categorical).schema
        for query in text, np.array(text, "M8[D]"), pd.to_datetime(text):
            assert schema.encode(query, "").ravel().tolist() == [0, 1, 0, 1]


def test_a_response_and_its_bounds_may_be_durations():
    minutes = np.array([3.5, 11.2, 19.4, 34.1])
    bounds = dt.timedelta(0), pd.Timedelta(hours=1)
    model = ConditionalKDE(bandwidth=(1, 300), y_bounds=bounds).fit(
        Y, pd.to_timedelta(minutes, "m")
    )
    plain = ConditionalKDE(bandwidth=(1, 300), y_bounds=(0, 3600)).fit(Y, 60 * minutes)
    got, expected = model.predict_dist(1.0), plain.predict_dist(1.0)
    assert_allclose(got.cdf(np.timedelta64(10, "m")), expected.cdf(600))
    assert_allclose(model.score(Y, pd.to_timedelta(minutes, "m")), plain.score(Y, 60 * minutes))
