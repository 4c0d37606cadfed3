"""Speed of condens.demix. No other package demixes, so the yardstick is SciPy's gaussian_kde.

python -m benches.speed.demix [fits] [calls]
"""

import sys
from functools import partial

import numpy as np
from condens import demix
from scipy import stats

from benches.harness import measure, print_table
from tests.support.demix_designs import DESIGNS


def fits():
    """A default fit, beside gaussian_kde of 10,000 observations at 2,000 points."""
    for name, design in DESIGNS.items():
        kde = stats.gaussian_kde(design.sample(10**4, 0))
        yardstick = measure(partial(kde, np.linspace(*design.x_range, 2000)), budget=0.5).seconds
        for n in [10**2, 10**4, 10**6, 10**7]:
            timing = measure(partial(design.fit, design.sample(n, 0)), budget=0.3)
            yield {
                "design": name,
                "n": n,
                "ms": 1e3 * timing.seconds,
                "gaussian_kde ms": 1e3 * yardstick if n == 10**4 else "",
                "MB": timing.megabytes,
                "error of f": design.wasserstein(timing.result),
            }


def calls():
    """The other calls, with 10,000 observations or a curve of 100 points."""
    switching, design = DESIGNS["S"], DESIGNS["E"]
    sample = switching.sample(10**4, 0)
    mix = switching.fit(sample)
    u = np.linspace(0.015, 1.5, 100)
    psi = design.psi(u) + np.random.default_rng(0).normal(0, 0.01, len(u))
    investors = (design.family, design.support)
    hump = demix.market_utility(
        np.ones_like, lambda x: 1 + 0.3 * np.sin(20 * (x - 1)), anchor=(1, 0, 1), x_range=(0.8, 1.2)
    )
    work = {
        **{
            f"fit_sample, {method}": partial(switching.fit, sample, method=method)
            for method in ["least_squares", "closed_form", "iteration"]
        },
        "fit_sample, support ten times too wide": partial(
            demix.fit_sample, sample, switching.q, switching.family, (0, 40), switching.x_range
        ),
        "fit_sample, grid_size=300": partial(switching.fit, sample, grid_size=300),
        "interval": mix.interval,
        "summary": mix.summary,
        "band at 40 points": partial(mix.band, np.linspace(*mix.support, 40)),
        "fit_curve": partial(demix.fit_curve, u, psi, *investors),
        "bounds": partial(demix.bounds, u, psi - 0.04, psi + 0.04, *investors),
        "smooth_inverse_utility": partial(demix.smooth_inverse_utility, u, psi, n=10**4),
        "investors": partial(demix.investors, hump),
    }
    for name, call in work.items():
        timing = measure(call, budget=0.2)
        yield {"call": name, "ms": 1e3 * timing.seconds, "MB": timing.megabytes}


if __name__ == "__main__":
    for table in [table for table in (fits, calls) if table.__name__ in sys.argv] or (fits, calls):
        print_table(f"demix speed: {table.__name__}", table())
