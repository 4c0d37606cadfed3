"""The right answers for the kinds of input on which benches/robustness/fuzz.py has found faults."""

import numpy as np
import pytest
from condens import AdaptiveConditionalKDE, ConditionalKDE, biased, compat, demix, lagged
from numpy.testing import assert_allclose, assert_array_equal

X, Y = np.random.default_rng(0).standard_normal((2, 40))


@pytest.mark.parametrize("kernel", ["gaussian", "uniform"])
def test_a_kernel_narrower_than_rounding_is_a_point_mass(kernel):
    y = np.array([-1e17, 3e16, 5e16, 1e17])
    model = ConditionalKDE(bandwidth=(1, 1e-20), kernel=kernel).fit(np.zeros(4), y)
    law = model.predict_dist([0])[0]
    assert_allclose(law.ppf([0.1, 0.2, 0.3, 0.45, 0.55, 0.7, 0.8, 0.9]), y.repeat(2), rtol=1e-15)
    assert_allclose([law.expect(), law.expect(np.square)], [y.mean(), (y * y).mean()])
    assert_allclose(law.crps(0), abs(y).mean() - abs(y - y[:, None]).mean() / 2)
    assert_allclose(law.modes(), y, rtol=1e-15)
    assert_allclose(law.hdr(0.99), np.c_[y, y], rtol=1e-15)


def test_a_variance_keeps_a_bandwidth_narrower_than_rounding():
    model = ConditionalKDE("nw", bandwidth=(1e-6, 1e-50)).fit(X, Y)
    assert_allclose(model.predict_dist(X).std(), 1e-50)


@pytest.mark.parametrize(
    "fit",
    [
        ConditionalKDE().fit,
        lambda x, y: ConditionalKDE(bandwidth="plug_in").fit(y, x),
        lambda x, y: AdaptiveConditionalKDE().fit(y, x),
        lambda x, y: compat.KDEMultivariate([x, y], "cc", "cv_ml"),
        lambda x, y: biased.density_ratio([x[:20], x[20:]]),
        lambda x, y: demix.smooth_inverse_utility(abs(x), y),
    ],
)
def test_a_column_whose_squares_vanish_is_refused(fit):
    with pytest.raises(ValueError, match=r"varies .*[Rr]escale it"):
        fit(1e-200 * X, Y)


def test_a_criterion_that_overflows_is_refused():
    density = compat.KDEMultivariate([X, Y, X * Y] * np.array(1e-120), "ccc")
    with pytest.raises(ValueError, match="product of the bandwidths"):
        density.imse(density.bw)


@pytest.mark.parametrize("kind", [np.int8, np.uint64])
def test_a_horizon_may_be_any_type_of_integer(kind):
    past, future = lagged(np.arange(300), kind(2), kind(127))
    assert_array_equal(future, np.arange(128, 300))
    assert_array_equal(future - past[:, 0], 127)


@pytest.mark.parametrize("estimator", [ConditionalKDE, AdaptiveConditionalKDE])
def test_a_row_with_nearly_all_the_weight_keeps_the_mass_whole(estimator):
    law = estimator().fit([1, 1], [9, 7], [1e-60, 1]).predict_dist([1])
    assert_allclose(law.expect(np.ones_like), 1, atol=1e-3)


def test_expect_does_not_chase_rounding():
    law, calls = ConditionalKDE(bandwidth=(1, 0.1)).fit(X, Y + 1e9).predict_dist([0]), []
    assert_allclose(
        law.expect(lambda y: calls.append(y.size) or y - 1e9), law.mean() - 1e9, 0, 1e-5
    )
    assert sum(calls) < 10_000


def test_a_covariance_that_overflows_is_refused():
    with pytest.raises(ValueError, match="psi reaches"):
        demix.smooth_inverse_utility(1e-40 * abs(X), 1e135 * Y)


def test_a_curve_whose_squares_overflow_is_refused():
    with pytest.raises(ValueError, match="psi reaches"):
        demix.smooth_inverse_utility(abs(X), 1e160 * Y)


def test_a_kernel_narrower_than_a_double_is_whole_at_a_bound():
    model = ConditionalKDE(bandwidth=(1, 1e-60), y_bounds=(-2, 0)).fit([0, 1, 2], [-2, -1, 0])
    assert model.predict_dist([1]).expect(np.ones_like) == pytest.approx([1])


def test_bins_keep_a_kernel_that_is_narrower_than_a_double():
    x, y = np.random.default_rng(0).random(6000), np.r_[2e9, np.full(5999, 1e9)]
    dist = ConditionalKDE("nw", bandwidth=(0.3, 1e-12)).fit(x, y).predict_dist([0.5])
    assert dist.pdf(1e9) == pytest.approx([1e12 / np.sqrt(2 * np.pi)], rel=1e-3)


def test_the_largest_responses_can_be_extrapolated():
    dist = AdaptiveConditionalKDE().fit(X, 1e148 * (X + Y)).predict_dist([1e50])
    assert np.isfinite([dist.median(), dist.std()]).all()
