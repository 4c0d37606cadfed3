"""NW, local linear, RNW and adaptive on the six designs. The argument is the number of samples.

The three plain estimators share the bandwidths of likelihood cross-validation. The error is the
squared distance to the true density, integrated over y and averaged over the middle 80% of x.
"""

import sys

import numpy as np
from condens import AdaptiveConditionalKDE, ConditionalKDE

from benches.harness import print_table
from tests.support.designs import DESIGNS

METHODS = {"NW": "nw", "local linear": "local_linear", "RNW": "rnw"}


def squared_errors(design, n, samples):
    """One row for each sample, with a column for each method and then the adaptive estimator."""
    x_grid, y_grid = design.grid()
    truth, errors = design.pdf(y_grid[:, None], x_grid), []
    for seed in range(samples):
        x, y = design.sample(n, np.random.default_rng([n, seed]))
        chosen = ConditionalKDE().fit(x, y)
        bandwidths = chosen.bandwidth_x_, chosen.bandwidth_y_
        models = [ConditionalKDE(method, bandwidth=bandwidths) for method in METHODS.values()]
        models.append(AdaptiveConditionalKDE())
        estimates = [model.fit(x, y).predict_dist(x_grid).pdf(y_grid[:, None]) for model in models]
        errors.append(np.trapezoid((estimates - truth) ** 2, y_grid, axis=1).mean(axis=1))
    return np.array(errors)


def compare(name, n, samples):
    errors = squared_errors(DESIGNS[name], n, samples)
    plain = errors[:, :1]
    ratios = errors.mean(axis=0) / plain.mean()
    # The delta method, for a ratio of means from the same samples.
    spreads = (errors - ratios * plain).std(axis=0, ddof=1) / plain.mean() / np.sqrt(samples)
    row = {"design": name, "n": n, "NW, in thousandths": f"{1e3 * plain.mean():.1f}"}
    others = zip([*METHODS, "adaptive"][1:], ratios[1:], strict=True)
    row |= {method: f"{ratio:.2f}" for method, ratio in others}
    return row | {"largest standard error": f"{spreads.max():.2f}"}


if __name__ == "__main__":
    samples = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    print_table(
        "NW's error, and the others' relative to it",
        (compare(name, n, samples) for name in DESIGNS for n in (200, 1000)),
    )
