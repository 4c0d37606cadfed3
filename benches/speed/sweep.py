"""Every call of both estimators, on data unlike those that they were tuned on.

Arguments name the data to run; by default, all. Times are CPU milliseconds on one thread.
"""

import sys
import time

import numpy as np
from condens import AdaptiveConditionalKDE, ConditionalKDE

from benches.harness import print_table

QUERIES = 300


def generate(name, n):
    rng = np.random.default_rng(0)
    x, noise = rng.standard_normal((2, n))
    match name:
        case "skewed":
            return {"x": np.exp(1.5 * x)}, np.exp(x + 0.7 * noise)
        case "heavy tails":
            return {"x": (t := rng.standard_cauchy(n))}, np.tanh(t) + rng.standard_t(1.5, n)
        case "uniform":
            return {"x": (u := rng.random(n))}, u * rng.random(n)
        case "tied":
            return {"x": (2 * x).round(), "z": rng.poisson(2, n)}, rng.poisson(np.exp(x / 2))
        case "clustered":
            centres = rng.integers(20, size=(3, n)) ** 2
            return {"x": centres[0] + 0.1 * x, "z": centres[1] + 0.1 * noise}, centres[0] + x
        case "20 predictors":
            X = rng.standard_normal((20, n))
            return dict(enumerate(X)), X[0] * X[1] + X[2:6].sum(axis=0) / 2 + noise / 2
        case "1,000 categories":
            level = rng.integers(1000, size=n)
            labels = np.array([f"shop {number}" for number in range(1000)], dtype=object)
            return {"x": x, "shop": labels[level]}, x + np.sin(level) + noise / 2


DATA = (
    "skewed",
    "heavy tails",
    "uniform",
    "tied",
    "clustered",
    "20 predictors",
    "1,000 categories",
)


def milliseconds(call, *arguments):
    start = time.process_time()
    call(*arguments)
    return 1e3 * (time.process_time() - start)


def timings(estimator, name, n):
    X, y = generate(name, n)
    model = estimator(n_jobs=1)
    row = {"data": name, "n": n, "fit": milliseconds(model.fit, X, y)}
    X_new, y_new = {key: column[:QUERIES] for key, column in X.items()}, y[:QUERIES] + 0.01
    dist, grid = model.predict_dist(X_new), np.linspace(*np.quantile(y, [0, 0.999]), 200)[:, None]
    calls = {
        "pdf": (dist.pdf, y_new),
        "logpdf": (dist.logpdf, y_new),
        "pdf grid": (dist.pdf, grid),
        "cdf grid": (dist.cdf, grid),
        "logpdf grid": (dist[:30].logpdf, grid),
        "std": (dist.std,),
        "19 quantiles": (dist.ppf, np.arange(1, 20)[:, None] / 20),
        "200 draws": (dist.rvs, (200, QUERIES), 0),
        "crps": (dist.crps, y_new),
        "hdr": (dist.hdr,),
        "modes": (dist.modes,),
        "expect": (dist.expect, np.abs),
        "singly": (lambda: [law.pdf(1.0) for law in dist],),
    }
    if estimator is ConditionalKDE:
        calls["weights"] = (model.weights, {key: column[:30] for key, column in X.items()})
        calls["interval"] = (model.confidence_interval, X_new, y_new)
    return row | {label: round(milliseconds(*call), 1) for label, call in calls.items()}


if __name__ == "__main__":
    for estimator in (ConditionalKDE, AdaptiveConditionalKDE):
        rows = (
            timings(estimator, name, n) for name in sys.argv[1:] or DATA for n in (1000, 100_000)
        )
        print_table(f"{estimator.__name__}, at {QUERIES} rows (30 for two columns)", rows)
