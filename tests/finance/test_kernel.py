import pickle
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from condens import NoEstimateError, finance
from condens._runtime import progress
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats


def estimate(market, method="gjr", **options):
    q = finance.mixture_density(finance.OptionChain.from_frame(market.quotes), market.days)
    p = finance.physical_density(market.closes, market.days, method=method, premium=market.premium)
    return finance.pricing_kernel(q, p, **options)


def test_a_flat_kernel_comes_back_flat():
    kernel = estimate(finance.simulate_market("flat", 30))
    assert_allclose(kernel(np.linspace(*kernel.p.ppf([0.05, 0.95]))), 1, atol=0.12)
    _, lower, upper = kernel.band(replicates=99)
    assert np.all((lower < 1) & (upper > 1))
    assert kernel.test_monotone(replicates=99).pvalue > 0.1


def test_a_humped_kernel_comes_back_humped(market):
    kernel = estimate(market)
    R = np.linspace(*kernel.p.ppf([0.05, 0.95]))
    assert_allclose(kernel(R), market.kernel(R), rtol=0.15)
    assert kernel.risk_aversion(1.0) < 0 < kernel.risk_aversion(0.92)
    test = kernel.test_monotone(replicates=99)
    assert test.pvalue < 0.05
    assert 0.95 < test.interval[0] < test.interval[1] < 1.05
    assert "taken as right" in str(test)
    assert pickle.loads(pickle.dumps(test)) == test


def test_investors_switch_where_the_kernel_rises(kernel):
    trough, peak = kernel.investors().zone
    assert kernel(peak) / kernel(trough) == pytest.approx(kernel.rise, rel=1e-3)


def test_a_power_kernel_gives_its_risk_aversion():
    market = finance.simulate_market(lambda R: R**-3, 30, clustering=False)
    kernel = estimate(market)
    assert kernel.risk_aversion(np.linspace(0.95, 1.05)).mean() == pytest.approx(3, abs=0.6)


def test_smoothing_q_like_p_removes_a_false_hump():
    model = finance.Heston(0.04, 2, 0.04, 1.0, -0.7)
    q = model.density(30)
    # Each 21-day return is a quantile of q, so the true kernel is 1.
    points = np.log(q.ppf((np.arange(2500) + 0.5) / 2500))
    closes = np.exp(np.random.default_rng(0).normal(0, 0.01, 2521).cumsum())
    p = finance.physical_density(closes, 30, method="historical")
    weights = np.full(2500, 1 / 2500)
    smoother = p.smoother.of(points, weights, p.effective_size)
    p = replace(p, smoother=smoother, law=smoother.smooth(points, weights))
    assert finance.pricing_kernel(q, p).rise < 1.005
    assert finance.pricing_kernel(q, p, smooth=False).rise > 1.3


def test_the_kernel_is_its_formula(kernel):
    R, smoother = np.linspace(*kernel.support, 7), kernel.p.smoother
    x = np.linspace(-0.8, 0.5, 5001)
    centres = smoother.centre + smoother.shrink * (x - smoother.centre)
    table = stats.norm.pdf(np.log(R)[:, None], centres, smoother.bandwidth)
    smoothed = integrate.simpson(table * kernel.q.pdf(np.exp(x)) * np.exp(x), x=x) / R
    assert_allclose(kernel(R), smoothed / kernel.p.pdf(R), rtol=1e-4)
    plain = finance.pricing_kernel(kernel.q, kernel.p, smooth=False)
    assert_allclose(plain(R), kernel.q.pdf(R) / kernel.p.pdf(R), rtol=1e-6)


def test_utility_and_risk_aversion_follow_from_the_kernel(kernel):
    R = np.linspace(*kernel.support, 9)
    integrals = [integrate.quad(kernel, 1, end)[0] for end in R]
    assert_allclose(kernel.utility(R), integrals, atol=1e-7)
    assert_allclose(kernel.inverse_utility(kernel.utility(R)), R, atol=1e-7)
    inner = R[1:-1]
    slope = np.log(kernel(inner + 1e-6) / kernel(inner - 1e-6)) / 2e-6
    assert_allclose(kernel.risk_aversion(inner, "absolute"), -slope, rtol=1e-5)
    assert_allclose(kernel.risk_aversion(inner), -slope * inner, rtol=1e-5)


def test_nothing_is_claimed_outside_the_support(kernel):
    low, high = kernel.support
    assert low >= max(kernel.q.quoted[0], kernel.q.ppf(0.01), kernel.p.ppf(0.01)) - 1e-9
    assert high <= min(kernel.q.quoted[1], kernel.q.ppf(0.99), kernel.p.ppf(0.99)) + 1e-9
    for function in (kernel, kernel.utility, kernel.risk_aversion):
        assert np.isnan(function([-1, low - 1e-6, high + 1e-6, np.inf, np.nan])).all()
        assert isinstance(function(1), float)


def test_a_premium_is_earned_over_the_options_forward(market, q):
    p = finance.physical_density(market.closes, 30, method="historical", premium="5%")
    assert p.mean() == pytest.approx(np.exp(0.05 * 30 / 365))
    kernel = finance.pricing_kernel(q, p)
    assert kernel.p.mean() == pytest.approx(q.forward / q.spot * np.exp(0.05 * 30 / 365))


@pytest.mark.parametrize("method", ["gjr", "conditional", "historical"])
def test_the_seed_decides_the_band_and_the_test(market, q, method):
    first = finance.pricing_kernel(q, finance.physical_density(market.closes, 30, method=method))
    second = pickle.loads(pickle.dumps(first))
    assert first.test_monotone(replicates=39) == second.test_monotone(replicates=39)
    band = first.band(replicates=39, rng=7)
    assert_array_equal(band, second.band(replicates=39, rng=np.random.default_rng(7)))
    assert not np.array_equal(band, first.band(replicates=39, rng=8))
    narrow = first.band(0.5, replicates=39, rng=7)
    assert np.all((band.lower < narrow.lower) & (narrow.lower < first(band.returns)))


def test_a_saved_kernel_has_a_format_and_no_objects_of_other_libraries(kernel, monkeypatch):
    saved, R = pickle.dumps(kernel), np.linspace(*kernel.support)
    assert b"scipy" not in saved
    assert b"pandas" not in saved
    assert_array_equal(pickle.loads(saved).utility(R), kernel.utility(R))
    monkeypatch.setattr("condens._saving.saved.FORMAT", 0)
    with pytest.raises(ValueError, match="upgrade condens"):
        pickle.loads(saved)


def test_a_market_is_saved_without_pandas_and_opens_from_format_1(market):
    saved = pickle.dumps(market)
    assert b"pandas" not in saved
    # Format 1 held the attributes, frames and all, so a fixture would be tied to one pandas.
    old = object.__new__(finance.Market)
    old.__setstate__(dict(vars(market)))
    for opened in pickle.loads(saved), old:
        assert opened.quotes.equals(market.quotes)
        assert opened.closes.equals(market.closes)
        assert opened.kernel(1.02) == market.kernel(1.02)


def test_the_bootstrap_shows_a_progress_bar(q, p, capsys, monkeypatch):
    def at_once(description, total, delay):
        return progress.progress_bar(description, total, delay=0)

    monkeypatch.setattr("condens.finance._real_world.density.progress_bar", at_once)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    finance.pricing_kernel(q, p).test_monotone(replicates=19)
    assert "/19" in capsys.readouterr().err


def test_pairs_that_do_not_match_are_refused(market, q, p):
    def historical(closes, days):
        return finance.physical_density(closes, days, method="historical")

    with pytest.raises(ValueError, match="30 days, but p for 60"):
        finance.pricing_kernel(q, historical(market.closes, 60))
    with pytest.raises(ValueError, match="2024-06-28, but p is of 2024-06-27"):
        finance.pricing_kernel(q, historical(market.closes[:-1], 30))
    with pytest.raises(ValueError, match="got PhysicalDensity and RiskNeutralDensity"):
        finance.pricing_kernel(p, q)
    with pytest.raises(NoEstimateError, match="No range of returns"):
        finance.pricing_kernel(replace(q, quoted=(1.5, 2.0)), p)
    for closes in (2 * market.closes, 2 * market.closes.to_numpy()):
        with pytest.raises(ValueError, match=r"of the same index.*accept='spot'"):
            finance.pricing_kernel(q, historical(closes, 30))


def test_a_spot_far_from_the_close_may_be_accepted(market, q):
    usual, tenfold = (
        finance.physical_density(scale * market.closes, 30, method="historical")
        for scale in (1, 10)
    )
    kernel = finance.pricing_kernel(q, tenfold, accept="spot")
    assert kernel(1) == pytest.approx(finance.pricing_kernel(q, usual)(1))


def test_the_spot_stands_in_for_a_close_that_is_not_yet_known(market, q, kernel):
    p = finance.physical_density(market.closes[:-1], 30, date=q.date)
    assert_allclose(finance.pricing_kernel(q, p)([0.95, 1.05]), kernel([0.95, 1.05]), rtol=1e-3)


def test_the_band_of_the_risk_aversion_holds_the_truth_and_shows_the_hump(market, kernel):
    R, lower, upper = kernel.risk_aversion_band(replicates=99)
    truth = -np.log(market.kernel(R * 1.001) / market.kernel(R / 1.001)) / 0.002
    assert np.all((lower < truth) & (truth < upper))
    assert np.all(np.abs(R[upper < 0] - 1) < 0.03)
    assert (upper < 0).any()
    absolute = kernel.risk_aversion_band(kind="absolute", replicates=99)
    assert_allclose(absolute.upper * R, upper)


def test_a_volatility_that_the_closes_hide_is_no_hump():
    """The quotes know that today's variance is 0.6 of what the closes say. The kernel is flat."""
    market = finance.simulate_market("flat", 30, clustering=False)
    p = finance.physical_density(market.closes, 30)
    q = finance.Heston(v0=0.6 * 0.18**2, kappa=0, theta=0, sigma=0, rho=0).density(30)
    kernel = finance.pricing_kernel(q, p)
    assert kernel.rise > 1.5
    assert kernel.test_monotone(replicates=99).pvalue > 0.05


def test_noisy_quotes_widen_the_band(market, p):
    quotes = market.quotes[market.quotes.strike.isin(market.quotes.strike.unique()[::5])]
    noise = np.random.default_rng(0).uniform(0.9, 1.1, len(quotes))
    quotes = quotes.assign(bid=0.9 * noise * quotes.bid, ask=1.1 * noise * quotes.ask)
    q = finance.mixture_density(finance.OptionChain.from_frame(quotes, exercise="european"), 30)
    noisy, exact = (
        finance.pricing_kernel(each, p).band(replicates=99) for each in (q, replace(q, errors=None))
    )
    assert (noisy.upper / noisy.lower).min() > 1.02 * (exact.upper / exact.lower).min()


def test_pictures_draw_the_estimates(market, chain, q):
    p = finance.physical_density(market.closes, 30, method="historical")
    kernel = finance.pricing_kernel(q, p)
    history, _, densities, curve, utility, aversion = kernel.plot().flat
    assert_array_equal(history.lines[0].get_ydata(), market.closes)
    for ax, function in [
        (densities, p.pdf),
        (curve, kernel),
        (utility, kernel.utility),
        (aversion, kernel.risk_aversion),
    ]:
        x, y = ax.lines[-1].get_data()
        assert_allclose(y, function(x))
    ax = plt.subplots()[1]
    assert kernel.plot(ax=ax, band=False) is ax
    assert len(curve.collections) == 1 + len(ax.collections)
    quotes = finance.calibrate_heston(chain).plot().lines[-1]
    assert_allclose(quotes.get_ydata(), 100 * chain.expiries[0].implied_vol)


def test_the_historical_method_finds_no_hump_in_an_unusual_calm():
    vol = np.repeat([0.2, 0.06], [2400, 120])
    returns = vol / np.sqrt(252) * np.random.default_rng(0).standard_normal(len(vol))
    p = finance.physical_density(np.exp(returns.cumsum()), 30, method="historical")
    q = finance.Heston(v0=0.06**2, kappa=1, theta=0.06**2, sigma=0, rho=0).density(30)
    kernel = finance.pricing_kernel(q, p)
    assert kernel.rise > 2
    assert kernel.test_monotone().pvalue > 0.1
