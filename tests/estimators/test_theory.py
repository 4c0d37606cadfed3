"""The paper's results, on small samples."""

import numpy as np
import pytest

from tests.support import theory as study


def test_biases_and_tilt_approach_the_papers_formulas():
    coarse, fine = study.interior(0.4), study.interior(0.1)
    for name in coarse.keys() - {"h"}:
        assert 0.7 < coarse[name] < 0.85
        assert 0.97 < fine[name] < 1


def test_only_nw_has_the_bias_of_an_uneven_design():
    h, x, y = 0.1, 1.0, np.linspace(-2, 4, 31)
    extra = study.design_bias(h, x, y)
    nw, rnw = (
        study.bias(study.limit(h, x, method=method), x, y) - study.theorem_bias(h, x, y)
        for method in ("nw", "rnw")
    )
    assert np.abs(nw - extra).max() < 0.05 * extra.max()
    assert np.abs(rnw).max() < 0.05 * extra.max()


@pytest.mark.parametrize(
    ("name", "depth", "order"),
    [
        ("NW", 0.25, 1),
        ("NW", 1, 1),
        ("local linear", 0, 2),
        ("RNW, no guard", 0.25, 2),
        ("RNW", 0.25, 1),
        ("RNW", 1, 2),
    ],
)
def test_order_of_the_bias_at_an_edge(name, depth, order):
    assert study.boundary_order(name, depth, h=0.08) == pytest.approx(order, abs=0.15)


def test_the_variance_rises_towards_the_theorems():
    assert 0.5 < study.variance_ratio(0.3, 800) < 0.75 < study.variance_ratio(0.05, 800) < 1.05


def test_errors_on_an_autoregression_are_normal():
    limit = study.normal_limit(10_000, 400)
    assert abs(limit["mean"]) < 0.15
    assert 0.75 < limit["sd"] < 1
    assert abs(limit["skewness"]) < 0.35
