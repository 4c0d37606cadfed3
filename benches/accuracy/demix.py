"""Accuracy and coverage of condens.demix, on the markets of demix_designs.

    python -m benches.accuracy.demix [STUDY ...] [S] [E] [M]

The studies are accuracy, methods, coverage, awkward, curves and smoother. With no study or no
design named, it runs them all.
"""

import sys
import warnings
from dataclasses import replace

import numpy as np
from condens import ConvergenceWarning, NotIdentifiedError, demix
from scipy import stats

from benches.harness import print_table
from tests.support.demix_designs import DESIGNS

CURVE_RANGES = {"S": (5, 9), "E": (0.015, 1.5)}


def mean_and_se(name, values):
    return {name: np.mean(values), "its se": np.std(values, ddof=1) / np.sqrt(len(values))}


def accuracy(designs, runs=400):
    """The default estimator's Wasserstein error of f, and its error in log w."""
    for name, design in designs.items():
        for n in [10**3, 10**4, 10**5]:
            fits = [design.fit(design.sample(n, [n, run])) for run in range(runs)]
            yield {
                "design": name,
                "n": n,
                **mean_and_se("error of f", [design.wasserstein(fit) for fit in fits]),
                "error of log w": np.mean([design.weight_error(fit) for fit in fits]),
                "df": np.mean([fit.df for fit in fits]),
            }


def methods(designs, runs=100):
    """Every estimator's Wasserstein error, on the same samples."""
    warnings.simplefilter("ignore", ConvergenceWarning)  # The iteration's error tells the story.
    for name, design in designs.items():
        for n in [10**3, 10**4]:
            samples = [design.sample(n, [n, run]) for run in range(runs)]
            row = {"design": name, "n": n}
            for method in ["mle", "least_squares", "closed_form", "iteration"]:
                if method == "closed_form" and not isinstance(design.family, demix.Switching):
                    row[method] = "-"
                    continue
                try:
                    errors = [design.wasserstein(design.fit(x, method=method)) for x in samples]
                    row[method] = np.mean(errors)
                except NotIdentifiedError:
                    row[method] = "no anchor"
            yield row


def coverage(designs, runs=500):
    """How often the 95% intervals hold the mean of ξ, and the share below its median."""
    for name, design in designs.items():
        mean, median = design.investors.mean(), design.investors.median()
        for n in [10**3, 10**4, 10**5]:
            fits = (design.fit(design.sample(n, [n, run])) for run in range(runs))
            low, high, below, above = np.transpose(
                [fit.interval() + fit.band(median) for fit in fits]
            )
            yield {
                "design": name,
                "n": n,
                "mean covered": np.mean((low <= mean) & (mean <= high)),
                "its width": np.mean(high - low),
                "share covered": np.mean((below <= 0.5) & (above >= 0.5)),
                "share's width": np.mean(above - below),
            }


def awkward(designs, runs=1000, n=10**4):
    """The mean's coverage for investors at an end of the support, or all but alike."""
    markets = [
        ("S", "uniform", stats.beta(1, 1, scale=4)),
        ("S", "piled at 0", stats.beta(1, 6, scale=4)),
        ("E", "alike", stats.beta(3, 6, loc=1.2, scale=0.001)),
    ]
    for name, kind, investors in markets:
        if design := designs.get(name):
            market = replace(design, investors=investors)
            ends = [design.fit(market.sample(n, [n, run])).interval() for run in range(runs)]
            low, high = np.transpose(ends) - investors.mean()
            covered = np.mean((low <= 0) & (high >= 0))
            yield {"design": name, "investors": kind, "mean covered": covered}


def curves(designs, runs=200):
    """fit_curve on 100 noisy values of ψ."""
    for name in sorted(designs.keys() & CURVE_RANGES.keys(), reverse=True):
        design, u = designs[name], np.linspace(*CURVE_RANGES[name], 100)
        for sigma in [0.1, 0.01, 0.001]:
            noisy = design.psi(u) + np.random.default_rng(0).normal(0, sigma, (runs, len(u)))
            fits = [demix.fit_curve(u, psi, design.family, design.support) for psi in noisy]
            low, high = np.transpose([fit.interval() for fit in fits]) - design.investors.mean()
            yield {
                "design": name,
                "noise": sigma,
                **mean_and_se("error of f", [design.wasserstein(fit) for fit in fits]),
                "mean covered": np.mean((low <= 0) & (high >= 0)),
            }


def smoother(designs, runs=1000):
    """n times the mean squared error of ψ, from k points with noise of variance k/n."""
    if "E" not in designs:
        return
    for n in [1e3, 1e4, 1e6, 1e8, 1e10]:
        u = np.linspace(0.25, 1.5, int(np.ceil(4 * n**0.25)))
        truth = designs["E"].psi(u)
        noisy = truth + np.random.default_rng(0).normal(0, np.sqrt(len(u) / n), (runs, len(u)))
        fits = [demix.smooth_inverse_utility(u, psi, n=n) for psi in noisy]
        yield {
            "n": n,
            "degree": fits[0].df,
            "n MSE, raw": round(n * np.mean((noisy - truth) ** 2)),
            **mean_and_se("n MSE, smoothed", [n * np.mean((fit(u) - truth) ** 2) for fit in fits]),
        }


if __name__ == "__main__":
    studies = [accuracy, methods, coverage, awkward, curves, smoother]
    chosen = {name: design for name, design in DESIGNS.items() if name in sys.argv} or DESIGNS
    for study in [study for study in studies if study.__name__ in sys.argv] or studies:
        print_table(f"demix accuracy: {study.__name__}", study(chosen))
