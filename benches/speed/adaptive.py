"""The adaptive estimator beside a quantile forest. Arguments are sizes, as ROWSxPREDICTORS."""

import sys

from condens import AdaptiveConditionalKDE

from benches import rivals
from benches.harness import measure, print_table

SIZES = ["300x4", "3000x1", "3000x4", "3000x12", "100000x1", "100000x4"]


def compare(size):
    n, d = map(int, size.split("x"))
    X, y = rivals.simulate(n, d)
    X_new, y_new = rivals.simulate(2000, d, seed=1)

    def quantiles():
        return AdaptiveConditionalKDE().fit(X, y).predict_dist(X_new).ppf(rivals.LEVELS[:, None]).T

    ours = measure(quantiles, warm_up=False)
    forest = measure(lambda: rivals.forest_quantiles(X, y, X_new), warm_up=False)
    row = {"rows": f"{n:,}", "predictors": d}
    for name, run in {"adaptive": ours, "forest": forest}.items():
        row[f"{name} s"], row[f"{name} MB"] = run.seconds, round(run.megabytes)
        row[f"{name} loss"] = f"{rivals.pinball_loss(run.result, y_new):.4f}"
    return row


if __name__ == "__main__":
    print_table("`fit`, and 19 quantiles at 2,000 queries", map(compare, sys.argv[1:] or SIZES))
