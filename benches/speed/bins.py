"""Bins of several predictors, skewed columns and missing values. Arguments name the sections.

Every time includes `fit`. An error is the largest gap to the exact sum of the same estimator, as a
share of the largest density, over the first few points.
"""

import sys

import numpy as np
from condens import ConditionalKDE
from scipy.special import log_ndtr, ndtr

from benches import rivals
from benches.harness import measure, print_table

CHECKED_POINTS = 100
SHAPES = {
    "normal": lambda X: X,
    "uniform": ndtr,
    "exponential": lambda X: -log_ndtr(-X),
    "lognormal": np.exp,
    "Student's t3": lambda X: X / np.sqrt(np.random.default_rng(0).chisquare(3, X.shape) / 3),
    "rounded to 0.1": lambda X: X.round(1),
}


def problem(n, d, m, shape="normal"):
    (X, y), (X_new, y_new) = rivals.simulate(n, d), rivals.simulate(m, d, seed=1)
    X, X_new = SHAPES[shape](X), SHAPES[shape](X_new)
    return X, y, *rivals.reference_bandwidths(X, y), X_new, y_new


def pairs(method, X, y, h_x, h_y, X_new, y_new, tol=1e-4):
    model = ConditionalKDE(method, bandwidth=(h_x, h_y), tol=tol).fit(X, y)
    return model.predict_dist(X_new).pdf(y_new)


def error(got, method, data):
    exact = pairs(method, *data[:4], *(values[:CHECKED_POINTS] for values in data[4:]), tol=0)
    return float(np.nanmax(abs(got[:CHECKED_POINTS] - exact)) / exact.max())


def several():
    """Pairs with two and three predictors, against binned NumPy"""
    for d, n, m in [(2, 10**5, 10**4), (2, 10**6, 10**4), (2, 10**6, 10**5), (3, 10**6, 10**4)]:
        data = problem(n, d, m)
        rival = measure(lambda data=data: rivals.numpy_binned_pairs(*data), warm_up=False)
        rival_error = error(rival.result, "nw", data)
        for method in ("nw", "rnw"):
            ours = measure(lambda data=data, method=method: pairs(method, *data), warm_up=False)
            yield {
                "Method": method.upper(),
                "Predictors": d,
                "Rows": f"{n:,}",
                "Pairs": f"{m:,}",
                "ms": 1e3 * ours.seconds,
                "Times faster": rival.seconds / ours.seconds,
                "Error": error(ours.result, method, data),
                "Rival's error": rival_error,
                "MB": ours.megabytes,
                "Rival's MB": rival.megabytes,
            }


def shapes():
    """10,000 pairs on a million rows of two predictors, by the shape of the columns"""
    on_normal = {}
    for shape in SHAPES:
        data, row = problem(10**6, 2, 10**4, shape), {"Columns": shape}
        for method in ("nw", "rnw"):
            ours = measure(lambda d=data, m=method: pairs(m, *d), 0.5, warm_up=False)
            row[f"{method.upper()} ms"] = 1e3 * ours.seconds
            ratio = ours.seconds / on_normal.setdefault(method, ours.seconds)
            row[f"{method.upper()} over normal"] = ratio
            row[f"{method.upper()} error"] = error(ours.result, method, data)
        yield row


def skewed_grids():
    """A grid on a million rows of one predictor, against binned NumPy, by the column's shape"""
    for shape in ("normal", "exponential", "lognormal"):
        X, y, (h_x,), h_y, *_ = problem(10**6, 1, 1, shape)
        x = X[:, 0].copy()
        data = x, y, h_x, h_y, *rivals.grid_points(x, y)
        rival = measure(lambda data=data: rivals.numpy_binned_grid(*data), 0.3)
        ours = measure(lambda data=data: pairs("rnw", *data[:5], data[5][:, None]), 0.3)
        speed = {"ms": 1e3 * ours.seconds, "Times faster": rival.seconds / ours.seconds}
        yield {"Column": shape} | speed


def lacking():
    """10,000 RNW pairs on a million rows, with missing values or a column that is smoothed away"""
    for d in (1, 2):
        X, y, h_x, h_y, X_new, y_new = whole = problem(10**6, d, 10**4)
        rng = np.random.default_rng(0)
        gappy, gappy_new = (np.where(rng.random(A.shape) < 0.1, np.nan, A) for A in (X, X_new))
        wider, wider_new = (np.c_[A, rng.standard_normal(len(A))] for A in (X, X_new))
        cases = {
            "Complete": whole,
            "A tenth of the cells missing": (gappy, y, h_x, h_y, gappy_new, y_new),
            "One more column, smoothed away": (wider, y, [*h_x, 1e9], h_y, wider_new, y_new),
        }
        for name, data in cases.items():
            ours = measure(lambda data=data: pairs("rnw", *data), 0.3, warm_up=False)
            yield {"Predictors": d, "Table": name, "ms": 1e3 * ours.seconds}


if __name__ == "__main__":
    for section in (several, shapes, skewed_grids, lacking):
        if section.__name__ in sys.argv or len(sys.argv) == 1:
            print_table(section.__doc__, section())
