"""Six real markets, against the figures of NumPy prototypes that share no code with condens."""

from dataclasses import astuple
from functools import cache

import numpy as np
import pandas as pd
import pytest
from condens import finance
from numpy.testing import assert_allclose

pytestmark = pytest.mark.filterwarnings("ignore:In the Heston fit", "ignore:Put-call parity")

# File, options, days.
MARKETS = {
    "1997": ("dax_options_1997-01", {"date": "1997-01-10"}, 42),
    "1999": ("dax_options_1999-01-04", {}, 77),
    "2002": ("dax_surface_2002-07-05", {}, 75),
    "2014": ("dax_options_2014-12-22", {}, 60),
    "April": ("spx_options_2013-04-19", {"rate": 0.002}, 62),
    "June": ("spx_options_2013-06-24", {"rate": 0.002}, 53),
}
# Quotes, forward, Heston's parameters and squared error.
FITS = {
    "1997": (138, 2920.84, (0.0356, 46.44, 0.0270, 3.155, -0.496), 49.11),
    "1999": (236, 5327.10, (0.1092, 4.038, 0.1674, 1.265, -0.606), 194.01),
    "2002": (104, 4499.59, (0.1912, 15.56, 0.0746, 3.295, -0.512), 181.51),
    "2014": (314, 9867.07, (0.0419, 5.211, 0.0522, 1.212, -0.647), 82.02),
    "April": (119, 1547.88, (0.0258, 2, 0.0190, 0.854, -0.691), 33.70),
    "June": (119, 1568.16, (0.0424, 2, 0.0328, 0.988, -0.754), 42.51),
}
RETURNS = [0.95, 1, 1.05]
OVERLAPPING = {
    "1997": {"historical": (1.069, 1.074, 0.873), "conditional": (np.nan, 1.010, 0.845)},
    "1999": {"historical": (0.837, 0.618, 0.634), "conditional": (0.965, 0.794, 0.777)},
    "2002": {"historical": (0.803, 0.808, 0.883), "conditional": (0.848, 0.810, 0.881)},
    "2014": {"historical": (1.066, 1.050, 0.963), "conditional": (1.212, 1.084, 0.956)},
    "April": {"historical": (1.061, 1.222, 0.887), "conditional": (0.894, 1.126, 0.816)},
    "June": {"historical": (0.954, 0.920, 0.962), "conditional": (0.929, 1.001, 0.932)},
}
# With Heston's q: the kernel, its support and its rise.
GJR = {
    "1997": ((0.98, 1.14, 0.92), (0.892, 1.063), 1.24),
    "1999": ((0.87, 0.70, 0.69), (0.768, 1.279), 2.69),
    "2002": ((1.02, 1.19, 1.27), (0.761, 1.253), 1.45),
    "2014": ((1.03, 1.28, 1.21), (0.912, 1.150), 1.36),
    "April": ((0.88, 1.57, 0.87), (0.801, 1.107), 2.00),
    "June": ((0.85, 1.18, 1.23), (0.781, 1.106), 1.70),
}


@cache
def load(folder, name):
    file, options, days = MARKETS[name]
    chain = finance.OptionChain.from_csv(folder / "markets" / f"{file}.csv", **options)
    closes = pd.read_csv(folder / "markets" / f"{file[:3]}_daily.csv", parse_dates=["date"])
    return chain, finance.calibrate_heston(chain), closes, days


def weighted_forward(quotes, discount):
    """The mean of parity's forwards within 10% of the spot, weighted by 1 / spread²."""
    near = quotes[(quotes.bid > 0) & (np.abs(quotes.strike / quotes.spot - 1) < 0.1)]
    pairs = near.pivot(index="strike", columns="type", values=["bid", "ask"]).dropna()
    mid = (pairs.bid + pairs.ask) / 2
    variance = ((pairs.ask - pairs.bid) ** 2).sum(axis=1)
    return np.average(pairs.index + (mid.call - mid.put) / discount, weights=1 / variance)


@pytest.mark.parametrize("name", MARKETS)
def test_fits(outside_data, name):
    chain, fit, _, days = load(outside_data, name)
    count, forward, parameters, squared_error = FITS[name]
    assert len(chain) == count
    assert_allclose(astuple(fit.model), parameters, rtol=0.01)
    assert finance.mixture_density(chain, days).rmse < min(0.2, fit.density(days).rmse / 3)
    if name in ("April", "June"):
        # The prototype's forward ignores the spreads. So that is checked against a weighted mean,
        # and the fit is made again at the prototype's forward.
        quotes = pd.read_csv(outside_data / "markets" / f"{MARKETS[name][0]}.csv")
        expiry = chain.expiry(days)
        assert expiry.forward == pytest.approx(weighted_forward(quotes, expiry.discount), abs=0.1)
        out_of_the_money = quotes[(quotes.strike < forward) == (quotes.type == "put")]
        chain = finance.OptionChain.from_frame(out_of_the_money, forward=forward, rate=0.002)
        fit = finance.calibrate_heston(chain)
    assert chain.expiry(days).forward == pytest.approx(forward, abs=0.02)
    assert count * fit.rmse**2 == pytest.approx(squared_error, rel=1e-3)


def test_the_fit_that_quantlibs_own_test_makes(outside_data):
    quotes = pd.read_csv(outside_data / "markets" / "dax_surface_2002-07-05.csv")
    rates, days = quotes.groupby("days").rate.first(), (quotes.days + 3) // 7 * 7
    weekly = quotes.assign(days=days, rate=np.interp(days, rates.index, rates))
    fit = finance.calibrate_heston(finance.OptionChain.from_frame(weekly))
    assert fit.errors @ fit.errors == pytest.approx(177.23, rel=1e-3)


@pytest.mark.parametrize("method", ["historical", "conditional"])
@pytest.mark.parametrize("name", MARKETS)
def test_kernels_from_overlapping_returns(outside_data, name, method):
    chain, fit, closes, days = load(outside_data, name)
    vol = "vix" if method == "conditional" and "vix" in closes else None
    p = finance.physical_density(closes, days, date=chain.date, method=method, vol=vol)
    kernel = finance.pricing_kernel(fit.density(days), p)
    assert_allclose(kernel(RETURNS), OVERLAPPING[name][method], rtol=0.01)
    assert kernel.test_monotone().pvalue > 0.1


@pytest.mark.parametrize("name", MARKETS)
def test_kernels_from_gjr(outside_data, name):
    chain, fit, closes, days = load(outside_data, name)
    values, support, rise = GJR[name]
    p = finance.physical_density(closes, days, date=chain.date)
    kernel = finance.pricing_kernel(fit.density(days), p)
    assert_allclose(kernel(RETURNS), values, rtol=0.03)
    assert_allclose(kernel.support, support, atol=0.01)
    assert kernel.rise == pytest.approx(rise, rel=0.1)
    if name == "June":
        assert_allclose([1e4 * p.garch.omega, *p.garch[1:]], [0.0184, 0, 0.145, 0.908], atol=0.003)
        shocks = p.history.returns - p.history.returns.mean()
        assert np.sqrt(252 * p.garch.variances(shocks)[-1]) == pytest.approx(0.2115, abs=0.001)


@pytest.mark.parametrize(("name", "pvalue"), [("2014", 0.19), ("June", 0.016)])
def test_only_hestons_misfit_makes_a_hump_significant(outside_data, name, pvalue):
    chain, fit, closes, days = load(outside_data, name)
    p = finance.physical_density(closes, days, date=chain.date)
    heston, mixture = (
        finance.pricing_kernel(q, p).test_monotone().pvalue
        for q in (fit.density(days), finance.mixture_density(chain, days))
    )
    assert heston == pytest.approx(pvalue, abs=0.03 if pvalue < 0.1 else 0.08)
    assert mixture > max(heston, 0.05)


def test_every_third_day_of_january_1997(outside_data):
    quotes = pd.read_csv(outside_data / "markets" / "dax_options_1997-01.csv")
    closes = load(outside_data, "1997")[2]
    assert quotes.date.nunique() == 21
    for _, day in list(quotes.groupby("date"))[::3]:
        chain = finance.OptionChain.from_frame(day)
        days = min(chain.days, key=lambda days: abs(days - 30))
        p = finance.physical_density(closes, days, date=chain.date)
        for q in (
            finance.calibrate_heston(chain).density(days),
            finance.mixture_density(chain, days),
        ):
            kernel = finance.pricing_kernel(q, p)
            values = kernel(np.linspace(*kernel.support))
            assert np.all((values > 0.1) & (values < 20))
            assert kernel.support[0] < 0.97 < 1.03 < kernel.support[1]
