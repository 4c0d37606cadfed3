"""ConditionalKDE beside its rivals. Arguments name the sections to run; by default, all.

Each error is the largest gap to the exact sum of the same estimator, as a share of its peak.
"""

import math
import sys

import numpy as np
from condens import ConditionalKDE

from benches import rivals
from benches.harness import measure, print_table


def problem(n, d):
    X, y = rivals.simulate(n, d)
    return X, y, rivals.reference_bandwidths(X, y)


def error(got, exact):
    return float((abs(got - exact) / exact.max(axis=0)).max())


def row(work, ours, rival_name, rival, **more):
    return {
        "work": work,
        "condens ms": 1e3 * ours.seconds,
        "rival": rival_name,
        "rival ms": 1e3 * rival.seconds,
        "times faster": rival.seconds / ours.seconds,
        **more,
        "condens MB": ours.megabytes,
        "rival MB": rival.megabytes,
    }


def grid_row(n, tol, names):
    X, y, (h_x, h_y) = problem(n, 1)
    x, h_x = X[:, 0].copy(), h_x[0]
    x_grid, y_grid = rivals.grid_points(x, y)

    def grid(method="rnw", tol=0, at=x_grid):
        model = ConditionalKDE(method, bandwidth=(h_x, h_y), tol=tol).fit(x, y)
        return model.predict_dist(at).pdf(y_grid[:, None])

    contenders = {
        "numpy_grid": lambda: rivals.numpy_grid(x, y, h_x, h_y, x_grid, y_grid),
        "numpy_binned_grid": lambda: rivals.numpy_binned_grid(x, y, h_x, h_y, x_grid, y_grid),
        "kdepy_grid": lambda: rivals.kdepy_grid(x, y, h_x, h_y),
    }
    timed = {name: measure(contenders[name], 0.5) for name in names}
    best, ours = min(timed, key=lambda name: timed[name].seconds), measure(lambda: grid(tol=tol))
    some = slice(None, None, 1 if n < 1e6 else 20)
    errors = {"error": error(ours.result[:, some], grid(at=x_grid[some]))}
    # KDEpy answers on a grid of its own.
    errors["rival error"] = (
        math.nan
        if best == "kdepy_grid"
        else error(timed[best].result[:, some], grid("nw", at=x_grid[some]))
    )
    return row(f"RNW grid, n = {n:,}", ours, best, timed[best], **errors)


def pairs_rows(n, d, methods, tol):
    X, y, h = problem(n, d)
    X_new, y_new = rivals.simulate(10_000, d, seed=1)
    rival = measure(lambda: rivals.numpy_pairs(X, y, *h, X_new, y_new), warm_up=n < 1e5)
    for method in methods:

        def pairs(tol=tol, method=method, m=None):
            model = ConditionalKDE(method, bandwidth=h, tol=tol).fit(X, y)
            return model.predict_dist(X_new[:m]).pdf(y_new[:m])

        ours = measure(pairs)
        gap = error(ours.result[:500], rival.result[:500] if method == "nw" else pairs(0, m=500))
        errors = {"error": gap, "rival error": 0.0}
        work = f"{method.upper()} pairs, n = {n:,}, d = {d}"
        yield row(work, ours, "numpy_pairs", rival, **errors)


def exact():
    """At tol=0: a 200 × 200 grid, and 10,000 pairs"""
    for n in (1000, 10_000, 100_000):
        yield grid_row(n, 0, ["numpy_grid"])
    for d in (1, 4):
        yield from pairs_rows(10_000, d, ["nw", "rnw"], 0)


def default():
    """At the default tol, against the fastest rival"""
    for n in (10**power for power in range(3, 8)):
        yield grid_row(n, 1e-4, ["numpy_binned_grid", "kdepy_grid"] + ["numpy_grid"] * (n < 1e5))
    for n, d in [(10_000, 1), (100_000, 1), (100_000, 4)]:
        yield from pairs_rows(n, d, ["rnw"], 1e-4)


def fit():
    """Bandwidth searches"""
    for rule, n, d, rival_n in [
        *[("cv_ml", n, d, n) for n in (500, 2000) for d in (1, 3)],
        *[("cv_ls", 2000, d, 2000) for d in (1, 3)],
        ("cv_ml", 1_000_000, 1, 2000),
    ]:
        data, rival_data = rivals.simulate(n, d), rivals.simulate(rival_n, d)
        rival = measure(lambda data=rival_data: rivals.numba_cv(*data), 0.5)
        ours = measure(lambda data=data, rule=rule: ConditionalKDE(bandwidth=rule).fit(*data), 0.5)
        widths = {"h_y": ours.result.bandwidth_y_, "rival h_y": rival.result[1]}
        yield row(
            f"{rule}, n = {n:,}, d = {d}", ours, f"numba_cv, n = {rival_n:,}", rival, **widths
        )


def large():
    """A default fit and 19 quantiles at 2,000 rows"""
    X, y = rivals.simulate(100_000, 4)
    X_new, y_new = rivals.simulate(2000, 4, seed=1)
    levels = rivals.LEVELS[:, None]
    ours = measure(lambda: ConditionalKDE().fit(X, y).predict_dist(X_new).ppf(levels).T, 0, False)
    rival = measure(lambda: rivals.forest_quantiles(X, y, X_new), 0, False)
    losses = {
        "pinball loss": rivals.pinball_loss(ours.result, y_new),
        "rival loss": rivals.pinball_loss(rival.result, y_new),
    }
    yield row("n = 100,000, d = 4", ours, "forest_quantiles", rival, **losses)


def methods():
    """Each method at n = 10,000 and 1,000 rows, against one density for each row"""
    for d in (1, 4):
        X, y, h = problem(10_000, d)
        X_new, y_new = rivals.simulate(1000, d, seed=1)
        rival = measure(lambda a=(X, y, *h, X_new, y_new): rivals.numpy_pairs(*a), 0.3)
        model = ConditionalKDE(bandwidth=h).fit(X, y)
        dist = model.predict_dist(X_new)
        calls = {
            **{name: (getattr(dist, name), y_new) for name in ("pdf", "logpdf", "cdf", "crps")},
            **{name: (getattr(dist, name),) for name in ("mean", "std", "rvs", "hdr", "modes")},
            "19 quantiles": (dist.ppf, rivals.LEVELS[:, None]),
            "100 draws": (dist.rvs, (100, 1000)),
            "expect": (dist.expect, np.abs),
            "weights": (model.weights, X_new),
            "diagnostics": (model.diagnostics, X_new),
        }
        for name, (call, *arguments) in calls.items():
            ours = measure(lambda call=call, arguments=arguments: call(*arguments), 0.1)
            yield row(f"{name}, d = {d}", ours, "numpy_pairs", rival)


def plain_python_rnw(x, y, h_x, h_y, x_new, y_new):
    """The paper's estimator at one interior point, in plain loops."""
    z = [(value - x_new) / h_x for value in x]
    k = [math.exp(-u * u / 2) for u in z]
    v, tilt, step = [u * w for u, w in zip(z, k, strict=True)], 0.0, 1.0
    while abs(step) > 1e-10:
        ratios = [u / (1 + tilt * u) for u in v]
        step = sum(ratios) / sum(ratio * ratio for ratio in ratios)
        tilt += step / max(1, 2 * max(-step * ratio for ratio in ratios))
    weights = [w / (1 + tilt * u) for w, u in zip(k, v, strict=True)]
    kernels = [math.exp(-(((y_new - value) / h_y) ** 2) / 2) for value in y]
    total = sum(w * kernel for w, kernel in zip(weights, kernels, strict=True))
    return total / (sum(weights) * h_y * math.sqrt(math.tau))


def others():
    """Plain Python, statsmodels, and one thread, at tol=0 and n = 10,000"""
    from statsmodels.nonparametric.kernel_density import KDEMultivariateConditional

    X, y, (h_x, h_y) = problem(10_000, 1)
    X_new, y_new = rivals.simulate(10_000, 1, seed=1)
    x_new = X_new[:, 0].clip(-2, 2)

    def pairs(m, method="rnw", n_jobs=None):
        model = ConditionalKDE(method, bandwidth=(h_x, h_y), tol=0, n_jobs=n_jobs).fit(X, y)
        return model.predict_dist(x_new[:m]).pdf(y_new[:m])

    def plain():
        fixed = X[:, 0].tolist(), y.tolist(), float(h_x[0]), float(h_y)
        points = zip(x_new[:200].tolist(), y_new[:200].tolist(), strict=True)
        return np.array([plain_python_rnw(*fixed, *point) for point in points])

    def statsmodels():
        model = KDEMultivariateConditional(y, X, "c", "c", bw=[h_y, *h_x], rng=0)
        return model.pdf(y_new, x_new)

    for name, m, method, work in [
        ("plain Python", 200, "rnw", plain),
        ("statsmodels", 10_000, "nw", statsmodels),
        ("one thread", 10_000, "rnw", lambda: pairs(10_000, n_jobs=1)),
    ]:
        rival = measure(work, 0.5, warm_up=False)
        ours = measure(lambda m=m, method=method: pairs(m, method), 0.5)
        gap = error(ours.result, rival.result)
        yield row(f"{method.upper()} at {m:,} pairs", ours, name, rival, gap=gap)


if __name__ == "__main__":
    for section in (exact, default, fit, large, methods, others):
        if section.__name__ in sys.argv or len(sys.argv) == 1:
            print_table(section.__doc__, section())
