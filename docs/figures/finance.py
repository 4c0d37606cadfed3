"""The pictures of docs/guide/finance.md.

The real market is drawn if CONDENS_DATA names its folder.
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
    chain = finance.OptionChain.from_csv(folder / "spx_options_2013-06-24.csv", rate=0.002)
    p = finance.physical_density(folder / "spx_daily.csv", 53, date=chain.date)
    densities = finance.calibrate_heston(chain).density(53), finance.mixture_density(chain, 53)
    figure, axes = plt.subplots(2, 3, figsize=(11, 6.2), layout="constrained", sharey="col")
    for q, row in zip(densities, axes, strict=True):
        kernel = finance.pricing_kernel(q, p)
        print(kernel, f"smile error {q.rmse:.2f}", kernel.test_monotone(), sep="\n")
        for what, ax in zip(("smile", "densities", "kernel"), row, strict=True):
            kernel.plot(what, ax=ax).spines[["top", "right"]].set_visible(False)
    axes[0, 2].set_ylim(0, 3)
    figure.savefig(IMAGES / "finance-spx.png", dpi=80)


if __name__ == "__main__":
    simulated()
    if "CONDENS_DATA" in os.environ:
        real(Path(os.environ["CONDENS_DATA"], "markets"))
