"""Speed of condens.finance: beside QuantLib for Heston's model, and alone for the other steps.

    python -m benches.speed.finance [calibration] [large] [starts] [density] [steps]

The surface is the DAX's of 5 July 2002 (dax_surface_2002-07-05.csv under CONDENS_DATA/markets).
Without that file it is a noisy Heston surface of the same size.
"""

import os
import sys
import warnings
from dataclasses import astuple
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import QuantLib as ql
from condens import finance

from benches.harness import measure, print_table

DAX_2002 = finance.Heston(0.1912, 15.56, 0.0746, 3.295, -0.512)
TODAY = ql.Date(5, 7, 2002)


def noisy_surface(days, strikes):
    days, strike = (axis.ravel() for axis in np.meshgrid(days, strikes))
    vol = DAX_2002.implied_vol(strike, days / 365, 4468 * np.exp(0.035 * days / 365))
    vol += np.random.default_rng(0).normal(0, 0.01, len(vol))
    return pd.DataFrame(
        {"days": days, "strike": strike, "implied_vol": vol, "spot": 4468, "rate": 0.035}
    )


def surface():
    path = Path(os.environ.get("CONDENS_DATA", ""), "markets", "dax_surface_2002-07-05.csv")
    if path.is_file():
        return "DAX of 2002-07-05", finance.OptionChain.from_csv(path, dividend_yield=0)
    frame = noisy_surface([13, 41, 75, 165, 256, 345, 524, 703], np.linspace(3400, 5600, 13))
    return "simulated surface", finance.OptionChain.from_frame(frame, dividend_yield=0)


def squared_error(model, chain):
    """In volatility points, from exact prices, whoever fitted the model."""
    quotes = chain.to_frame()
    vol = model.implied_vol(quotes.strike, quotes.days / 365, quotes.forward)
    return float(np.sum((100 * (vol - quotes.implied_vol.to_numpy())) ** 2))


def quantlib_process(model, spot, days, discounts, forwards):
    ql.Settings.instance().evaluationDate = TODAY
    dates = [TODAY + int(each) for each in (0, *days)]
    rates, dividends = (
        ql.YieldTermStructureHandle(ql.DiscountCurve(dates, [1.0, *values], ql.Actual365Fixed()))
        for values in (discounts, np.multiply(discounts, forwards) / spot)
    )
    return ql.HestonProcess(rates, dividends, ql.QuoteHandle(ql.SimpleQuote(spot)), *astuple(model))


def quantlib_calibration(chain, start, engine_of, tolerance):
    """A function that fits; building QuantLib's objects is left out of its time."""
    terms = np.array([(expiry.discount, expiry.forward) for expiry in chain.expiries]).T
    process = quantlib_process(start, chain.spot, chain.days, *terms)
    model = ql.HestonModel(process)
    engine, first, helpers = engine_of(model), list(model.params()), []
    for quote in chain.to_frame().itertuples():
        helper = ql.HestonModelHelper(
            ql.Period(quote.days, ql.Days),
            ql.NullCalendar(),
            chain.spot,
            quote.strike,
            ql.QuoteHandle(ql.SimpleQuote(quote.implied_vol)),
            process.riskFreeRate(),
            process.dividendYield(),
            ql.BlackCalibrationHelper.ImpliedVolError,
        )
        helper.setPricingEngine(engine)
        helpers.append(helper)

    def fit():
        model.setParams(ql.Array(first))
        optimiser = ql.LevenbergMarquardt(1e-8, tolerance, tolerance)
        model.calibrate(helpers, optimiser, ql.EndCriteria(400, 40, *[tolerance] * 3))
        return finance.Heston(model.v0(), model.kappa(), model.theta(), model.sigma(), model.rho())

    return fit


def quantlib_engines():
    analytic = ql.AnalyticHestonEngine
    for rule, nodes in product(("Laguerre", "Legendre"), (8, 10, 12, 14, 16, 20, 24, 32)):
        integral = getattr(ql.FourierIntegration, f"gauss{rule}")(nodes)
        for form in ("AngledContour", "AndersenPiterbarg"):
            settings = getattr(analytic, form), integral, 1e-5
            yield f"{form}, {nodes} {rule} nodes", lambda model, s=settings: analytic(model, *s)
    yield "COS, 48 terms", lambda model: ql.COSHestonEngine(model, 8, 48)
    yield "exponential fitting", ql.ExponentialFittingHestonEngine


def calibration():
    race(*surface())


def large():
    frame = noisy_surface(np.geomspace(14, 700, 20).round(), np.linspace(3400, 5600, 50))
    race("1,000 simulated quotes", finance.OptionChain.from_frame(frame, dividend_yield=0))


def race(name, chain):
    """QuantLib reaches the same fit if it is within 0.1% in error and 1% in each parameter."""
    first, last = chain.expiries[0].atm_vol, chain.expiries[-1].atm_vol
    start = finance.Heston(first**2, 2, last**2, 4 * first, -0.6)
    best = finance.calibrate_heston(chain).model
    rivals = {}
    for (label, engine_of), tolerance in product(quantlib_engines(), (0.1, 0.03, 0.01, 0.001)):
        fit = quantlib_calibration(chain, start, engine_of, tolerance)
        model = fit()
        if np.allclose(astuple(model), astuple(best), rtol=0.01, atol=0) and (
            squared_error(model, chain) < 1.001 * squared_error(best, chain)
        ):
            rivals[f"QuantLib, fastest: {label}, stop at {tolerance:g}"] = fit
    fastest = min(rivals, key=lambda label: measure(rivals[label], 0, warm_up=False).seconds)
    contenders = {
        "condens": lambda: finance.calibrate_heston(chain).model,
        fastest: rivals[fastest],
        "QuantLib, default": quantlib_calibration(chain, start, ql.AnalyticHestonEngine, 1e-8),
    }
    rows = compare(contenders, "squared error", lambda model: squared_error(model, chain))
    print_table(f"Calibration, {name}", rows)


def compare(contenders, error_name, error_of):
    runs = {label: measure(work) for label, work in contenders.items()}
    return (
        {
            "library": label,
            "ms": 1e3 * run.seconds,
            "times condens": run.seconds / next(iter(runs.values())).seconds,
            error_name: f"{error:.5g}" if (error := error_of(run.result)) > 1 else f"{error:.0e}",
            "MB": run.megabytes,
        }
        for label, run in runs.items()
    )


def starts():
    name, chain = surface()
    best, rng = finance.calibrate_heston(chain).rmse, np.random.default_rng(0)
    scales = np.exp(rng.uniform(*np.log([[0.002, 0.05, 0.002, 0.05], [1, 40, 1, 8]]), (200, 4)))
    models = [finance.Heston(*scale, rng.uniform(-0.95, 0.95)) for scale in scales]
    found = [finance.calibrate_heston(chain, model).rmse < 1.0001 * best for model in models]
    rows = ({"starts": count, "reach the optimum": sum(found[:count])} for count in (10, 200))
    print_table(f"Scattered starts, {name}", rows)


def density():
    days = 165
    years = days / 365
    rows = []
    for points in 10, 1000, 10_000:
        levels = np.linspace(*DAX_2002.density(days).ppf([0.001, 0.999]), points)
        process = quantlib_process(DAX_2002, 1.0, [days], [1.0], [1.0])

        def quantlib(accuracy, process=process, levels=levels, years=years):
            calculator = ql.HestonRNDCalculator(process, accuracy)
            return np.array([calculator.pdf(x, years) for x in np.log(levels).tolist()]) / levels

        exact = quantlib(1e-11)
        contenders = {
            "condens": lambda levels=levels, years=years: DAX_2002.pdf(levels, years),
            "QuantLib, default": lambda: quantlib(1e-6),
            "QuantLib, accuracy 1e-3": lambda: quantlib(1e-3),
        }
        results = compare(
            contenders,
            "error over peak",
            lambda values, exact=exact: np.abs(values - exact).max() / exact.max(),
        )
        rows += [{"points": points} | row for row in results]
    print_table("Heston's density", rows)


def steps():
    market = finance.simulate_market()
    chain = finance.OptionChain.from_frame(market.quotes)
    q = finance.mixture_density(chain, market.days)
    work = {
        "from_frame, 172 quotes": lambda: finance.OptionChain.from_frame(market.quotes),
        "mixture_density": lambda: finance.mixture_density(chain, market.days),
    }
    for expiries in (25, 250):
        frame = noisy_surface(np.linspace(14, 1000, expiries).round(), np.linspace(3400, 5600, 400))
        large = finance.OptionChain.from_frame(frame, dividend_yield=0)
        work[f"from_frame, {len(frame):,} quotes"] = lambda frame=frame: (
            finance.OptionChain.from_frame(frame, dividend_yield=0)
        )
        work[f"calibrate_heston, {len(large):,} quotes"] = lambda large=large: (
            finance.calibrate_heston(large)
        )
    for method in ("gjr", "conditional", "historical"):

        def estimate(method=method):
            return finance.physical_density(market.closes, market.days, method=method)

        kernel = finance.pricing_kernel(q, estimate())
        work[f"physical_density, {method}"] = estimate
        work[f"pricing_kernel, {method}"] = partial(finance.pricing_kernel, q, kernel.p)
        # With an integer seed, every call after the first would reuse its bootstrap.
        work[f"band, {method}"] = partial(kernel.band, rng=np.random.default_rng(0))
        work[f"test, {method}"] = partial(kernel.test_monotone, rng=np.random.default_rng(0))
    runs = ((label, measure(each, budget=0.3)) for label, each in work.items())
    rows = ({"step": label, "ms": 1e3 * run.seconds, "MB": run.megabytes} for label, run in runs)
    print_table("Each step, at 60 days with ten years of closes", rows)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "In the Heston fit")
    parts = {part.__name__: part for part in (calibration, large, starts, density, steps)}
    for name in sys.argv[1:] or parts:
        parts[name]()
