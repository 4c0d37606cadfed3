"""Everything that starts from the market's inverse utility."""

import pickle
from functools import partial

import numpy as np
import pytest
from condens import NoEstimateError, NotIdentifiedError, demix
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import linprog

from tests.support.demix_designs import DESIGNS

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

S, E, _ = DESIGNS.values()
U = np.linspace(0.03, 1.5, 50)
CUBIC = demix.Power(3).inverse_utility(U[:, None], [0.1, 0.5]) @ [0.25, 0.75]


def noisy(values, sigma, seed=0):
    return values + np.random.default_rng(seed).normal(0, sigma, len(values))


class TestMarketUtility:
    def test_known_utility(self):
        p = stats.Mixture(
            [stats.make_distribution(stats.gamma)(a=a) for a in (1, 2)], weights=[1 / 3, 2 / 3]
        )
        utility = demix.market_utility(p, stats.expon(), anchor=(0, 0, 1))
        x = np.linspace(0, 6.5, 37)
        assert_allclose(utility(x), np.log1p(2 * x) / 2, atol=1e-10)
        assert_allclose(utility.inverse(utility(x)), x, atol=1e-10)
        assert_allclose(utility.inverse_slope(utility(x)), 1 + 2 * x)
        assert np.isnan([utility(-1), utility.inverse(9), utility.weight(np.nan)]).all()

    def test_an_anchor_inside_the_range_and_the_way_on_to_the_investors(self):
        x, weight, _ = S.table
        anchor = (5, S.family.utility(5, 0), 1 / S.slope(S.family.utility(5, 0)))
        utility = demix.market_utility(
            lambda y: S.q.pdf(y) * np.interp(y, x, weight), S.q, anchor=anchor, x_range=(2, 30)
        )
        assert utility.inverse(7) == pytest.approx(13.414947768, abs=1e-5)
        assert S.wasserstein(demix.fit_curve(utility.u, utility.x, S.family, S.support)) < 0.002

    def test_the_anchor_has_no_default(self):
        with pytest.raises(NotIdentifiedError, match=r"A \+ B U"):
            demix.market_utility(stats.norm(1), stats.norm())

    @pytest.mark.parametrize(
        ("p", "x_range", "message"),
        [
            (np.exp, None, "x_range is required"),
            (stats.norm(100), None, "do not overlap"),
            (stats.norm(1), (1, 2), "must lie in x_range"),
            (stats.lognorm(1), None, "p must be positive"),
            (stats.norm(0, 0.1), (-3, 3), "too steeply"),
            ([1, 2], (0, 1), "p must be a function"),
        ],
    )
    def test_bad_input(self, p, x_range, message):
        with pytest.raises(ValueError, match=message):
            demix.market_utility(p, stats.norm(), anchor=(0, 0, 1), x_range=x_range)


class TestFitCurve:
    @pytest.mark.parametrize(
        ("design", "ends", "bound"), [(S, (5, 9), 0.02), (E, (0.015, 1.5), 0.1)]
    )
    def test_accuracy_and_coverage(self, design, ends, bound):
        u = np.linspace(*ends, 100)
        fits = [
            demix.fit_curve(u, noisy(design.psi(u), 0.01, seed), design.family, design.support)
            for seed in range(20)
        ]
        assert np.mean([design.wasserstein(fit) for fit in fits]) < bound
        lower, upper = np.transpose([fit.interval() for fit in fits]) - design.investors.mean()
        assert np.sum((lower < 0) & (upper > 0)) >= 18

    def test_an_exact_curve_fixes_the_mean_but_not_the_shape(self):
        mix = demix.fit_curve(U, E.psi(U), E.family, E.support)
        assert_allclose(mix.interval(), 7 / 6, atol=1e-4)
        lower, upper = mix.band(1.205)
        assert lower < 0.35 < 0.578 < 0.8 < upper

    def test_moments_and_the_sharp_bounds_of_the_next(self):
        fit = demix.fit_curve(U, CUBIC, demix.Power(3), (0.1, 0.7))
        assert_allclose(fit.moments, [0.4, 0.19], atol=1e-6)
        assert_allclose(fit.interval(lambda xi: xi**3), [0.094, 0.106], atol=5e-5)

    def test_sigma_in_each_form_and_the_order_of_the_points(self):
        psi, fit = (
            noisy(E.psi(U), 0.01),
            partial(demix.fit_curve, family=E.family, support=E.support),
        )
        mix = fit(U, psi, sigma=0.01)
        for sigma in [np.full(50, 0.01), 1e-4 * np.eye(50)]:
            assert_allclose(fit(U[::-1], psi[::-1], sigma=sigma).masses, mix.masses, atol=1e-7)
        assert np.ptp(fit(U, psi, sigma=0.1).interval()) > 3 * np.ptp(mix.interval())

    def test_accumulated_errors_are_no_misfit_given_their_covariance(self):
        walk = np.cumsum(noisy(np.zeros(50), 0.02))
        covariance = 0.02**2 * np.minimum.outer(np.arange(1, 51), np.arange(1, 51))
        mix = demix.fit_curve(U, E.psi(U) + walk, E.family, E.support, sigma=covariance)
        lower, upper = mix.interval()
        assert lower < 7 / 6 < upper

    def test_the_fit_owns_its_data(self):
        u, psi = U.copy(), noisy(E.psi(U), 0.01)
        mix = demix.fit_curve(u, psi, E.family, E.support)
        copy = pickle.loads(pickle.dumps(mix))
        assert np.isfinite(mix.weight(psi)).all()
        u[:] = psi[:] = 0
        assert mix.interval() == copy.interval()

    def test_misfits_are_reported(self):
        with pytest.warns(UserWarning, match="hump"):
            demix.fit_curve(U, U + 0.05 * np.sin(5 * U), E.family, (0, 3))
        with pytest.warns(UserWarning, match="No mixture"):
            demix.fit_curve(U, noisy(E.psi(U) + 1, 0.01), E.family, (0, 3))

    def test_refusals(self):
        for u, message in [(U, "end before the first"), (U + 12, "begin after the last")]:
            with pytest.raises(NotIdentifiedError, match=message):
                demix.fit_curve(u, S.psi(u), S.family, S.support)
        for arguments, sigma, message in [
            ((U, U[1:]), None, "psi has 49"),
            ((U, -U), None, "must increase"),
            ((U, U), 0, "sigma must be"),
            ((U, U), np.ones((50, 50)), "positive definite"),
        ]:
            with pytest.raises(ValueError, match=message):
                demix.fit_curve(*arguments, E.family, E.support, sigma=sigma)


class TestSmoother:
    def test_known_moments(self):
        u = np.linspace(0, 1.5, 50)
        estimate = demix.moments(demix.smooth_inverse_utility(u, E.psi(u), degree=12))
        assert np.all(np.abs(estimate.value - [7 / 6, 1.45, 1.909848]) < [1e-7, 1e-6, 1e-4])
        assert "swamps" not in estimate.summary()

    def test_it_is_ordinary_least_squares_on_the_powers(self):
        psi = noisy(E.psi(U), 0.05)
        curve = demix.smooth_inverse_utility(U, psi, n=10_000)
        powers = U[:, None] ** np.arange(1, 6)
        params, squares, *_ = np.linalg.lstsq(powers, psi)
        cov = squares / 45 * np.linalg.inv(powers.T @ powers)
        assert curve.df == 5
        assert_allclose(curve(U), powers @ params)
        assert_allclose(curve.se(U), np.sqrt(np.diag(powers @ cov @ powers.T)), rtol=1e-6)
        assert curve.slope(0) == pytest.approx(params[0])
        estimate = demix.moments(curve)
        assert_allclose(estimate.value, params[1:4] * [2, 6, 24])
        assert_allclose(estimate.se, np.sqrt(np.diag(cov))[1:4] * [2, 6, 24], rtol=1e-6)
        assert "swamps" in estimate.summary()

    @pytest.mark.parametrize("n", [1e4, 1e8])
    def test_the_rate_is_almost_parametric(self, n):
        u = np.linspace(0.25, 1.5, int(4 * n**0.25))
        truth, sigma = E.psi(u), np.sqrt(len(u) / n)
        fits = [demix.smooth_inverse_utility(u, noisy(truth, sigma, s), n=n) for s in range(60)]
        error = n * np.mean([(fit(u) - truth) ** 2 for fit in fits])
        assert error == pytest.approx(fits[0].df, rel=0.25)

    @pytest.mark.parametrize("sigma", [0.1, 1e-3, 1e-5])
    def test_the_chosen_degree_has_the_best_cross_validation_score(self, sigma):
        psi = noisy(E.psi(U), sigma)

        def score(degree):
            squares = np.linalg.lstsq(U[:, None] ** np.arange(1, degree + 1), psi)[1]
            return squares[0] / (len(U) - 1.4 * degree) ** 2

        assert demix.smooth_inverse_utility(U, psi).df == min(range(1, 13), key=score)

    def test_a_chosen_degree_and_a_basis_of_investors(self):
        psi = noisy(E.psi(U), 0.01)
        investors = [partial(E.family.inverse_utility, xi=xi) for xi in np.linspace(0.5, 2.5, 30)]
        for options in [{}, {"basis": investors}]:
            curve = demix.smooth_inverse_utility(U, psi, **options)
            assert np.std(curve(U) - E.psi(U)) < 0.7 * np.std(psi - E.psi(U))
            assert pickle.loads(pickle.dumps(curve))(1.0) == curve(1.0)
        with pytest.raises(ValueError, match="polynomial basis"):
            demix.moments(curve)

    def test_refusals(self):
        smooth = demix.smooth_inverse_utility
        with pytest.raises(ValueError, match="at most one"):
            smooth(U, U, n=100, degree=3)
        with pytest.raises(NotIdentifiedError, match="Degree 9"):
            smooth(U[:5], U[:5], degree=9)
        with pytest.raises(NotIdentifiedError, match="estimate the noise"):
            smooth(U[:5], U[:5], degree=5)
        with pytest.raises(NotIdentifiedError, match="degree 4 or more"):
            demix.moments(smooth(U, U, degree=3))


class TestKernelInversion:
    invert = staticmethod(partial(demix.kernel_inversion, support=E.support, u_range=(0, 1.5)))

    @pytest.mark.parametrize(
        ("order", "value", "amplification"),
        [(1, 0.545940, 1.9), (2, 0.646257, 1e2), (3, 0.718220, 2e4), (4, 0.773085, 4e6)],
    )
    def test_known_values(self, order, value, amplification):
        fit = self.invert(E.slope, 1.2, order=order, noise=0)
        assert fit.value == pytest.approx(value, abs=1e-6)
        assert fit.amplification == pytest.approx(amplification, rel=0.25)

    def test_it_holds_where_the_printed_form_diverges(self):
        def uniform(u):
            return (np.exp(3.4 * u) - np.exp(2.6 * u)) / (0.8 * u)

        for order in (2, 3, 4):
            fit = demix.kernel_inversion(
                uniform, 3, support=(2.5, 3.5), u_range=(0, 2), order=order, noise=0
            )
            assert fit.value == pytest.approx(1.25, abs=0.03)

    def test_the_error_bounds_what_noise_does(self):
        xi = np.array([1.0, 1.2, 1.5])
        exact = self.invert(E.slope, xi, order=2, noise=0)
        rough = self.invert(lambda u: E.slope(u) + 1e-3 * np.sin(40 * u), xi, order=2, noise=1e-3)
        assert np.all(np.abs(rough.value - exact.value) < rough.error)
        assert exact.value[1] == pytest.approx(0.646257, abs=1e-6)

    @pytest.mark.parametrize(
        ("order", "noise"), [(2, 0.01), (4, 1e-6), *((m, 0) for m in range(7, 21))]
    )
    def test_it_refuses_when_noise_or_rounding_swamps_the_estimate(self, order, noise):
        with pytest.raises(NoEstimateError, match="amplifies"):
            self.invert(E.slope, 1.2, order=order, noise=noise)


class TestBounds:
    @staticmethod
    def around(psi, margin, *arguments, **options):
        return demix.bounds(U, psi - margin, psi + margin, *arguments, **options)

    def test_known_values(self):
        bounds = partial(self.around, E.psi(U))
        assert_allclose(bounds(0.01, E.family, E.support), [1.125861, 1.199839], atol=1e-6)
        share = (E.family, E.support, lambda xi: xi <= 1.205)
        assert_allclose(bounds(0.01, *share), [0.0316, 0.9915], atol=1e-4)
        assert_allclose(bounds(1e-6, *share), [0.243, 0.871], atol=1e-3)

    def test_known_values_for_an_integer_power(self):
        bounds = partial(self.around, CUBIC, 1e-7, demix.Power(3), (0.1, 0.7), grid_size=61)
        assert_allclose(bounds(), 0.4, atol=1e-6)
        assert_allclose(bounds(lambda xi: xi**3), [0.094, 0.106], atol=2e-6)

    def test_a_long_noisy_band_against_one_linear_programme(self):
        u, xi = np.linspace(0.03, 1.5, 700), np.linspace(*E.support, 41)
        psi, curves = noisy(E.psi(u), 0.01), np.expm1(np.outer(u, xi)) / xi
        band = np.vstack([curves, -curves]), np.append(psi + 0.04, 0.04 - psi)
        ends = [sign * linprog(sign * xi, *band, np.ones((1, 41)), 1).fun for sign in (1, -1)]
        found = demix.bounds(u, psi - 0.04, psi + 0.04, E.family, E.support, grid_size=41)
        assert_allclose(found, ends, atol=1e-6)

    def test_an_exact_curve_as_its_own_band(self):
        u = np.linspace(0.015, 1.5, 4097)
        assert_allclose(demix.bounds(u, E.psi(u), E.psi(u), E.family, E.support), 7 / 6, atol=1e-5)

    def test_a_support_whose_far_end_explodes(self):
        lower, upper = self.around(E.psi(U), 0.01, E.family, (0, 50))
        assert 1.05 < lower < 7 / 6 < upper < 1.25

    def test_refusals(self):
        with pytest.raises(NoEstimateError, match="No mixture"):
            self.around(np.log1p(U), 0.01, E.family, E.support)
        with pytest.raises(ValueError, match="lower is above upper"):
            self.around(U, -0.01, E.family, E.support)


def test_units_do_not_matter_up_to_the_limit_on_outcomes():
    u = np.linspace(0.1, 1.5, 30)

    def mean(unit):
        fit = demix.fit_curve(u * unit, np.expm1(u) * unit, demix.Exponential(), (0, 2 / unit))
        return fit.mean() * unit

    assert [mean(1e-140), mean(1e80)] == pytest.approx([1, 1], abs=1e-3)
    with pytest.raises(ValueError, match=r"psi reaches.*Rescale"):
        mean(1e140)
