import re

import numpy as np
import pandas as pd
import pytest
from condens import ConvergenceWarning, NotIdentifiedError, biased
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize
from scipy.special import log_softmax
from statsmodels.discrete.discrete_model import Logit, MNLogit

from tests.support.biased_designs import detection_log_weights, detection_samples

# R's `infert` data (Trichopoulos et al. 1976): counts by spontaneous and induced abortions.
INFERT = [[60, 33, 20, 25, 11, 4, 11, 1, 0], [7, 12, 9, 22, 5, 4, 18, 6, 0]]


def second_sample(log_weight):
    """Log weights for a fair sample and one more."""
    return lambda x, theta: np.column_stack([np.zeros(len(x)), log_weight(x, theta)])


def tilt_model(samples):
    count, width = len(samples), np.shape(samples[0])[1]

    def log_weights(x, theta):
        return x @ np.vstack([np.zeros(width), theta.reshape(-1, width)]).T

    return biased.selection_model(samples, log_weights, np.zeros((count - 1) * width))


both_routes = pytest.mark.parametrize("model", [biased.density_ratio, tilt_model])


@both_routes
def test_infert_known_answer(model):
    fit = model([np.repeat(list(np.ndindex(3, 3)), counts, axis=0) for counts in INFERT])
    assert_allclose(fit.params, [1.1972050353, 0.4181293950], atol=1e-9)
    assert_allclose(fit.se, [0.2116432846, 0.2056274565], atol=1e-9)
    ratio = fit.log_ratio(0, 1)
    assert_allclose([ratio.value, ratio.se], [-1.0207552052, 0.2314294035], atol=1e-9)
    assert fit.loglik == pytest.approx(-139.8059894169, abs=1e-9)


@pytest.mark.parametrize("sizes", [(40, 25), (20_000, 3000), (300, 200, 400)])
def test_agrees_with_logistic_regression(sizes):
    rng = np.random.default_rng(0)
    samples = [rng.normal(k / 2, size=(n, 3)) * [1, 10, 0.1] + 3 for k, n in enumerate(sizes)]
    fit = biased.density_ratio(samples)
    labels, exog = np.repeat(range(len(sizes)), sizes), np.insert(np.vstack(samples), 0, 1, 1)
    logit = (Logit if len(sizes) == 2 else MNLogit)(labels, exog).fit(disp=False)
    assert_allclose(fit.params, logit.params[1:].T.ravel(), rtol=1e-9)
    assert_allclose(fit.se, logit.bse[1:].T.ravel(), rtol=1e-9)
    assert_allclose(fit.pvalues, logit.pvalues[1:].T.ravel(), atol=1e-9)
    intervals = np.reshape(logit.conf_int(0.1), (-1, 4, 2))[:, 1:].reshape(-1, 2)
    assert_allclose(fit.conf_int(0.9), intervals, rtol=1e-8)


def test_the_two_routes_and_vardi_give_one_population():
    rng = np.random.default_rng(1)
    samples = [rng.normal(k / 2, size=(60 + 10 * k, 2)) for k in range(3)]
    special, general = biased.density_ratio(samples), tilt_model(samples)
    for name in "params", "cov", "masses", "log_normalizers", "overlap", "loglik":
        assert_allclose(getattr(special, name), getattr(general, name), rtol=1e-7, atol=1e-10)
    assert_allclose(special.mean().se, general.mean().se)
    assert special.log_ratio(2, 1).se == pytest.approx(general.log_ratio(2, 1).se)
    slopes = np.append([0, 0], special.params).reshape(3, 2)
    assert_allclose(
        special.masses, biased.vardi(samples, log_weights=lambda x: x @ slopes.T).masses
    )
    # The model fits the features' means exactly, so only the first sample informs them.
    assert_allclose(special.mean().value, samples[0].mean(axis=0))


def test_a_saturated_model_leaves_the_fair_samples_binomial_error():
    mean = biased.density_ratio([[0] * 30 + [1] * 10, [0] * 5 + [1] * 20]).mean()
    assert_allclose([mean.value, mean.se], [0.25, np.sqrt(0.25 * 0.75 / 40)])


@pytest.mark.parametrize(("unit", "origin"), [(1e-12, 0), (1e12, 0), (1, 1.7e9)])
def test_units_and_origins_do_not_matter(unit, origin):
    samples = detection_samples(100, np.random.default_rng(2))
    plain, fit = (
        biased.density_ratio([x * u + o for x in samples]) for u, o in [(1, 0), (unit, origin)]
    )
    assert_allclose(np.array([fit.params, fit.se]) * unit, [plain.params, plain.se], rtol=1e-6)


def test_features():
    samples = detection_samples(100, np.random.default_rng(3))
    fit = biased.density_ratio(samples, features=lambda x: np.column_stack([x, np.log(x)]))
    expanded = biased.density_ratio([np.column_stack([x, np.log(x)]) for x in samples])
    assert_allclose(fit.params, expanded.params)
    assert fit.points.shape == (200,)


@both_routes
@pytest.mark.parametrize(
    "samples",
    [
        [[1, 2, 3], [4, 5, 6]],
        [[1, 2, 3], [3, 4, 5]],
        [[1, 2, 4], [2, 3, 3], [7, 8]],
        [[0] * 6000, [0] * 6000 + [1]],
        [[0, 0, 1, 1], [0, 0, 0]],
        [[0] * 20_000, [0, 0, 1]],
    ],
    ids=[
        "complete",
        "with a tie",
        "one sample of three",
        "one rare row",
        "baseline only",
        "unequal",
    ],
)
def test_separation(model, samples):
    with pytest.raises(biased.SeparationError, match="separated"):
        model([np.reshape(sample, (-1, 1)) for sample in samples])


@both_routes
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1)), min_size=8, max_size=8))
def test_separation_agrees_with_a_linear_programme(model, rows):
    exog = np.insert(np.array(rows, float), 0, 1, axis=1)
    assume(np.linalg.matrix_rank(exog) == 3)
    margins = exog * np.repeat([-1, 1], 4)[:, None]
    if optimize.linprog(-margins.sum(axis=0), -margins, np.zeros(8), bounds=(-1, 1)).fun < -1e-9:
        with pytest.raises(biased.SeparationError):
            model([rows[:4], rows[4:]])
    else:
        assert np.abs(model([rows[:4], rows[4:]]).params).max() < 10


def test_a_rare_feature_that_both_samples_have_is_not_separation():
    fit = biased.density_ratio([[0] * 9000 + [1], [0] * 9000 + [1, 1]])
    assert fit.params == pytest.approx(np.log(2))


@pytest.mark.parametrize(
    ("features", "culprits"),
    [
        (lambda x: np.column_stack([x, x**2, 0.1 * x + 1]), "'T0', 'T2' is constant"),
        (lambda x: np.column_stack([x, np.full_like(x, 0.1)]), "of 'T1' is constant"),
        (lambda x: np.column_stack([x, x / 3]).astype(np.float32), "'T0', 'T1'"),
    ],
)
def test_collinearity_names_the_columns(features, culprits):
    with pytest.raises(biased.CollinearityError, match=culprits):
        biased.density_ratio(detection_samples(50, np.random.default_rng(4)), features)


@pytest.mark.parametrize("start", [-8, -2, 0, 3])
def test_agrees_with_a_direct_search(start):
    samples = detection_samples(400, np.random.default_rng(5))
    x, labels = np.concatenate(samples), np.repeat([0, 1], 400)

    def minus_loglik(params):
        logits = detection_log_weights(x, params) + np.array([0, params[1]])
        return -log_softmax(logits, axis=1)[np.arange(800), labels].sum()

    direct = optimize.minimize(minus_loglik, [0, 0], method="Nelder-Mead", tol=1e-9)
    fit = biased.selection_model(samples, detection_log_weights, start)
    assert_allclose([*fit.params, -fit.log_ratio(1).value], direct.x, atol=1e-5)


@pytest.mark.parametrize("unit", [1e-7, 1, 1e7])
@pytest.mark.parametrize("start", [0.01, 20])
def test_numerical_derivatives_in_any_unit(unit, start):
    samples = [x * unit for x in detection_samples(400, np.random.default_rng(5))]
    log_weights = second_sample(lambda x, theta: np.log(1 - np.exp(-theta * x)))
    derivative = second_sample(lambda x, theta: x / np.expm1(theta * x))
    exact = biased.selection_model(
        samples, log_weights, 1 / unit, lambda *a: derivative(*a)[..., None]
    )
    fit = biased.selection_model(samples, log_weights, {"rate": start / unit})
    assert_allclose([fit.params, fit.se], [exact.params, exact.se], rtol=1e-6)
    assert fit.param_names == ["rate"]


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_a_wrong_jac_is_refused(precision):
    def fit(derivative):
        power = second_sample(lambda x, theta: (theta * np.log(x)).astype(precision))
        jac = second_sample(derivative)
        start = pd.Series({"power": 0})
        return biased.selection_model(samples, power, start, lambda *a: jac(*a)[..., None])

    samples = detection_samples(200, np.random.default_rng(5))
    assert_allclose(fit(lambda x, _: np.log(x)).se, biased.density_ratio(samples, np.log).se, 1e-5)
    for wrong in lambda x, _: 2 * np.log(x), lambda x, theta: x**theta * np.log(x):
        with pytest.raises(ValueError, match="not the derivative of log_weights in 'power'"):
            fit(wrong)


def test_numerical_derivatives_far_from_zero():
    samples = [x[:, None] + 1e5 for x in detection_samples(400, np.random.default_rng(5))]
    fit, exact = tilt_model(samples), biased.density_ratio(samples)
    assert_allclose([fit.params, fit.se], [exact.params, exact.se], rtol=1e-4)


def test_the_normalizer_of_a_truncated_sample_follows_the_parameters():
    rng = np.random.default_rng(6)
    samples = [rng.exponential(2, 3000), 4 + rng.exponential(4, 3000)]
    log_weights = second_sample(lambda x, theta: theta * x + np.log(x > 4))
    fit = biased.selection_model(samples, log_weights, [0])
    assert abs(fit.params[0] - 0.25) < 3 * fit.se[0]
    normalizer = fit.mean(lambda x: np.exp(fit.params * x) * (x > 4)).value
    assert fit.log_normalizers[1] == pytest.approx(np.log(normalizer))


@pytest.mark.parametrize(
    ("log_weights", "start"),
    [
        (lambda x, theta: np.column_stack([theta * x, theta * x + np.log(x)]), [1]),
        (second_sample(lambda x, theta: theta + np.log(x)), [1]),
        (second_sample(lambda x, theta: (theta[0] + theta[1]) * x), [0, 0]),
        (second_sample(lambda x, theta: theta[0] * x), [0, 0]),
        (second_sample(lambda x, theta: np.log(x > theta)), [0]),
    ],
    ids=["common factor", "constant", "only a sum", "unused", "a step"],
)
def test_parameters_that_are_not_identified(log_weights, start):
    samples = detection_samples(100, np.random.default_rng(7))
    with pytest.raises(NotIdentifiedError, match="not identified"):
        biased.selection_model(samples, log_weights, start)


@both_routes
def test_one_sample_identifies_nothing(model):
    with pytest.raises(NotIdentifiedError, match="one sample"):
        model([[[1], [2], [3]]])


@pytest.mark.parametrize(
    "log_weights",
    [detection_log_weights, second_sample(lambda x, theta: np.log(1 - np.exp(-theta * x)))],
)
def test_a_likelihood_that_rises_to_a_plateau_is_a_failure(log_weights):
    with pytest.raises(biased.SeparationError, match="ran off"):
        biased.selection_model([[1, 2, 3, 4], [0.5, 1.5, 2.5]], log_weights, [1])


def test_a_search_that_meets_a_wall_warns():
    samples = detection_samples(200, np.random.default_rng(8))
    log_weights = second_sample(lambda x, theta: x * (theta if theta < 0.1 else np.nan))
    with pytest.warns(ConvergenceWarning):
        fit = biased.selection_model(samples, log_weights, [0])
    assert fit.params == pytest.approx(0.1, abs=1e-4)


def test_the_start_is_checked():
    samples = [[1, 2], [3.5, 6]]
    with pytest.raises(ValueError, match="NaN or infinite at start"):
        biased.selection_model(samples, second_sample(lambda x, theta: np.log(theta * x)), [-1])
    with pytest.raises(biased.SupportError):
        biased.selection_model(samples, second_sample(lambda x, theta: np.log(theta * x)), [0])
    with pytest.raises(biased.OverlapError):
        biased.selection_model(samples, second_sample(lambda x, t: t * x + np.log(x > 3)), [0])
    with pytest.raises(ValueError, match=r"jac must give an array of shape \(4, 2, 1\)"):
        biased.selection_model(samples, detection_log_weights, [0], jac=lambda x, theta: x)


def test_any_sample_can_be_the_baseline():
    rng = np.random.default_rng(0)
    groups = {
        "case": rng.normal(1, 1, 300),
        "control": rng.normal(size=200),
        "mild": rng.normal(0.5, 1, 100),
    }
    fit = biased.density_ratio(groups, np.concatenate([*groups.values()]), baseline="control")
    expected = biased.density_ratio({key: groups[key] for key in ("control", "case", "mild")})
    assert_allclose([fit.params, fit.se], [expected.params, expected.se])
    assert fit.param_names == ["case: T", "mild: T"]
    assert_allclose(fit.masses[300:500], expected.masses[:200])
    assert_allclose(fit.mean().conf_int(), expected.mean().conf_int())
    assert_allclose(fit.log_ratio("case").conf_int(), expected.log_ratio("case").conf_int())
    assert re.search("Baseline: +control", str(fit.summary()))
    with pytest.raises(ValueError, match=r"one of the samples, \['case'"):
        biased.density_ratio(groups, baseline="Control")
