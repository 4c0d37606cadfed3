"""The adaptive estimator's speed, beside boosted trees and a quantile forest.

python -m benches.speed.adaptive [tables | million | growth | forest]

The first three give CPU time on one thread, which other work on the machine does not distort.
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
from condens import AdaptiveConditionalKDE
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from benches import rivals
from benches.accuracy import real_tables
from benches.harness import measure, print_table


def cpu_seconds(work, repeats=1):
    with threadpool_limits(1):
        start = time.process_time()
        for _ in range(repeats):
            work()
        return (time.process_time() - start) / repeats


def quantiles(X, y, X_new, n_jobs=None):
    return AdaptiveConditionalKDE(n_jobs=n_jobs).fit(X, y).predict(X_new, quantiles=rivals.LEVELS)


def tables():
    """CPU seconds to fit a table and give 19 quantiles"""
    times = []
    for name in real_tables.NAMES:
        X, y, X_test, _ = real_tables.load(name)
        ours = cpu_seconds(partial(quantiles, X, y, X_test, n_jobs=1))
        rival = cpu_seconds(partial(real_tables.lightgbm_quantiles, X, y, X_test, threads=1))
        times.append((ours, rival))
        yield {"table": name, "adaptive": ours, "LightGBM": rival, "times faster": rival / ours}
    ours, rival = gmean(times).tolist()
    name = "**geometric mean**"
    yield {"table": name, "adaptive": ours, "LightGBM": rival, "times faster": rival / ours}


def million():
    """A million rows with three predictors"""
    X, y = rivals.simulate(1_000_000, 3)
    X_new, _ = rivals.simulate(5000, 3, seed=1)
    truth = np.sin(2 * X_new[:, 0]) + 0.5 * X_new[:, 1]
    contenders = {
        "adaptive": (AdaptiveConditionalKDE(n_jobs=1), {"quantiles": [0.9]}),
        "HistGradientBoostingRegressor": (HistGradientBoostingRegressor(max_iter=500), {}),
    }
    for name, (model, asked) in contenders.items():
        fit = measure(partial(cpu_seconds, partial(model.fit, X, y)), budget=0, warm_up=False)
        error = np.sqrt(np.mean((model.predict(X_new) - truth) ** 2))
        one_row = cpu_seconds(partial(model.predict, X_new[:1], **asked), repeats=200)
        yield {
            "model": name,
            "fit, CPU s": fit.result,
            "fit, MB": round(fit.megabytes),
            "error of the mean": float(error),
            "one row, CPU ms": 1000 * one_row,
        }


def _fit_seconds(rows=5000, columns=10, levels=30):
    X, y = rivals.simulate(rows, columns)
    rng = np.random.default_rng(0)
    level = rng.integers(levels, size=rows)
    model = AdaptiveConditionalKDE(categorical={columns: "unordered"}, n_jobs=1)
    return cpu_seconds(partial(model.fit, np.c_[X, level], y + rng.normal(size=levels)[level]))


def growth():
    """CPU seconds to fit ten times as much"""
    for name, size in ("rows", 20_000), ("columns", 10), ("columns", 99), ("levels", 200):
        before, after = (_fit_seconds(**{name: factor * size}) for factor in (1, 10))
        yield {"of": name, "from": size, "before": before, "after": after, "ratio": after / before}


def forest():
    """Seconds to fit and give 19 quantiles at 2,000 queries, beside a quantile forest"""
    for n, d in (300, 4), (3000, 1), (3000, 4), (3000, 12), (100_000, 4):
        X, y = rivals.simulate(n, d)
        X_new, y_new = rivals.simulate(2000, d, seed=1)
        row = {"rows": f"{n:,}", "predictors": d}
        for name, method in {"adaptive": quantiles, "forest": rivals.forest_quantiles}.items():
            run = measure(partial(method, X, y, X_new), warm_up=False)
            row[f"{name} s"], row[f"{name} MB"] = run.seconds, round(run.megabytes)
            row[f"{name} loss"] = f"{rivals.pinball_loss(run.result, y_new):.4f}"
        yield row


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "unseen categories")
    for section in (tables, million, growth, forest):
        if section.__name__ in sys.argv or len(sys.argv) == 1:
            print_table(section.__doc__, section())
