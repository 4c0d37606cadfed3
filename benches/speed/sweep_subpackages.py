"""Every call of biased, demix and finance, on data unlike those that they were tuned on.

    python -m benches.speed.sweep_subpackages [biased] [demix] [finance]

Times are CPU milliseconds of one call, on a small input and on a large one.
"""

import pickle
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from condens import biased, demix, finance
from scipy import stats

from benches.harness import print_table
from tests.support.markets import black, quoted


class Stopwatch(dict):
    def __call__(self, label, call, *arguments, **options):
        start = time.process_time()
        result = call(*arguments, **options)
        self[label] = round(1e3 * (time.process_time() - start), 1)
        return result


def time_population(timed, name, fit, grid):
    timed(f"{name}: cdf", fit.cdf, grid, column=0)
    timed(f"{name}: 9 quantiles' limits", fit.quantile_interval, np.arange(1, 10) / 12, column=0)
    timed(f"{name}: density", fit.density, grid, column=0)
    timed(f"{name}: density's limits", fit.density_interval, grid, column=0)
    timed(f"{name}: summary", fit.summary)
    timed(f"{name}: pickle", lambda: pickle.loads(pickle.dumps(fit)))


def time_biased(timed, large):
    """Heavy tails, whole days and many windows."""
    n, rng = 200_000 if large else 500, np.random.default_rng(0)
    grid = np.linspace(1, 100, 100)
    stays = np.ceil(rng.lognormal(3, 1, n))
    time_population(timed, "length", timed("length_biased", biased.length_biased, stays), grid)

    entry, life = rng.uniform(-30, 60, 2 * n).clip(0), 60 * rng.weibull(0.9, 2 * n)
    entry, life = entry[life > entry], life[life > entry]
    leaving = entry + rng.exponential(90, len(life))
    fit = timed("truncated", biased.truncated, life.clip(0, leaving), entry, None, life < leaving)
    time_population(timed, "censored", fit, grid)
    seen = life < entry + 80
    fit = timed("truncated, both", biased.truncated, life[seen], entry[seen], entry[seen] + 80)
    time_population(timed, "both limits", fit, grid)

    centres = np.linspace(0, 100, 20)
    windows = [rng.normal(centre, 4, n // 20) for centre in centres]
    bias = -((np.concatenate(windows)[:, None] - centres) ** 2) / 32
    fit = timed("vardi, 20 windows", biased.vardi, windows, log_weights=bias)
    time_population(timed, "windows", fit, grid)
    timed("windows: a state's mean", lambda: fit.state(3).mean())

    groups = [rng.standard_t(5, (n // 4, 3)) + shift / 4 for shift in range(4)]
    fit = timed("density_ratio, 4 groups", biased.density_ratio, groups)
    time_population(timed, "ratio", fit, grid / 25 - 2)
    rows = groups[0][:100]
    timed("ratio: joint cdf", fit.cdf, rows)
    timed("ratio: joint density", fit.density, rows)
    conditional = timed("ratio: conditional", fit.conditional, 2)
    timed("ratio: conditional's limits", conditional.confidence_interval, rows[:9, :2], rows[:9, 2])

    def power(x, theta):
        return np.column_stack([0 * x, theta[0] * np.log(x) + theta[1] * np.log(x) ** 2])

    timed("selection_model", biased.selection_model, [rng.lognormal(2, 1, n), stays], power, [0, 0])
    baits = stats.triang(0.3)
    timed("bait_model", biased.bait_model, baits.rvs(n, rng), rng.normal(size=(n, 8)), baits)


def time_demix(timed, large):
    """Rounded outcomes, a family without formulas, and long curves."""

    class Bare(demix.Family):
        def inverse_utility(self, u, xi):
            return np.expm1(u * xi) / xi

    n, rng = 2_000_000 if large else 300, np.random.default_rng(0)
    x, q, support = rng.gamma(rng.integers(1, 3, n)), stats.expon(), (0.1, 3)
    timed("fit_sample, rounded", demix.fit_sample, x.round(3), q, demix.Exponential(), support)
    timed("fit_sample, own family", demix.fit_sample, x, q, Bare(), support)
    mix = timed("fit_sample, power", demix.fit_sample, x, q, demix.Power(20.5), support)
    timed("interval", mix.interval)
    timed("band at 10 points", mix.band, np.linspace(*support, 10))
    timed("summary", mix.summary)
    timed("weight", mix.weight, x)
    timed("pickle", lambda: pickle.loads(pickle.dumps(mix)))
    utility = timed(
        "market_utility",
        demix.market_utility,
        stats.gamma(1.2),
        q,
        anchor=(1, 0, 1),
        x_range=(1, 5),
    )
    timed("its inverse", utility.inverse, rng.random(n))

    u, investors = np.linspace(0.1, 1.5, 10_000 if large else 20), (demix.Exponential(), support)
    psi = np.expm1(u) + rng.uniform(-0.01, 0.01, len(u))
    timed("its interval", timed("fit_curve", demix.fit_curve, u, psi, *investors).interval)
    timed("bounds", demix.bounds, u, psi - 0.02, psi + 0.02, *investors)
    timed("moments", demix.moments, timed("smooth", demix.smooth_inverse_utility, u, psi), 2)


def time_finance(timed, large):
    """A volatile share with wide quotes, from files, at a long horizon."""
    rng = np.random.default_rng(0)
    strike, frames = np.linspace(20, 250, 300 if large else 24), []
    for days in np.linspace(365, 30, 40 if large else 2).round():
        years = days / 365
        vol = 0.55 - 0.1 * np.tanh(np.log(strike / 100))
        prices = black(100 * np.exp(0.04 * years), strike, years, vol, np.exp(-0.04 * years))
        frames.append(quoted(strike, *prices, 0.15, rng).assign(days=days))
    path = np.cumsum(0.02 * rng.standard_t(4, 20_000 if large else 1500))
    dates = pd.bdate_range(end="2024-06-28", periods=len(path), name="date")
    closes = pd.Series(100 * np.exp(path - path[-1]), dates.strftime("%d %b %Y"), name="close")
    with tempfile.TemporaryDirectory() as folder:
        quotes_file, closes_file = Path(folder, "quotes.csv"), Path(folder, "closes.csv")
        pd.concat(frames).to_csv(quotes_file, sep=";", decimal=",", index=False)
        closes.to_csv(closes_file)
        chain = timed("from_csv", finance.OptionChain.from_csv, quotes_file, spot=100)
        timed("closes from a file", finance.physical_density, closes_file, 30, method="historical")
    days = 365 if large else 30
    timed("to_frame", chain.to_frame)
    timed("mixture_density, between expiries", finance.mixture_density, chain, 100)
    fit = timed("calibrate_heston", finance.calibrate_heston, chain)
    densities = {
        "mixture": timed("mixture_density", finance.mixture_density, chain, days),
        "Heston": timed("its density", fit.density, days),
        "physical": timed("physical_density", finance.physical_density, closes, days),
    }
    levels = rng.random(100_000 if large else 10)
    for name, density in densities.items():
        returns = timed(f"{name}: ppf", density.ppf, levels)
        timed(f"{name}: pdf", density.pdf, returns)
        timed(f"{name}: cdf", density.cdf, returns)
    timed("Heston.price, 200 maturities", fit.model.price, 1, np.linspace(0.1, 2, 200))
    q, _, p = densities.values()
    kernel = timed("pricing_kernel", finance.pricing_kernel, q, p)
    timed("test_monotone", kernel.test_monotone)
    timed("risk_aversion_band", kernel.risk_aversion_band)
    timed("investors", kernel.investors)
    timed("simulate_market", finance.simulate_market, days=days)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {"biased": time_biased, "demix": time_demix, "finance": time_finance}
    for name in sys.argv[1:] or parts:
        small, large = Stopwatch(), Stopwatch()
        parts[name](small, large=False)  # This run pays for the imports.
        parts[name](small, large=False)
        parts[name](large, large=True)
        rows = ({"call": call, "small": small[call], "large": large[call]} for call in small)
        print_table(f"Every call of {name}", rows)
