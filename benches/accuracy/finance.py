"""Size and power of the test of monotonicity, and coverage of the band, on simulated markets.

    python -m benches.accuracy.finance [--method gjr] [--kernel flat] [--days 30] [--runs 200]

Each run goes from quotes to the test with default settings, under the model that the method
assumes. With a flat kernel, the hardest case of the null, the share rejected is the size.
"""

import argparse
from itertools import product

import numpy as np
from condens import finance

from benches.harness import print_table


def one_run(method, shape, days, known_premium, seed):
    """Whether the test rejects at 5%, and whether the 95% band holds the true kernel."""
    rng = np.random.default_rng(seed)
    market = finance.simulate_market(shape, days, clustering=method != "historical", rng=rng)
    q = finance.mixture_density(finance.OptionChain.from_frame(market.quotes), days)
    p = finance.physical_density(
        market.closes,
        days,
        method=method,
        vol=market.vol if method == "conditional" else None,
        premium=market.premium if known_premium else None,
        rng=rng,
    )
    kernel = finance.pricing_kernel(q, p)
    returns, lower, upper = kernel.band(rng=seed)
    truth = market.kernel(returns)
    return kernel.test_monotone(rng=seed).pvalue <= 0.05, np.all((lower < truth) & (truth < upper))


def rows(options):
    seeds = range(options.first_seed, options.first_seed + options.runs)
    for setting in product(options.method, options.kernel, options.days):
        outcomes = [one_run(*setting, options.known_premium, seed) for seed in seeds]
        rejected, covered = np.sum(outcomes, axis=0)
        yield dict(zip(("method", "kernel", "days"), setting, strict=True)) | {
            "runs": options.runs,
            "rejected at 5%": rejected,
            # Smoothing changes any other kernel, and the band is for the smoothed one.
            "covered at 95%": covered if setting[1] == "flat" else "",
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", nargs="+", default=["gjr", "conditional", "historical"])
    parser.add_argument("--kernel", nargs="+", default=["flat", "hump"])
    parser.add_argument("--days", nargs="+", type=int, default=[30, 60])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--known-premium", action="store_true")
    print_table("The test and the band", rows(parser.parse_args()))
