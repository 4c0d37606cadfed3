import json
import pickle
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest
from condens import NoEstimateError, NotIdentifiedError, finance
from condens.finance import Heston
from condens.finance._options.black import black_price, implied_total_vol
from condens.finance._risk_neutral.calibration import _coordinates, _parameters
from condens.finance._risk_neutral.fourier import Exponent
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats

CASES = json.loads(Path(__file__).with_name("heston.json").read_text())["cases"]
MODEL = Heston(0.05, 3.0, 0.035, 0.7, -0.65)
models = st.builds(
    Heston,
    st.floats(0.005, 1),
    st.floats(0, 20),
    st.floats(0.005, 1),
    st.floats(0, 2),
    st.floats(-0.99, 0.99),
)


def surface(days=(20, 60, 180, 500), noise=0.0):
    days, z = (axis.ravel() for axis in np.meshgrid(days, np.linspace(-2.5, 1.5, 9)))
    strike = 100 * np.exp(0.2 * np.sqrt(days / 365) * z)
    vol = MODEL.implied_vol(strike, days / 365, 100 * np.exp(0.02 * days / 365))
    vol += noise * np.random.default_rng(0).standard_normal(len(vol))
    quotes = {"days": days, "strike": strike, "iv": vol}
    return finance.OptionChain.from_frame(quotes, spot=100, rate=0.03, dividend_yield=0.01)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_prices_and_densities_match_high_precision_quadrature(case):
    model = Heston(*(case[name] for name in ("v0", "kappa", "theta", "sigma", "rho")))
    strike, maturity = np.exp(case["log_strike"]), case["days"] / 365
    kind = np.where(strike < 1, "put", "call")
    for options, tol in (({}, 1e-10), ({"tol": 1e-13}, 1e-13)):
        price = model.price(strike, maturity, kind=kind, **options)
        assert_allclose(price, case["otm_price"], rtol=0, atol=tol)
    for density in (model.pdf(strike, maturity), model.density(case["days"]).pdf(strike)):
        assert_allclose(density * strike, case["density"], rtol=0, atol=1e-9 * max(case["density"]))


@given(models, st.floats(1 / 365, 10))
def test_prices_are_free_of_arbitrage(model, maturity):
    strike = np.geomspace(1e-3, 1e5, 200)
    call, put = (model.price(strike, maturity, 100, 0.9, kind) for kind in ("Call", "P"))
    assert np.all((0.9 * np.maximum(100 - strike, 0) <= call) & (call <= 90 + 1e-12))
    assert_allclose(call - put, 0.9 * (100 - strike), atol=1e-9)
    assert np.all(np.diff(call) < 1e-7)


def test_a_far_option_near_expiry_is_worth_nothing_and_has_no_volatility():
    model = Heston(0.03, 2, 0.03, 0.4, -0.6)
    assert 0 <= model.price(80, 2 / 365, forward=50) < 1e-12
    assert np.isnan(model.implied_vol(80, 2 / 365, forward=50))


@pytest.mark.parametrize("kappa", [0, 2])
def test_without_volatility_of_variance_the_law_is_lognormal(kappa):
    q = Heston(0.04, kappa, 0.04, 0, 0).density(365, forward=98, spot=100)
    law, R = stats.lognorm(0.2, scale=0.98 * np.exp(-0.02)), np.linspace(0.4, 2, 30)
    assert_allclose(q.pdf(R), law.pdf(R), atol=1e-9)
    assert_allclose(q.cdf(R), law.cdf(R), atol=1e-9)
    assert_allclose(q.implied_vol([70, 98, 130]), 0.2, atol=1e-8)


def test_all_routes_describe_one_law():
    q, R = MODEL.density(90, forward=101, spot=100), np.geomspace(0.02, 3, 8001)
    pdf = q.pdf(R)
    assert_allclose(integrate.cumulative_simpson(pdf, x=R, initial=0), q.cdf(R), atol=1e-8)
    assert integrate.simpson(pdf * R, x=R) == pytest.approx(1.01, abs=1e-8)
    assert q.mean() == pytest.approx(1.01)
    payoff = integrate.simpson(pdf * np.maximum(100 * R - 105, 0), x=R)
    assert payoff == pytest.approx(MODEL.price(105, 90 / 365, 101), abs=1e-4)
    levels = [1e-6, 0.01, 0.5, 0.999]
    assert_allclose(q.cdf(q.ppf(levels)), levels, atol=1e-10)


def test_edges_follow_scipy():
    q = MODEL.density(30)
    R = [-1, 0, 1e-300, 1e300, np.inf, np.nan]
    assert_allclose(q.pdf(R), [0, 0, 0, 0, 0, np.nan])
    assert_allclose(q.cdf(R), [0, 0, 0, 1, 1, np.nan])
    assert_allclose(q.ppf([0, 1, 2]), [0, np.inf, np.nan])
    assert_allclose(MODEL.pdf([-1, 0, 1], 30 / 365), [0, 0, q.pdf(1)])
    assert q.pdf([]).shape == MODEL.price([], 1).shape == (0,)
    assert isinstance(q.ppf(0.5), float)
    assert isinstance(MODEL.price(1, 1), float)
    assert MODEL.price([[0.9], [1.1]], [0.5, 1, 2])[1, 2] == pytest.approx(MODEL.price(1.1, 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Heston(-0.1, 1, 0.04, 1, 0), "v0"),
        (lambda: Heston(0.04, 1, 0.04, 1, -70), "rho"),
        (lambda: Heston(0, 0, 0.04, 1, 0), "never moves"),
        (lambda: MODEL.price(-1, 1), "strike"),
        (lambda: MODEL.price(1, 365), "years, not days"),
        (lambda: MODEL.price(1, 1, kind="straddle"), "kind"),
        (lambda: MODEL.density(0.25), "days, not years"),
        (lambda: Heston(1e-6, 0.01, 1e-6, 10, -1).pdf(1, 1), "quadrature nodes"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@given(st.floats(-6, 6), st.floats(0.002, 5))
def test_black_is_inverted(z, spread):
    k = np.array([z * spread])
    assert implied_total_vol(k, black_price(k, spread)) == pytest.approx(spread, rel=1e-7)


def test_gradient_matches_finite_differences():
    x, z = _coordinates(*astuple(MODEL)), np.linspace(0.1, 60, 20) - 0.5j

    def value(x):
        return Exponent(_parameters(x), z, 0.4).value

    differences = [(value(x + step) - value(x - step)) / 2e-6 for step in 1e-6 * np.eye(5)]
    assert_allclose(Exponent(_parameters(x), z, 0.4).gradient(), differences, atol=1e-7)


def test_calibration_recovers_the_model_from_scattered_starts():
    chain, rng = surface(), np.random.default_rng(1)
    scales = np.exp(rng.uniform(*np.log([[0.002, 0.05, 0.002, 0.05], [1, 40, 1, 8]]), (10, 4)))
    starts = [Heston(*scale, rng.uniform(-0.95, 0.95)) for scale in scales]
    for start in [None, Heston(0, 1, 0.04, 0, 1), *starts]:
        fit = finance.calibrate_heston(chain, start)
        assert_allclose(astuple(fit.model), astuple(MODEL), rtol=1e-3)


def test_reported_errors_are_those_of_exact_prices():
    chain = surface(noise=0.003)
    fit, quotes = pickle.loads(pickle.dumps(finance.calibrate_heston(chain))), chain.to_frame()
    vol = fit.model.implied_vol(quotes.strike, quotes.days / 365, quotes.forward)
    assert_allclose(fit.errors, 100 * (vol - quotes.implied_vol), atol=1e-3)
    assert fit.rmse == pytest.approx(np.sqrt(np.mean(fit.errors**2)))


def test_one_expiry_holds_kappa_and_theta():
    start = Heston(0.02, 1.5, 0.05, 0.3, 0)
    fit = finance.calibrate_heston(surface([60]), start)
    assert (fit.model.kappa, fit.model.theta) == pytest.approx((1.5, 0.05))
    assert fit.rmse < 0.05


def test_density_between_and_beyond_the_expiries():
    fit = finance.calibrate_heston(surface())
    assert fit.density(100).mean() == pytest.approx(np.exp(0.02 * 100 / 365))
    assert fit.density(60).quoted[0] > fit.density(100).quoted[0] > fit.density(180).quoted[0]
    with pytest.warns(UserWarning, match="No quotes pin down 900 days") as caught:
        fit.density(900)
    assert caught[0].filename == __file__


def test_poor_fits_are_reported():
    with pytest.warns(UserWarning, match="volatility points"):
        finance.calibrate_heston(surface(noise=0.02))
    quotes = {"strike": [95, 105], "iv": [0.22, 0.18]}
    chain = finance.OptionChain.from_frame(quotes, spot=100, days=30, forward=100)
    with pytest.raises(NotIdentifiedError, match="2 quotes"):
        finance.calibrate_heston(chain)
    with pytest.raises(NotIdentifiedError, match="2 usable quotes"):
        finance.mixture_density(chain, 30)


def test_mixture_recovers_a_lognormal_with_dividends():
    quotes = {"strike": np.linspace(70, 135, 40), "iv": np.full(40, 0.2)}
    chain = finance.OptionChain.from_frame(
        quotes, spot=100, days=90, rate=0.01, dividend_yield=0.04
    )
    q, R = finance.mixture_density(chain, 90), np.linspace(0.3, 2, 4001)
    growth, spread = np.exp(-0.03 * 90 / 365), 0.2 * np.sqrt(90 / 365)
    exact = stats.lognorm(spread, scale=growth * np.exp(-(spread**2) / 2)).pdf(R)
    assert integrate.simpson(np.abs(q.pdf(R) - exact), x=R) < 0.005
    assert integrate.simpson(q.pdf(R), x=R) == pytest.approx(1, abs=1e-9)
    assert integrate.simpson(q.pdf(R) * R, x=R) == pytest.approx(growth, abs=1e-9)
    assert q.mean() == pytest.approx(growth, abs=1e-12)
    assert q.rmse < 0.02
    with pytest.raises(ValueError, match=r"at \[90\] days"):
        finance.mixture_density(chain, 60)


def test_thousands_of_exact_quotes_give_back_their_model():
    model = finance.Heston(v0=0.05, kappa=3, theta=0.04, sigma=0.7, rho=-0.6)
    days, strike = (axis.ravel() for axis in np.meshgrid([60, 180, 400], np.linspace(85, 115, 800)))
    vol = model.implied_vol(strike, days / 365, forward=100)
    quotes = {"days": days, "strike": strike, "implied_vol": vol, "forward": 100}
    fit = finance.calibrate_heston(finance.OptionChain.from_frame(quotes, spot=100))
    assert_allclose(astuple(fit.model), astuple(model), rtol=1e-3)


@pytest.mark.parametrize("days", [2, 60, 1800])
def test_the_variance_solves_the_riccati_equation(days):
    v0, kappa, theta, sigma, rho = astuple(MODEL)

    def slopes(_, y):
        return [1 + (2 * rho * sigma - kappa) * y[0] + (sigma * y[0]) ** 2 / 2, y[0]]

    B, integral = integrate.solve_ivp(slopes, (0, days / 365), [0, 0], rtol=1e-9).y[:, -1]
    expected = 1.02**2 * np.expm1(kappa * theta * integral + v0 * B)
    assert MODEL.density(days, forward=102, spot=100).var() == pytest.approx(expected, rel=1e-4)


def test_an_infinite_variance_is_refused():
    with pytest.raises(NoEstimateError, match="variance is infinite"):
        Heston(v0=0.05, kappa=0.5, theta=0.05, sigma=1, rho=0.5).density(1000).std()


def test_draws_follow_the_density_and_the_seed():
    q = MODEL.density(60)
    draws = q.rvs((40, 50), random_state=0)
    assert stats.kstest(draws.ravel(), q.cdf).pvalue > 0.01
    assert q.rvs(rng=0) == pytest.approx(draws[0, 0])
