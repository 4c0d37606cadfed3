"""The exact sums against the oracle and against R."""

import json
from pathlib import Path

import numpy as np
import pytest
from condens import ConditionalKDE
from condens.datasets import load_geyser
from numpy.testing import assert_allclose

from tests.support import oracle

R = json.loads(Path(__file__).with_name("r_values.json").read_text())


def queries(X):
    """Inside the data, at its edge, just outside and far outside."""
    edge = X[np.argmax(X[:, 0])]
    return np.array([0.3 * X[0], X[1], edge, 1.2 * edge, 3 * edge, 40 * edge])


@pytest.mark.parametrize("method", ["nw", "rnw"])
@pytest.mark.parametrize("d", [1, 2, 3, 4, 5, 7])
def test_oracle_everywhere(method, d):
    X, Y = oracle.simulate(701, d)
    h_x, h_y = np.linspace(0.3, 0.3 * d, d), 0.2
    dist = ConditionalKDE(method, bandwidth=(h_x, h_y), tol=0).fit(X, Y).predict_dist(queries(X))
    grid, tails = np.linspace(-3, 3, 41), np.array([-200, -9, -4, 0.1, 3.5, 30])
    for x, law in zip(queries(X), dist, strict=True):
        log_plain, factor = oracle.factors(X, x, h_x, method)
        for quantity in ("pdf", "cdf"):
            expected = oracle.mixture(quantity, np.exp(log_plain) * factor, Y, h_y, grid)
            assert_allclose(getattr(law, quantity)(grid), expected, atol=1e-9, rtol=0)
            pairs = [getattr(law, quantity)(y) for y in grid[::5]]
            assert_allclose(pairs, expected[::5], rtol=1e-9, atol=1e-280)
        for quantity in ("logpdf", "logcdf", "logsf"):
            expected = oracle.log_mixture(quantity, log_plain, factor, Y, h_y, tails)
            assert_allclose(getattr(law, quantity)(tails), expected, rtol=1e-12, atol=1e-9)
            pairs = [getattr(law, quantity)(y) for y in tails]
            assert_allclose(pairs, expected, rtol=1e-12, atol=1e-9)


@pytest.mark.parametrize("d", [1, 2, 3, 4, 5])
def test_oracle_local_linear(d):
    X, Y = oracle.simulate(701, d)
    model = ConditionalKDE("local_linear", bandwidth=(0.2 + 0.1 * d, 0.2), tol=0).fit(X, Y)
    grid = np.linspace(-3, 3, 41)
    for x, law in zip(0.5 * X[:5], model.predict_dist(0.5 * X[:5]), strict=True):
        w = oracle.weights(X, x, 0.2 + 0.1 * d, "local_linear")
        assert_allclose(law.pdf(grid), oracle.mixture("pdf", w, Y, 0.2, grid), atol=1e-9, rtol=0)
        assert_allclose(law.cdf(grid), oracle.mixture("cdf", w, Y, 0.2, grid), atol=1e-9, rtol=0)
        assert_allclose(law.mean(), w @ Y, atol=1e-9)


@pytest.mark.parametrize("kernel", oracle.KERNELS)
@pytest.mark.parametrize("method", ["nw", "rnw"])
def test_kernels_weights_and_bounds(kernel, method):
    X, Y = oracle.simulate(150, 2)
    Y, s = np.tanh(Y), np.random.default_rng(1).exponential(size=150)
    grid = np.linspace(-1, 1, 33)
    w = oracle.weights(X, [0.2, -0.4], 0.5, method, s, kernel)
    for bounds, h_y in [
        ((-np.inf, np.inf), 0.1),
        ((-1, np.inf), 0.3),
        ((-1, 1), 0.2),
        ((-1, 1), 3),
    ]:
        model = ConditionalKDE(method, bandwidth=(0.5, h_y), kernel=kernel, y_bounds=bounds)
        law = model.fit(X, Y, s).predict_dist([[0.2, -0.4]])
        pdf, cdf = (
            oracle.mixture(name, w, Y, h_y, grid, kernel, bounds) for name in ("pdf", "cdf")
        )
        assert_allclose(law.pdf(grid), pdf, atol=1e-9)
        assert_allclose(law.cdf(grid), cdf, atol=1e-9)
        assert_allclose(law.sf(grid), 1 - cdf, atol=1e-9)
        assert_allclose(np.exp(law.logpdf(grid)), pdf, atol=1e-9)
        assert_allclose(np.exp(law.logsf(grid)), 1 - cdf, atol=1e-9)
    assert_allclose(model.weights([[0.2, -0.4]]).toarray()[0], w, atol=1e-11)


def test_discrete_columns_are_weighted_but_not_tilted():
    X, Y = oracle.simulate(200, 1)
    rng = np.random.default_rng(0)
    unordered, ordered = rng.integers(3, size=200), rng.choice([0, 1, 2, 5], 200)
    model = ConditionalKDE(
        bandwidth=([0.3, 0.4, 0.6], 0.2), categorical={0: "unordered", 2: "ordered"}
    )
    model.fit(np.c_[unordered, X, ordered], Y)
    kernel = np.where(unordered == 1, 1, 0.15 / 0.7) * 0.6 ** abs(ordered - 2)
    expected = oracle.weights(X, 1.1, 0.4, "rnw", log_discrete=np.log(kernel))
    assert_allclose(model.weights([[1, 1.1, 2]]).toarray()[0], expected, atol=1e-11)
    assert (model.diagnostics([[1, 1.1, 2]]).tilt[0] != 0).tolist() == [False, True, False]


def test_without_the_guard():
    X, Y = oracle.simulate(300, 1)
    model = ConditionalKDE(bandwidth=(0.3, 0.2), guard=False).fit(X, Y)
    near_edge = X.max() - 0.01
    expected = oracle.weights(X, near_edge, 0.3, "unguarded")
    assert_allclose(model.weights([near_edge]).toarray()[0], expected, atol=1e-9)
    assert not model.diagnostics([near_edge]).guarded[0]
    for outside in (X.max(), X.max() + 0.01, -50):
        with pytest.raises(ValueError, match="convex hull"):
            model.predict([outside])


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("x", [1e3, 1e9, 1e150])
def test_a_distant_point_gets_its_nearest_row(kernel, x):
    model = ConditionalKDE(bandwidth=(0.5, 0.5), kernel=kernel).fit([0, 1, 2], [5, 7, 3])
    assert_allclose(model.predict([x, -x]), [3, 5])
    assert model.diagnostics([x]).guarded[0]
    assert_allclose(model.diagnostics([x]).effective_size, 1)


@pytest.mark.parametrize(
    "case", R["np"]["cases"], ids=lambda case: case["types"] + case["ckertype"]
)
def test_r_np(case):
    kinds = {"u": "unordered", "o": "ordered"}
    h_y, *h_x = case["bw_y_then_x"]
    categorical = {j: kinds[letter] for j, letter in enumerate(case["types"]) if letter != "c"}
    model = ConditionalKDE(
        "nw", bandwidth=(h_x, h_y), kernel=case["ckertype"], categorical=categorical, tol=0
    )
    dist = model.fit(case["X"], case["y"]).predict_dist(case["X_eval"])
    assert_allclose(dist.pdf(case["y_eval"]), case["pdf"], atol=1e-9, rtol=0)
    assert_allclose(dist.cdf(case["y_eval"]), case["cdf"], atol=1e-7, rtol=0)
    assert_allclose(dist.ppf(0.25), case["q25"], atol=1e-4, rtol=0)


def test_r_hdrcde_local_linear():
    case = R["local_linear"]
    model = ConditionalKDE("local_linear", bandwidth=(case["a"], case["b"]), tol=0).fit(
        *load_geyser()
    )
    signed = model.predict_dist(case["x"]).pdf(np.linspace(-0.5, 7, 151)[:, None])
    clipped = np.maximum(signed / (0.05 * signed.sum(axis=0)), 0)
    assert_allclose(clipped[::5].T, case["density"], atol=1e-12, rtol=0)


@pytest.mark.parametrize("case", R["hdr"]["cases"], ids=lambda case: str(case["x"]))
def test_r_hdrcde_regions(case):
    model = ConditionalKDE("nw", bandwidth=(R["hdr"]["a"], R["hdr"]["b"]), tol=0).fit(
        *load_geyser()
    )
    law = model.predict_dist([case["x"]])[0]
    for level, ends in zip(case["prob"], case["ends"], strict=True):
        assert_allclose(law.hdr(level).ravel(), [end for end in ends if end], atol=1e-3, rtol=0)
    assert abs(law.modes()[law.pdf(law.modes()).argmax()] - case["mode"]) < 0.01
