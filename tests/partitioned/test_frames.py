"""Dask frames as people have them: merged, shuffled, sorted, and with gaps."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from condens import ConditionalKDE
from condens._dask import reading
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal

BANDWIDTH = (0.05, 0.1)
MOVES = {
    "merge": lambda table: table.merge(dd.from_pandas(pd.DataFrame({"k": range(50), "z": 0}), 3)),
    "shuffle": lambda table: table.shuffle("k"),
    "sort": lambda table: table.sort_values("k"),
    "index": lambda table: table.set_index("k"),
}


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"a": rng.random(2000), "k": rng.integers(50, size=2000)})
    return rows.assign(y=5 * rows.a + 0.3 * rng.normal(size=2000))


@pytest.fixture(scope="module")
def model(rows):
    return fit(rows[["a"]], rows.y)


def fit(X, y, bandwidth=BANDWIDTH, **arguments):
    return ConditionalKDE(bandwidth=bandwidth).fit(X, y, **arguments)


@pytest.mark.parametrize("move", MOVES.values(), ids=MOVES)
def test_results_stay_with_their_rows(rows, model, move):
    table = move(dd.from_pandas(rows, 4))
    dist = model.predict_dist(table[["a"]])
    got = table.assign(
        mean=model.predict(table[["a"]]),
        log=dist.logpdf(table.y),
        upper=dist.interval(0.8)[1],
        low=model.predict(table[["a"]], quantiles=[0.1, 0.5])[0.1],
    ).compute()
    expected = model.predict_dist(got[["a"]])
    assert len(got) == len(rows)
    assert_allclose(
        got[["mean", "log", "upper", "low"]].T,
        [expected.mean(), expected.logpdf(got.y), expected.ppf(0.9), expected.ppf(0.1)],
        atol=1e-6,
    )


@pytest.mark.parametrize("move", MOVES.values(), ids=MOVES)
def test_columns_of_one_moved_frame_stay_together(rows, model, move):
    table = move(dd.from_pandas(rows, 4))
    values, persisted = table[["a", "y"]].values, table.persist()
    for X, y in [
        (table[["a"]], table.y),
        (values[:, 0], values[:, 1]),
        (persisted[["a"]].values, persisted.y.compute()),
    ]:
        assert_allclose(fit(X, y).predict([0.2, 0.9]), model.predict([0.2, 0.9]))
        assert model.score(X, y) == pytest.approx(model.score(rows[["a"]], rows.y))


@pytest.mark.parametrize("move", MOVES.values(), ids=MOVES)
def test_what_may_be_shuffled_apart_is_refused(rows, model, move):
    plain = dd.from_pandas(rows, 4)
    table = move(plain)
    for X, y in [
        (table[["a"]].values, table.y.values),
        (table[["a"]], rows.y),
        (table[["a"]], plain.y),
        (plain[["a"]], table.y),
        (move(plain[["a", "k"]])[["a"]], move(plain[["y", "k"]]).y),
    ]:
        for call in fit, model.score, lambda X, y: model.predict_dist(X).cdf(y):
            with pytest.raises(ValueError, match="persist"):
                call(X, y)


@pytest.mark.parametrize("move", MOVES.values(), ids=MOVES)
def test_shuffles_between_workers_are_refused_too(rows, move):
    with dask.config.set({"dataframe.shuffle.method": "p2p"}):
        table = move(dd.from_pandas(rows, 4))
        with pytest.raises(ValueError, match="persist"):
            fit(table[["a"]].values, table.y.values)


def test_an_argument_in_memory_goes_with_a_frame_from_files(rows, model, tmp_path):
    dd.from_pandas(rows, 8).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path)
    expected = model.predict_dist(rows).cdf(rows.y)
    for y in table.y, rows.y, rows[["y"]], da.from_array(rows.y.to_numpy(), 300):
        assert_allclose(model.predict_dist(table[["a"]]).cdf(y).compute(), expected)
    assert_allclose(fit(table[["a"]], rows.y).predict([0.5]), model.predict([0.5]))


def test_quantiles_have_a_column_for_each_level(rows, model):
    expected = model.predict(rows, quantiles=[0.1, 0.9])
    got = model.predict(dd.from_pandas(rows, 3), quantiles=[0.1, 0.9]).compute()
    pd.testing.assert_frame_equal(got, pd.DataFrame(expected, columns=[0.1, 0.9]))
    lazy = model.predict(da.from_array(rows.a.to_numpy(), 700), quantiles=[0.1, 0.9])
    assert_allclose(lazy.compute(), expected)


def test_a_fit_of_few_rows_is_a_whole_model(rows):
    table = dd.from_pandas(rows, 3)
    got = ConditionalKDE().fit(table[["a"]], table.y, groups=table.k)
    expected = ConditionalKDE().fit(rows[["a"]], rows.y, groups=rows.k)
    assert_array_equal(got.weights([0.5]).toarray(), expected.weights([0.5]).toarray())
    assert_array_equal(
        got.confidence_interval([0.5], 2.5), expected.confidence_interval([0.5], 2.5)
    )


@pytest.mark.parametrize("by_bins", [False, True])
def test_gaps_and_unseen_levels_work_as_in_memory(rows, by_bins, monkeypatch):
    rows = pd.concat([rows] * 20, ignore_index=True)
    if by_bins:
        monkeypatch.setattr(reading, "MAX_VALUES", 2 * len(rows))
    lost = rows.k < 8
    gappy = rows.assign(
        a=rows.a.mask(lost), y=rows.y + 9 * lost, town=["p", "q", "p", None] * 10_000
    )
    table, columns = dd.from_pandas(gappy, 4), ["a", "town"]
    got, expected = (fit(X[columns], X.y, (0.1, 0.2)) for X in (table, gappy))
    assert expected.predict({"a": [None], "town": ["p"]}) > 10
    new = pd.DataFrame({"a": [0.5, None, 0.5, 0.5, None], "town": ["p", "q", None, "r", None]})
    with dask.config.set(scheduler="sync"), pytest.warns(UserWarning, match="'town'.*'r'"):
        means = got.predict(dd.from_pandas(new, 2)).compute(), expected.predict(new)
    assert_allclose(*means, atol=1e-3)


def test_masked_blocks_keep_their_masks(rows):
    x = np.ma.masked_where(rows.k < 8, rows.a)
    got = fit(da.from_array(x, 500, asarray=False), rows.y)
    assert_array_equal(got.predict([0.5, np.nan]), fit(x, rows.y).predict([0.5, np.nan]))


def test_a_cluster_keeps_shuffled_rows_together(rows, model):
    options = {
        "processes": False,
        "protocol": "tcp",
        "dashboard_address": None,
        "host": "127.0.0.1",
    }
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, threads_per_worker=1, **options):
        table = MOVES["merge"](dd.from_pandas(rows, 4))
        got = table.assign(mean=model.predict(table[["a"]])).compute()
        assert_allclose(got["mean"], model.predict(got[["a"]]))
        assert_allclose(fit(table[["a"]], table.y).predict([0.9]), model.predict([0.9]))
        persisted = table.persist()
        again = fit(persisted[["a"]].values, persisted.y.values)
        assert_allclose(again.predict([0.9]), model.predict([0.9]))
