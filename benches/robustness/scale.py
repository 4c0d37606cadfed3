"""The promise, the search and the costs at sizes too large for the tests.

Arguments name the sections to run; by default, all.
"""

import sys
from unittest.mock import patch

import numpy as np
from condens import ConditionalKDE
from condens._bandwidth import cross_validation
from scipy import stats
from scipy.optimize import minimize

from benches import rivals
from benches.harness import measure, print_table
from tests.estimators.test_promise import TOLERANCES, shares_of_promise
from tests.support import awkward


def promise():
    """The largest error of any method, as a share of what tol promises, at n = 300,000"""
    for name in awkward.NAMES:
        x, y, weights, h, at = awkward.sample(name, 300_000, seed=1)
        shares = list(shares_of_promise(x, y, weights, at, bandwidth=h))
        worst = {tol: max((s, method) for t, method, s in shares if t == tol) for tol in TOLERANCES}
        yield {"data": name} | {f"tol={t:g}": f"{s:.2g} ({m})" for t, (s, m) in worst.items()}


def promise_in_two():
    """The same with two predictors, at the default tol"""
    for name in awkward.NAMES:
        X, y, weights, (h_x, h_y), at = awkward.table(name, 300_000, 2)
        row = {"data": name}
        for method in ("nw", "rnw"):
            options = {"method": method, "bandwidth": (1.5 * h_x, h_y)}
            shares = shares_of_promise(X, y, weights, at, (1e-4,), **options)
            row[method] = max(share for _, _, share in shares)
        yield row


def search():
    """Held-out log density lost to the search on all of 20,000 rows"""
    for d in (1, 4):
        for seed in range(3):
            train, test = rivals.simulate(20_000, d, seed), rivals.simulate(20_000, d, seed + 9)
            sampled = ConditionalKDE().fit(*train).score(*test)
            with patch.object(cross_validation, "search_rows", lambda *_: 20_000):
                whole = ConditionalKDE().fit(*train).score(*test)
            yield {"d": d, "seed": seed, "whole": whole, "loss": whole - sampled}


def million():
    """Integrated squared error at n = 1,000,000, averaged over the middle 98% of x"""
    at, grid = stats.norm.ppf(np.linspace(0.01, 0.99, 199)), np.linspace(-5, 5, 801)[:, None]
    truth = stats.norm.pdf(grid, np.sin(2 * at), 0.3 + 0.2 * abs(at))
    for seed in range(3):
        data = rivals.simulate(1_000_000, 1, seed)

        def error(logs, data=data):
            model = ConditionalKDE(bandwidth=tuple(np.exp(logs))).fit(*data)
            return ((model.predict_dist(at).pdf(grid) - truth) ** 2).mean() * 10

        model = ConditionalKDE().fit(*data)
        chosen = np.log([model.bandwidth_x_[0], model.bandwidth_y_])
        best = minimize(error, chosen, method="Nelder-Mead", options={"xatol": 0.02})
        widths = {"chosen": np.exp(chosen).round(4), "best": np.exp(best.x).round(4)}
        yield {"seed": seed, **widths, "error over best": error(chosen) / best.fun}


def growth():
    """A fit and a density at each query, as rows and queries grow tenfold"""
    for d, n, m in [
        *[(1, n, 10_000) for n in (100_000, 1_000_000, 10_000_000)],
        *[(1, 100_000, m) for m in (100_000, 1_000_000)],
        *[(4, n, 1000) for n in (100_000, 1_000_000)],
        (4, 100_000, 10_000),
    ]:
        (X, y), (X_new, y_new) = rivals.simulate(n, d), rivals.simulate(m, d, seed=1)
        model = ConditionalKDE(bandwidth=rivals.reference_bandwidths(X, y))

        def work(model=model, train=(X, y), X_new=X_new, y_new=y_new):
            return model.fit(*train).predict_dist(X_new).logpdf(y_new)

        first, best = measure(work, 0, warm_up=False), measure(work, 0.5, warm_up=False)
        allowed = 3 * 8e-6 * (n * (d + 1) + m * (d + 2)) + 100
        costs = {"ms": 1e3 * best.seconds, "MB": first.megabytes, "allowed MB": allowed}
        yield {"d": d, "rows": f"{n:,}", "queries": f"{m:,}", **costs}


if __name__ == "__main__":
    for section in (promise, promise_in_two, search, million, growth):
        if section.__name__ in sys.argv or len(sys.argv) == 1:
            print_table(section.__doc__, section())
