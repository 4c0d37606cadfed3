"""Counts, zeros and amounts in fits by bins, against the laws that they were drawn from."""

import dask.array as da
import numpy as np
import pytest
from condens import ConditionalKDE
from condens._dask import reading
from numpy.testing import assert_allclose
from scipy import stats

POINTS = np.array([0.25, 0.5, 0.75])


@pytest.fixture(autouse=True)
def _by_bins(monkeypatch):
    monkeypatch.setattr(reading, "MAX_WHOLE_ROWS", 0)
    monkeypatch.setattr(reading, "SAMPLE_ROWS", 2000)
    monkeypatch.setattr(reading, "RECENT_ROWS", 500)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(x, y):
    model = ConditionalKDE().fit(da.from_array(x, 25_000), da.from_array(y, 25_000))
    with pytest.raises(ValueError, match="keeps only bins"):
        model.weights(POINTS)
    return model


@pytest.mark.parametrize("rate", [0.05, 6])
def test_counts(rate, rng):
    x = rng.random(100_000)
    dist = fit(x, rng.poisson(rate * (0.5 + x))).predict_dist(POINTS)
    truth, counts = stats.poisson(rate * (0.5 + POINTS)), np.arange(12)[:, None]
    assert_allclose(dist.pmf(counts), truth.pmf(counts), atol=0.01)
    assert_allclose(dist.mean(), truth.mean(), rtol=0.1)


def test_booleans(rng):
    x = rng.random(100_000)
    assert_allclose(fit(x, rng.random(len(x)) < x).predict_dist(POINTS).pmf(1), POINTS, atol=0.02)


def test_zeros_and_skewed_amounts(rng):
    x = rng.random(100_000)
    y = np.where(rng.random(len(x)) < 0.2 + 0.5 * x, 0, rng.lognormal(2 * x, 1))
    dist, zero = fit(x, y).predict_dist(POINTS), 0.2 + 0.5 * POINTS
    assert_allclose(dist.pmf(0), zero, atol=0.02)
    assert_allclose(dist.sf(np.exp(2 * POINTS)), (1 - zero) / 2, atol=0.02)
    assert_allclose(dist.mean(), (1 - zero) * np.exp(2 * POINTS + 0.5), rtol=0.1)


@pytest.mark.parametrize("odd", [-3.0, 0.0, 2.5])
def test_one_odd_row_keeps_the_score_finite(odd, rng):
    x = rng.random(100_000)
    for y in 1.0 + rng.poisson(2 + x), rng.lognormal(x, 1):
        y[12_345] = odd
        assert np.isfinite(fit(x, y).score(x[12_340:12_350], y[12_340:12_350]))
