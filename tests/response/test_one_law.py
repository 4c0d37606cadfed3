"""For each kind of response, every route describes the law that the cdf does."""

import copy
import pickle
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.support.responses import KINDS, simulate


@pytest.fixture(scope="module", params=KINDS)
def case(request, Estimator):
    X, y = simulate(request.param)
    model = Estimator().fit(X, y)
    return model, X, y, model.predict_dist(X[:3])


def fine_grid(model, dist):
    """Ascending y, between which the cdf is close to linear. Each jump has y on both its sides."""
    ends = dist.ppf(stats.norm.cdf(np.linspace(-7, 7, 57)))
    if model.response_ == "discrete":
        jumps, smooth = np.arange(max(ends[0], -1e4), min(ends[-1], 1e4) + 1), []
    else:
        jumps = model.point_masses_
        smooth = np.ravel([np.linspace(low, high, 300) for low, high in pairwise(ends)])
    below, above = (np.nextafter(jumps, side) for side in (-np.inf, np.inf))
    return np.unique(np.concatenate([smooth, below, jumps, above])), jumps


def test_masses_and_density_add_up_to_the_cdf(case):
    model, _, _, dists = case
    for dist in dists:
        y, jumps = fine_grid(model, dist)
        assert_allclose(dist.pmf(jumps), dist.cdf(jumps) - dist.cdf(jumps - 1e-9), atol=1e-6)
        assert_allclose(dist.pdf(jumps), dist.pmf(jumps))
        assert_allclose(np.exp(dist.logpmf(jumps)), dist.pmf(jumps), atol=1e-4)
        assert_allclose(dist.cdf(y) + dist.sf(y), 1, atol=1e-9)
        assert_allclose(np.exp(dist.logsf(y[::50])), dist.sf(y[::50]), atol=1e-4)
        if model.response_ == "discrete":
            assert_allclose(dist.pdf(jumps + 0.4), dist.pmf(jumps))
            assert_allclose(dist.pmf(jumps).sum(), 1, atol=1e-4)
        else:
            density = dist.pdf((y[1:] + y[:-1]) / 2) @ np.diff(y)
            assert_allclose(dist.pmf(jumps).sum() + density, 1, atol=1e-3)


def test_a_quantile_is_the_least_y_that_reaches_its_level(case):
    dist = case[-1]
    levels = np.array([[1e-4], [0.02], [0.3], [0.5], [0.9], [0.9999]])
    quantiles = dist.ppf(levels)
    assert (dist.cdf(quantiles) >= levels - 1e-6).all()
    assert (dist.cdf(np.nextafter(quantiles, -np.inf)) <= levels + 1e-6).all()
    assert_allclose(dist.isf(1 - levels), quantiles, rtol=1e-6, atol=1e-9)


def test_moments_entropy_and_crps_are_sums_over_the_cdf(case):
    model, _, outcomes, dists = case
    for dist, outcome in zip(dists, outcomes[:3].astype(float), strict=True):
        y = np.union1d(fine_grid(model, dist)[0], [outcome])
        cdf = dist.cdf(y)
        shares, middles = np.diff(cdf), (y[1:] + y[:-1]) / 2
        mean = shares @ middles
        deviation = np.sqrt(shares @ (middles - mean) ** 2)
        skewness = shares @ ((middles - mean) / deviation) ** 3
        assert_allclose([dist.mean(), dist.expect(), dist.moment(1)], mean, atol=1e-3 * deviation)
        assert_allclose(dist.std(), deviation, rtol=2e-3)
        assert_allclose(dist.stats("s"), skewness, rtol=0.02, atol=0.01)
        assert_allclose(dist.expect(np.ones_like, ub=outcome), dist.cdf(outcome), atol=1e-3)
        likely = shares > 1e-12
        surprises = -dist.logpdf(y[1:][likely])
        assert_allclose(dist.entropy(), shares[likely] @ surprises, atol=5e-3)
        errors = (cdf[1:] + cdf[:-1]) / 2 - (middles >= outcome)
        assert_allclose(dist.crps(outcome), errors**2 @ np.diff(y), atol=1e-3 * deviation)


def test_draws_follow_the_cdf(case):
    dist = case[-1][0]
    draws = dist.rvs(4000, random_state=0)
    values = np.quantile(draws, np.linspace(0.05, 0.95, 19), method="inverted_cdf")
    assert_allclose((draws[:, None] <= values).mean(axis=0), dist.cdf(values), atol=0.03)


def test_a_region_holds_its_level_and_the_mode(case):
    model, _, _, dists = case
    for dist in dists:
        lower, upper = dist.hdr(0.9).T
        held = np.sum(dist.cdf(upper) - dist.cdf(np.nextafter(lower, -np.inf)))
        is_lumpy = model.response_ == "discrete" or dist.pmf(model.point_masses_).sum() > 0.9
        assert 0.899 < held <= (1 if is_lumpy else 0.901)
        assert dist.mode() in dist.modes()
        if not len(model.point_masses_):
            assert ((lower <= dist.mode()) & (dist.mode() <= upper)).any()
            assert dist.pdf(dist.mode()) >= 0.999 * dist.pdf(fine_grid(model, dist)[0]).max()


def test_the_score_is_the_mean_log_density_and_one_odd_row_leaves_it_finite(case):
    model, X, y, dist = case
    assert_allclose(model.score(X[:50], y[:50]), model.predict_dist(X[:50]).logpdf(y[:50]).mean())
    odd = dist.logpdf([[-3], [1e4]])
    assert (odd == -np.inf).all() if y.dtype == bool else (odd > -200).any(axis=0).all()
    assert y.dtype == bool or np.isfinite(odd).all()
    if y.min() >= 0:
        assert (dist.cdf(-1e-9) <= 1e-5).all()


def test_models_and_distributions_can_be_copied(case):
    model, X, y, dist = case
    twins = [pickle.loads(pickle.dumps(dist)), copy.deepcopy(dist)]
    twins.append(pickle.loads(pickle.dumps(model)).predict_dist(X[:3]))
    for twin in twins:
        assert_array_equal(twin.logpdf(y[:3]), dist.logpdf(y[:3]))
    assert pickle.loads(pickle.dumps(dist[1])).ppf(0.7) == dist.ppf(0.7)[1]
