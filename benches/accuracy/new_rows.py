"""Coverage on new subjects and later times, beside a quantile forest and LightGBM.

python -m benches.accuracy.new_rows
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from condens import AdaptiveConditionalKDE, ConditionalKDE

from benches.harness import print_table
from tests.support.panels import SPLITS

PANELS = list(SPLITS)[:8]
MASSES = np.array([0.5, 0.9, 0.99])
LEVELS = np.sort(np.r_[1 - MASSES, 1 + MASSES] / 2)


def of_condens(estimator):
    def method(X, y, X_new):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*far from")
            return estimator().fit(X, y).predict(X_new, quantiles=LEVELS)

    return method


def _indicators(X, X_new):
    both = pd.get_dummies(pd.concat([X, X_new])).to_numpy(float)
    return both[: len(X)], both[len(X) :]


def forest(X, y, X_new):
    """A hundred trees, with leaves of ten rows."""
    from quantile_forest import RandomForestQuantileRegressor

    known, new = _indicators(X, X_new)
    model = RandomForestQuantileRegressor(
        min_samples_leaf=10, max_samples_leaf=None, random_state=0
    )
    return model.fit(known, y).predict(new, quantiles=list(LEVELS))


def boosting(X, y, X_new):
    """A model for each level, stopped early on the last eighth of the rows."""
    import lightgbm

    known, new = _indicators(X, X_new)
    cut = len(y) - len(y) // 8
    train = lightgbm.Dataset(known[:cut], y[:cut], params={"verbose": -1})
    valid = lightgbm.Dataset(known[cut:], y[cut:], reference=train)
    options = {"objective": "quantile", "learning_rate": 0.08, "feature_fraction": 0.8}
    quantiles = []
    for level in LEVELS:
        model = lightgbm.train(
            options | {"alpha": level, "verbose": -1},
            train,
            num_boost_round=1500,
            valid_sets=[valid],
            callbacks=[lightgbm.early_stopping(40, verbose=False)],
        )
        quantiles.append(model.predict(new))
    return np.sort(quantiles, axis=0).T


METHODS = {
    "adaptive": of_condens(AdaptiveConditionalKDE),
    "ConditionalKDE": of_condens(ConditionalKDE),
    "forest": forest,
    "LightGBM": boosting,
}


def scores(method, name):
    """The coverage at each mass, then Gneiting and Raftery's interval score in deviations of y."""
    folds = []
    for X, y, X_new, y_new in SPLITS[name]():
        quantiles = method(X, y, X_new)
        lower, upper = quantiles[:, 2::-1], quantiles[:, 3:]
        misses = np.maximum(lower - y_new[:, None], y_new[:, None] - upper).clip(0)
        interval_scores = (upper - lower + 2 * misses / (1 - MASSES)) / y.std()
        folds.append([np.mean(misses == 0, axis=0), interval_scores.mean(axis=0)])
    return np.mean(folds, axis=0)


def shuffled(name):
    """The coverage of 90% intervals for new subjects, if nothing but x shows who is who."""
    row = {"data": name}
    rng = np.random.default_rng(0)
    folds = [(*fold, rng.permutation(len(fold[1]))) for fold in SPLITS[name]()]
    for label, estimator in {
        "adaptive": AdaptiveConditionalKDE,
        "ConditionalKDE": ConditionalKDE,
        "ConditionalKDE, gap=0": partial(ConditionalKDE, gap=0),
    }.items():
        covered = []
        for X, y, X_new, y_new, order in folds:
            lower, upper = of_condens(estimator)(X.iloc[order], y[order], X_new)[:, [1, -2]].T
            covered.append(np.mean((lower <= y_new) & (y_new <= upper)))
        row[label] = np.mean(covered)
    return row


def main():
    results = {
        label: np.array([scores(method, name) for name in SPLITS])
        for label, method in METHODS.items()
    }
    print_table(
        "Mean coverage on new rows",
        (
            {"method": label}
            | {f"{mass:.0%}": mean for mass, mean in zip(MASSES, table[:, 0].mean(0), strict=True)}
            for label, table in results.items()
        ),
    )
    for kind, title in enumerate(["Coverage of 90% intervals", "Interval score at 90%"]):
        print_table(
            f"{title} on new rows",
            (
                {"data": name} | {label: table[row, kind, 1] for label, table in results.items()}
                for row, name in enumerate(SPLITS)
            ),
        )
    print_table("Coverage of 90% intervals on shuffled panels", map(shuffled, PANELS))


if __name__ == "__main__":
    main()
