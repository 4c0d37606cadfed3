"""Asymptotics, intervals and bands."""

import pickle

import numpy as np
import pandas as pd
import pytest
from condens import ConditionalKDE
from condens._bandwidth.overlap import roughness
from scipy.stats import norm
from sklearn.exceptions import NotFittedError

from tests.support import density_cases, oracle
from tests.support.designs import DESIGNS

METHODS = ["rnw", "nw", "local_linear"]
CALLS = ["asymptotics", "confidence_interval", "confidence_band"]
GRID = np.linspace(-3, 3, 61)


@pytest.fixture(scope="module")
def model():
    return ConditionalKDE(bandwidth=(0.2, 0.2)).fit(*oracle.simulate(800, 1))


@pytest.mark.parametrize("kernel", oracle.KERNELS)
@pytest.mark.parametrize("bounds", [(-np.inf, np.inf), (0, np.inf), (-np.inf, 1), (0, 1)])
def test_roughness_is_the_integral_of_the_squared_kernel(kernel, bounds):
    y, edges = np.array([0, 0.1, 0.7, 1]), np.linspace(max(bounds[0], -4), min(bounds[1], 5), 9001)
    images = oracle.reflections(y, bounds, times=3)
    kernels = oracle.KERNELS[kernel](0.6).pdf(edges[:, None, None] - images).sum(axis=1)
    expected = np.trapezoid(kernels**2, edges, axis=0)
    np.testing.assert_allclose(roughness(kernel, 0.6, bounds, y), expected, rtol=2e-3)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("d", [1, 2])
def test_the_interval_is_the_score_interval_with_room_for_bias(method, d):
    X, Y = oracle.simulate(300, d)
    x, z = np.full(d, 0.3), norm.ppf(0.95)
    w = oracle.weights(X, x, 0.35, method)
    narrow = oracle.mixture("pdf", w, Y, 0.21, GRID).clip(0)
    full = oracle.mixture("pdf", oracle.weights(X, x, 0.5, method), Y, 0.3, GRID).clip(0)
    least = (narrow - 7 / 3 * (full - narrow).clip(0)).clip(0)
    most = narrow + 3 * (narrow - full).clip(0)
    c = z * z * (w @ w) / (4 * np.sqrt(np.pi) * 0.21)
    expected = [f + c + sign * np.sqrt(c * c + 2 * c * f) for f, sign in [(least, -1), (most, 1)]]
    model = ConditionalKDE(method, bandwidth=(0.5, 0.3)).fit(X, Y)
    np.testing.assert_allclose(model.confidence_interval([x], GRID, 0.9), expected, atol=1e-7)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_asymptotics_estimate_the_papers_formulas(method, kernel):
    n, h, x, y = 400_000, 0.2, 1.0, np.linspace(-1, 3, 21)
    X, noise = np.random.default_rng(0).standard_normal((2, n))
    model = ConditionalKDE(method, bandwidth=(h, h), kernel=kernel).fit(X, X + noise)
    bias, variance = model.asymptotics([x], y)
    # Equation (4), and for NW the term of equation (2) in g′/g = -x.
    expected = h * h * ((y - x) ** 2 - 1 - (method == "nw") * x * (y - x)) * norm.pdf(y - x)
    assert np.abs(bias - expected).max() < 0.3 * np.abs(expected).max()
    k2 = {"gaussian": 0.5 / np.sqrt(np.pi), "epanechnikov": 0.6 / np.sqrt(5)}[kernel]
    expected = k2**2 * norm.pdf(y - x) / (n * h * h * norm.pdf(x))
    np.testing.assert_allclose(variance, expected, rtol=0.25)


def test_the_variance_follows_weights_that_depend_on_y():
    case, rng, y = density_cases.weighted_case(), np.random.default_rng(0), np.array([1.5, 3, 8])
    estimates, variances = [], []
    for _ in range(300):
        model = ConditionalKDE(bandwidth=(0.3, 0.1)).fit(*case.sample(2000, rng))
        estimates.append(model.predict_dist([0]).pdf(y))
        variances.append(model.asymptotics([0], y).variance)
    np.testing.assert_allclose(np.mean(variances, axis=0), np.var(estimates, axis=0), rtol=0.3)


@pytest.mark.parametrize("name", DESIGNS)
def test_coverage_on_the_designs(name):
    shares = density_cases.coverage(density_cases.design_case(name), 1000, runs=25)
    assert 0.93 < shares["interval, body"] < 0.98
    assert shares["band"] > 0.9
    assert 1.2 < shares["width of band"] < 1.6


@pytest.mark.parametrize(
    "name",
    [
        "two predictors, linear",
        "a predictor and a category",
        "weights 1/y",
        "half-normal, with y_bounds",
        "steep, Epanechnikov",
        "200 subjects, with groups",
    ],
)
def test_coverage_beyond_them(name):
    shares = density_cases.coverage(density_cases.variants()[name], 1000, runs=15)
    assert 0.93 < shares["interval, body"] < 0.985
    assert shares["band"] > 0.9


def test_the_interval_allows_for_a_kink():
    rng, held = np.random.default_rng(0), []
    for _ in range(60):
        x = rng.random(1000)
        model = ConditionalKDE().fit(x, x + rng.laplace(size=1000))
        lower, upper = model.confidence_interval([0.5], [0.5])
        held.append(lower[0] <= 0.5 <= upper[0])
    assert np.mean(held) > 0.7


def test_copies_in_a_group_tell_no_more_than_one_row():
    X, y = oracle.simulate(1000, 1)
    rows, model = np.arange(1000).repeat(4), ConditionalKDE(bandwidth=(0.2, 0.2))
    expected = model.fit(X, y).confidence_interval([0], GRID)
    grouped = model.fit(X[rows], y[rows], groups=rows).confidence_interval([0], GRID)
    np.testing.assert_allclose(grouped, expected, rtol=0.01, atol=1e-4)
    for form in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(form.confidence_interval([0], GRID), grouped)


def test_bands_hold_intervals_and_grow_with_the_level(model):
    lower, upper = model.confidence_interval([0], GRID)
    floor, ceiling = model.confidence_band(0, GRID)
    wide_floor, wide_ceiling = model.confidence_band(0, GRID, level=0.999)
    assert (np.diff([0 * lower, wide_floor, floor, lower, upper, ceiling], axis=0) >= 0).all()
    assert (wide_ceiling > ceiling).all()
    assert (ceiling - floor < 2 * (upper - lower)).all()


def test_a_band_ignores_the_order_fineness_and_empty_reach_of_its_grid(model):
    expected = np.array(model.confidence_band(0, GRID))
    np.testing.assert_allclose(model.confidence_band(0, GRID[::-1]), expected[:, ::-1])
    longer = np.array(model.confidence_band(0, np.linspace(-30, 30, 6001)))
    np.testing.assert_allclose(longer[:, 2700:3301:10], expected, atol=0.005)


@pytest.mark.parametrize("call", CALLS)
def test_a_grid_has_each_rows_own_answer(model, call):
    both = np.array(getattr(model, call)([1, -1, 1], GRID[:, None]))
    assert both.shape == (2, len(GRID), 3)
    np.testing.assert_allclose(both[..., 1], getattr(model, call)([-1], GRID), atol=1e-4)
    assert np.shape(getattr(model, call)(np.empty((0, 1)), GRID[:, None])) == (2, len(GRID), 0)


@pytest.mark.parametrize("call", CALLS)
def test_units_pickles_and_equal_weights_change_nothing(call):
    X, y = oracle.simulate(300, 1)
    plain = getattr(ConditionalKDE(bandwidth=(0.3, 0.2)).fit(X, y), call)([0.5], GRID)
    scaled = ConditionalKDE(bandwidth=(300, 2)).fit(1000 * X, 10 * y, np.full(300, 7))
    first, second = getattr(pickle.loads(pickle.dumps(scaled)), call)([500], 10 * GRID)
    power = 2 if call == "asymptotics" else 1
    np.testing.assert_allclose([10 * first, 10**power * second], plain, atol=1e-9)


def test_one_row_of_a_frame_can_be_given_in_any_form():
    X, y = oracle.simulate(200, 1)
    frame = pd.DataFrame({"size": X[:, 0], "town": ["a", "b"] * 100})
    model = ConditionalKDE().fit(frame, y)
    expected = model.confidence_band(frame[:1], GRID)
    for row in (frame.iloc[0][::-1], dict(frame.iloc[0]), [X[0, 0], "a"]):
        np.testing.assert_array_equal(model.confidence_band(row, GRID), expected)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("weighted", [False, True])
def test_nothing_is_claimed_far_from_the_rows(kernel, weighted):
    x, y = np.repeat([0.0, 1.0], 500), np.random.default_rng(0).standard_normal(1000)
    model = ConditionalKDE(bandwidth=(0.2, 0.3), kernel=kernel)
    model.fit(x, y, 1 + x if weighted else None)
    for lower, upper in (model.confidence_interval([9], GRID), model.confidence_band(9, GRID)):
        assert (lower == 0).all()
        assert np.isinf(upper).all()
    assert np.isinf(model.asymptotics([9], GRID).variance).all()


@pytest.mark.parametrize("call", CALLS)
def test_outside_the_bounds_the_density_is_surely_zero(call):
    x, y = np.random.default_rng(0).random((2, 300))
    model = ConditionalKDE(bandwidth=(0.2, 40), y_bounds=(0, 1)).fit(x, y, 1 + x)
    assert not np.any(getattr(model, call)([0.5, 99], [[-0.1], [1.1]]))


def test_a_missing_y_gives_nan_as_in_pdf(model):
    for ends in (
        *model.confidence_interval([0], [np.nan, 0]),
        *model.asymptotics([0], [np.nan, 0]),
    ):
        assert np.isnan(ends).tolist() == [True, False]


@pytest.mark.parametrize("call", CALLS[1:])
@pytest.mark.parametrize("level", [0, 1, 95, np.nan, "0.9", [0.9]])
def test_a_bad_level_is_refused(model, call, level):
    with pytest.raises(ValueError, match="level must be"):
        getattr(model, call)([0], GRID, level)


@pytest.mark.parametrize(("y", "message"), [([0, np.nan], "NaN"), (np.ones((3, 2)), "one column")])
def test_a_bad_grid_is_refused(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.confidence_band(0, y)


@pytest.mark.parametrize("call", CALLS)
def test_an_unfitted_model_says_so(call):
    with pytest.raises(NotFittedError):
        getattr(ConditionalKDE(), call)([0], GRID)
