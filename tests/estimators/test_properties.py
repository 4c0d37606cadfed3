"""What must hold for any data, and what must not matter."""

from itertools import product

import numpy as np
import pytest
from condens import ConditionalKDE
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import simpson

from tests.support import oracle


@st.composite
def problems(draw):
    """Rows on a binary lattice, so that adding 1e9 is exact, with bandwidths and points."""
    n, d = draw(st.sampled_from([2, 5, 40, 700])), draw(st.integers(1, 4))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    steps = draw(st.sampled_from([1, 4, 4096]))
    X, at = ((steps * rng.standard_t(4, (rows, d))).round() / steps for rows in (n, 6))
    y = np.r_[0, 1, (64 * rng.standard_normal(n - 2)).round() / 64]
    return X, y, (draw(st.floats(0.05, 5)), draw(st.floats(0.05, 2))), np.r_[at, X[:2], 30 * at[:1]]


@given(problems())
def test_weights_are_a_probability_vector_that_centres_x(problem):
    X, y, h, at = problem
    model = ConditionalKDE(bandwidth=h, tol=0).fit(X, y)
    weights, diagnostics = model.weights(at).toarray(), model.diagnostics(at)
    assert weights.min() >= 0
    assert_allclose(weights.sum(axis=1), 1, atol=1e-12)
    assert_allclose(diagnostics.effective_size, 1 / (weights**2).sum(axis=1))
    drift = ((weights @ X - at) / h[0])[:, np.ptp(X, axis=0) > 0]
    assert_allclose(drift[~diagnostics.guarded], 0, atol=1e-9)


@given(problems(), st.sampled_from(["rnw", "nw", "local_linear"]))
def test_the_density_integrates_to_one(problem, method):
    X, y, h, at = problem
    grid = np.linspace(y.min() - 9 * h[1], y.max() + 9 * h[1], 1501)
    dist = ConditionalKDE(method, bandwidth=h).fit(X, y).predict_dist(at)
    assert_allclose(simpson(dist.pdf(grid[:, None]), x=grid, axis=0), 1, atol=1e-4)


@given(problems(), st.floats(1e-30, 1e30), st.floats(1e-30, 1e30))
def test_units_offsets_and_order_do_not_move_a_density(problem, a, b):
    X, y, (h_x, h_y), at = problem
    grid, order = np.arange(-40, 40)[:, None] / 16, np.random.default_rng(0).permutation(len(y))

    def pdf(X, y, h, at, grid):
        return ConditionalKDE(bandwidth=h, tol=0).fit(X, y).predict_dist(at).pdf(grid)

    base = pdf(X, y, (h_x, h_y), at, grid)
    assert_allclose(b * pdf(a * X, b * y, (a * h_x, b * h_y), a * at, b * grid), base, atol=1e-9)
    assert_allclose(pdf(X + 1e9, y + 1e9, (h_x, h_y), at + 1e9, grid + 1e9), base, atol=1e-9)
    assert_allclose(pdf(X[order], y[order], (h_x, h_y), at, grid), base, atol=1e-9)


@given(problems())
def test_integer_weights_are_repeated_rows(problem):
    X, y, h, at = problem
    counts = np.r_[1, 2, np.random.default_rng(0).integers(4, size=len(y) - 2)]
    model = ConditionalKDE(bandwidth=h, tol=0)
    weighted = model.fit(X, y, 1e40 * counts).predict_dist(at).cdf(0.2)
    assert (model.weights(at).toarray()[:, counts == 0] == 0).all()
    repeated = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).predict_dist(at).cdf(0.2)
    assert_allclose(weighted, repeated, atol=1e-9)


@pytest.mark.parametrize(
    ("n", "d", "rule"),
    [*product([60, 1000], [1, 3], ["cv_ml", "cv_ls", "normal_reference"]), (15_000, 1, "cv_ml")],
)
def test_units_offsets_and_order_do_not_move_a_search(n, d, rule):
    X, y = ((4096 * values).round() / 4096 for values in oracle.simulate(n, d))
    order, units = np.random.default_rng(0).permutation(n), np.geomspace(1e-9, 1e9, d + 1)

    def bandwidths(X, y):
        model = ConditionalKDE(bandwidth=rule).fit(X, y)
        return np.r_[model.bandwidth_x_, model.bandwidth_y_]

    base = bandwidths(X, y)
    assert_allclose(
        bandwidths(X[order] * units[:-1], y[order] * units[-1]) / units, base, rtol=0.01
    )
    assert_allclose(bandwidths(X + 1e9, y - 1e9), base, rtol=0.01)


def test_local_linear_weights_sum_to_one_on_nearly_collinear_columns():
    X, y = oracle.simulate(30, 2)
    X[:, 1] = X[:, 0] + 1e-4 * X[:, 1]
    model = ConditionalKDE("local_linear", bandwidth=(3, 0.3)).fit(X, y)
    weights = model.weights(X + np.array([0, 0.01]))
    assert_allclose(weights.sum(axis=1), 1, rtol=0, atol=1e-12)
