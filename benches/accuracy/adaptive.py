"""The adaptive estimator's accuracy.

python -m benches.accuracy.adaptive [tables | uci | twelve | others | hard | masses]
python -m benches.accuracy.adaptive [twelve_peers | other_peers]
"""

import sys
import warnings

import numpy as np
from condens import AdaptiveConditionalKDE, ConditionalKDE
from scipy.stats import gmean, norm

from benches.accuracy import real_tables
from benches.accuracy.peers import METHODS
from benches.accuracy.real_data import OTHERS, TWELVE
from benches.accuracy.scores import held_out
from benches.harness import print_table

# The best test negative log likelihoods that we found published. The manual has the caveats.
PUBLISHED = {
    "concrete": 2.21,
    "energy": 0.15,
    "kin8nm": -1.29,
    "power": 2.28,
    "protein": 1.73,
    "yacht": -0.73,
}


def _cells(names, values):
    return {name: f"{value:.3f}" for name, value in zip(names, values, strict=True)}


def _on_small_sets(sets, *names):
    scores = []
    for data in sets:
        scores.append([held_out(METHODS[name], data) for name in names])
        yield {"data": data} | _cells(names, np.array(scores[-1])[:, 0])
    for label, means in zip(("mean", "CRPS", "coverage"), np.mean(scores, axis=0).T, strict=True):
        yield {"data": f"**{label}**"} | _cells(names, means)


def twelve():
    """Held-out log density on the twelve sets"""
    return _on_small_sets(TWELVE, "adaptive", "RNW", "NW")


def others():
    """Held-out log density on the other sets"""
    return _on_small_sets(OTHERS, "adaptive", "RNW", "NW")


def twelve_peers():
    """The peers on the twelve sets"""
    return _on_small_sets(TWELVE, "forest", "NGBoost", "cgmm")


def other_peers():
    """The peers on the other sets"""
    return _on_small_sets(OTHERS, "forest", "NGBoost", "cgmm")


def score_table(name, rows=None):
    """The CRPS, and the coverage of the central 90% interval."""
    X, y, X_test, y_test = real_tables.load(name)
    model = AdaptiveConditionalKDE().fit(X[:rows], y[:rows])
    quantiles = model.predict(X_test, quantiles=real_tables.LEVELS)
    coverage = np.mean((quantiles[:, 0] <= y_test) & (y_test <= quantiles[:, -1]))
    return real_tables.crps(quantiles, y_test, y), coverage


def tables():
    """CRPS on the wide tables"""
    results = []
    for name in real_tables.NAMES:
        crps, coverage = score_table(name)
        scores = {"adaptive": crps} | real_tables.PEER_SCORES[name]
        results.append(
            [*scores.values(), crps / min(real_tables.PEER_SCORES[name].values()), coverage]
        )
        heads = [*scores, "over the best peer", "coverage"]
        yield {"table": name} | _cells(heads, results[-1])
    yield {"table": "**geometric mean**"} | _cells(heads, gmean(results))


def uci():
    """Negative log likelihood on the standard UCI splits"""
    for name, published in PUBLISHED.items():
        losses = [
            -AdaptiveConditionalKDE().fit(X, y).score(X_test, y_test)
            for X, y, X_test, y_test in real_tables.uci_splits(name)
        ]
        error = np.std(losses, ddof=1) / np.sqrt(len(losses))
        heads = "adaptive", "standard error", "best published"
        yield {"data": name, "splits": len(losses)} | {
            head: f"{value:.2f}"
            for head, value in zip(heads, (np.mean(losses), error, published), strict=True)
        }


def _wave(X):
    return norm(np.sin(2 * X[:, 0]) + 0.5 * X[:, 1], 0.3 + 0.2 * abs(X[:, 0]))


def _product(X):
    return norm(X[:, 0] * X[:, 1], 0.4)


def _draw(n, columns, law_at, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, columns))
    return X, law_at(X).rvs(random_state=rng)


def _regrets(model, n, columns, law_at, record=np.asarray):
    """How far the held-out log density is under the truth's, in each of ten samples."""
    X_new, y_new = _draw(2000, columns, law_at, seed=99)
    best = law_at(X_new).logpdf(y_new).mean()
    samples = (_draw(n, columns, law_at, seed) for seed in range(10))
    return [best - model.fit(X, record(y)).score(X_new, y_new) for X, y in samples]


def hard():
    """Log density lost against the truth"""
    models = {"adaptive": AdaptiveConditionalKDE(), "RNW": ConditionalKDE()}
    for case, arguments in {
        "1,000 rows": (1000, 2, _wave),
        "20 rows": (20, 2, _wave),
        "y rounded to halves": (1000, 2, _wave, lambda y: np.round(2 * y) / 2),
        "ten irrelevant columns": (1000, 12, _wave),
        "an interaction": (1000, 2, _product),
        "an interaction, and ten irrelevant columns": (1000, 12, _product),
    }.items():
        regrets = {name: _regrets(model, *arguments) for name, model in models.items()}
        row = {"case": case}
        for name, values in regrets.items():
            error = np.std(values, ddof=1) / np.sqrt(len(values))
            row |= _cells([name, f"{name}, standard error"], [np.mean(values), error])
        yield row


def masses():
    """Error of the cdf a tenth of a deviation beside a point mass, over x, at n = 3,000"""
    X, y = _draw(3000, 2, _wave, seed=0)
    X_new, _ = _draw(1000, 2, _wave, seed=99)
    law, low, high = _wave(X_new), -0.45, 1.0
    for case, at, recorded, cdf in [
        (
            "a third set to 0",
            0,
            y * (np.arange(3000) % 3 > 0),
            lambda t: (2 * law.cdf(t) + (t >= 0)) / 3,
        ),
        ("the lowest third censored", low, y.clip(low), lambda t: law.cdf(t) * (t >= low)),
        ("top-coded", high, y.clip(None, high), lambda t: np.maximum(law.cdf(t), t >= high)),
    ]:
        dist = AdaptiveConditionalKDE().fit(X, recorded).predict_dist(X_new)
        sides = at + np.array([[-0.1], [0.1]]) * recorded.std()
        errors = abs(dist.cdf(sides) - cdf(sides)).max(axis=0)
        summary = [errors.mean(), np.quantile(errors, 0.95), errors.max()]
        yield {"case": case} | _cells(("mean", "95% of x", "worst"), summary)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "unseen categories")
    for section in (tables, uci, twelve, others, hard, masses, twelve_peers, other_peers):
        if section.__name__ in sys.argv or len(sys.argv) == 1:
            print_table(section.__doc__, section())
