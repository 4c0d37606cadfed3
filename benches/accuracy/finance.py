"""The test of monotonicity and the bands on simulated markets, and the results on real ones.

    python -m benches.accuracy.finance study [--method gjr] [--days 30] [--runs 200]
    python -m benches.accuracy.finance markets downloads

Each run of the study goes from noisy quotes and ten years of closes to the test. With a flat
kernel, the hardest case of the null, the share rejected is the size. The other two parts read the
public data in CONDENS_DATA.
"""

import argparse
import contextlib
import gzip
import os
import tempfile
import warnings
from functools import cache
from pathlib import Path

import numpy as np
from condens import NotIdentifiedError, finance
from condens.finance._market import SHAPES

from benches.harness import measure, print_table
from tests.support.markets import count_modes, heston_histories, quoted

KERNELS = ("flat", "hump")


def noisy_chain(strike, call, put, days, rng):
    half_spread = 0.1 + 0.01 * np.minimum(call, put)
    quotes = quoted(strike, call, put, half_spread, rng)
    return finance.OptionChain.from_frame(quotes, spot=5000, days=days, exercise="european")


def gjr_world(days, runs, rng):
    """Closes, and a chain for each kernel."""
    for seed in rng.integers(2**32, size=runs):
        chains = []
        for kernel in KERNELS:
            market = finance.simulate_market(kernel, days, rng=seed)
            mids = market.quotes.eval("(bid + ask) / 2").where(market.quotes.bid > 0, 0)
            call, put = mids.to_numpy().reshape(2, -1)
            chains.append(noisy_chain(market.quotes.strike.unique(), call, put, days, rng))
        yield market.closes, chains


def heston_world(days, runs, rng):
    """The same, where volatility has noise of its own that the quotes know and the closes hide."""
    for closes, parameters in heston_histories(runs, rng):
        law = finance.Heston(**parameters).density(days)
        x = np.linspace(*np.log(law.ppf([1e-6, 1 - 1e-6])), 2001)
        p = np.exp(x) * law.pdf(np.exp(x))
        deviation = np.sqrt(np.cov(x, aweights=p))
        strike = np.unique(5 * np.round(1000 * np.exp(deviation * np.linspace(-5, 3.5, 86))))
        gain = 5000 * np.exp(x) - strike[:, None]
        chains = []
        for kernel in KERNELS:
            q = p * np.exp(SHAPES[kernel](x / deviation))
            call, put = np.maximum([gain, -gain], 0) @ q / q.sum()
            chains.append(noisy_chain(strike, call, put, days, rng))
        yield closes, chains


def one_market(closes, densities, method, options):
    p = finance.physical_density(closes, options.days, method=method)
    flat, hump = (finance.pricing_kernel(q, p) for q in densities)
    bootstrap = {"replicates": options.replicates}
    band = flat.band(**bootstrap)
    aversion = flat.risk_aversion_band(**bootstrap)
    return {
        "size": flat.test_monotone(**bootstrap).pvalue <= 0.05,
        "band covers": np.all((band.lower < 1) & (band.upper > 1)),
        "risk aversion's band covers": np.all((aversion.lower < 0) & (aversion.upper > 0)),
        "power": hump.test_monotone(**bootstrap).pvalue <= 0.05,
        "width": np.median(band.upper / band.lower),
    }


def study(options):
    @cache
    def markets_of(world):
        markets = world(options.days, options.runs, np.random.default_rng(options.seed))
        return [
            (closes, [finance.mixture_density(chain, options.days) for chain in chains])
            for closes, chains in markets
        ]

    def rows(method):
        for name, world in ("GJR", gjr_world), ("Heston", heston_world):
            outcomes = [one_market(*market, method, options) for market in markets_of(world)]
            columns = {key: [outcome[key] for outcome in outcomes] for key in outcomes[0]}
            width = float(np.median(columns.pop("width")))
            shares = {key: f"{np.mean(column):.1%}" for key, column in columns.items()}
            yield {"world": name, "markets": options.runs, **shares, "band's width": width}

    for method in options.method:
        print_table(f"The test and the bands, {method}", rows(method))


def markets(options):
    folder = Path(os.environ["CONDENS_DATA"], "markets")
    cases = [
        ("dax_options_1997-01", {"date": "1997-01-10"}, 42),
        ("dax_options_1999-01-04", {"dividend_yield": 0}, 77),
        ("dax_surface_2002-07-05", {"dividend_yield": 0}, 75),
        ("dax_options_2014-12-22", {"dividend_yield": 0}, 60),
        ("spx_options_2013-04-19", {"rate": 0.002}, 62),
        ("spx_options_2013-06-24", {"rate": 0.002}, 53),
    ]

    def rows():
        for file, given, days in cases:
            chain = finance.OptionChain.from_csv(
                folder / f"{file}.csv", exercise="european", **given
            )
            p = finance.physical_density(folder / f"{file[:3]}_daily.csv", days, date=chain.date)
            heston = finance.calibrate_heston(chain).density(days)
            for q in heston, finance.mixture_density(chain, days):
                test = finance.pricing_kernel(q, p).test_monotone(replicates=1999)
                yield {
                    "index": {"dax": "DAX", "spx": "S&P 500"}[file[:3]],
                    "date": chain.date,
                    "days": days,
                    "q": q.method,
                    "error of the smile": f"{q.rmse:.2f}",
                    "largest rise": f"{test.rise:.2f}",
                    "p-value": f"{test.pvalue:.3f}",
                }

    print_table("Real markets", rows())


def downloads(options):
    def rows(scratch):
        for packed in sorted(Path(os.environ["CONDENS_DATA"], "downloads").glob("cboe_*.gz")):
            path = Path(scratch, packed.stem)
            path.write_bytes(gzip.decompress(packed.read_bytes()))
            run = measure(lambda path=path: finance.OptionChain.from_cboe(path), budget=0)
            chain = run.result
            modes = []
            for days in chain.days:
                with contextlib.suppress(NotIdentifiedError):
                    modes.append(count_modes(finance.mixture_density(chain, days)))
            rates = [expiry.rate for expiry in chain.expiries]
            yield {
                "options on": packed.name.split("_")[1].upper(),
                "date": chain.date,
                "style": chain.expiries[0].exercise,
                "lowest rate": f"{min(rates):.1%}",
                "highest rate": f"{max(rates):.1%}",
                "expiries": len(chain.days),
                "with a density": len(modes),
                "with a second mode": sum(count > 1 for count in modes),
                "seconds to load": f"{run.seconds:.2f}",
            }

    with tempfile.TemporaryDirectory() as scratch:
        print_table("CBOE's downloads", rows(scratch))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (study, markets, downloads)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["study"], metavar="|".join(parts))
    parser.add_argument("--method", nargs="+", default=["gjr", "conditional", "historical"])
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--replicates", type=int)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "In the Heston fit")
    for name in options.parts:
        parts[name](options)
