from decimal import Decimal, localcontext

import numpy as np
import pandas as pd
import pytest
from condens import NotIdentifiedError, biased
from condens.biased._designs import read_design
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLM

from tests.support.biased_designs import BAITS, PREFERENCE, catch

U = np.array([0.1, 0.4, 0.5, 0.7, 0.9])
Z = np.column_stack([np.ones(5), np.arange(-2, 3)])
UNIFORM, THREE = stats.uniform(), BAITS["uniform on {0, 0.5, 1}"]


def cumulants(distribution, t):
    design, _ = read_design(distribution, np.empty(0), None)
    log_mgf, mean, variance = design.cumulants(np.array(t, dtype=float))
    return np.array([log_mgf + design.centre * np.array(t), mean + design.centre, variance])


def test_uniform_cumulants_known_answer():
    log_mgf, mean, variance = cumulants(UNIFORM, [1, 1e-9, 710])
    assert_allclose([log_mgf[0], variance[0]], [0.5413248546129181, 0.07932640579220768], 1e-15)
    assert_allclose(mean, [0.5819767068693265, 0.5000000000833333, 0.9985915492957746], 1e-15)


def test_uniform_cumulants_against_eighty_digits():
    for t in [*np.geomspace(1e-15, 1e5, 41), 1.999, 2.001, -1e-9, -1.5, -3, -40]:
        with localcontext(prec=80):
            s = Decimal(t)
            e = s.exp()
            exact = [((e - 1) / s).ln(), e / (e - 1) - 1 / s, 1 / s**2 - e / (e - 1) ** 2]
        assert_allclose(cumulants(UNIFORM, [t]).ravel(), np.array(exact, float), rtol=4e-15)


@pytest.mark.parametrize(("a", "b"), [(2, 3), (0.5, 0.5), (0.3, 4), (200, 300)])
def test_beta_cumulants_are_kummers_function(a, b):
    t = np.array([-600, -30, -1, 0, 0.01, 2.5, 70, 600])
    mgf = special.hyp1f1(a, a + b, t)
    mean = a / (a + b) * special.hyp1f1(a + 1, a + b + 1, t) / mgf
    second = a * (a + 1) / ((a + b) * (a + b + 1)) * special.hyp1f1(a + 2, a + b + 2, t) / mgf
    expected = [np.log(mgf), mean, second - mean**2]
    assert_allclose(cumulants(stats.beta(a, b), t), expected, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize(
    ("design", "breaks"),
    [
        (stats.triang(0.3), [0.3]),
        (stats.rv_histogram(([1, 0, 3], [0, 0.3, 0.61, 1]), density=True), [0.3, 0.61]),
        (stats.truncate(stats.Normal(mu=0.4, sigma=0.02), 0, 1), [0.3, 0.4, 0.5]),
    ],
)
def test_kinks_gaps_and_narrow_peaks(design, breaks):
    t = np.array([-40, 0.3, 9])
    moments, _ = integrate.quad_vec(
        lambda u: np.outer([1, u, u**2], np.exp(t * u) * design.pdf(u)), 0, 1, points=breaks
    )
    mean = moments[1] / moments[0]
    expected = [np.log(moments[0]), mean, moments[2] / moments[0] - mean**2]
    assert_allclose(cumulants(design, t), expected, rtol=1e-8)


@pytest.mark.parametrize("design", [UNIFORM, stats.Uniform(a=0, b=1), stats.beta(1, 1)])
def test_uniform_known_answer(design):
    for fit in (
        biased.bait_model(U, Z, design),
        biased.bait_model(U, Z[:, 1], design, intercept=True),
    ):
        assert_allclose(fit.params, [0.4453247923, 3.4284313913], atol=1e-9)
        assert_allclose(fit.se, [2.1183151448, 1.9524241429], atol=1e-9)
        assert fit.masses[0] == pytest.approx(0.6148337575, abs=1e-9)


@pytest.mark.parametrize(
    "design", [stats.norm(0.5, 0.25), stats.Normal(mu=0.5, sigma=0.25), stats.Normal() / 4 + 0.5]
)
def test_normal_known_answer(design):
    fit = biased.bait_model(U, Z, design)
    assert_allclose(fit.params, [0.32, 3.04])
    assert_allclose(fit.cov, 16 * np.linalg.inv(Z.T @ Z), atol=1e-12)


def test_separation_known_answer():
    with pytest.raises(biased.SeparationError, match="separated"):
        biased.bait_model([0, 0, 0.5, 1, 1], Z, THREE)
    u = np.array([0, 0.5, 0.5, 1, 1])
    chances = special.softmax(np.outer(Z @ biased.bait_model(u, Z, THREE).params, [0, 0.5, 1]), 1)
    assert_allclose(Z.T @ (u - chances @ [0, 0.5, 1]), 0, atol=1e-9)


@pytest.mark.parametrize("design", [UNIFORM, THREE, stats.beta(2, 3)])
@given(st.lists(st.sampled_from([0, 0, 0.5, 1, 1]), min_size=5, max_size=5))
def test_separation_agrees_with_a_linear_programme(design, u):
    sides = np.sign(np.array(u) - 0.5)
    margins = Z * sides[:, None]
    programme = optimize.linprog(
        -margins.sum(axis=0), -margins, np.zeros(5), Z * (sides == 0)[:, None], np.zeros(5), (-1, 1)
    )
    if programme.fun < -1e-9:
        with pytest.raises(biased.SeparationError):
            biased.bait_model(u, Z, design)
    else:
        assert np.abs(biased.bait_model(u, Z, design).params).max() < 100


@pytest.mark.parametrize("size", [60, 12_000])
def test_two_baits_are_logistic_regression_and_poisson_baits_poisson_regression(size):
    rng = np.random.default_rng(0)
    traits = np.column_stack([np.ones(size), rng.normal(size=(size, 2))])
    t = traits @ [0.3, 1, -0.5]
    heads, counts = rng.random(size) < special.expit(t), rng.poisson(np.exp(t))
    poisson = {
        "design": stats.poisson(1),
        "cumulants": lambda t: (np.expm1(t), np.exp(t), np.exp(t)),
    }
    for u, options, family in [
        (heads, {"design": stats.bernoulli(0.5)}, families.Binomial()),
        (counts, poisson, families.Poisson()),
    ]:
        fit, glm = (
            biased.bait_model(u, traits, **options),
            GLM(u, traits, family).fit(method="newton"),
        )
        assert_allclose([fit.params, fit.se], [glm.params, glm.bse], rtol=1e-8)


def test_a_step_outside_the_cumulants_domain_is_taken_back():
    def exponential(t):
        return -np.log(1 - t), 1 / (1 - t), 1 / (1 - t) ** 2

    fit = biased.bait_model([5, 20, 35], np.ones(3), stats.expon(), cumulants=exponential)
    assert fit.params == pytest.approx(1 - 1 / 20)


@pytest.mark.parametrize("design", BAITS.values(), ids=list(BAITS))
def test_recovers_the_preference_and_the_population(design):
    fit = biased.bait_model(*catch(design, 12_000, np.random.default_rng(1)), design)
    assert np.all(np.abs(fit.params - PREFERENCE) < 3.5 * fit.se)
    assert np.all(np.abs(fit.mean().value - [1, 0.5, 0]) <= 3.5 * fit.mean().se)


def test_the_means_error_follows_the_delta_method():
    def mean_at(f):
        t = Z @ f
        return np.average(Z[:, 1], weights=t / np.expm1(t))

    fit = biased.bait_model(U, Z, UNIFORM)
    gradient = optimize.approx_fprime(fit.params, mean_at)
    direct = np.sum((fit.masses * (Z[:, 1] - mean_at(fit.params))) ** 2)
    assert fit.mean().se[1] ** 2 == pytest.approx(direct + gradient @ fit.cov @ gradient, rel=1e-6)


@pytest.mark.parametrize("family", [stats.uniform, stats.norm, stats.arcsine])
@pytest.mark.parametrize(("origin", "unit"), [(0, 1e-9), (0, 1e9), (1000, 1)])
def test_the_baits_unit_only_scales_the_preference(family, origin, unit):
    plain = biased.bait_model(U, Z, family())
    fit = biased.bait_model(origin + unit * U, Z, family(origin, unit))
    assert_allclose(np.array([fit.params, fit.se]) * unit, [plain.params, plain.se], rtol=1e-6)


def test_an_extreme_preference_is_not_separation():
    assert biased.bait_model([1e-7, 3e-7], [1, 1], UNIFORM).params == pytest.approx(-5e6)


@pytest.mark.parametrize(
    ("u", "design"),
    [
        (100 * U, UNIFORM),
        (U - 0.1001, stats.beta(2, 3)),
        (U, THREE),
        (U, stats.binom(2, 0.5)),
        (U, stats.rv_histogram(([1, 0, 1], [0, 0.3, 0.6, 1]), density=True)),
    ],
)
def test_baits_outside_the_support(u, design):
    with pytest.raises(biased.SupportError, match="outside the design's support"):
        biased.bait_model(u, Z, design)


@pytest.mark.parametrize(
    "design", [stats.uniform(0.1, 0.8), stats.rv_discrete(values=(U, [0.2] * 5))]
)
def test_rounded_baits_count_as_the_designs_own(design):
    exact = biased.bait_model(U, Z, design).params
    assert_allclose(biased.bait_model(U.astype(np.float32), Z, design).params, exact, rtol=1e-5)
    assert_allclose(biased.bait_model(U + 0.2 - 0.2, Z, design).params, exact)


def test_collinearity_names_the_columns():
    frame = pd.DataFrame({"kg": Z[:, 1], "age": [3, 1, 4, 1, 5], "lb": 2.2 * Z[:, 1]})
    with pytest.raises(biased.CollinearityError, match="'kg', 'lb' is zero"):
        biased.bait_model(U, frame, UNIFORM)
    with pytest.raises(biased.CollinearityError, match="'z0' is constant"):
        biased.bait_model(U, Z, UNIFORM, intercept=True)
    with pytest.raises(biased.CollinearityError):
        biased.bait_model([0.5], [[1, 2]], UNIFORM)


@pytest.mark.parametrize("design", [stats.expon(), stats.t(30), stats.cauchy(), stats.poisson(1)])
def test_other_unbounded_designs_need_their_cumulants(design):
    with pytest.raises(ValueError, match=r"normal or bounded.*cumulants"):
        biased.bait_model(U, Z, design)


def test_one_bait_identifies_nothing():
    with pytest.raises(NotIdentifiedError, match="baits vary"):
        biased.bait_model(np.ones(5), Z, stats.bernoulli(1))
