import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from condens import biased
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

SAMPLES = [[1, 2], [2, 4]]
MASSES = [1 / 3, 1 / 4, 1 / 4, 1 / 6]
TABLE = np.array([[1, 1], [1, 2], [1, 2], [1, 4]])


@pytest.mark.parametrize(
    "convert",
    [
        tuple,
        np.float32,
        np.uint8,
        pd.Series,
        pl.Series,
        pd.DataFrame,
        lambda x: pd.Series(x, dtype="Int64"),
        lambda x: pd.Series(x, dtype=object),
        lambda x: pl.DataFrame({"x": x}),
        lambda x: np.reshape(x, (-1, 1)),
    ],
)
def test_any_container_of_points(convert):
    assert_allclose(biased.vardi(map(convert, SAMPLES), [1, lambda x: x]).masses, MASSES)


@pytest.mark.parametrize(
    "weights",
    [
        TABLE,
        TABLE.tolist(),
        list(TABLE.T),
        [1, TABLE[:, 1]],
        np.asfortranarray(TABLE, dtype=np.float32),
        pd.DataFrame(TABLE[:, ::-1], columns=["net", "survey"]),
        pl.DataFrame(TABLE),
        lambda x: np.column_stack([x**0, x]),
        {"net": lambda x: x, "survey": 1},
        (np.ones_like, np.abs),
    ],
)
def test_any_form_of_weights(weights):
    fit = biased.vardi(dict(zip(["survey", "net"], SAMPLES, strict=True)), weights)
    assert_allclose(fit.masses, MASSES)
    assert fit.log_ratio("net").value == pytest.approx(np.log(2))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
def test_frames_are_matched_by_column_name(frame):
    first = {"age": [1, 2, 3, 5, 4], "male": [True, False, True, False, False]}
    second = {"age": [2, 4, 6, 3], "male": [True, True, False, False]}
    fit = biased.density_ratio([frame(first), frame(dict(reversed(second.items())))])
    arrays = [np.transpose(list(sample.values())) for sample in (first, second)]
    assert_allclose(fit.params, biased.density_ratio(arrays).params)
    assert fit.param_names == ["age", "male"]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
@pytest.mark.parametrize(
    "weight",
    [
        lambda p: p["size"],
        lambda p: p[:, 1],
        lambda p: p.T[1],
        lambda p: p[["size", "age"]] @ [1, 0],
        lambda p: np.exp(np.log(p).sum(axis=1)) / p["age"],
    ],
)
def test_functions_take_columns_by_name_or_by_position(frame, weight):
    samples = [frame({"age": [5, 6], "size": [1, 2]}), frame({"size": [2, 4], "age": [7, 8]})]
    fit = biased.vardi(samples, [1, weight])
    assert_allclose(fit.masses, MASSES)
    assert fit.mean(weight).value == pytest.approx(2)
    with pytest.raises(ValueError, match=r"columns \['age', 'size'\]; got 'Size'"):
        fit.mean(lambda p: p["Size"])


def test_the_callers_arrays_are_neither_changed_nor_kept():
    x, u = np.array([1.0, 2, 4]), np.array([0.2, 0.7, 0.6])
    fits = [biased.vardi([x], x), biased.bait_model(u, x, stats.uniform())]
    assert_array_equal([x, u], [[1, 2, 4], [0.2, 0.7, 0.6]])
    x[:] = 0
    for fit in fits:
        assert_array_equal(fit.points, [1, 2, 4])


@pytest.mark.parametrize(
    ("samples", "weights", "message"),
    [
        ([1, 2, 4], [1], r"One sample is \[sample\]"),
        (pd.DataFrame(TABLE), [1], r"One sample is \[sample\]"),
        (TABLE, [1], r"Pass \[array\]"),
        ([], [], "1 to 2000 samples"),
        ([[], []], [1, 1], "Every sample is empty"),
        ([[1], [2, np.nan]], [1, 1], "sample 1 must be finite.* row 1"),
        ([np.ma.masked_equal([1, 2], 2)], [1], "none missing"),
        ([pd.DataFrame({"a": [1, None]}, dtype="Int64")], [1], "row 1 of column 'a'"),
        ([pd.DataFrame({"sex": ["f", "m"]})], [1], "column 'sex' of sample 0 must hold real"),
        ([pd.DataFrame({"site": [1, 3]}, dtype="category")], [1], "'site'.* is categorical"),
        ([[1j]], [1], "real numbers"),
        ([[1, 2], TABLE], [1, 1], "2 columns, but the first sample has 1"),
        ([pl.DataFrame({"a": 1, "b": 2}), pl.DataFrame({"a": 1, "c": 2})], [1, 1], "the columns"),
        (SAMPLES, None, "either weights or log_weights"),
        (SAMPLES, [np.abs], "1 entries, but there are 2 samples"),
        (SAMPLES, {"a": 1}, "has the keys"),
        (SAMPLES, TABLE.T, r"shape \(4, 2\).*got shape \(2, 4\)"),
        (SAMPLES, [1, lambda x: x[:2]], r"weights\[1\] must give one value for each of the 4"),
        (SAMPLES, [1, lambda x: x - 2], "not negative.*sample 1 has -1.0 at the point 1.0"),
        (SAMPLES, [1, lambda x: np.exp(200 * x)], "log_weights can hold"),
        (SAMPLES, [1, lambda x: None], "has nan"),
        (SAMPLES, [1, lambda x: 1 if x < 3 else 0], "all the points at once"),
    ],
)
def test_bad_input_names_its_cause(samples, weights, message):
    with pytest.raises(ValueError, match=message):
        biased.vardi(samples, weights)


def test_bad_input_to_the_other_models():
    with pytest.raises(ValueError, match="finite or -inf"):
        biased.vardi(SAMPLES, log_weights=[0, lambda x: np.log(x - 2)])
    with pytest.raises(biased.SupportError, match="positive, but has 0 in row 1"):
        biased.length_biased([1, 0, 2])
    with pytest.raises(ValueError, match="one column"):
        biased.length_biased(TABLE)
    with pytest.raises(ValueError, match="each of the 4 rows of Z"):
        biased.bait_model([0.5], TABLE, stats.uniform())
    with pytest.raises(ValueError, match="the limit is 2000"):
        biased.density_ratio(np.ones((2, 3, 2000)))


def test_durations_are_read_as_seconds():
    days = np.random.default_rng(0).gamma(4, size=200).round(3)
    stays = pd.Series(pd.to_timedelta(days, unit="D"), name="stay")
    expected = biased.length_biased(86_400 * days)
    frame = pd.DataFrame({"ward": days > 3, "stay": stays})
    fits = [
        biased.length_biased(stays),
        biased.length_biased(stays.tolist()),
        pickle.loads(pickle.dumps(biased.vardi([frame], [lambda points: points["stay"]]))),
    ]
    for fit in fits:
        assert fit.quantile(0.5, column=-1) == pytest.approx(expected.quantile(0.5))
        assert fit.cdf(pd.Timedelta(days=2), -1) == pytest.approx(expected.cdf(2 * 86_400))
    with pytest.raises(ValueError, match="holds times"):
        expected.cdf(pd.Timedelta(days=2))
    with pytest.raises(ValueError, match="which columns hold times"):
        biased.vardi([stays, days], [1, 1])
    with pytest.raises(ValueError, match="sizes or durations"):
        biased.length_biased(pd.Timestamp("2020") + stays)


def test_the_groups_of_a_frame_are_samples():
    frame = pd.DataFrame({"case": [1, 1, 1, 1, 0, 0, 0, 0], "x": [0, 1, 1, 1, 0, 0, 1, 1]})
    for groups in frame.groupby("case")["x"], frame.groupby(["case"])[["x"]]:
        assert_allclose(biased.density_ratio(groups, baseline=0).params, np.log(3))
    groups = pl.from_pandas(frame).group_by("case")
    fit = biased.density_ratio(groups, lambda points: points["x"], baseline=0)
    assert_allclose(fit.params, np.log(3))


def test_unordered_groups_are_sorted_by_key():
    frame = pl.DataFrame({"site": [5, None, 3, 8, 1, 2, 7, 4] * 3, "x": np.arange(24.0)})
    sites = pl.DataFrame(frame["x"]).group_by(frame["site"])
    assert biased.vardi(sites, [1] * 8).labels == [1, 2, 3, 4, 5, 7, 8, None]
    as_they_come = frame.drop_nulls().group_by("site", maintain_order=True)
    assert biased.vardi(as_they_come, [1] * 7).labels == [5, 3, 8, 1, 2, 7, 4]


def test_a_pair_of_series_is_no_group():
    rows = pd.Series([1.0, 2]), pd.Series([3.0, 4])
    assert_allclose(biased.vardi([rows], [1]).mean().value, [2, 3])
