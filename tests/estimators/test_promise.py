"""`tol` is a promise, kept on awkward data by every route."""

import numpy as np
import pytest
from condens import ConditionalKDE

from tests.support import awkward, oracle

TOLERANCES = (1e-2, 1e-4, 1e-6)
LEVELS = np.array([[1e-9], [1e-3], [0.1], [0.5], [0.77], [0.9999]])


def shares_of_promise(X, y, weights, at, tolerances=TOLERANCES, **options):
    """For each tolerance and each method, the largest error over what is promised."""
    exact = ConditionalKDE(tol=0, **options).fit(X, y, weights).predict_dist(at)
    h_y = options["bandwidth"][1]
    grid = np.sort(np.r_[np.quantile(y, np.linspace(0, 1, 36)) + 0.3 * h_y, y.min() - 7 * h_y])
    grid, typical = grid[:, None], exact.rvs((8, len(at)), 0)
    pairs = np.vstack([typical[:2], typical[2] + 3 * h_y, typical[3] - 5 * h_y])
    peak = np.array([law.pdf(law.modes()).max() for law in exact])
    truth = {name: getattr(exact, name)(grid) for name in ("pdf", "cdf", "logpdf", "logsf")}
    paired = {name: getattr(exact, name)(pairs) for name in ("pdf", "cdf", "logpdf")}
    mean, deviation, crps = exact.mean(), exact.std(), exact.crps(typical[0])
    for tol in tolerances:
        dist = ConditionalKDE(tol=tol, **options).fit(X, y, weights).predict_dist(at)
        assert dist.pdf(grid).min() >= 0
        assert np.diff(dist.cdf(grid), axis=0).min() >= 0
        errors = {}
        for name, scale in {"pdf": peak, "cdf": 1, "logpdf": 100, "logsf": 100}.items():
            errors[name] = gap(getattr(dist, name)(grid), truth[name]) / scale
            if name in paired:
                singly = np.array([getattr(dist, name)(row) for row in pairs])
                errors[name + " pairs"] = gap(singly, paired[name]) / scale
        errors["ppf"] = exact.cdf(dist.ppf(LEVELS)) - LEVELS
        errors["mean"] = (dist.mean() - mean) / (10 * deviation)
        errors["std"] = (dist.std() - deviation) / (10 * deviation)
        errors["crps"] = (dist.crps(typical[0]) - crps) / (10 * deviation)
        regions = zip(exact[::4], dist[::4].hdr(0.8), strict=True)
        errors["hdr"] = np.array([np.diff(law.cdf(ends)).sum() - 0.8 for law, ends in regions]) / 10
        yield from ((tol, name, np.abs(error).max() / tol) for name, error in errors.items())


def gap(got, exact):
    """The difference, beyond the rounding of a huge logarithm."""
    with np.errstate(invalid="ignore"):
        return np.where(got == exact, 0, np.maximum(abs(got - exact) - 1e-13 * abs(exact), 0))


def assert_kept(*args, **options):
    assert not [entry for entry in shares_of_promise(*args, **options) if not entry[2] <= 1]


@pytest.mark.parametrize("name", awkward.NAMES)
def test_one_predictor(name):
    x, y, weights, h, at = awkward.sample(name, 20_000)
    assert_kept(x, y, weights, at, bandwidth=h)


@pytest.mark.parametrize("name", ["uniform", "exponential"])
def test_bounds(name):
    x, y, weights, h, at = awkward.sample(name, 10_000)
    bounds = (0, 1 if name == "uniform" else np.inf)
    assert_kept(x, y, weights, at, bandwidth=h, y_bounds=bounds, method="nw")


@pytest.mark.parametrize("name", awkward.NAMES)
def test_two_predictors(name):
    X, y, weights, h, at = awkward.table(name, 40_000, 2)
    method = ["rnw", "nw"][awkward.NAMES.index(name) % 2]
    assert_kept(X, y, weights, at, (1e-4,), bandwidth=(3 * h[0], h[1]), method=method)


@pytest.mark.parametrize("method", ["nw", "rnw"])
def test_bins_of_two_predictors_against_the_formula(method):
    X, y = oracle.simulate(100_000, 2)
    points, grid = X[:6], np.linspace(-3, 3, 31)
    dist = ConditionalKDE(method, bandwidth=(0.25, 0.2)).fit(X, y).predict_dist(points)
    for point, law in zip(points, dist, strict=True):
        expected = oracle.mixture("pdf", oracle.weights(X, point, 0.25, method), y, 0.2, grid)
        for got in (law.pdf(grid), [law.pdf(value) for value in grid]):
            assert abs(got - expected).max() <= 1e-4 * expected.max()


@pytest.mark.parametrize("width", [300, 1e5, np.inf])
def test_a_column_that_is_smoothed_away(width):
    X, y, weights, h, at = awkward.table("normal", 20_000, 2)
    at[::7, 1] = [5, -40, 1e3, 1e5, -1e7, 1e9]
    assert_kept(X, y + X[:, 1], weights, at, (1e-4,), bandwidth=([h[0], width], h[1]))


@pytest.mark.parametrize("light", [1e-2, 1e-3, 1e-6])
def test_light_rows_at_the_pole_of_the_tilt(light):
    x, y, *_ = awkward.sample("normal", 50_000)
    weights, at, grid = np.where(x > 0, 1, light), np.linspace(-0.25, 0, 101), np.c_[-2:2:40j]
    exact, *close = (
        ConditionalKDE(bandwidth=(0.05, 0.1), tol=tol).fit(x, y, weights).predict_dist(at).pdf(grid)
        for tol in (0, *TOLERANCES)
    )
    for tol, densities in zip(TOLERANCES, close, strict=True):
        assert (abs(densities - exact) <= tol * exact.max(axis=0)).all()


def test_a_bandwidth_under_the_spacing_of_doubles():
    y = 1e55 + 1e40 * np.random.default_rng(0).standard_normal(6000)
    x, at = np.zeros(6000), np.median(y)
    dist = ConditionalKDE(bandwidth=(1, 1e36)).fit(x, y).predict_dist([0])
    assert dist.pdf(at) * 1e36 == pytest.approx((y == at).mean() / np.sqrt(2 * np.pi), rel=1e-4)


@pytest.mark.parametrize("offset", [1e12, 1e14, 1e15])
def test_a_predictor_that_varies_only_in_its_last_bits(offset):
    x, y, weights, _, at = awkward.sample("normal", 20_000)
    assert_kept(x + offset, y, weights, at + offset, (1e-4, 1e-6), bandwidth=(1.5, 0.15))


@pytest.mark.parametrize("seed", [12, 15, 58, 66, 76, 78, 131, 184, 245, 379])
def test_designs_that_put_nodes_at_a_pole_or_open_many_bins(seed):
    X, y, weights, h, at = awkward.random_design(seed)
    tolerances, grid = (1e-2, 1e-4), np.c_[-1:1:5j]
    exact, *close = (
        ConditionalKDE(bandwidth=h, tol=tol).fit(X, y, weights).predict_dist(at)
        for tol in (0, *tolerances)
    )
    for tol, dist in zip(tolerances, close, strict=True):
        assert abs(dist.cdf(grid) - exact.cdf(grid)).max() <= tol
        assert abs(dist.logpdf(grid) - exact.logpdf(grid)).max() <= 100 * tol


def test_a_loose_tolerance():
    x, y, weights, h, at = awkward.sample("exponential", 20_000)
    assert_kept(x, y, weights, at, (0.05, 0.5), bandwidth=h)


@pytest.mark.parametrize("name", ["uniform", "ties", "clusters", "uneven weights"])
def test_three_predictors(name):
    X, y, weights, h, at = awkward.table(name, 8000, 3)
    assert_kept(X, y, weights, at, bandwidth=h)


@pytest.mark.parametrize("continuous", [0, 1])
def test_categories(continuous):
    x, y, weights, h, at = awkward.sample("exponential", 20_000)
    levels = np.minimum(np.random.default_rng(1).geometric(0.6, (20_000, 2)), 7)
    X, at = np.c_[levels, x + levels[:, 0]], np.c_[levels[: len(at)], at + 1]
    columns, kinds = slice(2 + continuous), {0: "unordered", 1: "ordered"}
    bandwidth = ([0.01, 0.3, h[0]][columns], h[1])
    assert_kept(
        X[:, columns], y + X[:, 1], weights, at[:, columns], bandwidth=bandwidth, categorical=kinds
    )


def test_a_compact_kernel():
    x, y, weights, h, at = awkward.sample("exponential", 1500)
    assert_kept(x, y, weights, at[::2], bandwidth=h, kernel="epanechnikov")


@pytest.mark.parametrize("name", awkward.NAMES)
def test_local_linear(name):
    x, y, weights, h, at = awkward.sample(name, 20_000)
    grid = np.quantile(y, np.linspace(0, 1, 400))[:, None]
    exact, dist = (
        ConditionalKDE("local_linear", bandwidth=h, tol=tol)
        .fit(x, y, weights)
        .predict_dist(at[3:-11])
        for tol in (0, 1e-4)
    )
    peaks = np.maximum(abs(exact.pdf(grid)).max(axis=0), 0.01 / h[1])
    assert (abs(dist.pdf(grid) - exact.pdf(grid)) <= 1e-4 * peaks).all()
    assert abs(dist.cdf(grid) - exact.cdf(grid)).max() <= 1e-4


@pytest.mark.parametrize("name", ["uniform", "cauchy", "ties", "uneven weights"])
def test_the_exact_sum_is_exact_there_too(name):
    x, y, weights, h, at = awkward.sample(name, 3000)
    dist = ConditionalKDE(bandwidth=h, tol=0).fit(x, y, weights).predict_dist(at)
    for point, law in zip(at, dist, strict=True):
        w = oracle.weights(x, point, h[0], "rnw", weights)
        grid = law.ppf([0.01, 0.3, 0.6, 0.9])
        assert abs(law.cdf(grid) - oracle.mixture("cdf", w, y, h[1], grid)).max() < 1e-9


def test_an_answer_does_not_depend_on_the_batch():
    x, y, _, h, at = awkward.sample("uniform", 20_000)
    model = ConditionalKDE(bandwidth=h).fit(x, y)
    for name in ("pdf", "logcdf", "ppf", "crps"):
        together = getattr(model.predict_dist(at), name)(0.3)
        alone = [getattr(model.predict_dist([point]), name)(0.3)[0] for point in at]
        assert together.tolist() == alone


@pytest.mark.parametrize("tol", [1e-4, 0])
def test_a_batch_that_is_visited_out_of_order_equals_its_rows_one_by_one(tol):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 2))
    y = X.sum(axis=1) + rng.normal(size=len(X))
    at = 1.5 * rng.normal(size=(150, 2))
    at[3, 0], at[40], at[77] = np.nan, np.nan, 1e6
    model = ConditionalKDE(bandwidth=([0.4, 0.4], 0.3), tol=tol, n_jobs=2).fit(X, y)

    def answers(rows):
        dist = model.predict_dist(at[rows])
        grid = dist.cdf([[-1.0], [0.0], [2.0]])
        return np.vstack([dist.logpdf(y[rows]), grid, dist.ppf(0.3), dist.mean()])

    alone = np.hstack([answers([row]) for row in range(len(at))])
    assert np.array_equal(answers(np.arange(len(at))), alone)


@pytest.mark.parametrize("seed", [0, 5])
def test_opened_bins_keep_the_promise_beside_a_few_heavy_rows(seed):
    # Beside correlated rows the nodes' weights are light or negative, so many bins are opened.
    rng = np.random.default_rng(seed)
    x = rng.standard_t(2, 30_000)
    X = np.column_stack([x, x + 0.4 * np.sin(9 * rng.normal(size=len(x)))])
    y = np.sin(3 * x) + 0.1 * rng.normal(size=len(x))
    weights = np.where(np.arange(len(x)) < 6, 3000.0, 1.0)
    at = rng.normal(size=(300, 1)) + 0.4 * rng.normal(size=(300, 2))
    models = [ConditionalKDE(bandwidth=([0.6, 1.3], 0.1), tol=tol) for tol in (1e-2, 0)]
    binned, exact = (model.fit(X, y, weights).predict_dist(at).cdf(0.0) for model in models)
    assert abs(binned - exact).max() < 1e-2


@pytest.mark.parametrize("wide", [1e3, 1e6, 1e9])
def test_local_linear_weights_keep_their_slope_in_a_column_that_is_smoothed_away(wide):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 2))
    y = X.sum(axis=1) + rng.normal(size=len(X))
    at = rng.normal(size=(20, 2))
    options = {"method": "local_linear", "bandwidth": ([0.3, wide], 0.3)}
    models = [ConditionalKDE(tol=tol, **options) for tol in (1e-4, 0)]
    binned, exact = (model.fit(X, y).predict_dist(at).cdf(0.5) for model in models)
    assert abs(binned - exact).max() < 1e-4
