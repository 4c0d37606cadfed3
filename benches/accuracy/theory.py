"""The paper's formulas beside the estimator's own bias, variance and law of errors."""

from benches.harness import print_table
from tests.support.theory import ESTIMATORS, boundary_order, interior, normal_limit, variance_ratio

if __name__ == "__main__":
    print_table("Exact over asymptotic, at x = 1", map(interior, (0.4, 0.2, 0.1, 0.05)))
    print_table(
        "Order of the bias near an edge",
        (
            {"bandwidths inside": depth}
            | {name: boundary_order(name, depth) for name in ESTIMATORS}
            for depth in (0, 0.1, 0.25, 0.5, 1, 2)
        ),
    )
    print_table(
        "Variance over Theorem 1's, in 10,000 runs",
        ({"h": h, "ratio": variance_ratio(h, 10_000)} for h in (0.3, 0.2, 0.1, 0.05)),
    )
    print_table(
        "Standardised errors on an AR(1) series, in 2,000 runs",
        (normal_limit(n, 2000) for n in (1000, 10_000, 100_000)),
    )
