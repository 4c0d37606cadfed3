"""The adaptive estimator's accuracy. Arguments name the sections to run; by default, all."""

import sys
from unittest.mock import patch

import numpy as np
from condens import AdaptiveConditionalKDE, ConditionalKDE
from condens._estimators.adaptive import members, recipe, scales, smoother, trend
from scipy.stats import norm

from benches.accuracy.peers import METHODS
from benches.accuracy.real_data import OTHERS, TWELVE
from benches.accuracy.scores import held_out
from benches.harness import print_table


def _cells(names, values):
    return {name: f"{value:.3f}" for name, value in zip(names, values, strict=True)}


def _against_peers(sets):
    scores = []
    for name in sets:
        scores.append([held_out(method, name) for method in METHODS.values()])
        yield {"data": name} | _cells(METHODS, np.array(scores[-1])[:, 0])
    for label, means in zip(("mean", "CRPS", "coverage"), np.mean(scores, axis=0).T, strict=True):
        yield {"data": f"**{label}**"} | _cells(METHODS, means)


def twelve():
    """Held-out log density on the twelve sets"""
    return _against_peers(TWELVE)


def others():
    """Held-out log density on the other sets"""
    return _against_peers(OTHERS)


def _without_member(index):
    stack = members._stack

    def fewer(candidates, masses):
        candidates[index].densities = np.zeros(len(masses))
        shares, densities = stack(candidates, masses)
        shares[index] = 1e-100
        return shares / shares.sum(), densities

    return patch.object(members, "_stack", fewer)


def _without_shrinkage(*arguments, **options):
    return smoother.Search(*arguments, **options | {"most_shrinkage": 0.0})


ABLATIONS = {
    "nothing": patch.dict({}),
    "the raw member": _without_member(0),
    "the additive member": _without_member(1),
    "the local member": _without_member(2),
    "the scales": patch.object(trend, "_scales", lambda logs, local: np.ones((2, len(local)))),
    "the blend of locations": patch.object(trend, "_best_blend", lambda *_: 1.0),
    "the warps": patch.object(scales.Warp, "bent_over", lambda warp, values: warp),
    "the likelihood in the choice of warp": patch.object(recipe, "CLEAR_GAIN", np.inf),
    "the widening": patch.object(smoother, "NEIGHBOURS", 1e-9),
    "the shrinkage of centres": patch.object(members, "Search", _without_shrinkage),
    "the joint tuning": patch.object(members, "JOINT_SHARES", (1, 0)),
    "the prior on bandwidths": patch.object(smoother, "PARSIMONY", 0),
    "the pruning of columns": patch.object(smoother, "WIDE", np.inf),
    "the heavy tail": patch.object(recipe, "TAIL_ROWS", 1e-12),
    "the tilt": patch.object(recipe, "METHOD", "nw"),
}


def ablation():
    """Mean held-out log density without each step"""
    for step, removal in ABLATIONS.items():
        with removal:
            means = [
                np.mean([held_out(METHODS["adaptive"], name)[0] for name in sets])
                for sets in (TWELVE, OTHERS)
            ]
            means.append(np.mean(_regrets(AdaptiveConditionalKDE(), 200, 12, _product)))
        yield {"without": step} | _cells(
            ("twelve", "others", "loss with irrelevant columns"), means
        )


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
    """Log density lost against the truth, with its standard error"""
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
        cell = "{:.3f} ({:.3f})".format
        yield {"case": case} | {
            name: cell(np.mean(values), np.std(values, ddof=1) / np.sqrt(len(values)))
            for name, values in regrets.items()
        }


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
    for section in (twelve, others, ablation, hard, masses):
        if section.__name__ in sys.argv or len(sys.argv) == 1:
            print_table(section.__doc__, section())
