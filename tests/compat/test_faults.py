"""Right answers and clear errors, where statsmodels gives neither."""

import copy
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from condens.compat import EstimatorSettings, KDEMultivariate, KDEMultivariateConditional
from scipy.special import logsumexp
from scipy.stats import norm

from tests.support import oracle

X = np.arange(6.0)
Y = np.array([0.1, 0.9, 2.3, 2.8, 4.4, 4.9])


def model(y=Y, x=X, dep_type="c", indep_type="c", bw=(0.5, 0.5), **options):
    return KDEMultivariateConditional(y, x, dep_type, indep_type, bw, **options)


def log_likelihood(y, h_y, log_weights):
    log_weights = np.where(np.eye(len(y), dtype=bool), -np.inf, log_weights)
    log_weights -= log_weights.max(axis=1, keepdims=True)
    joint = log_weights + norm.logpdf(y[:, None], y, h_y)
    return (logsumexp(joint, axis=1) - logsumexp(log_weights, axis=1)).sum()


@pytest.mark.parametrize("method", ["nw", "rnw"])
@pytest.mark.parametrize("x", [60, 1000, 1e200, np.inf, -1e9])
def test_far_from_the_data_the_nearest_row_decides(x, method):
    nearest = norm(Y[-1] if x > 0 else Y[0], 0.5)
    assert model(method=method).pdf([4], [x]) == pytest.approx(nearest.pdf(4), 1e-9)
    assert model(method=method).cdf([4], [x]) == pytest.approx([nearest.cdf(4)], 1e-9)


def test_infinite_and_missing_points():
    y = [-np.inf, np.inf, np.nan]
    for fitted, x in (model(), [[1, 1, 1]]), (KDEMultivariate(Y, "c"), []):
        np.testing.assert_array_equal(fitted.pdf(y, *x), [0, 0, np.nan])
        np.testing.assert_allclose(fitted.cdf(y, *x), [0, 1, np.nan], rtol=1e-14)
    assert model().pdf([], []).shape == (0,)
    assert model().pdf(2, 2) == model().pdf([2], [2])


@pytest.mark.parametrize(("outlier", "h_x"), [(60, 0.5), (5, 1e-10), (1e5, 3)])
def test_the_log_likelihood_does_not_underflow(outlier, h_x):
    y = np.append(Y[:-1], outlier)
    expected = -log_likelihood(y, 0.5, -0.5 * ((X[:, None] - X) / h_x) ** 2)
    assert model(y).loo_likelihood([0.5, h_x], np.log) == pytest.approx(expected, 1e-11)


def test_levels_are_counted_on_all_rows():
    x = np.array([0, 0, 0, 0, 0, 1])
    expected = -log_likelihood(Y, 0.5, np.log(np.where(x[:, None] == x, 0.8, 0.2)))
    fitted = model(x=x, indep_type="u", bw=[0.5, 0.2])
    assert fitted.loo_likelihood(fitted.bw, np.log) == pytest.approx(expected, 1e-11)

    y = np.array([0, 0, 1, 1, 1, 2])
    weights = norm.pdf(X[:, None], X) * (1 - np.eye(6))
    masses = weights / weights.sum(axis=1)[:, None] @ np.where(y[:, None] == range(3), 0.7, 0.15)
    expected = (masses**2).sum() / 6 - 2 * masses[range(6), y].mean()
    assert model(y, dep_type="u").imse([0.3, 1]) == pytest.approx(expected, 1e-11)


@pytest.mark.parametrize("offset", [0, 0.3])
def test_an_ordered_cdf_adds_up_every_whole_step(offset):
    fitted = model(np.array([0, 0, 1, 1, 5, 5]) + offset, dep_type="o", bw=[0.5, 1])
    y, x = np.arange(-60, 61) + offset, np.full(121, 2)
    cdf = fitted.cdf(y, x)
    np.testing.assert_allclose(cdf, fitted.pdf(y, x).cumsum(), atol=1e-12)
    np.testing.assert_allclose(fitted.cdf(y + 0.5, x), cdf, atol=1e-12)
    assert cdf[-1] == pytest.approx(1, 1e-12)


def test_a_joint_cdf_adds_up_the_density():
    rng = np.random.default_rng(0)
    fitted = KDEMultivariate(rng.integers(0, 3, (30, 2)) + np.array([0, 0.5]), "ou", [0.3, 0.4])
    grid = np.stack(np.meshgrid(np.arange(-30, 9), [0.5, 1.5, 2.5], indexing="ij"), -1)
    pdf, cdf = (f(grid.reshape(-1, 2)).reshape(-1, 3) for f in (fitted.pdf, fitted.cdf))
    np.testing.assert_allclose(cdf, pdf.cumsum(0).cumsum(1), atol=1e-12)


@pytest.mark.parametrize(("kind", "levels"), [("u", [0, 50]), ("o", range(-2000, 2000))])
def test_a_rules_discrete_bandwidth_is_clipped(kind, levels):
    with pytest.warns(UserWarning, match="column 0 of endog.*clipped") as caught:
        fitted = model([0, 0, 0, 50, 50, 50], dep_type=kind, bw="normal_reference")
    assert caught[0].filename == __file__
    masses = fitted.pdf(levels, np.ones(len(levels)))
    assert 0 < fitted.bw[0] < 1
    assert masses.min() >= 0
    assert masses.sum() == pytest.approx(1)


def test_a_clipped_predictor_is_usable():
    with pytest.warns(UserWarning, match="column 0 of exog"):
        fitted = model(x=10 * X, indep_type="o", bw=None)
    weights = np.where(X == 2, 2, 1) / 7
    assert fitted.bw[1] == 1
    assert fitted.pdf([2], [20]) == pytest.approx(weights @ norm.pdf(2, Y, fitted.bw[0]))


@pytest.mark.parametrize("kind", "cou")
@pytest.mark.parametrize("rule", ["normal_reference", "cv_ml", "cv_ls"])
def test_a_constant_predictor_is_ignored(kind, rule):
    fitted = model(x=[0.7] * 6, indep_type=kind, bw=rule)
    expected = norm.pdf(2, Y, fitted.bw[0]).mean()
    assert fitted.pdf([2, 2], [0.7, 9]) == pytest.approx([expected] * 2)
    assert model(x=[0.7] * 6, indep_type=kind, bw=fitted.bw).pdf(2, 1) == pytest.approx(expected)


@pytest.mark.parametrize("kind", "ou")
@pytest.mark.parametrize("rule", ["normal_reference", "cv_ml", "cv_ls"])
def test_a_constant_discrete_response_is_certain(kind, rule):
    assert model([3] * 6, dep_type=kind, bw=rule).pdf([3, 4], [1, 1]) == pytest.approx([1, 0])
    assert KDEMultivariate([3] * 6, kind, rule).cdf([2, 3]) == pytest.approx([0, 1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [np.nan, *Y[1:]]}, r"column 0 of endog has a missing value \(NaN\) in row 0"),
        ({"y": np.ma.masked_less(Y, 0.5)}, "endog has a missing value"),
        ({"x": [*X[:5], None]}, "exog has a missing value"),
        ({"x": pd.array([*X[:5], None], "Int64")}, "exog has a missing value"),
        ({"x": [*X[:5], np.inf]}, "exog has infinity"),
        ({"x": list("abcabc"), "indep_type": "u"}, "exog must hold real numbers"),
        ({"x": X + 1j}, "exog must hold real numbers"),
        ({"x": X[:5]}, "endog and exog differ in length: 6 and 5"),
        ({"y": [1], "x": [1]}, "at least 2"),
        ({"y": [0.7] * 6, "bw": "cv_ml"}, "column 0 of endog is constant"),
        ({"x": np.c_[X, X]}, r"indep_type describes 1 column\(s\), but exog has 2"),
        ({"indep_type": "x"}, "indep_type must have a letter"),
        ({"bw": "cvml"}, "'normal_reference', 'cv_ml', 'cv_ls', not 'cvml'"),
        ({"bw": [0.5] * 3}, r"bw has 3 value\(s\) for 2"),
        ({"bw": [-0.5, 0.5]}, r"bw\[0\], for column 0 of endog, must be positive"),
        ({"bw": [0.5, 0]}, "exog, must be positive"),
        ({"bw": [0.5, np.nan]}, "exog, must be positive"),
        ({"bw": [np.inf, 1]}, "finite"),
        ({"bw": [1e-200, 1]}, "at least"),
        ({"bw": [1, 1.5], "indep_type": "u"}, "from 0 to 1"),
        ({"bw": [1, 1], "dep_type": "o"}, "under 1"),
        ({"method": "ll"}, "method must be one of 'nw', 'rnw'"),
        ({"defaults": EstimatorSettings(n_jobs=0)}, "n_jobs"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        model(**arguments)


def test_bad_input_to_a_fitted_model_is_named():
    with pytest.raises(ValueError, match="endog_predict and exog_predict differ in length"):
        model().pdf([1, 2], [1])
    with pytest.raises(ValueError, match="must be positive"):
        model().imse([0.5, -1])
    with pytest.raises(ValueError, match="observations must be larger"):
        KDEMultivariate(np.eye(2), "cc")


def test_collinear_columns_just_work():
    fitted = KDEMultivariate([X, 2 * X], "cc", [1, 1])
    assert fitted.pdf([1, 2]) == pytest.approx((norm.pdf(1, X) * norm.pdf(2, 2 * X)).mean())


@pytest.mark.parametrize("d", [1, 3])
def test_reweighting(d):
    x, y = oracle.simulate(150, d)
    fitted = model(y, x, indep_type="c" * d, bw=[0.3] + [0.6] * d, method="rnw")
    weights = np.array([oracle.weights(x, point, 0.6, "rnw") for point in x[:5]])
    for name in "pdf", "cdf":
        expected = (weights * getattr(norm, name)(y[:5, None], y, 0.3)).sum(axis=1)
        np.testing.assert_allclose(getattr(fitted, name)(y[:5], x[:5]), expected, rtol=1e-8)


def test_points_that_share_an_x_and_threads_change_nothing():
    x, y = oracle.simulate(2000, 1)
    one, two = (model(y, x, bw=[0.1, 0.1], defaults=EstimatorSettings(n_jobs=k)) for k in (1, 2))
    grid = [axis.ravel() for axis in np.meshgrid(np.linspace(-5, 5, 40), [0, 1, -2], indexing="ij")]
    np.testing.assert_array_equal(one.pdf(*grid), two.pdf(*grid))
    np.testing.assert_allclose(one.pdf(*grid), list(map(one.pdf, *grid)), rtol=1e-9)


def test_the_callers_arrays_are_neither_changed_nor_kept():
    y, bw, points = Y.copy(), np.array([0.5, 0.5]), np.array([-0.5, 1.5])
    fitted = model(y, bw=bw)
    y[:], bw[:] = 0, 9
    assert fitted.pdf(2, 2) == model().pdf(2, 2)
    KDEMultivariate(X, "u", [0.1]).cdf(points)
    assert points.tolist() == [-0.5, 1.5]


def test_copies_and_pickles():
    for fitted in model(bw="cv_ml", method="rnw"), KDEMultivariate([X, Y], "uc", [0.2, 1]):
        expected, saved = fitted.pdf(), pickle.dumps(fitted)
        assert saved.count(b"condens") == 1
        for twin in pickle.loads(saved), copy.deepcopy(fitted):
            np.testing.assert_array_equal(twin.pdf(), expected)
            assert repr(twin) == repr(fitted)


def test_random_states_are_accepted_in_silence():
    with warnings.catch_warnings(action="error"):
        for options in {}, {"rng": np.random.RandomState(0)}, {"seed": 1}:
            assert model(**options).pdf(2, 2) == model().pdf(2, 2)


def test_it_imports_nothing_heavy():
    script = (
        "import sys; from condens.compat import KDEMultivariate as K; K([1, 2, 4], 'c').pdf();"
        "print({'scipy', 'sklearn', 'statsmodels', 'narwhals', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
