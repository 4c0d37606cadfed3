"""What gaps and containers cost.

python -m benches.speed.tables [gaps | given | containers]
"""

import sys
import time
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from condens import AdaptiveConditionalKDE, ConditionalKDE

from benches.harness import print_table

QUERIES = 2000
# The bandwidths of x and y for a million rows, by the number of columns.
GIVEN = {1: (0.05, 0.08), 2: (0.1, 0.08)}
SHAPES = {
    ConditionalKDE: [(1000, 2), (3000, 5), (200_000, 1), (30_000, 2)],
    AdaptiveConditionalKDE: [(1000, 2), (3000, 8), (10_000, 20)],
}


def seconds(work, budget=0.5):
    """The least CPU time of as many runs as fit in the budget, and the last result."""
    times = []
    while sum(times) < budget:
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def simulate(rows, columns, rng):
    """A smooth y of the first three columns. The last of five or more is a category."""
    X = pd.DataFrame(rng.standard_normal((rows, columns))).add_prefix("x")
    y = np.sin(2 * X.x0) + X.iloc[:, 1:3].sum(axis=1) / 2 + 0.4 * rng.standard_normal(rows)
    if columns >= 5:
        X[X.columns[-1]] = rng.choice(list("abcd"), rows)
        y += X.iloc[:, -1] == "a"
    return X, y


def cost_of_gaps(estimator, rows, columns, **options):
    rng = np.random.default_rng(0)
    X, y = simulate(rows + QUERIES, columns, rng)
    result = {"estimator": estimator.__name__, "rows": rows, "columns": columns}
    for name, table in {"full": X, "gaps": X.mask(rng.random(X.shape) < 0.1)}.items():
        result[f"fit {name}, s"], model = seconds(
            partial(estimator(n_jobs=1, **options).fit, table[:rows], y[:rows])
        )
        predict = partial(model.predict, table[rows:], quantiles=[0.05, 0.5, 0.95])
        result[f"predict {name}, s"], _ = seconds(predict, budget=0.3)
    for step in "fit", "predict":
        result[f"{step} ratio"] = result[f"{step} gaps, s"] / result[f"{step} full, s"]
    return result


def cost_of_containers():
    X, y = simulate(1000, 5, np.random.default_rng(0))
    model = ConditionalKDE(n_jobs=1).fit(X, y)
    rows = {
        "list of one row": X[:1].to_numpy().tolist(),
        "dictionary": X.iloc[0].to_dict(),
        "pandas row": X.iloc[0],
        "pandas frame": X[:1],
        "Polars frame": pl.from_pandas(X[:1]),
    }
    for name, row in rows.items():
        yield {"container": name, "µs": 1e6 * seconds(partial(model.predict, row), budget=0.2)[0]}


def main(*studies):
    if "gaps" in studies or not studies:
        cases = [(estimator, *shape) for estimator in SHAPES for shape in SHAPES[estimator]]
        print_table("a tenth of the cells missing", (cost_of_gaps(*case) for case in cases))
    if "given" in studies or not studies:
        results = (cost_of_gaps(ConditionalKDE, 10**6, d, bandwidth=h) for d, h in GIVEN.items())
        print_table("a million rows at given bandwidths", results)
    if "containers" in studies or not studies:
        print_table("one row", cost_of_containers())


if __name__ == "__main__":
    main(*sys.argv[1:])
