"""The adaptive estimator's law, against sums that read like the formulas."""

import numpy as np
import pytest
from condens import AdaptiveConditionalKDE
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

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
    # Local regressions pass over faint rows whatever `tol` is, and the formulas do not.
    monkeypatch.setattr("condens._estimators.adaptive.smoother.NEGLIGIBLE", 1e-16)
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


def test_the_support_is_the_bounds(case):
    _, _, bounds, model, queries = case
    dist = model.predict_dist(queries)[0]
    assert_array_equal(dist.support(), bounds or (-np.inf, np.inf))
    assert_array_equal(dist.cdf(np.nextafter(dist.support(), [-np.inf, np.inf])), [0, 1])
    far = np.array([-1e300, -1e12, 1e12, 1e300])
    assert_array_equal(np.isfinite(dist.logpdf(far)), far == far.clip(*dist.support()))
