"""All routes describe one law, and broadcast as SciPy's do."""

import math
import pickle

import numpy as np
import pytest
from condens import ConditionalKDE
from condens.datasets import load_geyser
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.integrate import cumulative_simpson, simpson

from tests.support import oracle


@pytest.fixture(scope="module")
def geyser():
    return ConditionalKDE().fit(*load_geyser()).predict_dist([55, 70, 80])


@pytest.mark.parametrize("kernel", oracle.KERNELS)
@pytest.mark.parametrize("bounds", [None, (1.0, np.inf), (0.8, 5.5)])
@pytest.mark.parametrize("weighted", [False, True])
def test_routes_agree(kernel, bounds, weighted):
    x, y = (column[:60] for column in load_geyser())
    weights = np.random.default_rng(0).exponential(size=60) if weighted else None
    model = ConditionalKDE(bandwidth=(5, 0.45), kernel=kernel, y_bounds=bounds, tol=0)
    law = model.fit(x, y, weights).predict_dist([78])[0]
    grid = np.linspace(*np.clip([-3, 9], *(bounds or (-3, 9))), 40_001)
    pdf, cdf = law.pdf(grid), law.cdf(grid)
    # The reference rule is of low order where the density has jumps or kinks.
    close = {"gaussian": 1e-10, "uniform": 2e-4}.get(kernel, 1e-7)
    assert_allclose(cumulative_simpson(pdf, x=grid, initial=0), cdf, atol=close)
    assert_allclose(cdf[-1], 1, atol=1e-12)
    levels = np.array([1e-12, 1e-4, 0.1, 0.5, 0.93, 1 - 1e-7])
    assert_allclose(law.cdf(law.ppf(levels)), levels, atol=1e-10)
    assert_allclose(law.sf(law.isf(levels)), levels, atol=1e-10)
    mean = simpson(grid * pdf, x=grid)
    assert_allclose([law.mean(), law.expect()], mean, atol=5 * close)
    variances = [law.var(), law.expect(lambda y: (y - mean) ** 2)]
    assert_allclose(variances, simpson((grid - mean) ** 2 * pdf, x=grid), atol=5 * close)
    for cut in (10_000, 24_000):
        below, above = slice(cut + 1), slice(cut, None)
        crps = simpson(cdf[below] ** 2, x=grid[below]) + simpson(
            (1 - cdf[above]) ** 2, x=grid[above]
        )
        assert_allclose(law.crps(grid[cut]), crps, atol=1e-8)
    assert stats.kstest(law.rvs(2000, 1), lambda y: np.interp(y, grid, cdf)).pvalue > 0.01
    for level in (0.3, 0.9):
        ends = law.hdr(level)
        assert_allclose(np.diff(law.cdf(ends)).sum(), level, atol=1e-6)
        inside = np.searchsorted(ends.ravel(), grid + 1e-12 * (3 - grid)) % 2 == 1
        assert np.quantile(pdf[inside], 0.01) >= np.quantile(pdf[~inside], 0.99) - 1e-6


def test_crps_has_the_closed_form_of_a_normal_mixture():
    X, Y = oracle.simulate(80, 1)
    law = ConditionalKDE(bandwidth=(0.4, 0.2)).fit(X, Y).predict_dist([0.3])[0]
    w = oracle.weights(X, 0.3, 0.4, "rnw")

    def mean_distance(m, s):
        return m * (2 * stats.norm.cdf(m / s) - 1) + 2 * s * stats.norm.pdf(m / s)

    spread = w @ mean_distance(np.subtract.outer(Y, Y), 0.2 * 2**0.5) @ w / 2
    y = np.array([-50, -1, 0.4, 1e6])
    assert_allclose(
        law.crps(y), mean_distance(np.subtract.outer(y, Y), 0.2) @ w - spread, rtol=1e-9
    )


@pytest.mark.parametrize("shape", [(), (1,), (3,), (4, 1), (4, 3), (2, 40, 1), (0, 1), (2, 1, 3)])
@pytest.mark.parametrize(
    "name", ["pdf", "logpdf", "cdf", "logcdf", "sf", "logsf", "ppf", "isf", "crps"]
)
def test_broadcasting(geyser, shape, name):
    argument = np.random.default_rng(0).uniform(
        *((0, 1) if name in ("ppf", "isf") else (1, 5)), shape
    )
    got = getattr(geyser, name)(argument)
    assert got.shape == stats.norm(np.zeros(3)).pdf(argument).shape
    for index, value in np.ndenumerate(np.broadcast_to(argument, got.shape)):
        assert_allclose(got[index], getattr(geyser[index[-1]], name)(value), atol=1e-9)


def test_edge_arguments_mean_what_they_do_in_scipy(geyser):
    y, q = np.array([[-np.inf], [np.inf], [np.nan]]), np.array([[0], [1], [-0.1], [1.1], [np.nan]])
    for name in ("pdf", "logpdf", "cdf", "logcdf", "sf", "logsf", "ppf", "isf"):
        argument = q if name in ("ppf", "isf") else y
        expected = getattr(stats.norm(np.zeros(3)), name)(argument)
        assert_array_equal(getattr(geyser, name)(argument), expected)
    assert_array_equal(geyser.crps(y)[:, 0], [np.inf, np.inf, np.nan])
    assert_array_equal(geyser.pdf([[1e300], [-1e308]]), 0)


def test_far_quantiles_and_probabilities_keep_their_digits(geyser):
    tiny = np.array([[1e-20], [1e-300]])
    assert_allclose(geyser.logcdf(geyser.ppf(tiny)), np.log(tiny) * np.ones(3), rtol=1e-9)
    assert_allclose(geyser.logsf(geyser.isf(tiny)), np.log(tiny) * np.ones(3), rtol=1e-9)
    assert_allclose(geyser.logcdf(8.0), -geyser.sf(8.0), rtol=1e-9)


def test_a_level_on_a_plateau_of_the_cdf_is_still_inverted():
    levels = np.arange(1, 20) / 20
    for seed in range(300):
        y = np.random.default_rng(seed).standard_normal(20) ** 3
        law = ConditionalKDE(bandwidth=(1, 0.01)).fit(0 * y, y).predict_dist([0])[0]
        assert_allclose(law.cdf(law.ppf(levels)), levels, atol=1e-10)


def test_rows_can_be_selected(geyser):
    means = geyser.mean()
    assert len(geyser) == 3
    assert geyser[-1].mean() == means[2]
    assert_array_equal(geyser[::2].mean(), means[::2])
    assert_array_equal(geyser[means < 4].mean(), means[means < 4])
    assert geyser[:0].pdf(np.ones((5, 1))).shape == (5, 0)
    assert geyser[:0].pdf([]).shape == geyser[:0].mean().shape == geyser[:0].rvs().shape == (0,)
    assert geyser[:0].hdr(0.5) == []
    assert_array_equal(pickle.loads(pickle.dumps(geyser)).mean(), means)
    with pytest.raises(IndexError):
        geyser[3]
    with pytest.raises(ValueError, match=r"shape \(2,\).*3 rows"):
        geyser.pdf([1, 2])


def test_intervals_and_draws(geyser):
    assert_allclose(geyser.interval(0.8), geyser.ppf([[0.1], [0.9]]))
    assert geyser.interval([[0.5], [0.8]])[0].shape == (2, 3)
    assert_array_equal(geyser.median(), geyser.ppf(0.5))
    assert_array_equal(geyser.rvs((5, 3), 7), geyser.rvs((5, 3), rng=np.random.default_rng(7)))
    assert geyser.rvs().shape == (3,)
    assert np.ndim(geyser[0].rvs()) == 0
    with pytest.raises(ValueError, match="size"):
        geyser.rvs(5)
    with pytest.raises(ValueError, match="confidence"):
        geyser.interval(95)
    with pytest.raises(ValueError, match="level"):
        geyser.hdr(95)


def test_expect_handles_jumps_kinks_limits_and_scalar_functions(geyser):
    assert_allclose(geyser.expect(lambda y: y > 3.21), geyser.sf(3.21), atol=1e-9)
    assert_allclose(geyser.expect(math.exp), geyser.expect(np.exp))
    mass, partial = geyser.sf(4), geyser.expect(lb=4)
    assert_allclose(geyser.expect(lambda y: max(y - 4, 0)), partial - 4 * mass, atol=1e-9)
    assert_allclose(geyser.expect(lb=4, conditional=True), partial / mass)
    assert_allclose(geyser.expect(lambda y: 1, ub=[2, 3, 4]), geyser.cdf([2, 3, 4]), atol=1e-9)


def test_modes_and_regions_of_known_shapes():
    model = ConditionalKDE("nw", bandwidth=(1, 0.5)).fit([0, 0, 0], [-10, 10, 10])
    law = model.predict_dist([0])[0]
    assert_allclose(law.modes(), [-10, 10], atol=1e-6)
    assert_allclose(law.hdr(0.2), [10 + 0.5 * stats.norm.ppf([0.35, 0.65])], atol=1e-4)
    flat = model.set_params(kernel="uniform").fit([0, 0], [0, 1e-9]).predict_dist([0])[0]
    assert_allclose(np.diff(flat.hdr(0.5)).sum(), 0.5 * 3**0.5, atol=1e-5)
    assert_allclose(flat.support(), [-0.5 * 3**0.5, 0.5 * 3**0.5], atol=1e-8)
    assert flat.logpdf(1.0) == -np.inf


def test_a_bound_leaks_nothing_and_has_no_dip():
    y = np.linspace(0, 1, 101)
    law = ConditionalKDE(bandwidth=(1, 0.1), y_bounds=(0, 1)).fit(0 * y, y).predict_dist([0])[0]
    assert_allclose(law.pdf([0, 0.5, 1]), 1, atol=0.04)
    assert_array_equal(law.pdf([-1e-9, 1 + 1e-9]), 0)
    assert_array_equal(law.cdf([-1, 0, 1, 2]), [0, 0, 1, 1])
    assert law.support() == (0, 1)


def test_local_linear_has_only_pdf_cdf_and_mean():
    dist = ConditionalKDE("local_linear", bandwidth=(5, 0.3)).fit(*load_geyser()).predict_dist([45])
    assert dist.pdf(np.linspace(0, 7, 99)).min() < 0
    for name in ("logpdf", "sf", "ppf", "crps", "hdr", "interval"):
        with pytest.raises(ValueError, match="local_linear"):
            getattr(dist, name)(0.5)
    for name in ("std", "rvs", "modes", "expect", "median"):
        with pytest.raises(ValueError, match="local_linear"):
            getattr(dist, name)()
