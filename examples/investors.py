"""From option quotes and an index's history to the investors behind the market's utility.

    python examples/investors.py [FOLDER] [--picture FILE]

FOLDER, or else CONDENS_DATA, holds these two files, itself or in a subfolder "markets":

    dax_options_2014-12-22.csv    date, days, type, strike, price, spot, rate
    dax_daily.csv                 date, close

They are from the public repository QuantLet/SFE_class_2015 (SFE_RND_HD, by S. Stadlinger and
K. Stanczak). With no folder, the example runs on a generated market.
"""

import argparse
import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from condens import finance

QUOTES, CLOSES = "dax_options_2014-12-22.csv", "dax_daily.csv"
DAYS = 60


def load_market(folder):
    """The market's name, its option chain and its closes."""
    for place in [Path(folder), Path(folder, "markets")] if folder else []:
        if (place / QUOTES).is_file() and (place / CLOSES).is_file():
            # The DAX reinvests its dividends.
            chain = finance.OptionChain.from_csv(
                place / QUOTES, dividend_yield=0, exercise="european"
            )
            return "DAX", chain, place / CLOSES
    if folder:
        print(f"{folder} lacks {QUOTES} or {CLOSES}, so the market is generated.")
    market = finance.simulate_market("hump", DAYS)
    return "Generated market", finance.OptionChain.from_frame(market.quotes), market.closes


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", nargs="?", default=os.environ.get("CONDENS_DATA"))
    parser.add_argument("--picture", help="save the picture here, and do not show it")
    options = parser.parse_args()
    name, chain, closes = load_market(options.folder)

    # The quotes give q, the history gives p, and their ratio is the market's marginal utility.
    q = finance.mixture_density(chain, DAYS)
    p = finance.physical_density(closes, DAYS, date=chain.date)
    kernel = finance.pricing_kernel(q, p)
    print(f"{name}\n{kernel}\n{kernel.test_monotone()}\n")

    # Where it rises the utility is convex, which investors who switch utility can explain. The
    # summary says first whether the rise is more than error.
    investors = kernel.investors()
    print(investors.summary())
    print("\nThe kernel is q, smoothed as p was, over p.")
    print("return      q      p  kernel  utility  switched")
    for R in np.linspace(*kernel.support, 13):
        print(
            f"{R:6.3f} {q.pdf(R):6.2f} {p.pdf(R):6.2f} {kernel(R):7.3f} "
            f"{kernel.utility(R):8.3f} {investors.share(R):9.0%}"
        )

    figure, axes = plt.subplots(2, 3, figsize=(11, 6.4), layout="constrained")
    for what, ax in zip(
        ["smile", "history", "densities", "kernel", "utility"], axes.flat[:5], strict=True
    ):
        kernel.plot(what, ax=ax)
    investors.plot(axes[1, 2]).set_title("Investors")
    figure.suptitle(f"{name}, {chain.date}, {DAYS} days ahead")
    if options.picture:
        figure.savefig(options.picture, dpi=80)
    else:
        plt.show()


if __name__ == "__main__":
    main()
