"""How often do the 95% intervals of condens.biased cover the truth?

    python -m benches.accuracy.biased [STUDY ...]

The studies are known_weights, length_bias, chains, truncation, densities, selection and bait.
"""

import sys
import warnings
from contextlib import suppress
from functools import partial

import numpy as np
from condens import NoEstimateError, NotIdentifiedError, biased
from scipy import stats

from benches.harness import print_table
from tests.support import biased_designs as designs

RUNS = 2000
GAMMA = stats.gamma(3)


def coverage(intervals, size, truths, runs=RUNS):
    """One row. `intervals(size, rng)` gives a pair of limits for each of `truths`."""
    rng, found = np.random.default_rng(size), []
    for _ in range(runs):
        with suppress(NoEstimateError, NotIdentifiedError):
            found.append(intervals(size, rng))
    lower, upper = np.array(found).T
    shares = {
        name: f"{np.mean((low <= truth) & (truth <= high)):.3f}"
        for (name, truth), low, high in zip(truths.items(), lower, upper, strict=True)
    }
    return {"n": size, **shares, "no estimate": runs - len(found)}


def known_weights():
    def intervals(size, rng):
        fit = biased.vardi(designs.gamma_samples(size, rng), designs.GAMMA_WEIGHTS)
        estimates = fit.mean(), fit.mean(lambda x: x <= 2), fit.log_ratio(2, 1)
        return [estimate.conf_int() for estimate in estimates]

    truths = {"mean": 3, "share up to 2": GAMMA.cdf(2), "log ratio": np.log(4)}
    return (coverage(intervals, size, truths) for size in (30, 300))


def length_bias():
    def intervals(shape, size, rng):
        fit = biased.length_biased(rng.gamma(shape + 1, size=size))
        mean, decile = fit.mean(), stats.gamma.ppf(0.1, shape)
        return [
            mean.conf_int(),
            stats.norm.interval(0.95, mean.value, mean.se),
            fit.mean(lambda x: x <= decile).conf_int(),
            fit.quantile_interval(0.5),
        ]

    for shape in 3, 2, 1:
        truths = {
            "mean": shape,
            "mean ± 1.96 se": shape,
            "share of 0.1": 0.1,
            "median": stats.gamma.median(shape),
        }
        for size in 89, 1000:
            row = coverage(partial(intervals, shape), size, truths)
            yield {"population": f"Gamma({shape})"} | row


def chains():
    def intervals(coefficient, size, rng):
        samples, log_weights = designs.tilted_chains(coefficient, size, rng)
        fit = biased.vardi(samples, log_weights=log_weights)
        naive = biased.vardi(samples, log_weights=log_weights, independent=True)
        return [
            fit.log_ratio(1).conf_int(),
            *fit.mean(lambda x: np.column_stack([x, x <= -1])).conf_int(),
            *biased.density_ratio(samples).conf_int(),
            naive.log_ratio(1).conf_int(),
        ]

    truths = {
        "log ratio": 0.5,
        "mean": 0,
        "share up to -1": stats.norm.cdf(-1),
        "slope": 1,
        "log ratio, if taken as independent": 0.5,
    }
    for coefficient in 0, 0.1, 0.5, 0.8, 0.9, 0.95:
        yield {"coefficient": coefficient} | coverage(partial(intervals, coefficient), 2000, truths)


def truncation():
    def intervals(design, size, rng):
        fit = biased.truncated(**designs.truncated_rows(design, size, rng))
        means = fit.mean(lambda x: np.column_stack([x.clip(1, 5), x <= 1.5, x <= 4]))
        return [*means.conf_int(), fit.quantile_interval(0.5)]

    truths = {
        "mean of x, clipped to [1, 5]": GAMMA.expect(lambda x: np.clip(x, 1, 5)),
        "share up to 1.5": GAMMA.cdf(1.5),
        "share up to 4": GAMMA.cdf(4),
        "median": GAMMA.median(),
    }
    for design in designs.TRUNCATIONS:
        for size in 100, 1000:
            runs = 500 if design == "both limits" else RUNS
            yield {"design": design} | coverage(partial(intervals, design), size, truths, runs)


def densities():
    y = np.array([1.0, 3.0, 6.0])

    def length_biased(size, rng):
        return biased.length_biased(rng.gamma(4, size=size)).density_interval(y)

    def censored(size, rng):
        rows = designs.truncated_rows("late entry and censoring", size, rng)
        return biased.truncated(**rows).density_interval(y)

    def conditional(source, size, rng):
        fit = biased.vardi(*designs.two_strata(size, rng)).conditional(1)
        return np.transpose(source(fit).confidence_interval([1.5], y))

    given_age = stats.gamma(3, scale=1.5)
    studies = {
        "length bias": (length_biased, GAMMA),
        "late entry and censoring": (censored, GAMMA),
        "conditional, from two strata": (partial(conditional, lambda fit: fit), given_age),
        "the same, taking the masses as known": (
            partial(conditional, lambda fit: fit.model),
            given_age,
        ),
    }
    for design, (intervals, law) in studies.items():
        truths = {f"density at {value:g}": law.pdf(value) for value in y}
        yield {"design": design} | coverage(intervals, 500, truths, runs=500)


def selection():
    def intervals(size, rng):
        samples = designs.detection_samples(size, rng)
        fit = biased.selection_model(samples, designs.detection_log_weights, start=[0.5])
        return [*fit.conf_int(), fit.mean().conf_int()]

    return (coverage(intervals, size, {"log θ": 0, "mean": 1}) for size in (100, 1000))


def bait():
    def intervals(baits, size, rng):
        fit = biased.bait_model(*designs.catch(baits, size, rng), baits)
        return [*fit.conf_int(), fit.mean().conf_int()[2]]

    truths = {f"f{j}": f for j, f in enumerate(designs.PREFERENCE)} | {"a trait's mean": 0}
    for name, baits in designs.BAITS.items():
        for size in 50, 500:
            yield {"baits": name} | coverage(partial(intervals, baits), size, truths)


if __name__ == "__main__":
    warnings.simplefilter("ignore", biased.PrecisionWarning)
    studies = [known_weights, length_bias, chains, truncation, densities, selection, bait]
    for study in [study for study in studies if study.__name__ in sys.argv] or studies:
        print_table(f"biased coverage: {study.__name__}", study())
