"""Time and memory of the error bars and of `plug_in`, which have no rival in Python."""

from functools import partial

import numpy as np
from condens import ConditionalKDE

from benches.harness import measure, print_table

PAIRS, GRID = 100, np.linspace(-4, 4, 200)


def timings(n, d):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, d))
    y = X.sum(axis=1) + rng.standard_normal(n)
    model = ConditionalKDE(bandwidth="plug_in")
    works = {
        "fit with plug_in": partial(model.fit, X, y),
        "interval, 100 pairs": partial(model.confidence_interval, X[:PAIRS], y[:PAIRS]),
        "band, 200 values": partial(model.confidence_band, np.zeros((1, d)), GRID),
        "asymptotics, 100 pairs": partial(model.asymptotics, X[:PAIRS], y[:PAIRS]),
    }
    for name, work in works.items():
        result = measure(work, budget=0.2, warm_up=n < 100_000)
        sizes = {"rows": f"{n:,}", "predictors": d, "call": name}
        yield sizes | {"time (ms)": 1000 * result.seconds, "memory (MB)": f"{result.megabytes:.0f}"}


if __name__ == "__main__":
    rows = (row for n in (1000, 1_000_000) for d in (1, 3) for row in timings(n, d))
    print_table("Time of confidence limits", rows)
