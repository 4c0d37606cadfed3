"""A point that lacks a value gets the estimate of the columns that it has."""

from dataclasses import replace

import numpy as np
import pytest
from condens._backend.model import Model, Settings
from condens._backend.nearest import NearestRows
from condens._backend.statistics import Smoothing
from condens._distributions.distribution import distribution_at
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from tests.support import oracle

GRID = np.linspace(-3, 3, 41)
PENALTY = 1.5


@pytest.mark.parametrize("method", ["nw", "rnw", "local_linear", "unguarded"])
@pytest.mark.parametrize(("n", "d", "tol"), [(700, 3, 0), (20_000, 1, 1e-4), (60_000, 2, 1e-4)])
def test_a_missing_column_is_dropped(method, n, d, tol):
    X, y = oracle.simulate(n, d)
    levels = (y > 0) * 1.0
    settings = Settings(
        method=method, bandwidths=[0.4] * d, discrete=[(PENALTY, 0)], y_bandwidth=0.2, tolerance=tol
    )
    model = Model([*X.T.copy(), levels, y], settings)
    for lacking in ([0], [d], [d - 1, d], list(range(d + 1))):
        point = np.append(np.full(d, 0.3), 1.0)
        point[lacking] = np.nan
        present = ~np.isnan(point[:d])
        discrete = -PENALTY * (levels != 1) * (d not in lacking)
        own = method if present.any() else "nw"
        weights = oracle.weights(X[:, present], 0.3, 0.4, own, log_discrete=discrete)
        expected = oracle.mixture("pdf", weights, y, 0.2, GRID)
        got = distribution_at(model, point[None], 1).pdf(GRID)
        assert_allclose(got, expected, atol=max(tol, 1e-9) * expected.max(), rtol=0)


def test_only_the_leading_columns_are_tilted():
    X, y = oracle.simulate(300, 2)
    settings = Settings(method="rnw", bandwidths=[0.4, 0.5], y_bandwidth=0.2)
    model = Model([*X.T.copy(), y], replace(settings, untilted=1))
    second = -0.5 * ((X[:, 1] - 1) / 0.5) ** 2
    weights = oracle.weights(X[:, 0], 0.7, 0.4, "rnw", log_discrete=second)
    got = distribution_at(model, np.array([[0.7, 1]]), 1).pdf(GRID)
    assert_allclose(got, oracle.mixture("pdf", weights, y, 0.2, GRID), atol=1e-9)


def test_distances_to_the_nearest_row():
    rng = np.random.default_rng(0)
    X, widths = rng.standard_normal((900, 2)).round(1), np.array([0.2, 3.0])
    rows = NearestRows(list(X.T.copy()), Smoothing(widths))
    points = 3 * rng.standard_normal((50, 2))
    assert_allclose(rows.distances(points), cdist(points / widths, X / widths).min(axis=1))
    assert_allclose(rows.distances([[9, np.nan]]), (9 - X[:, 0].max()) / 0.2)

    between = cdist(X / widths, X / widths)
    between[between == 0] = np.inf
    assert_allclose(rows.spacings(), between.min(axis=1))
    groups, times = X[:, 0].round(), np.arange(900)
    between[(groups == groups[:, None]) | (abs(times - times[:, None]) <= 40)] = np.inf
    assert_allclose(rows.spacings(groups=groups, times=times, gap=40), between.min(axis=1))
    assert np.isinf(rows.spacings(groups=np.zeros(900))).all()
