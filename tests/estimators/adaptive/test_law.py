"""The adaptive estimator's loops, against sums that read like the formulas."""

from itertools import pairwise

import numpy as np
import pytest
from condens import AdaptiveConditionalKDE
from condens._estimators.adaptive.sample import Sample
from condens._estimators.adaptive.smoother import LEVEL_DISTANCE, Smoother
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.integrate import simpson

from tests.support import oracle


def falls(smoother, x):
    """Minus the log kernel at each row, after widening, and the factor on the variance."""
    rows, h, d = smoother.sample, np.exp(smoother.log_bandwidths), smoother.sample.continuous
    squares = np.c_[(rows.points - x)[:, :d] ** 2, LEVEL_DISTANCE * (rows.points != x)[:, d:]]
    plain = (squares / h**2).sum(axis=1) / 2
    neighbours, allowed = smoother.widening
    order = np.argsort(plain)
    variance = max(1, plain[order][np.cumsum(rows.masses[order]) >= neighbours][0] / allowed)
    return plain / variance, variance


def make_smoother(statistic):
    rng = np.random.default_rng(0)
    points = np.c_[rng.standard_normal((300, 2)), rng.integers(3, size=300)]
    y = np.sin(points[:, 0]) + points[:, 2] + 0.3 * rng.standard_normal(300)
    numbers = np.arange(300.0)
    sample = Sample(points, 2, rng.uniform(0.5, 1.5, 300), numbers, numbers, gap=2)
    return Smoother(statistic, np.arange(3), sample, y, np.log([0.3, 0.8, 1.5]), -1.0, 0.2)


@pytest.mark.parametrize("statistic", ["level", "plane", "density"])
def test_a_smoother_matches_its_formula(statistic):
    smoother = make_smoother(statistic)
    points, y, size = smoother.sample.points, smoother.responses, np.exp(-1.0)
    for x in np.array([[0.1, 0.2, 1], [2.5, -2, 0], [-4, 0, 2]]):
        w = smoother.sample.masses * np.exp(-falls(smoother, x)[0])
        design = np.c_[np.ones(300), (points - x)[:, :2]]
        system = (w * design.T) @ design + np.diag([0, size, size])
        expected = {
            "level": w @ y / (w.sum() + size),
            "plane": np.linalg.solve(system, (w * y) @ design)[0],
            "density": w @ stats.norm.pdf(0.7, 0.8 * y, size) / w.sum(),
        }
        assert_allclose(smoother(x[None], 1, 0.7), expected[statistic], atol=2e-3)


@pytest.mark.parametrize("statistic", ["level", "plane", "density"])
def test_gradients_match_differences(statistic):
    smoother = make_smoother(statistic)
    queries = smoother.queries(smoother.sample, smoother.responses)
    slopes = smoother.evaluate(smoother.index, queries, True, 1)[:, 1:]

    def values(step):
        moved = smoother.with_parameters(smoother.parameters + step)
        return moved.evaluate(smoother.index, queries, False, 1)

    differences = np.array([(values(step) - values(-step)) / 2e-8 for step in 1e-8 * np.eye(6)]).T
    tuned = slice(4 if statistic == "level" else 6)
    assert_allclose(slopes[:, tuned], differences[:, tuned], atol=1e-5)


def test_cross_validation_hides_a_row_and_its_neighbours_in_time():
    smoother = make_smoother("plane")
    before = smoother(smoother.sample, 1)
    smoother.responses[100] += 1000
    changed = smoother.with_parameters(smoother.parameters)(smoother.sample, 1) != before
    assert not changed[98:103].any()
    assert changed.sum() > 100


def warp_by_formula(warp, y):
    u = (y - warp.origin) / warp.unit
    inside = np.clip(u, *warp.bend)
    slope = (1 + inside**2) ** -0.5
    t = (np.arcsinh(inside) + (u - inside) * slope - warp.shift) / warp.stretch
    return t, slope / warp.unit / warp.stretch


def law_by_formula(model, x, y, quantity):
    """The sum over the parts, given the share, the location and the scale of each."""
    recipe = model._fit.recipe
    point = recipe.place(model._query(x[None])[1], None)[0]
    kernels = []
    for density in (member.density for member in recipe.members):
        at, rows, d = point[density.columns], density.sample, density.sample.continuous
        fall, variance = falls(density, at)
        h = np.exp(density.log_bandwidths[:d]) * np.sqrt(variance)
        discrete = (((rows.points - at)[:, :d] / h) ** 2).sum(axis=1) / 2 - fall
        method = "rnw" if d else "nw"
        w = oracle.weights(
            rows.points[:, :d], at[:d], h, method, rows.masses, log_discrete=discrete
        )
        centres = (1 - density.shrinkage) * density.responses
        kernels.append((w, centres, np.exp(density.log_size), recipe.warp, recipe.smooth_bounds))
    for warp in [recipe.tail.warp, *(mass.bump for mass in recipe.point_masses)]:
        kernels.append((np.ones(1), np.zeros(1), 1.0, warp, recipe.bounds))

    total, placements = 0, point[len(x) :].reshape(-1, 3)
    for (w, centres, h, warp, bounds), (share, m, s) in zip(kernels, placements, strict=True):
        walls = tuple(warp_by_formula(warp, b)[0] if np.isfinite(b) else b for b in bounds)
        t, slope = warp_by_formula(warp, y.clip(*bounds))
        value = oracle.mixture(
            quantity, w, np.clip(m, *walls) + s * centres, s * h, t, bounds=walls
        )
        total += share * value * (slope * (y == y.clip(*bounds)) if quantity == "pdf" else 1)
    return total


CASES = {
    "plain": (600, 2, lambda y: y, None),
    "binned": (2500, 1, lambda y: y, None),
    "skewed": (600, 2, np.exp, (0, np.inf)),
    "share": (150, 1, lambda y: stats.norm.cdf(y), (0, 1)),
    "censored": (300, 2, lambda y: y.clip(0, 1.2), (0, np.inf)),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    n, d, transform, bounds = CASES[request.param]
    X, y = oracle.simulate(n, d)
    y = transform(y)
    queries = np.array([[0.3, -0.2], [-1.9, 1.0], [4.0, 0.0]])[:, :d]
    return X, y, bounds, AdaptiveConditionalKDE(y_bounds=bounds).fit(X, y), queries


@pytest.mark.parametrize("tol", [1e-4, 0])
def test_the_law_keeps_its_tolerance(case, tol):
    X, y, bounds, model, queries = case
    model = model if tol else AdaptiveConditionalKDE(y_bounds=bounds, tol=0).fit(X, y)
    grid, allowed = np.linspace(y.min() - 1, y.max() + 1, 61), tol or 1e-9
    for x, dist in zip(queries, model.predict_dist(queries), strict=True):
        pdf, cdf = (law_by_formula(model, x, grid, quantity) for quantity in ("pdf", "cdf"))
        assert_allclose(dist.pdf(grid), pdf, atol=allowed * pdf.max(), rtol=0)
        assert_allclose(dist.cdf(grid), cdf, atol=allowed, rtol=0)
        assert_allclose(dist.sf(grid), 1 - cdf, atol=allowed, rtol=0)
        assert_allclose(np.exp(dist.logpdf(grid)), pdf, rtol=100 * allowed)
        assert_allclose(np.exp(dist.logcdf(grid)), cdf, rtol=100 * allowed, atol=1e-14)


def test_summaries_agree_with_the_cdf(case):
    *_, model, queries = case
    levels = np.array([1e-6, 0.02, 0.4, 0.9, 1 - 1e-6])
    for dist in model.predict_dist(queries):
        assert_allclose(dist.cdf(dist.ppf(levels)), levels, rtol=1e-3)
        ends = dist.ppf(stats.norm.cdf(np.linspace(-7, 7, 57)))
        y = np.array([np.linspace(low, high, 201) for low, high in pairwise(ends)])
        cdf, outcome, deviation = dist.cdf(y), ends[30], dist.std()
        mean = ends[-1] - simpson(cdf, x=y).sum()
        below = y[:, -1:] <= outcome
        assert_allclose(dist.mean(), mean, atol=1e-3 * deviation)
        assert_allclose(dist.expect(lambda y, m=mean: (y - m) ** 2) ** 0.5, deviation, rtol=1e-3)
        crps = simpson(np.where(below, cdf, 1 - cdf) ** 2, x=y).sum()
        assert_allclose(dist.crps(outcome), crps, atol=1e-3 * deviation)
        assert_allclose(np.diff(dist.cdf(dist.hdr(0.8))).sum(), 0.8, atol=1e-3)
        assert_allclose(dist.pdf(dist.modes()).max(), dist.pdf(y).max(), rtol=1e-2)


def test_the_support_is_the_bounds(case):
    _, _, bounds, model, queries = case
    dist = model.predict_dist(queries)[0]
    assert_array_equal(dist.support(), bounds or (-np.inf, np.inf))
    assert_array_equal(dist.cdf(dist.support()), [0, 1])
    far = np.array([-1e300, -1e12, 1e12, 1e300])
    assert_array_equal(np.isfinite(dist.logpdf(far)), far == far.clip(*dist.support()))
