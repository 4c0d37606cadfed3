"""Plain densities and the regression beside KDEpy, SciPy and statsmodels.

Arguments name the sections to run; by default, all. Every time includes the fit, except where a
row says "one point a call".
"""

import sys
from functools import partial

import numpy as np
from condens import KernelDensity, compat
from scipy import stats

from benches.harness import measure, print_table
from benches.rivals import simulate

GRID_BANDWIDTH = 0.1
# SciPy's time is linear in the points, so beyond this many pairs it is timed on fewer and scaled.
TIMED_PAIRS = 20_000_000
SHAPES = {
    "normal": lambda rows: rows,
    "skewed": np.exp,
    "heavy tails": lambda rows: stats.t.ppf(stats.norm.cdf(rows), 2),
}


def sample(n, columns, seed=0):
    X, y = simulate(n, max(columns - 1, 1), seed)
    return X if columns == 1 else np.c_[X, y]


def row(work, ours, rival_seconds, **more):
    return {
        "work": work,
        "condens ms": 1e3 * ours.seconds,
        "rival ms": 1e3 * rival_seconds,
        "times faster": rival_seconds / ours.seconds,
        **more,
        "condens MB": ours.megabytes,
    }


def our_grid(rows, size):
    return KernelDensity(GRID_BANDWIDTH).fit(rows).grid(size)


def kdepy_grid(rows, size):
    from KDEpy import FFTKDE

    points, values = FFTKDE(bw=GRID_BANDWIDTH).fit(rows).evaluate(size)
    columns = points.reshape(len(values), -1).T
    return [np.unique(column) for column in columns], values.reshape(size)


def grid_error(rows, axes, values):
    """The largest over the ten highest values and twenty others, as a share of the highest."""
    others = np.random.default_rng(0).choice(values.size, 20)
    places = np.r_[np.argsort(values, axis=None)[-10:], others]
    points = np.transpose(
        [axis[i] for axis, i in zip(axes, np.unravel_index(places, values.shape), strict=True)]
    )
    squares = (np.square((rows - point) / GRID_BANDWIDTH).sum(axis=1) for point in points)
    exact = np.array([np.exp(-square / 2).mean() for square in squares])
    exact /= (np.sqrt(2 * np.pi) * GRID_BANDWIDTH) ** rows.shape[1]
    return float(abs(values.flat[places] - exact).max() / exact.max())


def grids(n=1_000_000):
    for size in 512, (200, 200):
        for shape, transform in SHAPES.items():
            rows = transform(sample(n, np.size(size)))
            ours, rival = (measure(partial(f, rows, size), 0.3) for f in (our_grid, kdepy_grid))
            errors = {
                "error": grid_error(rows, *ours.result),
                "rival's error": grid_error(rows, *rival.result),
            }
            work = f"{' × '.join(map(str, np.atleast_1d(size)))} points, {shape}"
            yield row(work, ours, rival.seconds, **errors)


def build_and_evaluate(cls, dataset, points):
    return cls(dataset)(points)


def one_by_one(kde, points):
    return np.concatenate([kde(point) for point in points.T])


def relative_error(got, expected):
    return float(abs(got[: len(expected)] / expected - 1).max())


def scipy():
    sizes = [(10_000, 10_000, d) for d in (1, 2, 3)] + [(1_000_000, 1000, 1)]
    for n, m, d in [*sizes, (100, 100, 1), (100, 100, 3)]:
        dataset, points = sample(n, d).T, sample(m, d, seed=1).T
        few = points[:, : TIMED_PAIRS // n]
        ours = measure(partial(build_and_evaluate, compat.gaussian_kde, dataset, points), 0.3)
        rival = measure(partial(build_and_evaluate, stats.gaussian_kde, dataset, few), 0.3, False)
        fixed = measure(partial(stats.gaussian_kde, dataset), 0.05).seconds
        seconds = fixed + (rival.seconds - fixed) * m / few.shape[1]
        error = relative_error(ours.result, rival.result)
        yield row(f"n = {n:,}, {m:,} points, {d}-D", ours, seconds, error=error)
    for d in 1, 3:
        dataset = sample(100, d).T
        models = compat.gaussian_kde(dataset), stats.gaussian_kde(dataset)
        ours, rival = (measure(partial(one_by_one, kde, dataset), 0.2) for kde in models)
        error = relative_error(ours.result, rival.result)
        yield row(f"n = 100, one point a call, 100 calls, {d}-D", ours, rival.seconds, error=error)


def regress(cls, X, y, reg_type):
    model = cls(y, X, "c" * X.shape[1], reg_type, "cv_ls", rng=0)
    model.fit()
    return model


def regression(n=500):
    from statsmodels.nonparametric.kernel_regression import KernelReg

    for d, reg_type in (1, "ll"), (1, "lc"), (2, "ll"):
        X, y = simulate(n, d)
        ours = measure(partial(regress, compat.KernelReg, X, y, reg_type), 0.3)
        rival = measure(partial(regress, KernelReg, X, y, reg_type), 0, warm_up=False)
        ends = [ours.result.cv_loo(abs(model.bw)).item() for model in (ours.result, rival.result)]
        gap = {"criterion over theirs": ends[0] / ends[1]}
        yield row(f'"{reg_type}", {d} predictor(s)', ours, rival.seconds, **gap)


SECTIONS = {
    "grids": ("grids beside KDEpy", grids),
    "scipy": ("gaussian_kde beside SciPy", scipy),
    "regression": ("KernelReg beside statsmodels", regression),
}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        title, rows = SECTIONS[section]
        print_table(title, rows())
