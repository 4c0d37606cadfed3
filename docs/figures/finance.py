"""The pictures of docs/guide/finance.md.

The real markets are drawn if CONDENS_DATA names its folder.
"""

import os
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from condens import finance

IMAGES = Path(__file__).parents[1] / "images"


def simulated():
    market = finance.simulate_market("hump", days=60)
    chain = finance.OptionChain.from_frame(market.quotes)
    q = finance.mixture_density(chain, 60)
    kernel = finance.pricing_kernel(q, finance.physical_density(market.closes, 60))
    ax = kernel.plot()[1, 0]
    returns = np.linspace(*kernel.support, 200)
    ax.plot(returns, market.kernel(returns), "k:", label="truth")
    ax.legend(frameon=False, fontsize="small")
    ax.figure.savefig(IMAGES / "finance-simulated.png", dpi=80)


def real(folder):
    markets = [
        ("S&P 500", "spx_options_2013-06-24", {"rate": 0.002}, 53),
        ("DAX", "dax_options_2014-12-22", {"dividend_yield": 0}, 60),
    ]
    figure, axes = plt.subplots(4, 3, figsize=(11, 11), layout="constrained")
    rows = iter(axes)
    for name, file, given, days in markets:
        chain = finance.OptionChain.from_csv(folder / f"{file}.csv", **given)
        p = finance.physical_density(folder / f"{file[:3]}_daily.csv", days, date=chain.date)
        for q in (
            finance.calibrate_heston(chain).density(days),
            finance.mixture_density(chain, days),
        ):
            kernel = finance.pricing_kernel(q, p)
            smile, densities, curve = next(rows)
            kernel.plot("smile", ax=smile).set_title(f"{name}: quotes and fitted smile")
            kernel.plot("densities", ax=densities)
            kernel.plot("kernel", ax=curve).set_ylim(0, 3)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(IMAGES / "finance-markets.png", dpi=80)


if __name__ == "__main__":
    simulated()
    if "CONDENS_DATA" in os.environ:
        real(Path(os.environ["CONDENS_DATA"], "markets"))
