import numpy as np
import pytest
from condens import demix
from condens._input.scipy_laws import Law
from condens.demix._basis import make_basis
from condens.demix._likelihood import Likelihood
from condens.demix._sample import bin_sample
from numpy.testing import assert_allclose
from scipy import stats
from scipy.integrate import quad
from scipy.optimize import brentq, minimize_scalar

from tests.support.demix_designs import DESIGNS

HALVES = np.array([0.5, 0.5])


def likelihood(design, x, size, cells=256, table_size=2049):
    sample = bin_sample(np.sort(x), Law(design.q), design.x_range, cells)
    basis = make_basis(design.family, design.support, size)
    return Likelihood(sample, basis.cover(sample.nodes, table_size))


def gradient(point):
    return -point.system.rows.T @ point.system.residuals(point.masses)


def information(point):
    return point.system.rows.T @ point.system.rows


def slow_log_likelihood(x, share):
    """Exponential atoms at 0.5 and 2.5, and q = exp(-x) on [0, 5]."""
    xi, masses = np.array([0.5, 2.5]), np.array([share, 1 - share])

    def weight(y):
        return np.exp(brentq(lambda u: np.expm1(u * xi) / xi @ masses - y, -1, 5) * xi) @ masses

    total = quad(lambda y: np.exp(-y) * weight(y), 0, 5)[0]
    return sum(np.log(weight(y) / total) for y in x)


@pytest.mark.parametrize(
    ("fineness", "tolerance"), [((256, 2049), 5e-5), ((20_000, 400_001), 1e-8)]
)
def test_known_values(fineness, tolerance):
    point = likelihood(DESIGNS["E"], np.array([0.2, 0.7, 1.5, 3]), 2, *fineness).at(HALVES)
    assert -point.deviance / 2 == pytest.approx(0.245027860, abs=tolerance)
    assert gradient(point) @ [1, -1] == pytest.approx(0.064887419, abs=20 * tolerance)


def test_known_utility():
    basis, x = make_basis(demix.Exponential(), (0.5, 2.5), 2), np.linspace(0, 5, 500)
    assert basis.market(HALVES, x, basis.cover(x))(1) == pytest.approx(0.583895500, abs=1e-9)


def test_maximum_and_interval_agree_with_a_direct_search():
    x = DESIGNS["E"].sample(400, 0)
    fit = likelihood(DESIGNS["E"], x, 2)
    mix = DESIGNS["E"].fit(x, grid_size=2, penalty=0)
    best = minimize_scalar(lambda share: -slow_log_likelihood(x, share), bounds=(0, 1))
    assert mix.log_likelihood == pytest.approx(-best.fun, abs=2e-3)
    assert -fit.deviance(np.array([0.3, 0.7])) / 2 == pytest.approx(
        slow_log_likelihood(x, 0.3), abs=2e-3
    )
    lower, upper = mix._profile.interval(np.array([1.0, 0]), 0.8)
    assert 0 < lower < best.x < upper < 1
    for end in (lower, upper):
        fall = -best.fun - slow_log_likelihood(x, end)
        assert 2 * fall == pytest.approx(stats.chi2(1).ppf(0.8), abs=0.01)


@pytest.mark.parametrize("name", DESIGNS)
def test_the_gradient_is_that_of_the_deviance(name):
    rng = np.random.default_rng(0)
    fit = likelihood(DESIGNS[name], DESIGNS[name].sample(2000, 0), 30)
    masses, other = rng.dirichlet(np.ones(30), 2)
    step = 1e-6 * (other - masses)
    change = fit.deviance(masses - step) - fit.deviance(masses + step)
    assert gradient(fit.at(masses)) @ step == pytest.approx(change / 4, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "multiplier", "efficiency"),
    [("S", 0.516, 0.87), ("E", 0.943, 0.22), ("M", 1.001, 0.12)],
)
def test_the_slides_iteration_is_not_fisher_scoring(name, multiplier, efficiency):
    design = DESIGNS[name]
    fit = likelihood(design, np.linspace(*design.x_range, 1000), 2)
    nodes = fit.sample.nodes
    drift = -np.ones_like(nodes)
    if name != "E":
        drift = -(1 + np.log(nodes / design.q.median()) / design.q.args[0] ** 2) / nodes

    def equation(truth):
        """Σ (T - E T) along (1, -1), for data that follow `truth` exactly."""
        sample = fit.sample._replace(counts=fit.n * fit.probabilities(truth))
        return gradient(Likelihood(sample, fit.table).at(HALVES, drift)) @ [1, -1]

    step = np.array([1e-5, -1e-5])
    covariance = (equation(HALVES + step) - equation(HALVES - step)) / 2e-5
    of_t, of_s = ([1, -1] @ information(fit.at(HALVES, d)) @ [1, -1] for d in (drift, None))
    assert 1 - covariance / of_t == pytest.approx(multiplier, abs=2e-3)
    assert covariance**2 / (of_t * of_s) == pytest.approx(efficiency, abs=0.01)


def test_binning_keeps_the_count_the_mean_and_an_unbounded_q():
    x = np.sort(np.random.default_rng(0).gamma(0.5, size=5000))
    nodes, counts, masses = bin_sample(x, Law(stats.gamma(0.5)), (0, 1e6))
    assert_allclose([counts.sum(), counts @ nodes], [5000, x.sum()])
    assert_allclose([masses.sum(), masses @ nodes], [1, 0.5], rtol=1e-6)
