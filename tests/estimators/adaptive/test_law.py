"""The adaptive estimator's law, against sums that read like the formulas."""

from itertools import pairwise

import numpy as np
import pytest
from condens import AdaptiveConditionalKDE
from condens._estimators.adaptive.local import Local
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.integrate import simpson

from tests.support import adaptive_oracle, oracle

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
def test_the_law_keeps_its_tolerance(case, tol, monkeypatch):
    # Local regressions pass over faint rows whatever `tol` is. test_smoother.py checks them.
    def local(state, point):
        return Local.restore(state).predict(point[None], 1)[0]

    monkeypatch.setitem(adaptive_oracle.REGRESSIONS, "local", local)
    X, y, bounds, model, queries = case
    model = model if tol else AdaptiveConditionalKDE(y_bounds=bounds, tol=0).fit(X, y)
    grid, allowed = np.linspace(y.min() - 1, y.max() + 1, 61), tol or 1e-9
    for x, dist in zip(queries, model.predict_dist(queries), strict=True):
        pdf, cdf = (adaptive_oracle.law(model, x, grid, quantity) for quantity in ("pdf", "cdf"))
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
