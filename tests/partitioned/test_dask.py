"""Fits and predictions on Dask input, against those on the same rows in memory."""

import os
import pickle
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from condens import AdaptiveConditionalKDE, ConditionalKDE, plot
from condens._backend.binned import BinnedModel
from condens._dask import reading, reduction
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from tests.support import oracle
from tests.support.dask_designs import DESIGNS, H_Y, errors, queries

BANDWIDTH = (0.1, 0.1)
POINTS = np.linspace(-3, 3, 13)
GRID = np.linspace(-3, 3, 41)[:, None]


@pytest.fixture(autouse=True)
def _in_this_process_and_by_bins(monkeypatch):
    monkeypatch.setattr(reading, "MAX_WHOLE_ROWS", 0)
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture(scope="module")
def _cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # Its health routes.
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
        client.wait_for_workers(2, timeout=120)  # Closing can hang while a worker restarts.


@pytest.fixture
def client(_cluster):
    # A restarted worker is sent the configuration, so that cannot hold the client itself.
    with _cluster.as_current(), dask.config.set(scheduler="distributed"):
        yield _cluster


@pytest.fixture(scope="module")
def rows():
    X, y = oracle.simulate(30_000, 1)
    return X[:, 0], y


@pytest.fixture(scope="module")
def frame():
    X, y = oracle.simulate(6000, 2)
    kind = np.repeat(["a", "b", "c"], [3000, 2999, 1])
    return pd.DataFrame({"x": X[:, 0], "z": X[:, 1], "kind": kind, "y": y + (kind == "b")})


def lazy(*arrays, parts=5):
    return [a if a is None else da.from_array(a, -(-len(a) // parts), name=False) for a in arrays]


def fit(X, y, sample_weight=None, bandwidth=BANDWIDTH, **options):
    return ConditionalKDE(bandwidth=bandwidth, **options).fit(X, y, sample_weight)


def assert_alike(model, expected, points=POINTS):
    got, expected = (m.predict_dist(points).cdf(GRID) for m in (model, expected))
    assert_allclose(got, expected, atol=1e-4, rtol=0)


def summary(model):
    return model.__getstate__()["state"]["fit"]["rest"]["model"]


@pytest.mark.parametrize("tol", [1e-2, 1e-4, 1e-6])
@pytest.mark.parametrize("design", DESIGNS)
def test_bins_keep_the_promise(design, tol, monkeypatch):
    monkeypatch.setattr(reading, "SAMPLE_ROWS", 4000)
    rng = np.random.default_rng(0)
    x, y, weights, h_x = DESIGNS[design](50_000, rng)
    model = fit(*lazy(x, y, weights), (h_x, H_Y), tol=tol)
    assert np.isfinite(model.predict(queries(x, h_x, 600, rng))).all()
    assert max(errors(model, x, y, weights, queries(x, h_x, 9, rng))) < tol


@pytest.mark.parametrize(("design", "method"), [("normal", "rnw"), ("exponential", "nw")])
def test_two_predictors_are_reduced_to_bins(design, method, monkeypatch):
    monkeypatch.setattr(reading, "SAMPLE_ROWS", 20_000)
    monkeypatch.setattr(reading, "MAX_VALUES", 200_000)
    rng = np.random.default_rng(0)
    (first, y, *_), (second, *_) = (DESIGNS[design](100_000, rng) for _ in range(2))
    X, y = np.c_[first, second], y + 0.3 * second
    chunked = da.from_array(X, (20_000, 2)), da.from_array(y, 20_000)
    model = fit(*chunked, bandwidth=(0.4, 0.3), method=method)
    assert len(summary(model)["unbinned"]["columns"][0]) < 60_000
    points = np.column_stack([rng.permutation(queries(x, 0.4, 600, rng)) for x in X.T])
    points[::50, 0] = np.nan
    assert np.isfinite(model.predict(points)).all()
    assert max(errors(pickle.loads(pickle.dumps(model)), X, y, None, points[:30])) < 1e-4


def test_bins_match_the_formula(rows, client):
    x, y = rows
    dist = fit(*lazy(x, y)).predict_dist([-3.5, 0.2])
    for point, got in zip([-3.5, 0.2], dist.cdf(GRID).T, strict=True):
        weights = oracle.weights(x, point, 0.1, "rnw")
        assert_allclose(got, oracle.mixture("cdf", weights, y, 0.1, GRID[:, 0]), atol=1e-4)


def test_logs_stay_finite_and_close(rows):
    got, exact = (m.predict_dist([-9, -1, 0.5, 3]) for m in (fit(*lazy(*rows)), fit(*rows, tol=0)))
    for name in ("logpdf", "logcdf", "logsf"):
        assert np.isfinite(getattr(got, name)([[-1e9], [-50], [50], [1e9]])).all()
        assert_allclose(getattr(got, name)(GRID), getattr(exact, name)(GRID), rtol=0.02, atol=0.01)
    assert_allclose(got.ppf(1e-9), exact.ppf(1e-9), atol=0.02)


def test_options_reach_the_bins(rows, monkeypatch):
    monkeypatch.setattr(reduction, "MAX_SPAN", 1700)
    monkeypatch.setattr(reduction, "ROWS_PER_BLOCK", 2)
    x, y = rows[0], abs(rows[1])
    weights = np.where(x < -1, 0, 1 + y)
    x = np.where(weights, x, np.nan)
    options = {"method": "nw", "y_bounds": (0, np.inf)}
    assert_alike(fit(*lazy(x, y, weights), **options), fit(x, y, weights, tol=0, **options))


@pytest.mark.parametrize("rule", ["cv_ml", "plug_in", "normal_reference"])
def test_bandwidths_are_carried_to_all_rows_whatever_the_partitions(rows, rule, monkeypatch):
    monkeypatch.setattr(reading, "SAMPLE_ROWS", 3000)
    few, many = (fit(*lazy(*rows, parts=parts), bandwidth=rule) for parts in (2, 17))
    assert (few.bandwidth_x_, few.bandwidth_y_) == (many.bandwidth_x_, many.bandwidth_y_)
    subsample = fit(rows[0][::10], rows[1][::10], bandwidth=rule)
    assert few.bandwidth_y_ == pytest.approx(subsample.bandwidth_y_ / 10 ** (1 / 6), rel=0.2)


def test_the_gap_comes_from_consecutive_rows(monkeypatch):
    monkeypatch.setattr(reading, "SAMPLE_ROWS", 2000)
    monkeypatch.setattr(reading, "RECENT_ROWS", 1000)
    monkeypatch.setattr("condens._bandwidth.dependence.RECENT_ROWS", 1000)
    x, shocks = np.random.default_rng(0).standard_normal((2, 40_000))
    x = np.convolve(x, np.ones(30) / 30**0.5, "same")
    y = x + np.convolve(shocks, np.ones(12), "same")
    assert 8 <= fit(*lazy(x, y), bandwidth="cv_ml", gap="auto").search_.gap <= 24


@pytest.mark.parametrize("count", [2, 50, 600])
def test_few_rows_get_the_same_fit(rows, count):
    x, y = (values[:count] for values in rows)
    model, expected = fit(*lazy(x, y), bandwidth="cv_ml"), fit(x, y, bandwidth="cv_ml")
    assert model.bandwidth_y_ == expected.bandwidth_y_
    assert_alike(model, expected)


@pytest.mark.parametrize("columns", [["kind"], ["x", "kind"]])
def test_categories_are_learnt_from_every_partition(frame, columns, monkeypatch):
    monkeypatch.setattr(reading, "SAMPLE_ROWS", 1000)
    monkeypatch.setattr(reading, "MAX_VALUES", 15_000)
    table = dd.from_pandas(frame, 4).astype({"kind": "category"})
    model = fit(table[columns], table.y, bandwidth=(0.3, 0.2))
    assert len(summary(model)["unbinned"]["columns"][0]) < 2000
    points = frame[columns].iloc[[0, 1, 4000, -1]]
    assert_alike(model, fit(frame[columns], frame.y, bandwidth=(0.3, 0.2), tol=0), points)


def test_more_predictors_are_gathered(frame, client):
    table, columns = dd.from_pandas(frame, 3), ["x", "z", "kind"]
    model, expected = fit(table[columns], table.y, tol=0), fit(frame[columns], frame.y, tol=0)
    assert list(model.feature_names_in_) == columns
    assert (model.weights(frame[:5]) != expected.weights(frame[:5])).nnz == 0


@pytest.mark.parametrize(
    "options", [{"kernel": "biweight"}, {"method": "local_linear"}, {"guard": False}, {"tol": 0}]
)
def test_options_without_bins_gather(rows, options):
    got, expected = fit(*lazy(*rows), **options), fit(*rows, **options)
    assert_array_equal(got.predict(POINTS), expected.predict(POINTS))


def test_too_many_rows_are_refused_at_once():
    X = da.random.default_rng(0).random((10**9, 3), chunks=(10**6, 3))
    with pytest.raises(ValueError, match="gathers at most 200,000,000 values"):
        fit(X, X[:, 0])


def test_too_many_unbinned_rows_are_refused(rows, monkeypatch):
    monkeypatch.setattr(reading, "MAX_VALUES", 10_000)
    with pytest.raises(ValueError, match="too sparse for bins"):
        fit(*lazy(*rows), bandwidth=(1e-5, 0.1))


def test_what_needs_the_rows_says_so(rows):
    model = fit(*lazy(*rows))
    for method in (model.weights, model.diagnostics):
        with pytest.raises(ValueError, match="needs the training rows"):
            method(POINTS)
    for method in (model.asymptotics, model.confidence_interval, model.confidence_band):
        with pytest.raises(ValueError, match="needs the training rows"):
            method(0.0, 0.0)


def test_the_rest_works_without_the_rows(rows):
    model = fit(*lazy(*rows))
    got, exact = model.predict_dist(0.5), fit(*rows, tol=0).predict_dist(0.5)
    calls = {"std": (), "modes": (), "hdr": (0.9,), "crps": (1,), "expect": (abs,), "rvs": (1, 0)}
    for name, arguments in calls.items():
        assert_allclose(*(getattr(d, name)(*arguments) for d in (got, exact)), atol=1e-3)
    for draw in (plot.stacked, plot.hdr, plot.heatmap, plot.slices, plot.calibration):
        assert draw(model).has_data()


def test_bins_that_cannot_keep_the_promise_give_no_number():
    x, y, *_ = DESIGNS["ties"](30_000, np.random.default_rng(0))
    saved = summary(model := fit(*lazy(x, y)))
    narrow = saved["settings"] | {"bandwidths": [1e-3]}
    wide = saved["layout"] | {
        "intervals": [[(a, b + 0.019, 8)] for ((a, b, _),) in saved["layout"]["intervals"]]
    }
    rest = replace(
        model._fit.rest, model=BinnedModel.restore(saved | {"settings": narrow, "layout": wide})
    )
    model._fit = replace(model._fit, rest=rest)
    with pytest.raises(ValueError, match="cannot keep tol"):
        model.predict(np.linspace(0, 0.1, 50))


def test_a_pickle_holds_plain_moments(rows):
    (x, y), model = rows, fit(*lazy(*rows))
    saved = summary(model)
    layout, moments = saved["layout"], saved["moments"]
    assert moments[:, 0, 0].sum() + len(saved["unbinned"]["columns"][0]) == len(x)

    number = len(layout["intervals"]) // 2
    [(low, high, _)], (first, end) = layout["intervals"][number], layout["y_bins"][number]
    y_bin = (first + end) // 2
    s = 2 * (x - low) / (high - low) - 1
    t = 2 * ((y - layout["y_origin"]) / layout["y_width"] - layout["y_centres"][y_bin])
    inside = (x > low) & (x <= high) & (abs(t) < 1)
    block = sum(b - a for a, b in layout["y_bins"][:number]) + y_bin - first
    expected = np.vander(s[inside], 8, True).T @ np.vander(t[inside], 8, True)
    assert_allclose(moments[block], expected, atol=1e-9)

    assert b"_core.BinnedModel" not in (data := pickle.dumps(model, 0).replace(b"\n", b"."))
    assert b"dask" not in data
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(POINTS), model.predict(POINTS))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        ("x", "in partition 4: column 0 of X has infinity in row 5"),
        ("y", r"in partition 4: y has a missing value"),
        ("weights", r"in partition 4: sample_weight has a missing value"),
    ],
)
def test_a_bad_row_is_found_and_changes_nothing(rows, spoil, message, monkeypatch):
    monkeypatch.setattr(reading, "SAMPLE_ROWS", 100)
    model = fit(*rows)
    before = model.predict(POINTS)
    data = {"x": rows[0].copy(), "y": rows[1].copy(), "weights": np.ones(30_000)}
    data[spoil][24_005] = np.inf if spoil == "x" else np.nan
    with pytest.raises(ValueError, match=message):
        model.fit(*lazy(*data.values()))
    assert_array_equal(model.predict(POINTS), before)


def test_bad_input_is_named(rows, monkeypatch):
    monkeypatch.setattr(reading, "SAMPLE_ROWS", 100)
    x, y = lazy(*rows)
    for arguments, options, message in [
        ((x, y[1:]), {}, "X and y differ in length: 30000 and 29999"),
        ((x[x > 0], y[y > 0]), {}, "rows of X and .* of y"),
        ((x, None), {}, "y is None"),
        ((x, y * 0), {}, "y is constant"),
        ((x, y, y * 0), {}, "every sample_weight is zero"),
        ((x[:0], y[:0]), {}, "too few rows"),
        ((x, y), {"y_bounds": (rows[1].min() + 1e-9, np.inf)}, "outside y_bounds"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit(*arguments, **options)
    with pytest.raises(NotFittedError):
        ConditionalKDE().predict(x)


def test_rows_are_matched_however_they_are_cut(rows):
    x, y = (values[:3000] for values in rows)
    table = dd.from_pandas(pd.DataFrame({"x": x, "y": y}), 4)
    gappy = da.from_array(x, ((0, 1000, 0, 2000, 0),))
    expected = fit(x, y, tol=0)
    for X, response in [
        (gappy, y),
        (gappy[:, None], lazy(y)[0]),
        (gappy, table.y),
        (table[["x"]], table.y.repartition(npartitions=3)),
        (table.x, pd.Series(y)),
        (table.x.to_dask_array(), table[["y"]]),
    ]:
        assert_alike(fit(X, response), expected)
        assert expected.score(X, response) == pytest.approx(expected.score(x, y))


def test_predictions_match_those_in_memory(frame, client):
    model = fit(frame[["x", "z", "kind"]], frame.y, bandwidth=(0.3, 0.2))
    new = frame[::40]
    table = dd.from_pandas(new, 4)
    got, expected = model.predict_dist(table), model.predict_dist(new)
    y = new.y.to_numpy()
    cases = [
        (model.predict(table), model.predict(new)),
        (model.predict(table, return_std=True)[1], expected.std()),
        (got.logpdf(table.y), expected.logpdf(y)),
        (got.crps(y), expected.crps(y)),
        (got.pdf(GRID), expected.pdf(GRID)),
        (got.cdf(da.from_array(y + GRID, 30)), expected.cdf(y + GRID)),
        (got.median(), expected.median()),
        (got.interval(0.9)[1], expected.interval(0.9)[1]),
    ]
    for result, values in cases:
        computed = result.compute()
        assert computed.index.equals(new.index)
        assert_allclose(computed.to_numpy().T, values, rtol=1e-9, atol=1e-12, strict=True)
    weights = (new.x > 0) * 2.0
    assert model.score(table, table.y, (table.x > 0) * 2.0) == pytest.approx(
        model.score(new, new.y, weights)
    )
    with pytest.raises(ValueError, match=r"call compute\(\)"):
        got.hdr()
    assert_array_equal(got.compute()[3].hdr(), expected[3].hdr())


def test_the_adaptive_estimator_gathers_and_predicts(frame, client):
    rows, columns = frame[:3600:12], ["x", "z", "kind"]
    table = dd.from_pandas(rows, 3)
    model = AdaptiveConditionalKDE().fit(table[columns], table.y)
    expected = AdaptiveConditionalKDE().fit(rows[columns], rows.y)
    assert_allclose(model.predict(table).compute(), expected.predict(rows))
    assert model.score(table, table.y) == pytest.approx(expected.score(rows, rows.y))


def test_predictions_are_lazy_and_outlive_a_refit(rows):
    model = fit(*lazy(*rows))
    assert model.predict(da.zeros(10**9, chunks=10**7)).shape == (10**9,)
    means, expected = model.predict(*lazy(POINTS)), model.predict(POINTS)
    model.fit(rows[0], -rows[1])
    assert_allclose(means.compute(), expected)


def test_predictions_line_up_with_a_frame_from_files(frame, tmp_path):
    dd.from_pandas(frame[:400], 8).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path)
    table = table[table.x > 1.8]  # Some partitions are left empty.
    model = fit(frame[["x"]], frame.y)
    result = table.assign(mean=model.predict(table[["x"]])).compute()
    assert_allclose(result["mean"], model.predict(result[["x"]]))


def test_a_shuffle_keeps_each_x_with_its_y(frame, client):
    table = dd.from_pandas(frame[["x", "y"]], 6).shuffle("x", shuffle_method="p2p")
    assert_alike(fit(table[["x"]], table.y), fit(frame.x, frame.y, tol=0))


def test_each_worker_gets_the_model_once_and_takes_one_thread(rows, client, tmp_path):
    log = tmp_path / "loads"

    class Logged(ConditionalKDE):
        def __setstate__(self, state):
            super().__setstate__(state)
            with log.open("a") as file:
                print(os.getpid(), self.n_jobs, file=file)

    Logged(bandwidth=BANDWIDTH, n_jobs=-1).fit(*rows).predict(*lazy(rows[0], parts=40)).compute()
    loads = Counter(log.read_text().splitlines())
    assert [loads[f"{pid} 1"] for pid in client.run(os.getpid).values()] == [1, 1]


def test_a_fit_survives_the_death_of_a_worker(rows, client, tmp_path):
    def read(block, block_id=None):
        if block_id == (7,):
            with (tmp_path / "reads").open("a") as file:
                file.write("x")
            # The second reading is in the pass that fills the bins.
            if (tmp_path / "reads").read_text() == "xx":
                os._exit(1)
        return block

    x, y = lazy(*rows, parts=12)
    before = set(client.run(os.getpid).values())
    model = fit(x.map_blocks(read, meta=np.empty(0)), y)
    assert (tmp_path / "reads").read_text().startswith("xxx")
    assert not before <= set(client.run(os.getpid).values())
    assert_array_equal(model.predict(POINTS), fit(x, y).predict(POINTS))


def test_rows_in_memory_do_not_import_dask():
    script = (
        "import sys, condens; "
        "condens.ConditionalKDE().fit([1, 2, 3], [1, 3, 2]).score([1], [2]); "
        "assert 'dask' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
